import { realpath } from 'node:fs/promises'
import type { Checkpoint, CheckpointStore, FileDiff, Repository, RestoreResult } from '../../../index.js'
import { GitkeelError, open, openCheckpoints } from '../index.js'
import { textBytes } from '../text.js'
import { type Command, dispatch, NO_LIMIT, parseCommand, UsageError } from './arguments.js'
import { block, describeFile, describeHead } from './render.js'
import { describeSkipped } from './snapshot.js'
import { paint, printable, printJson } from './terminal.js'

const SHARED = {
  json: { type: 'boolean' },
  store: { type: 'string' },
  folder: { type: 'boolean' },
  'max-bytes': { type: 'string' },
  ignore: { type: 'string', multiple: true },
} as const
const PATHS = { path: { type: 'string', multiple: true } } as const
const KEPT = { notCaptured: 'not captured', changedSince: 'changed since', blocked: 'blocked' }

interface Parsed {
  dir: string
  flags: { json?: boolean; store?: string; folder?: boolean; 'max-bytes'?: string; ignore?: string[] }
}

async function withStore<T>(
  { dir, flags }: Parsed,
  work: (store: CheckpointStore, root: string) => Promise<T>,
  print: (result: T) => void,
): Promise<void> {
  const size = flags['max-bytes']
  if (size !== undefined && !/^\d+$/.test(size))
    throw new UsageError(`--max-bytes takes a number, not '${size}'.`)
  const options = {
    maxBytes: size === undefined ? size : Number(size),
    ignore: flags.ignore && { patterns: flags.ignore },
  }
  const show = flags.json ? printJson : print
  const repository = flags.folder ? undefined : await openUnlessPlain(dir, flags.store)
  if (!repository) {
    if (flags.store === undefined) throw new UsageError('--folder needs --store DIR, outside the folder.')
    return show(await work(await openCheckpoints(dir, { ...options, dir: flags.store }), dir))
  }
  try {
    show(await work(await repository.checkpoints({ ...options, dir: flags.store }), repository.root))
  } finally {
    await repository.close()
  }
}

/** A folder that is in no repository can be saved as it is, once the store has a place. */
async function openUnlessPlain(dir: string, store: string | undefined): Promise<Repository | undefined> {
  try {
    return await open(dir)
  } catch (error) {
    if (!(error instanceof GitkeelError) || error.code !== 'NOT_A_REPOSITORY') throw error
    if (store !== undefined) return undefined
    error.message += ' To save a plain folder, add --store DIR.'
    throw error
  }
}

/** Only the id goes to stdout, so that a script can keep it. */
function printCreated({ id, skipped, warnings }: Checkpoint): void {
  console.log(id)
  if (skipped.length > 0) console.error(block('skipped', 'yellow', skipped.map(describeSkipped)))
  for (const warning of warnings) console.error(printable(warning))
}

function printList(checkpoints: Checkpoint[]): void {
  for (const { id, createdAt, head, label = '' } of checkpoints) {
    console.log(`${id}  ${paint('dim', createdAt)}  ${describeHead(head)}  ${printable(label)}`.trimEnd())
  }
}

function printDiffs(diffs: FileDiff[]): void {
  for (const diff of diffs) {
    const lines = diff.lines === 'binary' ? 'binary' : `+${diff.lines.added} -${diff.lines.removed}`
    console.log(`${describeFile(diff)}  ${paint('dim', lines)}`)
  }
}

/** A pipe gets the exact bytes, for `git apply`. A terminal gets nothing that it would act on. */
function printPatches(diffs: FileDiff[]): void {
  for (const { patch = '' } of diffs) {
    process.stdout.write(process.stdout.isTTY ? patch.replace(/[^\n\t]+/g, printable) : textBytes(patch))
  }
}

function printRestored({ backup, written, deleted, kept }: RestoreResult): void {
  const blocks = [
    block(backup ? 'written' : 'would write', 'green', written),
    block(backup ? 'deleted' : 'would delete', 'red', deleted),
    block(
      'kept',
      'yellow',
      kept.map(({ path, reason }) => `${path}  (${KEPT[reason]})`),
    ),
  ]
  const ending =
    written.length + deleted.length === 0 ? 'No file to restore.' : backup && `To redo, restore ${backup}.`
  console.log([...blocks, ending].filter(Boolean).join('\n\n'))
}

const COMMANDS: Record<string, Command> = {
  create(args) {
    const flags = {
      ...SHARED,
      ...PATHS,
      label: { type: 'string' },
      'if-changed': { type: 'boolean' },
    } as const
    const parsed = parseCommand(args, flags)
    const { label, path: paths, 'if-changed': ifChanged } = parsed.flags
    return withStore(parsed, (store) => store.create({ ...NO_LIMIT, label, paths, ifChanged }), printCreated)
  },
  list(args) {
    return withStore(parseCommand(args, SHARED), (store) => store.list(NO_LIMIT), printList)
  },
  diff(args) {
    const flags = { ...SHARED, to: { type: 'string' }, patch: { type: 'boolean', short: 'p' } } as const
    const parsed = parseCommand(args, flags, ['a checkpoint'])
    const [[id = ''], { to, patch }] = [parsed.operands, parsed.flags]
    return withStore(
      parsed,
      (store) => store.diff(id, { ...NO_LIMIT, to, patch }),
      patch ? printPatches : printDiffs,
    )
  },
  restore(args) {
    const flags = {
      ...SHARED,
      ...PATHS,
      'dry-run': { type: 'boolean', short: 'n' },
      index: { type: 'boolean' },
    } as const
    const parsed = parseCommand(args, flags, ['a checkpoint'])
    const [[id = ''], { path: paths, 'dry-run': dryRun, index }] = [parsed.operands, parsed.flags]
    const restore = async (store: CheckpointStore, root: string): Promise<RestoreResult> => {
      // Git would read it as the path to restore.
      if (!paths && parsed.namesDir && (await realpath(parsed.dir)) !== (await realpath(root))) {
        throw new UsageError(`That would restore all of ${printable(root)}. Name the root, or use --path.`)
      }
      return store.restore(id, { ...NO_LIMIT, paths, dryRun, index })
    }
    return withStore(parsed, restore, printRestored)
  },
}

export const checkpointCommand: Command = (args) => dispatch(COMMANDS, args)
