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
  /** Stops the call, which rejects with the signal's reason. */
  signal?: AbortSignal
  /**
   * The call rejects with TIMEOUT after this long. The default is 5 s for hasChanges and head, 10 s for watch, 120 s
   * for apply, 5 min for create, restore and revert, none for run and spawn, and else 30 s. In a project, a task and
   * the calls that change a repository, the default applies to each git command: one that runs the user's hooks or
   * signs gets 10 min, and a transfer ends only after 120 s of silence. Infinity turns the timeout off.
   */
  timeoutMs?: number
}

/** How far a transfer has come. `phase` is git's name for its step, such as "Receiving objects". */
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
  files(options?: FilesOptions): Promise<string[]>
  /** A matcher of git's ignore rules as they are now, followed by those in `options`. A tracked file is never ignored. */
  ignoreMatcher(options?: IgnoreOptions & CallOptions): Promise<IgnoreMatcher>
  /** Starts a watcher, and resolves once it can miss no later change. */
  watch(options?: WatchOptions): Promise<Watcher>
  checkpoints(options?: CheckpointStoreOptions): Promise<CheckpointStore>
  /** The files that differ, sorted by path: by default between HEAD and the work tree with its untracked files. */
  diff(options?: RepositoryDiffOptions): Promise<FileDiff[]>
  /** The commits of `to` that `from` lacks, newest first. */
  log(options?: LogOptions): Promise<Commit[]>
  /** A file's stored bytes or a symlink's target; undefined if the revision has neither there. */
  read(revision: string, path: string, options?: CallOptions): Promise<Buffer | undefined>
  /** A file's staged bytes, or one side of its conflict; undefined if the index has no such file. */
  readStaged(path: string, options?: ReadStagedOptions): Promise<Buffer | undefined>
  /** The commit that a revision names, if any. */
  resolve(revision: string, options?: CallOptions): Promise<string | undefined>
  /** How far two revisions are apart, and where they parted. */
  compare(ours: string, theirs: string, options?: CallOptions): Promise<Comparison>
  /** The last value of a key in git's config, without the password or token of any URL in it. */
  config(key: string, options?: CallOptions): Promise<string | undefined>
  /** The local branches, or with `remote` the remote-tracking ones. */
  branches(options?: BranchesOptions): Promise<Branch[]>
  /** The branch that work usually lands on, found without the network. */
  defaultBranch(options?: CallOptions): Promise<DefaultBranch | undefined>
  remotes(options?: CallOptions): Promise<Remote[]>
  worktrees(options?: CallOptions): Promise<WorktreeInfo[]>
  /** Applies all of the patch or none, by default to the work tree. */
  apply(patch: string, options?: ApplyOptions): Promise<ApplyResult>
  /**
   * Commits these paths as they are on disk, or just this patch, or by default what is staged, with the user's
   * hooks and signing. Whatever else is staged or edited stays so.
   * Also concludes a resolved merge, cherry-pick or revert, and commits where a rebase or a bisect has stopped.
   */
  commit(message: string, options?: CommitOptions): Promise<CommitResult>

  /** Stages these files and directories as they are on disk. It also marks a conflict as resolved. */
  stage(paths: string[], options?: CallOptions): Promise<Done | Blocked>
  /** Makes these paths as in HEAD, in the index alone. */
  unstage(paths: string[], options?: CallOptions): Promise<Done | Blocked>
  /** Makes these paths as in HEAD, in the index and on disk. Untracked files go, and ignored ones stay. */
  discard(paths: string[], options?: CallOptions): Promise<BackedUp | Blocked>

  /** Checks a branch out, and carries local changes along where git would. Never overwrites a changed, untracked or ignored file. */
  switch(branch: string, options?: SwitchOptions): Promise<Done | Blocked>
  createBranch(name: string, options?: CreateBranchOptions): Promise<Done>
  /** Deletes a branch, unless it is checked out or, without `discard`, neither HEAD nor its upstream contains it. */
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

  /** Adds a worktree, with its submodules and the ignored files that `copy` names. A relative `dir` starts at the root. */
  addWorktree(dir: string, options?: AddWorktreeOptions): Promise<Done | Blocked>
  /** Removes a worktree once all work in it is proven saved. Its branch stays. */
  removeWorktree(dir: string, options?: RemoveOptions): Promise<RemoveResult>

  /** Runs git in the work tree's root, as `runGit` does. */
  git(args: string[], options?: RepositoryGitOptions): Promise<RunResult>
  /** Closes its watchers and stops its calls, which reject with CLOSED. */
  close(): Promise<void>
}

export interface FilesOptions extends CallOptions {
  /** Only these files and directories. An empty list selects nothing. */
  paths?: string[]
  /** Adds the untracked files that are not ignored. Default false. */
  untracked?: boolean
}

export interface LogOptions extends CallOptions {
  /** Leaves out this revision and its history. */
  from?: string
  /** The revision whose history is listed. Default HEAD. */
  to?: string
  /** Only the commits that change these files and directories. */
  paths?: string[]
  /** Only the commits whose message holds this plain text. */
  search?: string
  /** At most this many commits. Default 100. */
  limit?: number
}

export interface BranchesOptions extends CallOptions {
  /** Lists the remote-tracking branches in place of the local ones. */
  remote?: boolean
}

export interface ApplyOptions extends CallOptions {
  /** What the patch changes. Default 'worktree'. */
  to?: 'worktree' | 'index'
  /** Undoes the patch. */
  reverse?: boolean
  /** Gives the result without changing anything. */
  dryRun?: boolean
}

/** A commit takes `paths` or a `patch`, or with neither what is staged. */
export type CommitOptions = CallOptions & {
  /** Replaces HEAD's commit. With nothing to add, only its message changes. */
  amend?: boolean
} & ({ paths?: string[]; patch?: undefined } | { patch?: string; paths?: undefined })

export interface RepositoryGitOptions extends RunOptions {
  /** Runs git at once. Otherwise it takes turns, in order, with the calls that change the repository. */
  readOnly?: boolean
}

export type DefaultBranch = {
  name: string
  /** The remote-tracking branch if there is one, and else the local branch. */
  revision: string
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
  /** The commit at which the two revisions parted. Absent if they have none in common. */
  mergeBase?: string
}

export type Branch = {
  name: string
  commit: string
  /** When the branch's newest commit was made. ISO 8601, in UTC. */
  committedAt: string
  upstream?: string
  /** The work tree in which the branch is checked out. */
  worktree?: string
}

/** A remote, whose URLs hold no password or token. */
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
  /** The worktree's folder is gone. Git calls it prunable, unless it is locked. */
  missing?: true
}

export type ApplyResult = {
  kind: 'applied' | 'conflict'
  /** The files that changed or, after a conflict, those that the patch does not fit. */
  paths: string[]
  /** The new secret files and dependency folders that a patch of several files did not stage. */
  leftOut?: string[]
}

export type CommitResult =
  | {
      kind: 'committed'
      commit: string
      /** Names the work that stayed out of the commit, and the hooks that did not run. */
      warnings?: string[]
      /** The new secret files, dependency folders and ignored files that the commit did not take. */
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
  /** The new secret files, dependency folders, ignored files and nested repositories that the call passed over. */
  leftOut?: string[]
}
/** `backup` is a checkpoint, in the default store, of what the call overwrote or deleted. Absent if that was nothing. */
export type BackedUp = Done & { backup?: string }
/** A merge, rebase, cherry-pick or revert has stopped at these conflicts, and waits for `continue` or `abort`. */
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

/** `create` makes the branch, which must not exist yet. Only such a branch can start `from` a revision. */
export type SwitchOptions =
  (CreateBranchOptions & { create: true }) | (CallOptions & { create?: boolean; from?: undefined })

export interface RemoveOptions extends CallOptions {
  /** Removes unsaved work too, after backing it up. */
  discard?: boolean
}

export interface MergeOptions extends CallOptions {
  /** The message of the merge commit. Default: git's. */
  message?: string
}

export interface NetworkOptions extends CallOptions, ProgressOptions {
  /** A remote's name. Default: the one that git would use. */
  remote?: string
}

export interface PullOptions extends NetworkOptions {
  /** Rebases onto the upstream. By default a pull merges, unless the user's config says otherwise. */
  rebase?: boolean
}

export interface PushOptions extends NetworkOptions {
  /** Overwrites the remote's branch, but only where it has commits that the local one once had. */
  force?: boolean
}

/** A worktree is on a `branch`, which `create` makes, or else has a detached HEAD at `from`. */
export type AddWorktreeOptions = Pick<StartTaskOptions, 'copy' | 'submodules'> &
  ((SwitchOptions & { branch: string }) | (CreateBranchOptions & { branch?: undefined; create?: false }))

// These are the repository's calls of the same names, for one use and with no handle to close.
export function hasChanges(dir: string, options?: OpenOptions & HasChangesOptions): Promise<boolean>
export function status(dir: string, options?: OpenOptions & StatusOptions): Promise<Status>
export function captureSnapshot(dir: string, options?: OpenOptions & SnapshotOptions): Promise<Snapshot>
export function watch(dir: string, options?: OpenOptions & WatchOptions): Promise<Watcher>

// ---------------------------------------------------------------- Status

/** Where HEAD is. It has no `branch` when detached, and no `commit` before the first commit. */
export interface Head {
  branch?: string
  commit?: string
}

export interface HasChangesOptions extends CallOptions {
  /** Only these files and directories. An empty list selects nothing. */
  paths?: string[]
  /** Whether untracked files count. Default true, whatever the user's config says. */
  untracked?: boolean
  /** As git's --ignore-submodules. By default the repository's config decides. Pass 'none' before deleting a work tree. */
  ignoreSubmodules?: 'none' | 'untracked' | 'dirty' | 'all'
}

/** Git cannot list what `ignored: 'matching'` asks for without looking for untracked files. */
export type StatusOptions = EachStatusOption & ({ ignored?: boolean } | { untracked?: 'all' | 'normal' })

interface EachStatusOption extends CallOptions {
  /** Only these files and directories. An empty list selects nothing. */
  paths?: string[]
  /** As git's --untracked-files. Default 'all', whatever the user's config says. */
  untracked?: 'all' | 'normal' | 'no'
  /** true is git's --ignored. 'matching' lists an ignored directory without what it holds. Default false. */
  ignored?: boolean | 'matching'
  /** Whether to detect renames, or copies too. Default true. */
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
  /** The branch that the current one follows. It has no counts when that branch is gone. */
  upstream?: { name: string; ahead?: number; behind?: number }
  /** What git has begun, and is waiting to finish. */
  operation?: Operation
  /** The branch that is being rebased, while HEAD is detached for it. */
  rebasing?: string
  /** The changes, in git's order. One path can appear twice. */
  entries: StatusEntry[]
  /** With `lineCounts`: the sum over `entries`, without binary files. */
  lines?: { added: number; removed: number }
  truncated: boolean
  /** Why the answer may be incomplete, such as a directory that could not be read. */
  warnings: string[]
}

export type Operation = 'merge' | 'rebase' | 'cherry-pick' | 'revert' | 'bisect' | 'am'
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
export function parseStatus(output: Uint8Array, options?: Pick<StatusOptions, 'details'>): Status

export interface PorcelainOptions {
  /** As git's -z. */
  z?: boolean
  /** As git's --branch. */
  branch?: boolean
  /** As git's core.quotePath. Default true. */
  quotePath?: boolean
}

/** Byte for byte what `git status --porcelain=v1` prints. */
export function formatPorcelainV1(status: Status, options?: PorcelainOptions): Buffer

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
  /** Whether to detect renames. Default true. */
  renames?: boolean
  /** Lines around each change. Default 3. */
  context?: number
  /** Leaves out the lines and the files that differ only in whitespace. */
  ignoreWhitespace?: boolean
  /**
   * A budget for all patches together, those of hunks included. The smallest files get theirs first, and the others
   * keep `lines` and get `tooLarge`. Default 64 MiB.
   */
  maxPatchBytes?: number
}

/** A diff is between revisions or from one to the work tree, or else has `only` what is staged or unstaged. */
export type RepositoryDiffOptions = DiffOptions & {
  /** Whether the work tree's untracked files count. Default true. */
  untracked?: boolean
} & (
    | {
        /** The older revision. Default HEAD, or before the first commit nothing. */
        from?: string
        /** The newer revision. Default: the work tree. */
        to?: string
        /** Starts where `from` and `to` parted. */
        mergeBase?: boolean
        only?: undefined
      }
    | { only?: 'staged' | 'unstaged'; from?: undefined; to?: undefined; mergeBase?: false }
  )

export interface FileDiff extends FileEvent {
  /** The former path of a renamed file, whose event is 'change'. */
  originalPath?: string
  lines: LineCounts
  /** The file's patch, in git's format. Empty if only permissions that git does not know of have changed. */
  patch?: string
  hunks?: Hunk[]
  tooLarge?: true
  /**
   * The file has no patch and no hunks. In a checkpoint's diff: a secret file that was not committed, or a file that git
   * ignores. In a repository's: a file whose filter may not run.
   */
  withheld?: true
}

/** One hunk of a file's patch, with the numbers of its `@@` line. */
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
  /** When the commit was authored. ISO 8601, in UTC. */
  authoredAt: string
}

// ---------------------------------------------------------------- Snapshot filter

export interface SnapshotOptions extends CallOptions {
  /** Only these files and directories. An empty list selects nothing. */
  paths?: string[]
  /** Replaces DEFAULT_SNAPSHOT_IGNORED_NAMES, and matches any component of an untracked path. */
  ignoredNames?: string[]
  /** A directory that directly holds this many untracked files or more is skipped whole. Default 200. */
  largeDirectoryFiles?: number
  /** An untracked file over this size is skipped. Default 10 MiB. */
  largeFileBytes?: number
  /** The most untracked files to keep. Default 10,000. Infinity turns any limit here off. */
  maxFiles?: number
  /** The most bytes of untracked files to keep. Default 256 MiB. */
  maxBytes?: number
  /** Files or directories kept whatever the other options or .gitignore say. They use up no budget. */
  forceInclude?: string[]
}

export interface Snapshot {
  head: Head
  /** Tracked paths that differ from HEAD, with both ends of a rename. Never filtered. */
  trackedPaths: string[]
  untrackedFiles: string[]
  /** What was left out. Each untracked path that `untrackedFiles` lacks is, or lies under, exactly one of these. */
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

/** Rules for ignoring paths, checked in the order whitelist, folders, patterns. Patterns use gitignore syntax. */
export interface IgnoreOptions {
  whitelist?: string[]
  folders?: string[]
  patterns?: string[]
  /** Adds DEFAULT_IGNORED_FOLDERS and DEFAULT_IGNORED_PATTERNS. Default true for createIgnoreMatcher, false inside a repository. */
  defaults?: boolean
}

export interface IgnoreMatcher {
  /** Whether the path is ignored. End a directory's path in "/". */
  ignores(path: string): boolean
  /** The paths that are not ignored. */
  filter(paths: string[]): string[]
  /** The rule that decides about a path, if one does. */
  explain(path: string): IgnoreRule | undefined
}

export type IgnoreRule = {
  ignored: boolean
  pattern: string
  /** The ignore file, or the option, that holds the rule. */
  source: string
  line?: number
}

export function createIgnoreMatcher(options?: IgnoreOptions): IgnoreMatcher
export const DEFAULT_IGNORED_FOLDERS: readonly string[]
export const DEFAULT_IGNORED_PATTERNS: readonly string[]

// ---------------------------------------------------------------- Watcher

export interface WatchOptions extends CallOptions {
  /** Also watch the work tree; the repository's reads then cost what changed. Default false. */
  worktree?: boolean
  /** The paths to leave out of filesUpdated and changedSince. They never change a status. */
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
  /** The status differs from the last one emitted. It is computed only while someone listens. */
  statusUpdated: [Status]
  /** Files have changed, in a watched work tree. Each appears once in a batch; files that git ignores do not appear. */
  filesUpdated: [FileEvent[]]
  /** Events were lost, and the state has been read again. */
  rescan: [{ reason: string }]
  /** The watcher has fallen back to polling. */
  degraded: [{ reason: string }]
  /** A read has failed. After NOT_A_REPOSITORY the watcher closes. With no listener, an error is a process warning. */
  error: [GitkeelError]
}

export interface Watcher extends EventEmitter<WatcherEvents>, AsyncDisposable {
  /** Where HEAD was at the last event emitted. */
  readonly head: Head
  readonly mode: 'native' | 'polling'
  /** Resolves once every change made before the call has been emitted. */
  flush(): Promise<void>
  /** A point in time for changedSince. Needs `worktree`. */
  mark(): Promise<string>
  /** The files that have changed since a `mark()`. */
  changedSince(mark: string): Promise<ChangedPaths>
  /** A watcher keeps the process alive until close() or unref(). */
  ref(): this
  unref(): this
  close(): Promise<void>
}

export type ChangedPaths = {
  paths: string[]
  /** False if events were lost since the mark, so that other files may have changed too. */
  complete: boolean
}

// ---------------------------------------------------------------- Processes

export interface RunOptions extends CallOptions {
  cwd?: string
  /** Laid over process.env; undefined removes a variable. */
  env?: Record<string, string | undefined>
  /** What the program reads on stdin. By default that is the null device. */
  input?: string | Uint8Array
  /** The call rejects with OUTPUT_LIMIT once stdout or stderr exceeds this. Default 256 MiB. */
  maxOutputBytes?: number
  /** How long a program that is told to end has before it is killed. Default 3 s. */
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

/** Runs a program without a shell. A non-zero exit resolves. Once the call settles, its descendants are gone. */
export function run(program: string, args: string[], options?: RunOptions): Promise<RunResult>
/**
 * Runs git as `run` would, with no optional locks, prompts or pager, and no inherited GIT_DIR or the like. If git succeeds, the jobs
 * that its hooks have put in the background go on.
 */
export function runGit(
  args: string[],
  options?: RunOptions & Pick<OpenOptions, 'gitPath'>,
): Promise<RunResult>

export interface SpawnOptions extends Omit<RunOptions, 'input' | 'maxOutputBytes'> {
  /** 'pipe' gives the child a `stdin` stream. Default 'ignore'. */
  stdin?: 'ignore' | 'pipe'
}

/** Starts a program as `run` would, and gives its streams. The signal and the timeout apply until it has ended. */
export function spawn(program: string, args: string[], options?: SpawnOptions): Promise<Child>

export interface Child extends AsyncDisposable {
  readonly pid: number
  readonly stdin: Writable | null
  /** Read or resume() both streams: a child waits while one of them is full. */
  readonly stdout: Readable
  readonly stderr: Readable
  /** Settles once the child and its descendants are gone. Rejects after a timeout or an abort. */
  readonly exited: Promise<Exit>
  /** Sends TERM, and KILL after `graceMs`. Resolves however the child ended. */
  stop(): Promise<Exit>
}

/**
 * Ends the processes whose working directory lies under one of `dirs`, with their descendants.
 * With no `dirs` it does nothing. On Windows it rejects with UNSUPPORTED.
 */
export function reap(dirs: string[], options?: ReapOptions): Promise<ReapResult>

export interface ReapOptions extends CallOptions {
  /** Spares the processes that are younger than this. Default 0, and 10 minutes for a project's `sweep`. */
  minAgeMs?: number
  /** How long a process that is told to end has before it is killed. Default 3 s. */
  graceMs?: number
  /** Lists the processes as 'planned', and ends none. */
  dryRun?: boolean
}

export type ReapResult = { ended: EndedProcess[]; spared: SparedProcess[] }
export type EndedProcess = {
  pid: number
  command: string
  how: 'terminated' | 'killed' | 'survived' | 'planned'
}
export type SparedProcess = { pid: number; reason: 'self' | 'ancestor' | 'terminal' | 'young' | 'otherUser' }

// ---------------------------------------------------------------- Checkpoints

export interface CheckpointStoreOptions extends CallOptions {
  /** The store's folder. Default: one inside the git dir. Any other must be outside the work tree, and empty at first. */
  dir?: string
  /** The store's size limit. Default 1 GiB. Ordinary checkpoints make room first, then backups, each from the oldest. */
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
  /** When the checkpoint was made. ISO 8601, in UTC. */
  createdAt: string
  head: Head
  /** Dependency folders, what the store had no room for, and what your own limits left out. No entry has `files`. */
  skipped: Skipped[]
  warnings: string[]
  pinned?: true
  /** A call made this checkpoint, to save what it was about to overwrite. */
  backup?: true
}

/** A restore takes `paths` or `commits`, and not both. */
export type RestoreOptions = EachRestoreOption & ({ commits?: false } | { paths?: undefined })

interface EachRestoreOption extends CallOptions {
  /** Only these files and directories, and neither HEAD nor an open operation. An empty list selects nothing. */
  paths?: string[]
  /** Gives the result without changing anything. */
  dryRun?: boolean
  /**
   * Puts back what was staged. By default it does, except in files that have been committed since, and in the middle of
   * someone else's merge or rebase. True makes the index exactly the checkpoint's, and false leaves it alone.
   */
  index?: boolean
  /**
   * Also moves the branch back to the checkpoint's commit. The backup keeps the later commits: pass this again to redo.
   */
  commits?: boolean
}

export type RevertOptions = RestoreOptions & {
  /** Undoes the turn's lines in a file that was edited again, wherever that leaves the later edits untouched. */
  merge?: boolean
}

/** Of the snapshot filter's limits, only those that are passed apply to a checkpoint. */
export interface CreateCheckpointOptions extends SnapshotOptions {
  label?: string
  /** Gives the newest checkpoint again if it holds the same files, index and HEAD. */
  ifChanged?: boolean
  /** The checkpoint is never evicted, though `remove` still removes it. */
  pinned?: boolean
}

export interface CheckpointDiffOptions extends DiffOptions {
  /** The id of the newer checkpoint. Default: the work tree. */
  to?: string
}

export type RemovedCheckpoints = { freedBytes: number }

export interface RestoreResult {
  /** A checkpoint that holds all that was replaced: restore it to redo. None on a dry run, or if nothing had to change. */
  backup?: string
  written: string[]
  deleted: string[]
  /** What was left as it is. */
  kept: KeptPath[]
  /** Where HEAD is afterwards. */
  head: Head
  /** The operation that the turn had left open, and that the restore ended. */
  ended?: Operation
}

export type KeptPath = {
  path: string
  /** Every ignored or skipped path is 'notCaptured'. */
  reason: 'notCaptured' | 'changedSince' | 'blocked'
  /** The path was there at the checkpoint, is not now, and could not be brought back. */
  gone?: true
}

export interface CheckpointStore {
  /** Saves the work tree's files, what is staged, and where HEAD is. */
  create(options?: CreateCheckpointOptions): Promise<Checkpoint>
  /** The store's checkpoints, oldest first, backups included. */
  list(options?: CallOptions): Promise<Checkpoint[]>
  /** What has changed since the checkpoint `from`, without what a pull, a merge or a rebase only brought in. */
  diff(from: string, options?: CheckpointDiffOptions): Promise<FileDiff[]>
  /** A file's bytes or a symlink's target; undefined if the checkpoint holds neither there. */
  read(id: string, path: string, options?: CallOptions): Promise<Buffer | undefined>
  /** Puts back the files and what was staged, returns to the checkpoint's branch, and ends what the turn left open. */
  restore(id: string, options?: RestoreOptions): Promise<RestoreResult>
  /** Undoes only what changed from `from` to `to`. Without `merge`, a file that was edited again since then is kept. */
  revert(from: string, to: string, options?: RevertOptions): Promise<RestoreResult>
  /** Removes these checkpoints, or none if one of `ids` is unknown. */
  remove(ids: string[], options?: CallOptions): Promise<RemovedCheckpoints>
}

// ---------------------------------------------------------------- Auditing a repository

/** What `captureState` saw, as opaque, versioned JSON. Keep it where the agent cannot write. */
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
  /** `from` and `to` are each a branch's full name, a commit if detached, or "" where there was no HEAD. */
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

export type Finding = { change: StateChange; verdict: Verdict; message: string }

export interface Judgement {
  /** The strictest verdict among the findings; 'allow' when there is none. */
  verdict: Verdict
  findings: Finding[]
  /** False while a change could make the next git command run code: open no shell or editor there. */
  safeToRunGit: boolean
}

export type AuditOptions = CallOptions & Pick<OpenOptions, 'gitPath' | 'env'>

/** Records a repository's refs, index, config and hooks. It runs nothing that the repository configures. */
export function captureState(dir: string, options?: AuditOptions): Promise<RepositoryState>
/** Lists what changed. It reads the objects and the staged files of `after`, so call it before that repository moves on. */
export function compareStates(
  before: RepositoryState,
  after: RepositoryState,
  options?: AuditOptions,
): Promise<StateChange[]>
/** Gives each change a verdict, by default under 'balanced'. A policy function that throws, or returns no verdict, denies. */
export function judge(changes: StateChange[], policy?: Policy): Judgement
/** The changes in `ours` that set a ref or an index entry which `theirs` set to another value. */
export function findConflicts(ours: StateChange[], theirs: StateChange[]): StateChange[]

// ---------------------------------------------------------------- Task workspaces

export type ProjectSource = { kind: 'clone'; url: string } | { kind: 'link'; path: string } | { kind: 'init' }

export interface ProjectOptions extends OpenOptions, CallOptions, ProgressOptions {
  /** A project runs its repository's hooks and filters, so this cannot be false. */
  trusted?: true
  /** How many clean checkouts of removed tasks to keep for the next ones. Default 1. With 0, any that exist are deleted. */
  spares?: number
}

/** Opens or makes the project whose workspaces are in `dir`. Any process that opens it again finds them. */
export function openProject(dir: string, source: ProjectSource, options?: ProjectOptions): Promise<Project>

export interface StartTaskOptions extends CallOptions, ProgressOptions {
  /** Names the branch of a new task. */
  title?: string
  /** What the task starts from and lands on: a branch such as `main`, or `upstream/main`. Default: the default branch. */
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
  tasks(options?: CallOptions): Promise<TaskInfo[]>
  /** Ends the processes left in the workspaces that nobody holds, as `reap` does. */
  sweep(options?: ReapOptions): Promise<ReapResult>
}

export type TaskInfo = {
  id: string
  branch: string
  dir: string
  /** Whether a handle, in any process, has the task open. */
  held: boolean
}

/** How a task's workspace was brought up to date when it started. */
export type TaskStart = {
  /** Whether the task existed before. */
  resumed: boolean
  sync: SyncResult
  /** What the workspace lacks, such as a submodule that could not be checked out. */
  warnings?: string[]
}

export interface TaskCommitOptions extends CallOptions {
  /** Files and directories to leave uncommitted. */
  exclude?: string[]
}

export type TaskCommitResult = Exclude<CommitResult, { kind: 'conflict' }>

export interface ProposeOptions extends CallOptions {
  title: string
  body: string
  draft?: boolean
}

/** The task's work conflicts at `paths` with the base's commit `onto`. Nothing has changed. */
export type Conflict = { kind: 'conflict'; paths: string[]; onto: string }
/** The call has changed nothing, because something else must be dealt with first. */
export type Blocked = {
  kind: 'blocked'
  reason: 'localChanges' | 'operationInProgress' | 'branchMoved' | 'nestedRepository'
  paths: string[]
}
/** A remote, a hook or `verify` has refused. `output` is what it said. */
export type Rejected = { kind: 'rejected'; by: 'remote' | 'hook' | 'verify'; output: string }
/** A remote or gh could not be used. Retry only after 'network': the other reasons need a person. */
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

/** `url` is "" for work that someone merged without a pull request. */
export type Review = { kind: 'none' } | { kind: 'open' | 'merged' | 'closed'; url: string } | Unavailable

export interface LandOptions extends CallOptions {
  /** How the work joins the base. Default 'merge', which always makes a merge commit. */
  strategy?: 'merge' | 'squash' | 'rebase'
  /** The message of the merge or the squash commit. */
  message?: string
  /** Whether to land on the remote's branch. Default true for a clone, else false. */
  push?: boolean
  /**
   * What to do when the base is checked out in the user's folder: 'defer', the default, leaves the landing on a
   * branch for them to merge, and 'update' moves their checkout.
   */
  checkedOut?: 'defer' | 'update'
  /** Only says what would happen. A 'landed' commit is then published nowhere. */
  dryRun?: boolean
  /** Gets the commit that is about to be published, on each attempt. Anything but true rejects it. */
  verify?: (candidate: string) => Promise<boolean> | boolean
}

export interface WaitForReviewOptions {
  signal?: AbortSignal
  /** How often to ask GitHub. Default 60 s. */
  pollMs?: number
  /** How often to call `onReminder`. Default 1 hour. */
  remindMs?: number
  /** When reminders become `escalated`. Default 24 hours. */
  escalateMs?: number
  onReminder?: (reminder: Reminder) => void
}

export type Reminder = { waitedMs: number; escalated: boolean }

/** A worktree and a branch for one agent. Its calls take turns, so `verify` must not wait for another of them. */
export interface Task extends AsyncDisposable {
  readonly id: string
  readonly branch: string
  readonly base: string
  readonly dir: string
  readonly started: TaskStart
  /** Commits every change in the worktree, except new secret files and dependency folders. */
  commit(message: string, options?: TaskCommitOptions): Promise<TaskCommitResult>
  /** Rebases onto the newest base. On a conflict nothing changes. */
  sync(options?: CallOptions): Promise<SyncResult>
  /** Brings the task's commits onto its base, all or nothing. */
  land(options?: LandOptions): Promise<LandResult>
  /** Pushes the task's branch, and opens a pull request unless there is one. */
  propose(options: ProposeOptions): Promise<ProposeResult>
  /** What has become of the task's pull request. */
  review(options?: CallOptions): Promise<Review>
  /** Polls until the pull request is merged or closed. */
  waitForReview(options?: WaitForReviewOptions): Promise<Review>
  /** Removes the worktree and the branch, once their work has landed or is backed up. */
  remove(options?: RemoveOptions): Promise<RemoveResult>
  /** Lets go of the task and deletes nothing. */
  close(): Promise<void>
}

// Keeps what is not marked `export` private.
export {}
