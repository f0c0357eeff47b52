// Everywhere:
// - Results are plain data that survive JSON (byte Buffers aside).
// - Paths are relative to the work tree's root, use "/", and are literal, never globs.
//   Absolute paths inside the root are accepted as input. A directory ends in "/".
// - A byte of a name that is not UTF-8 becomes the lone surrogate U+DC00 + byte, in both directions.
// - Failure rejects with GitkeelError; an abort rejects with the signal's reason.
//   A call that changes something, and was too far along to stop, resolves all the same.
//   Failure is never reported as "clean", "empty" or "allowed".

/// <reference types="node" />
/// <reference lib="esnext.disposable" />

import type { EventEmitter } from 'node:events'
import type { Readable, Writable } from 'node:stream'

export type ErrorCode =
  | 'INVALID_ARGUMENT'
  | 'NOT_A_REPOSITORY'
  | 'UNSAFE_OWNERSHIP'
  | 'GIT_NOT_FOUND'
  | 'GIT_TOO_OLD'
  | 'GIT_FAILED'
  | 'SPAWN_FAILED'
  | 'LOCKED'
  | 'TIMEOUT'
  | 'OUTPUT_LIMIT'
  | 'MALFORMED_STATUS'
  | 'CHECKPOINT_NOT_FOUND'
  | 'REVISION_NOT_FOUND'
  | 'STORE_FULL'
  | 'UNSUPPORTED'
  | 'CLOSED'
  | 'IO'
  | 'INTERNAL'

export class GitkeelError extends Error {
  /** For a test that stands in for gitkeel. `code` defaults to INTERNAL. */
  constructor(message: string, fields?: { code?: ErrorCode; path?: string })
  readonly code: ErrorCode
  readonly path?: string
  readonly exitCode?: number
  /** What the program had written when it failed or was stopped. */
  readonly stdout?: Buffer
  readonly stderr?: Buffer
}

export interface CallOptions {
  signal?: AbortSignal
  /**
   * 5 s for hasChanges and head, 10 s for watch, 120 s for apply, 5 min for create, restore and revert, none for run
   * and spawn, else 30 s. For a project, a task and the calls that change a repository these apply to each git command:
   * one that runs the user's hooks or signs gets 10 min, and a transfer ends only after 120 s of silence.
   * Infinity turns it off.
   */
  timeoutMs?: number
}

/** `phase` is git's, such as "Receiving objects". */
export type Progress = { phase: string; done: number; total?: number }

export interface ProgressOptions {
  /** Called up to twenty times a second while git transfers objects. What it throws is a process warning. */
  onProgress?: (progress: Progress) => void
}

/** The bytes that a path stands for, for use with node:fs. */
export function pathBytes(path: string): Buffer

// ---------------------------------------------------------------- Repository

export interface OpenOptions {
  /** Default: `git`, looked up in PATH. */
  gitPath?: string
  /** Laid over process.env; undefined removes a variable. */
  env?: Record<string, string | undefined>
  /**
   * Which filters a read may run. By default: those of the user's and the system's config, and the standard command
   * lines of git-lfs and git-crypt. true: the repository's own too. false: none that the repository's own config names.
   */
  trusted?: boolean
}

/** Opens the work tree that contains `dir`. An open handle does not keep the process alive. */
export function open(dir: string, options?: OpenOptions & CallOptions): Promise<Repository>

export interface Repository extends AsyncDisposable {
  readonly root: string
  readonly gitDir: string
  readonly commonDir: string
  head(options?: CallOptions): Promise<Head>
  /** Whether `status` would list anything. Rejects with IO if part of a seemingly clean tree is unreadable. */
  hasChanges(options?: HasChangesOptions): Promise<boolean>
  status(options?: StatusOptions): Promise<Status>
  captureSnapshot(options?: SnapshotOptions): Promise<Snapshot>
  /** Tracked files, staged ones included; with `untracked`, also those that are not ignored. Sorted by bytes. */
  files(options?: CallOptions & { paths?: string[]; untracked?: boolean }): Promise<string[]>
  /** Git's own rules as they are now, then `options`. A tracked file is never ignored. */
  ignoreMatcher(options?: IgnoreOptions & CallOptions): Promise<IgnoreMatcher>
  /** Resolves once no later change can be missed. */
  watch(options?: WatchOptions): Promise<Watcher>
  checkpoints(options?: CheckpointStoreOptions): Promise<CheckpointStore>
  /**
   * Sorted by path. By default from HEAD, or from nothing before the first commit, to the work tree with its
   * untracked files. `mergeBase` starts where the two parted. `only` takes no revision. `untracked` defaults to true.
   */
  diff(
    options?: DiffOptions & {
      from?: string
      to?: string
      mergeBase?: boolean
      only?: 'staged' | 'unstaged'
      untracked?: boolean
    },
  ): Promise<FileDiff[]>
  /** Newest first: the commits of `to` (default HEAD) that `from` lacks. `search` is plain text. `limit` defaults to 100. */
  log(
    options?: CallOptions & { from?: string; to?: string; paths?: string[]; search?: string; limit?: number },
  ): Promise<Commit[]>
  /** A file's stored bytes or a symlink's target; undefined if the revision has neither there. */
  read(revision: string, path: string, options?: CallOptions): Promise<Buffer | undefined>
  /** A file's staged bytes, or one side of its conflict; undefined if the index has no such file. */
  readStaged(path: string, options?: ReadStagedOptions): Promise<Buffer | undefined>
  /** The commit that a revision names, if any. */
  resolve(revision: string, options?: CallOptions): Promise<string | undefined>
  compare(ours: string, theirs: string, options?: CallOptions): Promise<Comparison>
  /** The last value of a key in git's config, without the password or token of any URL in it. */
  config(key: string, options?: CallOptions): Promise<string | undefined>
  /** The local branches, or with `remote` the remote-tracking ones. */
  branches(options?: CallOptions & { remote?: boolean }): Promise<Branch[]>
  /** Found without the network. `revision` is the remote's branch if there is one. */
  defaultBranch(options?: CallOptions): Promise<{ name: string; revision: string } | undefined>
  remotes(options?: CallOptions): Promise<Remote[]>
  worktrees(options?: CallOptions): Promise<WorktreeInfo[]>
  /** Applies all of the patch or none, by default to the work tree. */
  apply(
    patch: string,
    options?: CallOptions & { to?: 'worktree' | 'index'; reverse?: boolean; dryRun?: boolean },
  ): Promise<ApplyResult>
  /**
   * Commits these paths as they are on disk, or just this patch, or by default what is staged, with the user's
   * hooks and signing. Whatever else is staged or edited stays so.
   * Also concludes a resolved merge, cherry-pick or revert, and commits where a rebase or a bisect has stopped.
   * `amend` replaces HEAD's commit. With nothing to add, it changes only the message.
   */
  commit(
    message: string,
    options?: CallOptions & { amend?: boolean } & ({ paths?: string[] } | { patch?: string }),
  ): Promise<CommitResult>

  /** Stages these files and directories as they are on disk. It also marks a conflict as resolved. */
  stage(paths: string[], options?: CallOptions): Promise<Done | Blocked>
  /** Makes these paths as in HEAD, in the index alone. */
  unstage(paths: string[], options?: CallOptions): Promise<Done | Blocked>
  /** Makes these paths as in HEAD, in the index and on disk. Untracked files go, and ignored ones stay. */
  discard(paths: string[], options?: CallOptions): Promise<BackedUp | Blocked>

  /** Carries local changes along where git would. Never overwrites a changed, untracked or ignored file. */
  switch(branch: string, options?: SwitchOptions): Promise<Done | Blocked>
  createBranch(name: string, options?: CreateBranchOptions): Promise<Done>
  /** Keeps a branch that is checked out, and without `discard` one that neither HEAD nor its upstream contains. */
  deleteBranch(name: string, options?: RemoveOptions): Promise<DeleteBranchResult>

  merge(revision: string, options?: MergeOptions): Promise<MergeResult>
  /** Goes on with the open merge, rebase, cherry-pick or revert. No editor opens. */
  continue(options?: CallOptions): Promise<MergeResult>
  /** Ends the open operation, if there is one, after saving the files that this overwrites. */
  abort(options?: CallOptions): Promise<BackedUp | Blocked>

  fetch(options?: NetworkOptions): Promise<Done | Unavailable>
  pull(options?: PullOptions): Promise<MergeResult | Unavailable>
  /** Pushes the current branch, which gets an upstream if it has none. */
  push(options?: PushOptions): Promise<PushResult>

  /** A worktree in a folder of the caller's, made ready as a task's is. A relative `dir` starts at the root. */
  addWorktree(dir: string, options?: AddWorktreeOptions): Promise<Done | Blocked>
  /** Removes a worktree with the proof of `task.remove`. Its branch stays. */
  removeWorktree(dir: string, options?: RemoveOptions): Promise<RemoveResult>

  /** runGit at the root. Unless `readOnly`, it takes turns with the calls that change the repository, in order. */
  git(args: string[], options?: RunOptions & { readOnly?: boolean }): Promise<RunResult>
  /** Closes its watchers and stops its calls, which reject with CLOSED. */
  close(): Promise<void>
}

export interface ReadStagedOptions extends CallOptions {
  /** During a rebase, 'ours' is the branch that it replays onto, as in git. */
  side?: 'base' | 'ours' | 'theirs'
}

export type Comparison = {
  /** How many commits `ours` has that `theirs` lacks. */
  ahead: number
  /** How many commits `theirs` has that `ours` lacks. */
  behind: number
  /** None if the two have no commit in common. */
  mergeBase?: string
}

export type Branch = {
  name: string
  commit: string
  /** Of its commit. ISO 8601, in UTC. */
  committedAt: string
  upstream?: string
  /** Where it is checked out. */
  worktree?: string
}

/** The URLs hold no password or token. */
export type Remote = {
  name: string
  url: string
  pushUrl: string
}

export type WorktreeInfo = {
  dir: string
  head: Head
  main: boolean
  locked: boolean
  /** Its folder is gone. Git calls it prunable, unless it is locked. */
  missing?: true
}

export type ApplyResult = {
  kind: 'applied' | 'conflict'
  /** Those that changed, or that conflict. */
  paths: string[]
  /** The new secret files and dependency folders that a patch of several files did not stage. */
  leftOut?: string[]
}

export type CommitResult =
  | {
      kind: 'committed'
      commit: string
      /** Work that stayed out, or hooks that did not run. */
      warnings?: string[]
      /** The new secret files, dependency folders and ignored files that it did not take. */
      leftOut?: string[]
    }
  | { kind: 'clean'; leftOut?: string[] }
  | { kind: 'conflict'; paths: string[] }
  | Blocked
  | Rejected

export type Done = {
  kind: 'done'
  /** What could not be read or set up. */
  warnings?: string[]
  /** The new secret files, dependency folders, ignored files and nested repositories that it passed over. */
  leftOut?: string[]
}
/** `backup` is a checkpoint of the default store that holds what went. There is none if nothing did. */
export type BackedUp = Done & { backup?: string }
/** The operation stays open, for `continue` or `abort`. */
export type Stopped = { kind: 'conflict'; paths: string[] }
export type MergeResult = Done | Stopped | Blocked | Rejected
export type PushResult = Done | Blocked | Rejected | Unavailable
/** `backup` is the ref that keeps a discarded branch's commits. */
export type DeleteBranchResult =
  { kind: 'removed'; backup?: string } | { kind: 'kept'; reason: 'unlanded' | 'inUse' }

export interface CreateBranchOptions extends CallOptions {
  /** The revision that a new branch starts at. Default HEAD. */
  from?: string
}

export interface SwitchOptions extends CreateBranchOptions {
  /** Makes the branch, which must not exist yet. */
  create?: boolean
}

export interface RemoveOptions extends CallOptions {
  /** Removes unsaved work too, after backing it up. */
  discard?: boolean
}

export interface MergeOptions extends CallOptions {
  message?: string
}

export interface NetworkOptions extends CallOptions, ProgressOptions {
  /** A remote's name. Default: the one that git would use. */
  remote?: string
}

export interface PullOptions extends NetworkOptions {
  /** By default it merges, unless the user's config says otherwise. */
  rebase?: boolean
}

export interface PushOptions extends NetworkOptions {
  /** Overwrites only commits that this branch once had. */
  force?: boolean
}

export interface AddWorktreeOptions extends SwitchOptions, Pick<StartTaskOptions, 'copy' | 'submodules'> {
  /** Without it, HEAD is detached at `from`. */
  branch?: string
}

// The same calls for one use, with no handle to close.
export function hasChanges(dir: string, options?: OpenOptions & HasChangesOptions): Promise<boolean>
export function status(dir: string, options?: OpenOptions & StatusOptions): Promise<Status>
export function captureSnapshot(dir: string, options?: OpenOptions & SnapshotOptions): Promise<Snapshot>
export function watch(dir: string, options?: OpenOptions & WatchOptions): Promise<Watcher>

// ---------------------------------------------------------------- Status

/** No `branch` when detached; no `commit` before the first commit. */
export interface Head {
  branch?: string
  commit?: string
}

export interface HasChangesOptions extends CallOptions {
  /** Only these files and directories. An empty list selects nothing. */
  paths?: string[]
  /** Default true, whatever the user's config says. */
  untracked?: boolean
  /** As in StatusOptions. Pass 'none' before deleting a work tree. */
  ignoreSubmodules?: 'none' | 'untracked' | 'dirty' | 'all'
}

export interface StatusOptions extends CallOptions {
  /** Only these files and directories. An empty list selects nothing. */
  paths?: string[]
  /** Default 'all', whatever the user's config says. */
  untracked?: 'all' | 'normal' | 'no'
  /** true is git's --ignored. 'matching' lists an ignored directory without what it holds. Default false. */
  ignored?: boolean | 'matching'
  /** Default true. */
  renames?: boolean | 'copies'
  /** As git's --ignore-submodules. By default the repository's config decides. */
  ignoreSubmodules?: 'none' | 'untracked' | 'dirty' | 'all'
  /** Adds `lines`: the work tree against HEAD, untracked files included. */
  lineCounts?: boolean
  /** Adds `modes` and `objects`. */
  details?: boolean
  /** At most this many entries; `truncated` says whether there were more. */
  limit?: number
  /** Trust nothing remembered of the files or the index, even while the work tree is watched, and run filters again. */
  fresh?: boolean
}

export interface Status {
  head: Head
  /** No counts when the upstream branch is gone. */
  upstream?: { name: string; ahead?: number; behind?: number }
  operation?: 'merge' | 'rebase' | 'cherry-pick' | 'revert' | 'bisect' | 'am'
  /** The branch that is being rebased, while HEAD is detached for it. */
  rebasing?: string
  /** In git's order. One path can appear twice. */
  entries: StatusEntry[]
  /** With `lineCounts`: the sum over `entries`, without binary files. */
  lines?: { added: number; removed: number }
  truncated: boolean
  /** Why the answer may be incomplete, such as a directory that could not be read. */
  warnings: string[]
}

export type StatusCode = '.' | 'M' | 'T' | 'A' | 'D' | 'R' | 'C' | 'U'
export type LineCounts = { added: number; removed: number } | 'binary'

interface TrackedFields {
  path: string
  index: StatusCode
  worktree: StatusCode
  submodule?: { commitChanged: boolean; modified: boolean; untracked: boolean }
  lines?: LineCounts
  /** Octal modes and object ids, in the order of the porcelain v2 record. */
  modes?: string[]
  objects?: string[]
}

export type StatusEntry =
  | ({ kind: 'changed' } & TrackedFields)
  | ({ kind: 'renamed' | 'copied'; originalPath: string; score: number } & TrackedFields)
  | ({ kind: 'unmerged' } & TrackedFields)
  | { kind: 'untracked'; path: string; lines?: LineCounts }
  | { kind: 'ignored'; path: string }

/** What the `node:diagnostics_channel` named 'gitkeel:read' gets after each read. */
export interface ReadTrace {
  call:
    | 'status'
    | 'hasChanges'
    | 'captureSnapshot'
    | 'files'
    | 'checkpoint'
    | 'checkpointDiff'
    | 'checkpointRead'
    | 'head'
    | 'diff'
    | 'log'
    | 'read'
    | 'readStaged'
    | 'resolve'
    | 'compare'
    | 'config'
    | 'branches'
    | 'defaultBranch'
    | 'remotes'
    | 'worktrees'
    | 'ignoreMatcher'
  root: string
  /** How much of the work tree was looked at: nothing, the paths known to have changed, every file, or every file by git. */
  source: 'memory' | 'changedPaths' | 'sweep' | 'git'
  /** Why this read could not take a cheaper route. docs/status.md lists them, and later releases may add others. */
  reasons: string[]
  /** How many files' content gitkeel read. */
  filesRead: number
  /** How many paths git was asked about by name. */
  gitPaths: number
  /** How many git processes the call started. */
  gitProcesses: number
  durationMs: number
}

/** Parses the output of `git status --porcelain=v2 -z`, with or without headers. */
export function parseStatus(output: Uint8Array, options?: { details?: boolean }): Status

/** Byte for byte what `git status --porcelain=v1` prints, with -z, --branch and core.quotePath (default true). */
export function formatPorcelainV1(
  status: Status,
  options?: { z?: boolean; branch?: boolean; quotePath?: boolean },
): Buffer

// ---------------------------------------------------------------- Differences and history

export interface DiffOptions extends CallOptions {
  /** Only these files and directories. An empty list selects nothing. */
  paths?: string[]
  /** Leaves out what these gitignore patterns match, such as lock files. */
  exclude?: string[]
  /** false: a binary file's patch only says that it differs, as suits a prompt. Default true. */
  binary?: boolean
  /** Adds `patch` to each file. */
  patch?: boolean
  /** Adds `hunks` to each text file. */
  hunks?: boolean
  /** Default true. */
  renames?: boolean
  /** Lines around each change. Default 3. */
  context?: number
  /** Leaves out the lines and the files that differ only in whitespace. */
  ignoreWhitespace?: boolean
  /**
   * For all patches together, those of hunks included, smallest first. The other files keep `lines` and get
   * `tooLarge`. Default 64 MiB.
   */
  maxPatchBytes?: number
}

export interface FileDiff extends FileEvent {
  /** Of a renamed file, whose event is 'change'. */
  originalPath?: string
  lines: LineCounts
  /** In git's format. Empty if only permissions that git does not know of have changed. */
  patch?: string
  hunks?: Hunk[]
  tooLarge?: true
  /**
   * It has no patch and no hunks. In a checkpoint's diff: a secret file that was not committed, or a file that git
   * ignores. In a repository's: a file whose filter may not run.
   */
  withheld?: true
}

/** The numbers are those of its `@@` line. */
export interface Hunk {
  oldStart: number
  oldLines: number
  newStart: number
  newLines: number
  /** A whole patch of this hunk alone, for `apply` and `commit`. */
  patch: string
}

export interface Commit {
  id: string
  parents: string[]
  subject: string
  body: string
  author: { name: string; email: string }
  /** ISO 8601, in UTC. */
  authoredAt: string
}

// ---------------------------------------------------------------- Snapshot filter

export interface SnapshotOptions extends CallOptions {
  paths?: string[]
  /** Replaces DEFAULT_SNAPSHOT_IGNORED_NAMES, and matches any component of an untracked path. */
  ignoredNames?: string[]
  /** A directory that directly holds this many untracked files or more is skipped whole. Default 200. */
  largeDirectoryFiles?: number
  /** An untracked file over this size is skipped. Default 10 MiB. */
  largeFileBytes?: number
  /** Budget for all untracked files together. Defaults 10,000 and 256 MiB. Infinity turns a limit off. */
  maxFiles?: number
  maxBytes?: number
  /** Files or directories kept whatever the rules above or .gitignore say. They use up no budget. */
  forceInclude?: string[]
}

export interface Snapshot {
  head: Head
  /** Tracked paths that differ from HEAD, with both ends of a rename. Never filtered. */
  trackedPaths: string[]
  untrackedFiles: string[]
  /** Every other untracked path is, or lies under, exactly one of these. */
  skipped: Skipped[]
  warnings: string[]
}

export interface Skipped {
  path: string
  reason: 'ignoredName' | 'largeFile' | 'largeDirectory' | 'nestedRepository' | 'budget' | 'unreadable'
  size?: number
  /** For 'largeDirectory': the files under it. */
  files?: string[]
}

export const DEFAULT_SNAPSHOT_IGNORED_NAMES: readonly string[]

// ---------------------------------------------------------------- Ignore matcher

/** Checked in this order: whitelist, folders, patterns. Patterns use gitignore syntax. */
export interface IgnoreOptions {
  whitelist?: string[]
  folders?: string[]
  patterns?: string[]
  /** Adds the two default lists. Default true for createIgnoreMatcher, false inside a repository. */
  defaults?: boolean
}

export interface IgnoreMatcher {
  /** End a directory's path in "/". */
  ignores(path: string): boolean
  /** The paths that are not ignored. */
  filter(paths: string[]): string[]
  /** The rule that decided, if one did. `source` is an ignore file, or the option that holds the rule. */
  explain(path: string): { ignored: boolean; pattern: string; source: string; line?: number } | undefined
}

export function createIgnoreMatcher(options?: IgnoreOptions): IgnoreMatcher
export const DEFAULT_IGNORED_FOLDERS: readonly string[]
export const DEFAULT_IGNORED_PATTERNS: readonly string[]

// ---------------------------------------------------------------- Watcher

export interface WatchOptions extends CallOptions {
  /** Also watch the work tree; the repository's reads then cost what changed. Default false. */
  worktree?: boolean
  /** Quiets filesUpdated and changedSince. Never changes a status. */
  ignore?: IgnoreOptions
  /** Poll at this interval instead of using the system's events. */
  pollMs?: number
  /** statusUpdated then has line counts, and also comes when only they change. Default false. */
  lineCounts?: boolean
}

/**
 * Watches a folder's files, repository or not. While the folder is the root of a work tree, git's events come too.
 * Otherwise `head` is empty, and only the folder's own .gitignore files apply.
 */
export function watchFolder(
  folder: string,
  options?: OpenOptions & Omit<WatchOptions, 'worktree'>,
): Promise<Watcher>

export interface FileEvent {
  path: string
  event: 'add' | 'change' | 'unlink'
}

export interface WatcherEvents {
  /** HEAD names another branch, or none. */
  branchUpdated: [{ branch?: string; previous?: string }]
  /** The branch or the commit changed. */
  headUpdated: [{ head: Head; previous: Head }]
  indexUpdated: []
  /** A branch, a tag, a remote's branch, the stash or the list of worktrees changed. */
  refsUpdated: []
  /** From `watchFolder`: the folder has become a repository, or has stopped being one. */
  repositoryUpdated: [{ isRepository: boolean }]
  /** Only when it differs from the last one, and computed only while someone listens. */
  statusUpdated: [Status]
  /** With `worktree`. Each file appears once in a batch; files that git ignores do not appear. */
  filesUpdated: [FileEvent[]]
  /** Events were lost, and the state has been read again. */
  rescan: [{ reason: string }]
  /** The watcher has fallen back to polling. */
  degraded: [{ reason: string }]
  /** After NOT_A_REPOSITORY the watcher closes. With no listener, an error is a process warning. */
  error: [GitkeelError]
}

export interface Watcher extends EventEmitter<WatcherEvents>, AsyncDisposable {
  /** As of the last event emitted. */
  readonly head: Head
  readonly mode: 'native' | 'polling'
  /** Resolves once every change made before the call has been emitted. */
  flush(): Promise<void>
  /** A point in time for changedSince. Needs `worktree`. */
  mark(): Promise<string>
  /** `complete` is false if events were lost since the mark. */
  changedSince(mark: string): Promise<{ paths: string[]; complete: boolean }>
  /** A watcher keeps the process alive until close() or unref(). */
  ref(): this
  unref(): this
  close(): Promise<void>
}

// ---------------------------------------------------------------- Processes

export interface RunOptions extends CallOptions {
  cwd?: string
  /** Laid over process.env; undefined removes a variable. */
  env?: Record<string, string | undefined>
  /** Without it, stdin is the null device. */
  input?: string | Uint8Array
  /** Per stream. Default 256 MiB. */
  maxOutputBytes?: number
  /** From the polite signal to the kill. Default 3 s. */
  graceMs?: number
}

export interface Exit {
  exitCode: number | null
  signal: string | null
  durationMs: number
}

export interface RunResult extends Exit {
  stdout: Buffer
  stderr: Buffer
}

/** No shell. A non-zero exit resolves. However it ends, its descendants are gone by then. */
export function run(program: string, args: string[], options?: RunOptions): Promise<RunResult>
/**
 * run, for git: no optional locks, prompts or pager, and no inherited GIT_DIR or the like. If git succeeds, the jobs
 * that its hooks have put in the background go on.
 */
export function runGit(args: string[], options?: RunOptions & { gitPath?: string }): Promise<RunResult>

/** As run, with streams. The signal and the timeout apply until the child has ended. */
export function spawn(
  program: string,
  args: string[],
  options?: Omit<RunOptions, 'input' | 'maxOutputBytes'> & { stdin?: 'ignore' | 'pipe' },
): Promise<Child>

export interface Child extends AsyncDisposable {
  readonly pid: number
  readonly stdin: Writable | null
  /** Read or resume() both streams: a child waits while one of them is full. */
  readonly stdout: Readable
  readonly stderr: Readable
  /** Settles once the child and its descendants are gone. Rejects after a timeout or an abort. */
  readonly exited: Promise<Exit>
  /** TERM, then KILL after the grace. Resolves however the child ended. */
  stop(): Promise<Exit>
}

/**
 * Ends the processes whose working directory lies under one of `dirs`, with their descendants.
 * No dirs: does nothing. `minAgeMs` defaults to 0, and `graceMs` to 3 s. On Windows it rejects with UNSUPPORTED.
 */
export function reap(
  dirs: string[],
  options?: CallOptions & { minAgeMs?: number; graceMs?: number; dryRun?: boolean },
): Promise<ReapResult>

export type ReapResult = {
  ended: { pid: number; command: string; how: 'terminated' | 'killed' | 'survived' | 'planned' }[]
  spared: { pid: number; reason: 'self' | 'ancestor' | 'terminal' | 'young' | 'otherUser' }[]
}

// ---------------------------------------------------------------- Checkpoints

export interface CheckpointStoreOptions extends CallOptions {
  /** Default: a folder of gitkeel's own inside the git dir. Any other must be outside the work tree, and empty at first. */
  dir?: string
  /** Default 1 GiB. Ordinary checkpoints make room first, then backups, each from the oldest. */
  maxBytes?: number
  /** What no checkpoint of this store holds and no restore overwrites, tracked or not, besides what git ignores. */
  ignore?: IgnoreOptions
}

/**
 * Checkpoints of this folder and nothing above it, whether or not it is in a repository. Only its own .gitignore
 * files apply. The store, in `dir`, needs nothing else, and there is nothing to close.
 */
export function openCheckpoints(
  folder: string,
  options: OpenOptions & CheckpointStoreOptions & { dir: string },
): Promise<CheckpointStore>

export interface Checkpoint {
  id: string
  label?: string
  /** ISO 8601, in UTC. */
  createdAt: string
  head: Head
  /** Dependency folders, what the store had no room for, and what your own limits left out. No entry has `files`. */
  skipped: Skipped[]
  warnings: string[]
  pinned?: true
  /** Made by a restore or a revert. */
  backup?: true
}

export interface RestoreOptions extends CallOptions {
  /** Only these files and directories, and neither HEAD nor an open operation. An empty list selects nothing. */
  paths?: string[]
  dryRun?: boolean
  /**
   * Puts back what was staged. By default it does, except in files that have been committed since, and in the middle of
   * someone else's merge or rebase. True makes the index exactly the checkpoint's, and false leaves it alone.
   */
  index?: boolean
  /** Also moves the branch back to the checkpoint's commit. The backup keeps the later commits: pass this again to redo. */
  commits?: boolean
}

export interface RestoreResult {
  /** A checkpoint that holds all that was replaced: restore it to redo. None on a dry run, or if nothing had to change. */
  backup?: string
  written: string[]
  deleted: string[]
  /**
   * What was left as it is. Every ignored or skipped path is 'notCaptured'. `gone`: the path was there at the checkpoint,
   * is not now, and could not be brought back.
   */
  kept: { path: string; reason: 'notCaptured' | 'changedSince' | 'blocked'; gone?: true }[]
  /** Where HEAD is afterwards. */
  head: Head
  /** The operation that the turn had left open, and that the restore ended. */
  ended?: Status['operation']
}

export interface CheckpointStore {
  /**
   * With `ifChanged`, gives the newest checkpoint again if it holds the same files, index and HEAD. A `pinned` checkpoint
   * is never evicted, though `remove` still removes it. Of the filter's limits, only those that you pass apply.
   */
  create(
    options?: SnapshotOptions & { label?: string; ifChanged?: boolean; pinned?: boolean },
  ): Promise<Checkpoint>
  /** Oldest first, backups included. */
  list(options?: CallOptions): Promise<Checkpoint[]>
  /** Against the work tree unless `to` is given. It leaves out what a pull, a merge or a rebase only brought in. */
  diff(from: string, options?: DiffOptions & { to?: string }): Promise<FileDiff[]>
  /** A file's bytes or a symlink's target; undefined if the checkpoint holds neither there. */
  read(id: string, path: string, options?: CallOptions): Promise<Buffer | undefined>
  /** Puts back the files and what was staged, returns to the checkpoint's branch, and ends what the turn left open. */
  restore(id: string, options?: RestoreOptions): Promise<RestoreResult>
  /**
   * Undoes only what changed from `from` to `to`. A file edited again since then is kept, unless `merge` can undo
   * the turn's lines in it without touching those edits.
   */
  revert(from: string, to: string, options?: RestoreOptions & { merge?: boolean }): Promise<RestoreResult>
  /** Removes none if one of `ids` is unknown. */
  remove(ids: string[], options?: CallOptions): Promise<{ freedBytes: number }>
}

// ---------------------------------------------------------------- Auditing a repository

/** Opaque, versioned JSON. Keep it where the agent cannot write. */
export interface RepositoryState {
  readonly version: number
}

export type Edit = 'added' | 'changed' | 'removed'

/** `repository` is "" at the top, else the path of a submodule or a nested repository. */
export type StateChange = { repository: string } & (
  | {
      kind: 'ref'
      name: string
      from?: string
      to?: string
      commits?: number
      paths?: string[]
      move: 'created' | 'deleted' | 'fastForward' | 'rewritten' | 'unknown'
    }
  /** Each is a branch's full name, a commit if detached, or "" where there was no HEAD. */
  | { kind: 'head'; from: string; to: string }
  /** `values` tells findConflicts what each path was set to. */
  | { kind: 'index'; paths: string[]; values?: string[] }
  | { kind: 'stagedMismatch' | 'hiddenEntry'; path: string }
  /** Content that was staged before, and is now in no file, index or commit. */
  | { kind: 'stagedLost'; paths: string[] }
  | { kind: 'objects'; added: number; missing: number }
  /** `key` is as `git config --list` spells it. In `file` and `path`, ".git/" stands for the git dir. */
  | {
      kind: 'config'
      key: string
      file: string
      edit: Edit
      /** The key only says which branch of a configured remote one follows, and so can run nothing. */
      tracking?: true
    }
  | { kind: 'hook'; name: string; edit: Edit }
  | { kind: 'other'; path: string; edit: Edit }
)

export type Verdict = 'allow' | 'ask' | 'deny'
export type Policy = 'balanced' | 'careful' | ((change: StateChange, balanced: Verdict) => Verdict)

export interface Judgement {
  /** The strictest finding; 'allow' when there is none. */
  verdict: Verdict
  findings: { change: StateChange; verdict: Verdict; message: string }[]
  /** False while a change could make the next git command run code: open no shell or editor there. */
  safeToRunGit: boolean
}

export type AuditOptions = CallOptions & Pick<OpenOptions, 'gitPath' | 'env'>

/** Runs nothing that the repository configures. */
export function captureState(dir: string, options?: AuditOptions): Promise<RepositoryState>
/** Reads the objects and the staged files of `after`, so call it before that repository moves on. */
export function compareStates(
  before: RepositoryState,
  after: RepositoryState,
  options?: AuditOptions,
): Promise<StateChange[]>
/** Default 'balanced'. A function that throws, or returns no verdict, denies. */
export function judge(changes: StateChange[], policy?: Policy): Judgement
/** Those of `ours` that set a ref or an index entry which `theirs` set to another value. */
export function findConflicts(ours: StateChange[], theirs: StateChange[]): StateChange[]

// ---------------------------------------------------------------- Task workspaces

export type ProjectSource = { kind: 'clone'; url: string } | { kind: 'link'; path: string } | { kind: 'init' }

export interface ProjectOptions extends OpenOptions, CallOptions, ProgressOptions {
  /** A project runs its repository's hooks and filters, so this cannot be false. */
  trusted?: true
  /** How many clean checkouts of removed tasks to keep for the next ones. Default 1. With 0, any that exist are deleted. */
  spares?: number
}

/** `dir` holds the workspaces. Opening it again, from any process, finds them again. */
export function openProject(dir: string, source: ProjectSource, options?: ProjectOptions): Promise<Project>

export interface StartTaskOptions extends CallOptions, ProgressOptions {
  /** Names the branch of a new task. */
  title?: string
  /** A branch, such as `main`, or a remote's, such as `upstream/main`. Default: the default branch. */
  base?: string
  /** The branch of a new task, in place of one made from the id and the title. It must not exist yet. */
  branch?: string
  /** Ignored files to copy from a linked folder, as gitignore patterns. Default: its .worktreeinclude. */
  copy?: string[]
  /** Checks the submodules out, now and at each sync. Default true; one that fails is a warning. */
  submodules?: boolean
}

export interface Project {
  /** Creates or resumes the task's own worktree and branch. Rejects with LOCKED while another holds it. */
  startTask(id: string, options?: StartTaskOptions): Promise<Task>
  tasks(options?: CallOptions): Promise<{ id: string; branch: string; dir: string; held: boolean }[]>
  /** reap, over the workspaces that nobody holds. minAgeMs defaults to 10 minutes. */
  sweep(options?: Parameters<typeof reap>[1]): ReturnType<typeof reap>
}

export type Conflict = { kind: 'conflict'; paths: string[]; onto: string }
export type Blocked = {
  kind: 'blocked'
  reason: 'localChanges' | 'operationInProgress' | 'branchMoved' | 'nestedRepository'
  paths: string[]
}
export type Rejected = { kind: 'rejected'; by: 'remote' | 'hook' | 'verify'; output: string }
/** Only 'network' may pass by itself. */
export type Unavailable = {
  kind: 'unavailable'
  reason: 'network' | 'auth' | 'notFound' | 'noGh' | 'shallow'
  output: string
}
/** `from` is "" if the task had no commit. `warnings` name the submodules that could not be updated. */
export type SyncResult =
  | { kind: 'updated'; from: string; to: string; warnings?: string[] }
  | { kind: 'current'; warnings?: string[] }
  | Conflict
  | Blocked
  | Unavailable

export type LandResult =
  | { kind: 'landed'; commit: string; attempts: number }
  | { kind: 'deferred'; commit: string; branch: string }
  | { kind: 'alreadyLanded' }
  | { kind: 'empty' }
  | Conflict
  | Blocked
  | Rejected
  | Unavailable

/** `url` is "" for work that someone merged without a pull request. */
export type ProposeResult = { kind: 'opened' | 'existing'; url: string } | Blocked | Rejected | Unavailable

export type RemoveResult =
  | {
      kind: 'removed'
      /** The ref that keeps the discarded work. */
      backup?: string
      /** The folder that keeps its secret files and ignored repositories. */
      leftovers?: string
    }
  | { kind: 'kept'; reason: 'unlanded' | 'dirty' | 'inUse' }

export type Review = { kind: 'none' } | { kind: 'open' | 'merged' | 'closed'; url: string } | Unavailable

export interface LandOptions extends CallOptions {
  /** Default 'merge', which always makes a merge commit. */
  strategy?: 'merge' | 'squash' | 'rebase'
  /** For the merge or the squash. */
  message?: string
  /** Default true for a clone, else false. */
  push?: boolean
  /** When the base is checked out in the user's folder. Default 'defer'. */
  checkedOut?: 'defer' | 'update'
  /** Only says what would happen. A 'landed' commit is then published nowhere. */
  dryRun?: boolean
  /** Gets the commit that is about to be published, on each attempt. Anything but true rejects it. */
  verify?: (candidate: string) => Promise<boolean> | boolean
}

export interface WaitForReviewOptions {
  signal?: AbortSignal
  pollMs?: number
  remindMs?: number
  escalateMs?: number
  onReminder?: (reminder: { waitedMs: number; escalated: boolean }) => void
}

/** Its calls take turns, so `verify` must not wait for another of them. */
export interface Task extends AsyncDisposable {
  readonly id: string
  readonly branch: string
  readonly base: string
  readonly dir: string
  /** How the workspace was brought up to date when the task started, and what it lacks. */
  readonly started: { resumed: boolean; sync: SyncResult; warnings?: string[] }
  commit(
    message: string,
    options?: CallOptions & { exclude?: string[] },
  ): Promise<Exclude<CommitResult, { kind: 'conflict' }>>
  /** Rebases onto the newest base. On a conflict nothing changes. */
  sync(options?: CallOptions): Promise<SyncResult>
  land(options?: LandOptions): Promise<LandResult>
  propose(options: CallOptions & { title: string; body: string; draft?: boolean }): Promise<ProposeResult>
  review(options?: CallOptions): Promise<Review>
  /** Polls every 60 s until merged or closed; reminds hourly, and escalates after 24 hours. */
  waitForReview(options?: WaitForReviewOptions): Promise<Review>
  remove(options?: RemoveOptions): Promise<RemoveResult>
  /** Lets go of the task and deletes nothing. */
  close(): Promise<void>
}

// Keeps what is not marked `export` private.
export {}
