// The options that each call takes. Any other name is a mistake, and a costly one to ignore:
// `timeout` for `timeoutMs`, or `dryRun` where there is none.
import type * as api from '../../index.js'

export type OptionNames = Record<string, true>

type LastParameter<F> = F extends (...args: infer All) => unknown
  ? Required<All> extends [...unknown[], infer Last]
    ? Last
    : never
  : never
/** Makes the compiler ask for every option that index.d.ts gives these calls. */
type Of<T, Without extends keyof T = never> = {
  [Call in Exclude<keyof T, Without | symbol> as T[Call] extends Function ? Call : never]: Record<
    keyof LastParameter<T[Call]>,
    true
  >
}

function names<Name extends string>(...list: Name[]): Record<Name, true> {
  return Object.fromEntries(list.map((name) => [name, true])) as Record<Name, true>
}

const CALL = ['signal', 'timeoutMs'] as const
const OPEN = [...CALL, 'gitPath', 'env', 'trusted'] as const
const HAS_CHANGES = [...CALL, 'paths', 'untracked', 'ignoreSubmodules'] as const
const STATUS = [...HAS_CHANGES, 'ignored', 'renames', 'lineCounts', 'details', 'limit', 'fresh'] as const
const LIMITS = ['largeDirectoryFiles', 'largeFileBytes', 'maxFiles', 'maxBytes'] as const
const SNAPSHOT = [...CALL, ...LIMITS, 'paths', 'ignoredNames', 'forceInclude'] as const
const IGNORE = ['whitelist', 'folders', 'patterns', 'defaults'] as const
const WATCH = [...CALL, 'worktree', 'ignore', 'pollMs', 'lineCounts'] as const
const PROCESS = [...CALL, 'cwd', 'env', 'graceMs'] as const
const RUN = [...PROCESS, 'input', 'maxOutputBytes'] as const
const REAP = [...CALL, 'minAgeMs', 'graceMs', 'dryRun'] as const
const DIFF = [
  ...CALL,
  'paths',
  'patch',
  'hunks',
  'renames',
  'context',
  'ignoreWhitespace',
  'maxPatchBytes',
] as const
const CHECKPOINTS = ['dir', 'maxBytes', 'ignore'] as const
const RESTORE = [...CALL, 'paths', 'dryRun', 'index'] as const

export const FUNCTIONS = {
  open: names(...OPEN),
  hasChanges: names(...OPEN, ...HAS_CHANGES),
  status: names(...OPEN, ...STATUS),
  captureSnapshot: names(...OPEN, ...SNAPSHOT),
  watch: names(...OPEN, ...WATCH),
  parseStatus: names('details'),
  formatPorcelainV1: names('z', 'branch', 'quotePath', 'gitkeel:shortFrom'),
  createIgnoreMatcher: names(...IGNORE),
  run: names(...RUN),
  runGit: names(...RUN, 'gitPath'),
  spawn: names(...PROCESS, 'stdin'),
  reap: names(...REAP),
  // An audit trusts no repository, whatever `trusted` says.
  captureState: names(...OPEN),
  compareStates: names(...OPEN),
  openCheckpoints: names(...OPEN, ...CHECKPOINTS),
  openProject: names(...OPEN),
} satisfies Of<typeof api, 'GitkeelError' | 'pathBytes' | 'judge' | 'findConflicts'>

export const REPOSITORY = {
  head: names(...CALL),
  hasChanges: names(...HAS_CHANGES),
  status: names(...STATUS, 'gitkeel:gitDefaults'),
  captureSnapshot: names(...SNAPSHOT),
  files: names(...CALL, 'paths', 'untracked'),
  ignoreMatcher: names(...CALL, ...IGNORE),
  watch: names(...WATCH),
  checkpoints: names(...CALL, ...CHECKPOINTS),
  diff: names(...DIFF, 'from', 'to', 'mergeBase', 'only'),
  log: names(...CALL, 'from', 'to', 'paths', 'search', 'limit'),
  read: names(...CALL),
  branches: names(...CALL, 'remote'),
  defaultBranch: names(...CALL),
  remotes: names(...CALL),
  worktrees: names(...CALL),
  apply: names(...CALL, 'to', 'reverse', 'dryRun'),
  commit: names(...CALL, 'paths', 'patch'),
  git: names(...RUN, 'readOnly'),
} satisfies Of<api.Repository, 'close'>

export const STORE = {
  create: names(...SNAPSHOT, 'label', 'ifChanged'),
  list: names(...CALL),
  diff: names(...DIFF, 'to'),
  read: names(...CALL),
  restore: names(...RESTORE),
  revert: names(...RESTORE, 'merge'),
  remove: names(...CALL),
} satisfies Of<api.CheckpointStore>

export const PROJECT = {
  startTask: names(...CALL, 'title', 'base', 'branch', 'copy', 'submodules'),
  tasks: names(...CALL),
  sweep: names(...REAP),
} satisfies Of<api.Project>

export const TASK = {
  commit: names(...CALL, 'exclude'),
  sync: names(...CALL),
  land: names(...CALL, 'strategy', 'message', 'push', 'checkedOut', 'verify'),
  propose: names(...CALL, 'title', 'body', 'draft'),
  review: names(...CALL),
  waitForReview: names('signal', 'pollMs', 'remindMs', 'escalateMs', 'onReminder'),
  remove: names(...CALL, 'discard'),
} satisfies Of<api.Task, 'close'>
