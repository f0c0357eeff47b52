import { readFile, stat, writeFile } from 'node:fs/promises'
import type { RepositoryState } from '../../../index.js'
import { failure } from '../error.js'
import { captureState, compareStates, judge } from '../index.js'
import { choose, type Command, dispatch, NO_LIMIT, parseCommand } from './arguments.js'
import { paint, printable, printJson } from './terminal.js'

const VERDICTS = {
  allow: { colour: 'green', exitCode: 0 },
  ask: { colour: 'yellow', exitCode: 3 },
  deny: { colour: 'red', exitCode: 4 },
} as const

function failing(action: string, path: string): (cause: Error) => never {
  return (cause) => {
    throw failure({ code: 'IO', path, message: printable(`Could not ${action} ${path}: ${cause.message}`) })
  }
}

async function load(file: string): Promise<RepositoryState> {
  return JSON.parse(new TextDecoder().decode(await readFile(file)))
}

async function holdsOtherData(file: string): Promise<boolean> {
  if (!(await stat(file).catch(() => undefined))?.size) return false
  const state = await load(file).catch(() => undefined)
  return !(state?.version && 'repositories' in state)
}

const COMMANDS: Record<string, Command> = {
  async save(args) {
    const {
      operands: [file = ''],
      dir,
    } = parseCommand(args, {}, ['a file'])
    if (await holdsOtherData(file)) failing('write', file)(new Error('it exists, and holds no saved state'))
    const state = JSON.stringify(await captureState(dir, NO_LIMIT))
    await writeFile(file, `${state}\n`, { mode: 0o600 }).catch(failing('write', file))
  },
  async check(args) {
    const {
      flags,
      operands: [file = ''],
      dir,
    } = parseCommand(args, { json: { type: 'boolean' }, policy: { type: 'string' } }, ['a file'])
    const policy = choose('--policy', flags.policy, { balanced: 'balanced', careful: 'careful' } as const)
    const before = await load(file).catch(failing('read a state from', file))
    const judgement = judge(await compareStates(before, await captureState(dir, NO_LIMIT), NO_LIMIT), policy)
    process.exitCode = VERDICTS[judgement.verdict].exitCode
    if (flags.json) return printJson(judgement)
    for (const { verdict, message } of judgement.findings) {
      console.log(`${paint(VERDICTS[verdict].colour, verdict.padEnd(5))}  ${printable(message)}`)
    }
    if (judgement.findings.length === 0) console.log('No changes.')
    if (!judgement.safeToRunGit)
      console.log('\nDo not run git, a shell or an editor there until you have looked.')
  },
}

export const auditCommand: Command = (args) => dispatch(COMMANDS, args)
