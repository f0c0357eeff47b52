import type {
  Checkpoint,
  CheckpointStore,
  FileDiff,
  Repository,
  RestoreOptions,
  RestoreResult,
} from '../../../index.js'
import { GitkeelError, open, openCheckpoints } from '../index.js'
import { textBytes } from '../text.js'
import { type Command, dispatch, NO_LIMIT, parseCommand, UsageError } from './arguments.js'
import { idsOf, pathsFromRoot, subfolder } from './checkpoint-names.js'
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

const MAX_PRINTED_BYTES = 256 << 20

interface Parsed {
  dir: string
  flags: { json?: boolean; store?: string; folder?: boolean; 'max-bytes'?: string; ignore?: string[] }
}

async function withStore<T>(
  { dir, flags }: Parsed,
  work: (store: CheckpointStore, root: string, repository?: Repository) => Promise<T>,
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
    show(
      await work(await repository.checkpoints({ ...options, dir: flags.store }), repository.root, repository),
    )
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
  for (const { id, createdAt, head, label = '', pinned } of checkpoints) {
    const name = `${printable(label)}${pinned ? ' (pinned)' : ''}`
    console.log(`${id}  ${paint('dim', createdAt)}  ${describeHead(head)}  ${name}`.trimEnd())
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
  for (const { path, patch = '', withheld, tooLarge } of diffs) {
    if (withheld ?? tooLarge)
      console.error(`No patch for ${printable(path)}: it is ${withheld ? 'secret or ignored' : 'too large'}.`)
    process.stdout.write(process.stdout.isTTY ? patch.replace(/[^\n\t]+/g, printable) : textBytes(patch))
  }
}

function printRestored(
  result: RestoreResult,
  { isDryRun, commits }: { isDryRun?: boolean; commits?: boolean },
): void {
  const { backup, written, deleted, kept, head, ended } = result
  const gone = kept.filter(({ gone }) => gone).map(({ path }) => path)
  const left = kept.filter(({ gone }) => !gone).map(({ path, reason }) => `${path}  (${KEPT[reason]})`)
  const blocks = [
    block(isDryRun ? 'would write' : 'written', 'green', written),
    block(isDryRun ? 'would delete' : 'deleted', 'red', deleted),
    block('kept', 'yellow', left),
    block('gone for good', 'red', gone),
  ]
  const ending = [
    written.length + deleted.length === 0 && 'No file to restore.',
    ended && `${isDryRun ? 'Would end' : 'Ended'} the ${ended}.`,
    backup && (head.branch ?? head.commit) && `HEAD is at ${describeHead(head)}.`,
    backup && `To redo, restore ${backup}${commits ? ' --commits' : ''}.`,
  ]
  console.log([...blocks, ending.filter(Boolean).join('\n')].filter(Boolean).join('\n\n'))
}

const UNDO = {
  ...SHARED,
  ...PATHS,
  'dry-run': { type: 'boolean', short: 'n' },
  index: { type: 'boolean' },
  'no-index': { type: 'boolean' },
  commits: { type: 'boolean' },
} as const

function undo(
  parsed: ReturnType<typeof parseCommand<typeof UNDO>>,
  run: (store: CheckpointStore, ids: string[], options: RestoreOptions) => Promise<RestoreResult>,
): Promise<void> {
  const { path, 'dry-run': dryRun, commits, 'no-index': leavesIndex } = parsed.flags
  const work = async (store: CheckpointStore, root: string): Promise<RestoreResult> => {
    const ids = await idsOf(store, parsed.operands)
    const options = { ...NO_LIMIT, dryRun, commits, index: leavesIndex ? false : parsed.flags.index }
    // The store itself refuses `commits` with `paths`, and says why.
    const planned = async (paths: string[]): Promise<string[]> => {
      const { written, kept } = await run(store, ids, { ...options, paths, dryRun: true } as RestoreOptions)
      return [...written, ...kept.map(({ path }) => path)]
    }
    const paths = (await pathsFromRoot(root, parsed.dir, path, planned)) ?? subfolder(root, parsed.dir)
    return run(store, ids, { ...options, paths } as RestoreOptions)
  }
  return withStore(parsed, work, (result) => printRestored(result, { isDryRun: dryRun, commits }))
}

const COMMANDS: Record<string, Command> = {
  create(args) {
    const flags = {
      ...SHARED,
      ...PATHS,
      label: { type: 'string' },
      pinned: { type: 'boolean' },
      'if-changed': { type: 'boolean' },
    } as const
    const parsed = parseCommand(args, flags)
    const { label, path, pinned, 'if-changed': ifChanged } = parsed.flags
    const create = async (
      store: CheckpointStore,
      root: string,
      repository?: Repository,
    ): Promise<Checkpoint> => {
      const deleted = async (paths: string[]): Promise<string[]> =>
        (await repository?.status({ ...NO_LIMIT, paths }))?.entries.map(({ path }) => path) ?? []
      const paths = await pathsFromRoot(root, parsed.dir, path, deleted)
      return store.create({ ...NO_LIMIT, label, paths, pinned, ifChanged })
    }
    return withStore(parsed, create, printCreated)
  },

  list(args) {
    return withStore(parseCommand(args, SHARED), (store) => store.list(NO_LIMIT), printList)
  },

  diff(args) {
    const flags = {
      ...SHARED,
      ...PATHS,
      to: { type: 'string' },
      patch: { type: 'boolean', short: 'p' },
    } as const
    const parsed = parseCommand(args, flags, ['a checkpoint'])
    const { path, patch } = parsed.flags
    const diff = async (store: CheckpointStore, root: string): Promise<FileDiff[]> => {
      const [from = '', to] = await idsOf(store, parsed.operands.concat(parsed.flags.to ?? []))
      const changed = async (paths: string[]): Promise<string[]> =>
        (await store.diff(from, { ...NO_LIMIT, to, paths, renames: false })).map(({ path }) => path)
      const paths = await pathsFromRoot(root, parsed.dir, path, changed)
      return store.diff(from, { ...NO_LIMIT, to, paths, patch, maxPatchBytes: MAX_PRINTED_BYTES })
    }
    return withStore(parsed, diff, patch ? printPatches : printDiffs)
  },

  restore(args) {
    return undo(parseCommand(args, UNDO, ['a checkpoint']), (store, [id = ''], options) =>
      store.restore(id, options),
    )
  },

  revert(args) {
    const flags = { ...UNDO, merge: { type: 'boolean' } } as const
    const parsed = parseCommand(args, flags, ['two checkpoints', 'the later checkpoint'])
    const { merge } = parsed.flags
    return undo(parsed, (store, [from = '', to = ''], options) =>
      store.revert(from, to, { ...options, merge }),
    )
  },

  remove(args) {
    const parsed = parseCommand(args, SHARED, ['a checkpoint'])
    return withStore(
      parsed,
      async (store) => store.remove(await idsOf(store, parsed.operands), NO_LIMIT),
      ({ freedBytes }) => console.log(`Freed ${freedBytes} bytes.`),
    )
  },
}

export const checkpointCommand: Command = (args) => dispatch(COMMANDS, args)
