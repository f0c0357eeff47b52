import type * as api from '../../index.js'
import { answer, call, change, host, processEnv, unwrap } from './call.js'
import { checkIgnore } from './ignore.js'
import { addon, type CheckpointsHandle, type Request } from './native.js'
import { FUNCTIONS, STORE } from './option-names.js'
import { decodeNow } from './reply.js'
import { traced } from './trace.js'

export class CheckpointStore implements api.CheckpointStore {
  readonly #handle: CheckpointsHandle

  constructor(handle: CheckpointsHandle) {
    this.#handle = handle
  }

  create(options?: api.CreateCheckpointOptions): Promise<api.Checkpoint> {
    return change(STORE.create, {}, options, (request) =>
      this.#traced('checkpoint', request, () => answer(this.#handle.create(request))),
    )
  }

  list(options?: api.CallOptions): Promise<api.Checkpoint[]> {
    return call(STORE.list, {}, options, (request) => answer(this.#handle.list(request)))
  }

  diff(from: string, options?: api.CheckpointDiffOptions): Promise<api.FileDiff[]> {
    return call(STORE.diff, { from }, options, (request) =>
      this.#traced('checkpointDiff', request, () => answer(this.#handle.diff(request))),
    )
  }

  read(id: string, path: string, options?: api.CallOptions): Promise<Buffer | undefined> {
    return call(STORE.read, { id, path }, options, (request) =>
      this.#traced(
        'checkpointRead',
        request,
        async () => unwrap(await this.#handle.read(request)) ?? undefined,
      ),
    )
  }

  restore(id: string, options?: api.RestoreOptions): Promise<api.RestoreResult> {
    return change(STORE.restore, { id }, options, (request) => answer(this.#handle.restore(request)))
  }

  revert(from: string, to: string, options?: api.RevertOptions): Promise<api.RestoreResult> {
    return change(STORE.revert, { from, to }, options, (request) => answer(this.#handle.revert(request)))
  }

  remove(ids: string[], options?: api.CallOptions): Promise<api.RemovedCheckpoints> {
    return change(STORE.remove, { ids }, options, (request) => answer(this.#handle.remove(request)))
  }

  #traced<T>(name: api.ReadTrace['call'], request: Request, read: () => Promise<T>): Promise<T> {
    return traced(name, () => decodeNow<string>(this.#handle.root()), request, read)
  }
}

export const openCheckpoints: typeof api.openCheckpoints = (folder, options) =>
  call(FUNCTIONS.openCheckpoints, { folder }, options, async (request) => {
    checkIgnore(options)
    return new CheckpointStore(unwrap(await addon.openFolder(host(), request, processEnv())))
  })
