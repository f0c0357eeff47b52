// A status for people to read.
import type { FileEvent, Head, Status, StatusCode, StatusEntry } from '../../../index.js'
import { type Colour, paint, printable } from './terminal.js'

const CHANGES: Record<StatusCode, string> = {
  '.': '',
  M: 'modified',
  T: 'type changed',
  A: 'added',
  D: 'deleted',
  R: 'renamed',
  C: 'copied',
  U: 'unmerged',
}

const CONFLICTS: Record<string, string> = {
  UU: 'both modified',
  AA: 'both added',
  DD: 'both deleted',
  AU: 'added by us',
  UA: 'added by them',
  DU: 'deleted by us',
  UD: 'deleted by them',
}

interface Section {
  title: string
  colour: Colour
  /** The entry's line, if it belongs here. */
  line(entry: StatusEntry): string | false
}

function labelled(label: string, name: string): string {
  return `${label.padEnd(16)}${name}`
}

function change(entry: StatusEntry, side: 'index' | 'worktree'): string | false {
  if (!('index' in entry) || entry.kind === 'unmerged' || entry[side] === '.') return false
  const moved = 'originalPath' in entry && 'RC'.includes(entry[side])
  return labelled(CHANGES[entry[side]], moved ? `${entry.originalPath} -> ${entry.path}` : entry.path)
}

const SECTIONS: Section[] = [
  {
    title: 'conflicted',
    colour: 'yellow',
    line: (entry) =>
      entry.kind === 'unmerged' && labelled(CONFLICTS[entry.index + entry.worktree] ?? '', entry.path),
  },
  { title: 'staged', colour: 'green', line: (entry) => change(entry, 'index') },
  { title: 'not staged', colour: 'red', line: (entry) => change(entry, 'worktree') },
  { title: 'untracked', colour: 'cyan', line: (entry) => entry.kind === 'untracked' && entry.path },
  { title: 'ignored', colour: 'dim', line: (entry) => entry.kind === 'ignored' && entry.path },
]

function sections(status: Status): (Section & { lines: string[] })[] {
  const all = SECTIONS.map((section) => ({
    ...section,
    lines: status.entries.flatMap((entry) => section.line(entry) || []),
  }))
  return all.filter(({ lines }) => lines.length > 0)
}

export function branchName(branch: string | undefined): string {
  return paint('bold', branch === undefined ? '(detached)' : printable(branch))
}

export function describeHead({ branch, commit }: Head): string {
  return `${branchName(branch)} ${paint('dim', commit?.slice(0, 7) ?? '(no commits yet)')}`
}

const FILE_EVENTS = { add: ['green', '+'], change: ['yellow', '~'], unlink: ['red', '-'] } as const
const FILES_NAMED = 5

export function describeFile({ path, event }: FileEvent): string {
  const [colour, sign] = FILE_EVENTS[event]
  return paint(colour, `${sign}${printable(path)}`)
}

export function describeFiles(files: FileEvent[]): string {
  const named = files.slice(0, FILES_NAMED).map(describeFile)
  return [...named, ...(files.length > FILES_NAMED ? [`and ${files.length - FILES_NAMED} more`] : [])].join(
    ' ',
  )
}

function describeProgress({ upstream, operation }: Status): string[] {
  const distance =
    upstream?.ahead === undefined ? 'gone' : `${upstream.ahead} ahead, ${upstream.behind} behind`
  return [
    ...(upstream ? [`${printable(upstream.name)}: ${distance}`] : []),
    ...(operation ? [paint('yellow', `${operation} in progress`)] : []),
  ]
}

export function summarize(status: Status): string {
  const counts = sections(status).map(({ title, colour, lines }) => paint(colour, `${lines.length} ${title}`))
  return [counts.join(', ') || 'no changes', ...describeProgress(status)].join('; ')
}

/** A titled list, or nothing if it is empty. */
export function block(title: string, colour: Colour, lines: string[]): string {
  const heading = `${title.charAt(0).toUpperCase()}${title.slice(1)} (${lines.length})`
  return lines.length === 0
    ? ''
    : [heading, ...lines.map((line) => `  ${paint(colour, printable(line))}`)].join('\n')
}

export function render(status: Status): string {
  const blocks = sections(status).map(({ title, colour, lines }) => block(title, colour, lines))
  const heading = [`On ${describeHead(status.head)}`, ...describeProgress(status)].join('; ')
  const nothing = status.warnings.length > 0 ? 'No changes seen, but git gave warnings.' : 'No changes.'
  return `${heading}\n\n${blocks.join('\n\n') || nothing}\n`
}
