import { resolve } from 'node:path'
import type { Repository, StatusOptions } from '../../../index.js'
import { formatPorcelainV1, open } from '../index.js'
import { choose, parseCommand, UsageError } from './arguments.js'
import { render } from './render.js'
import { printable, printJson } from './terminal.js'

const FLAGS = {
  json: { type: 'boolean' },
  short: { type: 'boolean', short: 's' },
  porcelain: { type: 'string' },
  null: { type: 'boolean', short: 'z' },
  branch: { type: 'boolean', short: 'b' },
  'untracked-files': { type: 'string', short: 'u' },
  ignored: { type: 'string' },
  trusted: { type: 'boolean' },
} as const

const BARE_FLAGS = new Map([
  ['--porcelain', '--porcelain=v1'],
  ['--untracked-files', '--untracked-files=all'],
  ['--ignored', '--ignored=traditional'],
])

/** In git these flags take a value only when it is attached, which parseArgs cannot express. */
function attachDefaults(args: string[]): string[] {
  const end = args.includes('--') ? args.indexOf('--') : args.length
  return args.map((arg, at) => (at < end ? (BARE_FLAGS.get(arg) ?? arg.replace(/^-[bsz]*u$/, '$&all')) : arg))
}

async function ask(repository: Repository, args: string[], cwd?: string): Promise<string> {
  const { stdout } = await repository.git(args, { readOnly: true, cwd })
  return stdout.toString().replace(/\n$/, '')
}

async function isOn(repository: Repository, key: string, fallback: boolean): Promise<boolean> {
  return (await ask(repository, ['config', '--type=bool', `--default=${fallback}`, key])) === 'true'
}

/** Unlike the porcelain format, the short one obeys two more settings, and shows paths from `dir`. */
async function shortFormat(repository: Repository, dir: string): Promise<{ branch: boolean; from: string }> {
  const [branch, isRelative, prefix] = await Promise.all([
    isOn(repository, 'status.branch', false),
    isOn(repository, 'status.relativePaths', true),
    ask(repository, ['rev-parse', '--show-prefix'], resolve(dir)),
  ])
  return { branch, from: isRelative ? prefix.replace(/\/$/, '') : '' }
}

export async function statusCommand(args: string[]): Promise<void> {
  const { flags, dir } = parseCommand(attachDefaults(args), FLAGS)
  const porcelain = choose('--porcelain', flags.porcelain, { v1: true })
  const likeGit = Boolean(porcelain || flags.short || flags.null)
  if (likeGit && flags.json)
    throw new UsageError('--json cannot be combined with --short, --porcelain or -z.')
  // The status itself refuses flags that do not go together, and says why.
  const options = {
    untracked: choose('-u', flags['untracked-files'], { all: 'all', normal: 'normal', no: 'no' } as const),
    ignored: choose('--ignored', flags.ignored, {
      traditional: true,
      matching: 'matching',
      no: false,
    } as const),
    // The person at the terminal decides how long is too long.
    timeoutMs: Infinity,
    'gitkeel:gitDefaults': likeGit,
  } as StatusOptions

  await using repository = await open(dir, { trusted: flags.trusted })
  const [status, quotePath, short] = await Promise.all([
    repository.status(options),
    likeGit && isOn(repository, 'core.quotePath', true),
    flags.short && !porcelain ? shortFormat(repository, dir) : undefined,
  ])
  if (flags.json) return printJson(status)
  const branch = flags.branch ?? (short?.branch && !flags.null)
  const format = { z: flags.null, branch, quotePath, 'gitkeel:shortFrom': short?.from }
  process.stdout.write(likeGit ? formatPorcelainV1(status, format) : render(status))
  for (const warning of status.warnings) console.error(printable(warning))
}
