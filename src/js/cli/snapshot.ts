import type { Skipped } from '../../../index.js'
import { captureSnapshot } from '../index.js'
import { NO_LIMIT, parseCommand } from './arguments.js'
import { block, describeHead } from './render.js'
import { printable, printJson } from './terminal.js'

const REASONS: Record<Skipped['reason'], string> = {
  ignoredName: 'ignored name',
  largeFile: 'large file',
  largeDirectory: 'large directory',
  nestedRepository: 'nested repository',
  budget: 'over the budget',
  unreadable: 'unreadable',
}

export function describeSkipped({ path, reason, size, files }: Skipped): string {
  const amount = files
    ? `, ${files.length} files`
    : size === undefined
      ? ''
      : `, ${size.toLocaleString('en')} bytes`
  return `${path}  (${REASONS[reason]}${amount})`
}

export async function snapshotCommand(args: string[]): Promise<void> {
  const { flags, dir } = parseCommand(args, { json: { type: 'boolean' }, trusted: { type: 'boolean' } })
  const snapshot = await captureSnapshot(dir, { ...NO_LIMIT, trusted: flags.trusted })
  if (flags.json) return printJson(snapshot)
  const blocks = [
    block('tracked', 'green', snapshot.trackedPaths),
    block('untracked', 'cyan', snapshot.untrackedFiles),
    block('skipped', 'yellow', snapshot.skipped.map(describeSkipped)),
  ]
  console.log(
    `On ${describeHead(snapshot.head)}\n\n${blocks.filter(Boolean).join('\n\n') || 'Nothing to save.'}`,
  )
  for (const warning of snapshot.warnings) console.error(printable(warning))
}
