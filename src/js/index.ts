export { GitkeelError } from './error.js'
export { hasChanges, open, status, watch } from './repository.js'
export { run, runGit } from './run.js'
export { formatPorcelainV1, parseStatus, pathBytes } from './text.js'
