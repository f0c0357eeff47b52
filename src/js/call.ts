// The way into Rust: arguments out as JSON, failures back as GitkeelError, and the AbortSignal between.
import { isMap, isUint8Array } from 'node:util/types'
import type { CallOptions } from '../../index.js'
import { type ErrorFields, failure, invalid } from './error.js'
import { addon, type Host, type Outcome, type Report, type Request } from './native.js'
import type { OptionNames } from './option-names.js'
import { decode, decodeNow } from './reply.js'

let currentHost: Host | undefined

/** Made on first use, so that importing the package starts no thread. */
export function host(): Host {
  if (!currentHost) {
    const created = unwrap(addon.createHost())
    process.once('exit', () => created.exit())
    currentHost = created
  }
  return currentHost
}

/** Under Bun and in workers, `process.env` is not the environment that native code sees. */
export function processEnv(): string {
  return JSON.stringify(process.env)
}

export function unwrap<T>(outcome: Outcome<T>): T {
  if (!(outcome as Report | undefined)?.failed) return outcome as T
  const { reply, stdout, stderr } = outcome as Report
  throw failure({ ...decodeNow<ErrorFields & { message: string }>(reply), ...(stdout && { stdout, stderr }) })
}

/** Keeps what JSON would drop or turn into null, so that Rust can act on it or refuse it. */
export function preserve(this: Record<string, unknown>, key: string): unknown {
  // Read again, since a URL or a Date has been turned into a string by now.
  const value = this[key]
  if (value === undefined) return null
  if (typeof value === 'number' && !Number.isFinite(value)) {
    return Number.isNaN(value) ? 'NaN' : Math.sign(value) * 1e300
  }
  if (typeof value === 'function' || typeof value === 'symbol' || isMap(value)) return [typeof value]
  return value
}

export function checkedOptions<T extends object>(
  names: OptionNames,
  options: T | undefined,
  owner = 'This call',
): Partial<T> {
  if (options === undefined || options === null) return {}
  if (typeof options !== 'object' || Array.isArray(options))
    throw invalid(`${owner} takes its options as an object.`)
  const unknown = Object.entries(options).find(
    ([name, value]) => value !== undefined && !names.includes(name),
  )
  if (!unknown) return options
  const known = names.filter((name) => !name.startsWith('gitkeel:'))
  throw invalid(`${owner} has no option named ${JSON.stringify(unknown[0])}. It takes ${known.join(', ')}.`)
}

export function json(fields: object, replacer?: typeof preserve): string {
  try {
    return JSON.stringify(fields, replacer)
  } catch (cause) {
    throw invalid(`The arguments must be plain data: ${(cause as Error).message}`)
  }
}

export function request(named: object, checked?: object): Request {
  return new addon.Request(json({ ...checked, signal: undefined, input: undefined, ...named }, preserve))
}

export function bytes(name: string, value: unknown): Uint8Array {
  if (isUint8Array(value)) return value
  throw invalid(`Invalid \`${name}\`: expected a Buffer or a Uint8Array.`)
}

/** One listener per signal, since Node warns of a leak at eleven. */
const requestsBySignal = new WeakMap<AbortSignal, Set<Request>>()

function abortRequests(event: Event): void {
  for (const pending of requestsBySignal.get(event.target as AbortSignal) ?? []) pending.abort()
}

/** Runs `work` with a request that the caller's signal aborts. It settles only once Rust has wound down. */
export async function change<T>(
  names: OptionNames,
  named: object,
  options: CallOptions | undefined,
  work: (request: Request) => Promise<T>,
): Promise<T> {
  const signal = checkedOptions(names, options).signal
  if (signal === undefined || signal === null) return work(request(named, options))
  if (typeof signal.addEventListener !== 'function')
    throw invalid('Invalid `signal`: expected an AbortSignal.')
  if (signal.aborted) throw signal.reason

  const made = request(named, options)
  const pending = requestsBySignal.get(signal) ?? new Set()
  requestsBySignal.set(signal, pending.add(made))
  signal.addEventListener('abort', abortRequests)
  try {
    return await work(made)
  } catch (error) {
    throw signal.aborted ? signal.reason : error
  } finally {
    pending.delete(made)
    if (pending.size === 0) signal.removeEventListener('abort', abortRequests)
  }
}

/**
 * Runs work that has no side effects. After an abort it rejects even if the work has finished, once `discard` has
 * disposed of the result.
 */
export function call<T>(
  names: OptionNames,
  named: object,
  options: CallOptions | undefined,
  work: (request: Request) => Promise<T>,
  discard?: (result: T) => Promise<void>,
): Promise<T> {
  return change(names, named, options, async (made) => {
    const result = await work(made)
    if (!options?.signal?.aborted) return result
    await discard?.(result)
    throw options.signal.reason
  })
}

export async function answer<T>(reply: Promise<Outcome<Buffer>>): Promise<T> {
  return decode(unwrap(await reply))
}
