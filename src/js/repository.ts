import type * as api from '../../index.js'
import { answer, call, change, host, json, preserve, processEnv, unwrap } from './call.js'
import { CheckpointStore } from './checkpoints.js'
import { checkIgnore, matcherOf } from './ignore.js'
import {
  addon,
  type BytesRead,
  type DailyCall,
  type OtherRead,
  type RepositoryHandle,
  type Request,
  type WorkTreeRead,
} from './native.js'
import { FUNCTIONS, REPOSITORY } from './option-names.js'
import { reporting } from './progress.js'
import { decodeNow } from './reply.js'
import { runWith } from './run.js'
import { traced } from './trace.js'
import { Watcher } from './watcher.js'

type JsonRead = WorkTreeRead | OtherRead
type Locations = Pick<api.Repository, 'root' | 'gitDir' | 'commonDir'>

async function openHandle(request: Request): Promise<RepositoryHandle> {
  return unwrap(await addon.open(host(), request, processEnv()))
}

async function closeHandle(handle: RepositoryHandle): Promise<void> {
  unwrap(await handle.close(host()))
}

function ask<T>(handle: RepositoryHandle, query: JsonRead, request: Request): Promise<T> {
  const read = (): Promise<T> => answer<T>(handle[query](request))
  return traced(query, () => decodeNow<Locations>(handle.locations()).root, request, read)
}

function close(resource: { close(): Promise<void> }): Promise<void> {
  return resource.close()
}

class Repository implements api.Repository {
  readonly root: string
  readonly gitDir: string
  readonly commonDir: string
  readonly #handle: RepositoryHandle
  readonly #watchers = new Set<Watcher>()

  constructor(handle: RepositoryHandle) {
    const locations = decodeNow<Locations>(handle.locations())
    this.root = locations.root
    this.gitDir = locations.gitDir
    this.commonDir = locations.commonDir
    this.#handle = handle
  }

  head(options?: api.CallOptions): Promise<api.Head> {
    return this.#ask('head', options)
  }

  hasChanges(options?: api.HasChangesOptions): Promise<boolean> {
    return this.#ask('hasChanges', options)
  }

  status(options?: api.StatusOptions): Promise<api.Status> {
    return this.#ask('status', options)
  }

  captureSnapshot(options?: api.SnapshotOptions): Promise<api.Snapshot> {
    return this.#ask('captureSnapshot', options)
  }

  files(options?: api.FilesOptions): Promise<string[]> {
    return this.#ask('files', options)
  }

  ignoreMatcher(options?: api.IgnoreOptions & api.CallOptions): Promise<api.IgnoreMatcher> {
    return call(REPOSITORY.ignoreMatcher, {}, options, (request) =>
      traced(
        'ignoreMatcher',
        () => this.root,
        request,
        async () => matcherOf(unwrap(await this.#handle.ignoreMatcher(request))),
      ),
    )
  }

  watch(options?: api.WatchOptions): Promise<api.Watcher> {
    const start = async (request: Request): Promise<Watcher> => {
      checkIgnore(options)
      const watcher = await Watcher.start(
        (wake) => addon.watch(this.#handle, request, wake),
        async (closed) => void this.#watchers.delete(closed),
      )
      this.#watchers.add(watcher)
      return watcher
    }
    return call(REPOSITORY.watch, {}, options, start, close)
  }

  checkpoints(options?: api.CheckpointStoreOptions): Promise<api.CheckpointStore> {
    return call(REPOSITORY.checkpoints, {}, options, async (request) => {
      checkIgnore(options)
      return new CheckpointStore(unwrap(await addon.openCheckpoints(this.#handle, request)))
    })
  }

  diff(options?: api.RepositoryDiffOptions): Promise<api.FileDiff[]> {
    return this.#ask('diff', options)
  }

  log(options?: api.LogOptions): Promise<api.Commit[]> {
    return this.#ask('log', options)
  }

  read(revision: string, path: string, options?: api.CallOptions): Promise<Buffer | undefined> {
    return this.#bytes('read', { revision, path }, options)
  }

  readStaged(path: string, options?: api.ReadStagedOptions): Promise<Buffer | undefined> {
    return this.#bytes('readStaged', { path }, options)
  }

  async resolve(revision: string, options?: api.CallOptions): Promise<string | undefined> {
    return (await this.#ask<string | null>('resolve', options, { revision })) ?? undefined
  }

  compare(ours: string, theirs: string, options?: api.CallOptions): Promise<api.Comparison> {
    return this.#ask('compare', options, { ours, theirs })
  }

  async config(key: string, options?: api.CallOptions): Promise<string | undefined> {
    return (await this.#ask<string | null>('config', options, { key })) ?? undefined
  }

  branches(options?: api.BranchesOptions): Promise<api.Branch[]> {
    return this.#ask('branches', options)
  }

  async defaultBranch(options?: api.CallOptions): Promise<api.DefaultBranch | undefined> {
    return (await this.#ask<api.DefaultBranch | null>('defaultBranch', options)) ?? undefined
  }

  remotes(options?: api.CallOptions): Promise<api.Remote[]> {
    return this.#ask('remotes', options)
  }

  worktrees(options?: api.CallOptions): Promise<api.WorktreeInfo[]> {
    return this.#ask('worktrees', options)
  }

  apply(patch: string, options?: api.ApplyOptions): Promise<api.ApplyResult> {
    return change(REPOSITORY.apply, {}, options, (request) =>
      answer(this.#handle.apply(request, json({ patch }))),
    )
  }

  commit(message: string, options?: api.CommitOptions): Promise<api.CommitResult> {
    // The patch stays out of the request, which Rust decodes on the JavaScript thread.
    return change(REPOSITORY.commit, { message, patch: undefined }, options, (request) =>
      answer(this.#handle.commit(request, json({ patch: options?.patch }, preserve))),
    )
  }

  stage(paths: string[], options?: api.CallOptions): Promise<api.Done | api.Blocked> {
    return this.#daily('stage', { paths }, options)
  }

  unstage(paths: string[], options?: api.CallOptions): Promise<api.Done | api.Blocked> {
    return this.#daily('unstage', { paths }, options)
  }

  discard(paths: string[], options?: api.CallOptions): Promise<api.BackedUp | api.Blocked> {
    return this.#daily('discard', { paths }, options)
  }

  switch(branch: string, options?: api.SwitchOptions): Promise<api.Done | api.Blocked> {
    return this.#daily('switch', { branch }, options)
  }

  createBranch(name: string, options?: api.CreateBranchOptions): Promise<api.Done> {
    return this.#daily('createBranch', { name }, options)
  }

  deleteBranch(name: string, options?: api.RemoveOptions): Promise<api.DeleteBranchResult> {
    return this.#daily('deleteBranch', { name }, options)
  }

  merge(revision: string, options?: api.MergeOptions): Promise<api.MergeResult> {
    return this.#daily('merge', { revision }, options)
  }

  continue(options?: api.CallOptions): Promise<api.MergeResult> {
    return this.#daily('continue', {}, options)
  }

  abort(options?: api.CallOptions): Promise<api.BackedUp | api.Blocked> {
    return this.#daily('abort', {}, options)
  }

  fetch(options?: api.NetworkOptions): Promise<api.Done | api.Unavailable> {
    return this.#daily('fetch', {}, options)
  }

  pull(options?: api.PullOptions): Promise<api.MergeResult | api.Unavailable> {
    return this.#daily('pull', {}, options)
  }

  push(options?: api.PushOptions): Promise<api.PushResult> {
    return this.#daily('push', {}, options)
  }

  addWorktree(dir: string, options?: api.AddWorktreeOptions): Promise<api.Done | api.Blocked> {
    return this.#daily('addWorktree', { dir }, options)
  }

  removeWorktree(dir: string, options?: api.RemoveOptions): Promise<api.RemoveResult> {
    return this.#daily('removeWorktree', { dir }, options)
  }

  git(args: string[], options?: api.RepositoryGitOptions): Promise<api.RunResult> {
    return runWith((...rest) => this.#handle.git(...rest), REPOSITORY.git, { args }, options)
  }

  async close(): Promise<void> {
    await Promise.all([...Array.from(this.#watchers, close), closeHandle(this.#handle)])
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }

  #ask<T>(query: JsonRead, options?: api.CallOptions, named: object = {}): Promise<T> {
    return call(REPOSITORY[query], named, options, (request) => ask<T>(this.#handle, query, request))
  }

  #bytes(query: BytesRead, named: object, options?: api.CallOptions): Promise<Buffer | undefined> {
    return call(REPOSITORY[query], named, options, (request) =>
      traced(
        query,
        () => this.root,
        request,
        async () => unwrap(await this.#handle[query](request)) ?? undefined,
      ),
    )
  }

  #daily<T>(name: DailyCall, named: object, options?: api.CallOptions & api.ProgressOptions): Promise<T> {
    return change(REPOSITORY[name], named, options, (request) =>
      reporting(options, request, () => answer<T>(addon.daily(this.#handle, name, request))),
    )
  }
}

export const open: typeof api.open = (dir, options) =>
  call(FUNCTIONS.open, { dir }, options, async (request) => new Repository(await openHandle(request)), close)

type OneShot = 'hasChanges' | 'status' | 'captureSnapshot' | 'watch'

const ONE_SHOT_TIMEOUTS_MS = decodeNow<Record<OneShot, number>>(addon.oneShotTimeoutsMs())

/** Opening counts against a one-shot call's timeout, so that is settled before either step. */
function oneShotArguments(name: OneShot, dir: string, options: api.CallOptions | undefined): object {
  return { dir, timeoutMs: options?.timeoutMs ?? ONE_SHOT_TIMEOUTS_MS[name] }
}

async function askOnce<T>(query: WorkTreeRead & OneShot, dir: string, options?: api.CallOptions): Promise<T> {
  return call(FUNCTIONS[query], oneShotArguments(query, dir, options), options, async (request) => {
    const handle = await openHandle(request)
    return ask<T>(handle, query, request).finally(() => closeHandle(handle))
  })
}

export const hasChanges: typeof api.hasChanges = (dir, options) => askOnce('hasChanges', dir, options)

export const status: typeof api.status = (dir, options) => askOnce('status', dir, options)

export const captureSnapshot: typeof api.captureSnapshot = (dir, options) =>
  askOnce('captureSnapshot', dir, options)

export const watch: typeof api.watch = async (dir, options) => {
  const start = async (request: Request): Promise<Watcher> => {
    checkIgnore(options)
    const handle = await openHandle(request)
    try {
      return await Watcher.start(
        (wake) => addon.watch(handle, request, wake),
        () => closeHandle(handle),
      )
    } catch (error) {
      await closeHandle(handle)
      throw error
    }
  }
  return call(FUNCTIONS.watch, oneShotArguments('watch', dir, options), options, start, close)
}

export const watchFolder: typeof api.watchFolder = async (folder, options) => {
  const start = (request: Request): Promise<Watcher> => {
    checkIgnore(options)
    return Watcher.start((wake) => addon.watchFolder(host(), request, processEnv(), wake))
  }
  return call(FUNCTIONS.watchFolder, { folder }, options, start, close)
}
