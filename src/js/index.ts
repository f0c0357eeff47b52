export { captureState, compareStates, findConflicts, judge } from './audit.js'
export { openCheckpoints } from './checkpoints.js'
export { reap, spawn } from './child.js'
export { GitkeelError } from './error.js'
export {
  createIgnoreMatcher,
  DEFAULT_IGNORED_FOLDERS,
  DEFAULT_IGNORED_PATTERNS,
  DEFAULT_SNAPSHOT_IGNORED_NAMES,
} from './ignore.js'
export { openProject } from './project.js'
export { captureSnapshot, hasChanges, open, status, watch, watchFolder } from './repository.js'
export { run, runGit } from './run.js'
export { formatPorcelainV1, parseStatus, pathBytes } from './text.js'
