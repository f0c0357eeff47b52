#!/usr/bin/env node
import { GitkeelError } from '../index.js'
import { dispatch, UsageError } from './arguments.js'
import { auditCommand } from './audit.js'
import { checkpointCommand } from './checkpoint.js'
import { snapshotCommand } from './snapshot.js'
import { statusCommand } from './status.js'
import { printable } from './terminal.js'
import { watchCommand } from './watch.js'

const HELP = `Usage: gitkeel <command> [options] [dir]

Commands:
  status      Show the status of the work tree that holds dir (default: the current directory)
  snapshot    Show which changed files are worth saving, and which are skipped and why
  watch       Print changes of branch, commit, index and status as they happen
  checkpoint create | list | diff ID | restore ID | revert FROM TO | remove ID
              Save the work tree, list what is saved, compare with it, go back to it, undo what changed
              between two checkpoints, or remove one. A label or "latest" can stand for an id
  audit save FILE | check FILE
              Record the repository's state, or judge what has changed since

Options of status:
  --json                  Print the library's Status object
  -s, --short             Print what git status --short prints, with git's defaults
  --porcelain[=v1]        Print what git status --porcelain=v1 prints, with git's defaults
  -z                      End porcelain entries with NUL; implies --porcelain
  -b, --branch            Start short or porcelain output with the branch
  -u[MODE], --untracked-files[=MODE]
                          all (if no MODE is given), normal or no
  --ignored[=MODE]        traditional (if no MODE is given), matching or no

Options of snapshot:
  --json                  Print the library's Snapshot object

Options of watch:
  --worktree              Also follow the files of the work tree
  --json                  Print one JSON object per event

Options of status, snapshot and watch:
  --trusted               Also run the filters that the repository's own config names

Options of checkpoint:
  --json                  Print the library's result
  --store DIR             Use this store instead of the one in the git directory. A plain folder needs one
  --folder                Save dir alone, even if it is in a repository
  --ignore PATTERN        Leave out what this gitignore pattern matches; may be repeated
  --max-bytes N           The store's size (default: 1 GiB)
  --label TEXT            create: name the checkpoint
  --pinned                create: never evict it
  --if-changed            create: print the newest checkpoint's id again if nothing has changed
  --to ID                 diff: compare with this checkpoint instead of the work tree
  -p, --patch             diff: print the patch
  --path PATH             create, diff, restore, revert: only this path, from the working directory; may be
                          repeated. Without it, restore and revert in a subfolder change only that folder
  --index, --no-index     restore, revert: make the index exactly the checkpoint's, or leave it alone
  --commits               restore, revert: also move the branch back
  --merge                 revert: also undo the turn's lines in files that were edited since
  -n, --dry-run           restore, revert: only show what would happen

Options of audit check:
  --json                  Print the library's Judgement object
  --policy NAME           balanced (default) or careful

  -h, --help              Show this help
  -v, --version           Show the version

Exit status: 0 on success, 1 on failure, 2 for wrong usage. audit check: 0 allow, 3 ask, 4 deny.
`

const COMMANDS = {
  status: statusCommand,
  snapshot: snapshotCommand,
  watch: watchCommand,
  checkpoint: checkpointCommand,
  audit: auditCommand,
}

async function main(args: string[]): Promise<void> {
  const [name] = args
  const flags = args.includes('--') ? args.slice(0, args.indexOf('--')) : args
  if (flags.includes('--help') || flags.includes('-h') || name === 'help')
    return void process.stdout.write(HELP)
  if (name === '--version' || name === '-v') return console.log(require('../../package.json').version)
  await dispatch(COMMANDS, args)
}

// A reader such as `head` may leave before the output ends.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') console.error(`gitkeel: ${error.message}`)
  process.exit(error.code === 'EPIPE' ? 0 : 1)
})
// The exit status is the one that a shell gives for the signal.
process.once('SIGHUP', () => process.exit(129))
process.once('SIGINT', () => process.exit(130))
process.once('SIGTERM', () => process.exit(143))

main(process.argv.slice(2)).catch((error: unknown) => {
  if (error instanceof UsageError) {
    console.error(`gitkeel: ${printable(error.message)}\nRun 'gitkeel --help' for usage.`)
    process.exitCode = 2
  } else if (error instanceof GitkeelError) {
    console.error(`gitkeel: ${error.code}: ${error.message}`)
    process.exitCode = 1
  } else {
    throw error
  }
})
