import { constants } from 'node:os'
import type * as api from '../../index.js'
import { bytes, call, host, processEnv, unwrap } from './call.js'
import { addon, type Report, type Request } from './native.js'
import { FUNCTIONS, type OptionNames } from './option-names.js'
import { decodeNow } from './reply.js'
import { textBytes } from './text.js'

type Start = (request: Request, processEnv: string, input?: Uint8Array) => Promise<Report>

function signalName(number: number): string {
  return Object.entries(constants.signals).find(([, known]) => known === number)?.[0] ?? `SIG${number}`
}

export function decodeExit(reply: Buffer): api.Exit {
  const { signal, ...exit } = decodeNow<Omit<api.Exit, 'signal'> & { signal: number | null }>(reply)
  return { ...exit, signal: signal === null ? null : signalName(signal) }
}

function inputBytes(input: api.RunOptions['input']): Uint8Array | undefined {
  if (input === undefined || input === null) return undefined
  return typeof input === 'string' ? textBytes(input) : bytes('input', input)
}

export function runWith(
  start: Start,
  names: OptionNames,
  named: object,
  options?: api.RunOptions,
): Promise<api.RunResult> {
  return call(names, named, options, async (request) => {
    const { reply, stdout, stderr } = unwrap<Report>(
      await start(request, processEnv(), inputBytes(options?.input)),
    )
    return { ...decodeExit(reply), stdout: stdout!, stderr: stderr! }
  })
}

export const run: typeof api.run = (program, args, options) =>
  runWith((...rest) => addon.run(host(), ...rest), FUNCTIONS.run, { program, args }, options)

export const runGit: typeof api.runGit = (args, options) =>
  runWith((...rest) => addon.runGit(host(), ...rest), FUNCTIONS.runGit, { args }, options)
