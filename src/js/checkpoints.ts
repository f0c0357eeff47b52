import type * as api from '../../index.js'
import { answer, call, change, unwrap } from './call.js'
import type { CheckpointsHandle } from './native.js'
import { STORE } from './option-names.js'
import { traced } from './trace.js'

export class CheckpointStore implements api.CheckpointStore {
  readonly #handle: CheckpointsHandle
  readonly #root: string

  constructor(handle: CheckpointsHandle, root: string) {
    this.#handle = handle
    this.#root = root
  }

  create(options?: Parameters<api.CheckpointStore['create']>[0]): Promise<api.Checkpoint> {
    return change(STORE.create, {}, options, (request) =>
      traced(
        'checkpoint',
        () => this.#root,
        request,
        () => answer(this.#handle.create(request)),
      ),
    )
  }

  list(options?: api.CallOptions): Promise<api.Checkpoint[]> {
    return call(STORE.list, {}, options, (request) => answer(this.#handle.list(request)))
  }

  diff(from: string, options?: Parameters<api.CheckpointStore['diff']>[1]): Promise<api.FileDiff[]> {
    return call(STORE.diff, { from }, options, (request) => answer(this.#handle.diff(request)))
  }

  read(id: string, path: string, options?: api.CallOptions): Promise<Buffer | undefined> {
    return call(
      STORE.read,
      { id, path },
      options,
      async (request) => unwrap(await this.#handle.read(request)) ?? undefined,
    )
  }

  restore(id: string, options?: api.RestoreOptions): Promise<api.RestoreResult> {
    return change(STORE.restore, { id }, options, (request) => answer(this.#handle.restore(request)))
  }

  revert(from: string, to: string, options?: api.RestoreOptions): Promise<api.RestoreResult> {
    return change(STORE.revert, { from, to }, options, (request) => answer(this.#handle.revert(request)))
  }

  remove(ids: string[], options?: api.CallOptions): Promise<{ freedBytes: number }> {
    return change(STORE.remove, { ids }, options, (request) => answer(this.#handle.remove(request)))
  }
}
