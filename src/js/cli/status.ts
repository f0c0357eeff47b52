import type { Repository, StatusOptions } from '../../../index.js'
import { formatPorcelainV1, open } from '../index.js'
import { choose, parseCommand, UsageError } from './arguments.js'
import { render } from './render.js'
import { printable, printJson } from './terminal.js'

const FLAGS = {
  json: { type: 'boolean' },
  porcelain: { type: 'string' },
  null: { type: 'boolean', short: 'z' },
  branch: { type: 'boolean', short: 'b' },
  'untracked-files': { type: 'string', short: 'u' },
  ignored: { type: 'string' },
} as const

const BARE_FLAGS = new Map([
  ['--porcelain', '--porcelain=v1'],
  ['--untracked-files', '--untracked-files=all'],
  ['--ignored', '--ignored=traditional'],
])

/** In git these flags take a value only when it is attached, which parseArgs cannot express. */
function attachDefaults(args: string[]): string[] {
  const end = args.includes('--') ? args.indexOf('--') : args.length
  return args.map((arg, at) => (at < end ? (BARE_FLAGS.get(arg) ?? arg.replace(/^-[bz]*u$/, '$&all')) : arg))
}

async function quotesPaths(repository: Repository): Promise<boolean> {
  const { stdout } = await repository.git(['config', '--type=bool', 'core.quotePath'], { readOnly: true })
  return stdout.toString().trim() !== 'false'
}

export async function statusCommand(args: string[]): Promise<void> {
  const { flags, dir } = parseCommand(attachDefaults(args), FLAGS)
  const porcelain = choose('--porcelain', flags.porcelain, { v1: true }) ?? flags.null ?? false
  if (porcelain && flags.json) throw new UsageError('--json cannot be combined with --porcelain or -z.')
  const options: StatusOptions & { 'gitkeel:gitDefaults': boolean } = {
    untracked: choose('-u', flags['untracked-files'], { all: 'all', normal: 'normal', no: 'no' } as const),
    ignored: choose('--ignored', flags.ignored, {
      traditional: true,
      matching: 'matching',
      no: false,
    } as const),
    // The person at the terminal decides how long is too long.
    timeoutMs: Infinity,
    'gitkeel:gitDefaults': porcelain,
  }

  await using repository = await open(dir)
  const [status, quotePath] = await Promise.all([
    repository.status(options),
    porcelain && quotesPaths(repository),
  ])
  if (flags.json) return printJson(status)
  process.stdout.write(
    porcelain
      ? formatPorcelainV1(status, { z: flags.null, branch: flags.branch, quotePath })
      : render(status),
  )
  for (const warning of status.warnings) console.error(printable(warning))
}
