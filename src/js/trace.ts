// Tells whoever listens how each read of a work tree was answered.
import { channel } from 'node:diagnostics_channel'
import type { ReadTrace } from '../../index.js'
import type { Request } from './native.js'
import { decodeNow } from './reply.js'

const reads = channel('gitkeel:read')
const prints = process.env.GITKEEL_TRACE === '1'

type Answered = Omit<ReadTrace, 'call' | 'root' | 'durationMs'>

function describe(trace: ReadTrace): string {
  const { call, root, source, reasons, filesRead, gitPaths, gitProcesses, durationMs } = trace
  const why = reasons.length > 0 ? ` (${reasons.join(', ')})` : ''
  const counts = `${filesRead} files read, ${gitPaths} paths to git, ${gitProcesses} gits, ${durationMs.toFixed(1)} ms`
  return `gitkeel: ${call} in ${JSON.stringify(root)}: ${source}${why}, ${counts}\n`
}

/** Starts `read`, and reports it once it has settled. A read that times out is the one most worth reporting. */
export function traced<T>(
  call: ReadTrace['call'],
  root: () => string,
  request: Request,
  read: () => Promise<T>,
): Promise<T> {
  if (!prints && !reads.hasSubscribers) return read()
  const started = performance.now()
  return read().finally(() => {
    const answered = decodeNow<Answered | null>(request.trace())
    if (!answered) return
    const trace: ReadTrace = { call, root: root(), ...answered, durationMs: performance.now() - started }
    reads.publish(trace)
    if (prints) process.stderr.write(describe(trace))
  })
}
