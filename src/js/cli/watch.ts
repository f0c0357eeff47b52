import type { WatcherEvents } from '../../../index.js'
import { open } from '../index.js'
import { parseCommand } from './arguments.js'
import { branchName, describeFiles, describeHead, summarize } from './render.js'
import { paint, printable, printJson } from './terminal.js'

export async function watchCommand(args: string[]): Promise<void> {
  const { flags, dir } = parseCommand(args, {
    json: { type: 'boolean' },
    worktree: { type: 'boolean' },
    trusted: { type: 'boolean' },
  })
  const print = (event: keyof WatcherEvents | 'ready', label: string, text: string, data?: unknown): void => {
    if (flags.json) return printJson({ event, data })
    console.log(`${paint('dim', new Date().toTimeString().slice(0, 8))}  ${label.padEnd(8)}  ${text}`)
  }

  await using repository = await open(dir, { trusted: flags.trusted })
  const watcher = await repository.watch({ worktree: flags.worktree })
  print('ready', 'watching', `${printable(repository.root)} on ${describeHead(watcher.head)}`, {
    head: watcher.head,
  })
  watcher
    .on('branchUpdated', (data) =>
      print('branchUpdated', 'branch', `${branchName(data.previous)} -> ${branchName(data.branch)}`, data),
    )
    .on('headUpdated', (data) => print('headUpdated', 'head', describeHead(data.head), data))
    .on('indexUpdated', () => print('indexUpdated', 'index', 'written'))
    .on('filesUpdated', (data) => print('filesUpdated', 'files', describeFiles(data), data))
    .on('statusUpdated', (data) => print('statusUpdated', 'status', summarize(data), data))
    .on('rescan', (data) => print('rescan', 'rescan', printable(data.reason), data))
    .on('degraded', (data) => print('degraded', 'polling', printable(data.reason), data))

  await new Promise((_, reject) => {
    watcher.on('error', (error) => {
      if (error.code === 'NOT_A_REPOSITORY' || error.code === 'INTERNAL') reject(error)
      else print('error', 'error', printable(error.message), { code: error.code, message: error.message })
    })
  })
}
