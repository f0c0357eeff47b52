// Decodes the lines of JSON that src/wire/reply.rs writes.
import { nextTurn } from './timers.js'

const BYTES_PER_TURN = 64 * 1024

type Line = [keys: (string | number)[], items: unknown[] | string, kind?: string]

function* decodeLines<T>(reply: Buffer): Generator<void, T> {
  let end = reply.indexOf('\n')
  const value = JSON.parse(reply.toString('utf8', 0, end))
  let pausedAt = 0
  while (end + 1 < reply.length) {
    const start = end + 1
    end = reply.indexOf('\n', start)
    const [keys, items, kind]: Line =
      reply[start] === 0
        ? [[], reply.toString('utf8', start + 1, end).split('\0')]
        : JSON.parse(reply.toString('utf8', start, end))
    const last = typeof items === 'string' ? keys.pop()! : ''
    let target = value
    for (const key of keys) target = target[key] ??= []
    if (typeof items === 'string') target[last] += items
    else if (kind === undefined) target.push(...items)
    else for (const path of items) target.push({ kind, path })
    if (end - pausedAt > BYTES_PER_TURN) {
      pausedAt = end
      yield
    }
  }
  return value
}

export function decodeNow<T>(reply: Buffer): T {
  const lines = decodeLines<T>(reply)
  for (;;) {
    const step = lines.next()
    if (step.done) return step.value
  }
}

/** Yields to the event loop as it goes, so that a large reply does not stall it. */
export async function decode<T>(reply: Buffer): Promise<T> {
  const lines = decodeLines<T>(reply)
  for (;;) {
    const step = lines.next()
    if (step.done) return step.value
    await nextTurn()
  }
}
