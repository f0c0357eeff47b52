import type * as api from '../../index.js'
import { answer, call, change, host, unwrap } from './call.js'
import { failure, invalid } from './error.js'
import { addon, type TaskHandle, type Verifier } from './native.js'
import { TASK } from './option-names.js'
import { decodeNow } from './reply.js'
import { waitForReview } from './review.js'

type Description = Pick<api.Task, 'id' | 'branch' | 'base' | 'dir' | 'started'>
type Verify = NonNullable<api.LandOptions['verify']>

/** Only `true` lets a commit through. */
async function objection(verify: Verify, candidate: string): Promise<string | null> {
  try {
    return (await verify(candidate)) === true ? null : `verify turned down ${candidate}.`
  } catch (error) {
    return error instanceof Error ? String(error.message) : `verify failed on ${candidate}.`
  }
}

async function serve(verifier: Verifier, verify: Verify): Promise<void> {
  for (let candidate; (candidate = unwrap(await verifier.next(host())));) {
    verifier.answer(await objection(verify, candidate))
  }
}

export class Task implements api.Task {
  readonly id: string
  readonly branch: string
  readonly base: string
  readonly dir: string
  readonly started: api.Task['started']
  readonly #handle: TaskHandle
  readonly #closing = new AbortController()

  constructor(handle: TaskHandle) {
    const description = decodeNow<Description>(handle.description())
    this.id = description.id
    this.branch = description.branch
    this.base = description.base
    this.dir = description.dir
    this.started = description.started
    this.#handle = handle
  }

  commit(message: string, options?: api.TaskCommitOptions): Promise<api.TaskCommitResult> {
    return change(TASK.commit, { message }, options, (request) => answer(this.#handle.commit(request)))
  }

  sync(options?: api.CallOptions): Promise<api.SyncResult> {
    return change(TASK.sync, {}, options, (request) => answer(this.#handle.sync(request)))
  }

  land(options?: api.LandOptions): Promise<api.LandResult> {
    return change(TASK.land, {}, options, async (request) => {
      const verify = options?.verify
      if (verify === undefined || verify === null) return answer(this.#handle.land(request))
      if (typeof verify !== 'function') throw invalid('Invalid `verify`: expected a function.')
      const verifier = addon.Verifier.create()
      const landed = answer<api.LandResult>(this.#handle.land(request, verifier))
      // Not awaited, so that an abort need not wait for `verify`.
      void serve(verifier, verify)
      return landed
    })
  }

  propose(options: api.ProposeOptions): Promise<api.ProposeResult> {
    return change(TASK.propose, {}, options, (request) => answer(this.#handle.propose(request)))
  }

  review(options?: api.CallOptions): Promise<api.Review> {
    return call(TASK.review, {}, options, (request) => answer(this.#handle.review(request)))
  }

  waitForReview(options?: api.WaitForReviewOptions): Promise<api.Review> {
    return waitForReview(this, this.#closing.signal, options)
  }

  async remove(options?: api.RemoveOptions): Promise<api.RemoveResult> {
    const result: api.RemoveResult = await change(TASK.remove, {}, options, (request) =>
      answer(this.#handle.remove(request)),
    )
    if (result.kind === 'removed') await this.close()
    return result
  }

  async close(): Promise<void> {
    this.#closing.abort(failure({ code: 'CLOSED', message: 'The task is closed. Start it again.' }))
    unwrap(await this.#handle.close(host()))
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }
}
