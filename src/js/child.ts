import type { Readable, Writable } from 'node:stream'
import type * as api from '../../index.js'
import { call, host, processEnv, unwrap } from './call.js'
import { invalid } from './error.js'
import { addon, type ChildHandle, type Outcome } from './native.js'
import { FUNCTIONS } from './option-names.js'
import { decodeNow } from './reply.js'
import { decodeExit } from './run.js'

/** Loaded on first use, to keep the package quick to import. */
const streams = (): typeof import('node:stream') => require('node:stream')

function output(handle: ChildHandle, fd: 1 | 2): Readable {
  return new (streams().Readable)({
    read() {
      handle
        .read(fd)
        .then(unwrap)
        .then(
          (bytes) => void this.push(bytes),
          (error) => this.destroy(error),
        )
    },
    destroy(error, done) {
      handle.closeOutput(fd)
      done(error)
    },
  })
}

function input(handle: ChildHandle): Writable {
  const settle = (outcome: Promise<Outcome<void>>, done: (error?: Error | null) => void): void =>
    void outcome.then(unwrap).then(() => done(), done)
  const stream = new (streams().Writable)({
    write: (bytes: Buffer, _, done) => settle(handle.write(bytes), done),
    writev: (writes, done) => settle(handle.write(Buffer.concat(writes.map(({ chunk }) => chunk))), done),
    final: (done) => settle(handle.endInput(), done),
    destroy: (error, done) => settle(handle.endInput(), () => done(error)),
  })
  // A program is free to exit without reading its input, which must not end the host.
  return stream.on('error', () => {})
}

class Child implements api.Child {
  readonly pid: number
  readonly stdin: Writable | null
  readonly stdout: Readable
  readonly stderr: Readable
  readonly exited: Promise<api.Exit>
  readonly #handle: ChildHandle

  constructor(handle: ChildHandle, pipesStdin: boolean, exited: Promise<api.Exit>) {
    this.pid = handle.pid()
    this.stdin = pipesStdin ? input(handle) : null
    this.stdout = output(handle, 1)
    this.stderr = output(handle, 2)
    this.exited = exited
    this.#handle = handle
  }

  async stop(): Promise<api.Exit> {
    return decodeExit(unwrap(await this.#handle.stop()))
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.stop()
  }
}

export const spawn: typeof api.spawn = (program, args, options) =>
  new Promise((resolve, reject) => {
    if ((options as api.RunOptions | undefined)?.input !== undefined) {
      throw invalid("spawn takes no `input`. Pass stdin: 'pipe', and write to child.stdin.")
    }
    // The call, and with it the signal and the timeout, lasts until the child has ended.
    const exited: Promise<api.Exit> = call(FUNCTIONS.spawn, { program, args }, options, async (request) => {
      const handle = unwrap(await addon.spawn(host(), request, processEnv()))
      resolve(new Child(handle, options?.stdin === 'pipe', exited))
      return decodeExit(unwrap(await handle.wait()))
    })
    // Before the start this fails the spawn. After it, it keeps a rejection that nobody awaits from ending the host.
    exited.catch(reject)
  })

export const reap: typeof api.reap = (dirs, options) =>
  call(FUNCTIONS.reap, { dirs }, options, async (request) =>
    decodeNow(unwrap(await addon.reap(host(), request, processEnv()))),
  )
