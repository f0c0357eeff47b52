// The commands of set-up scripts that start git.
import { spawnSync } from 'node:child_process'
import { isUtf8, needs } from '../needs'
import { textOf, unknown } from './text'

const SHELL_SCRIPTS = ['submodule']

function git(args, shell, input) {
  if (!args.every(isUtf8)) unknown('an argument of git that is not UTF-8, which Node cannot pass')
  if (SHELL_SCRIPTS.includes(args[args[0] === '-C' ? 2 : 0])) needs('gitScripts')
  const cwd = shell.locate('.').slice(0, -2)
  const { error, status, signal, stdout, stderr } = spawnSync('git', args.map(textOf), {
    cwd,
    env: { ...shell.env, PWD: cwd },
    stdio: [input ? 'pipe' : 'ignore', 'pipe', 'pipe'],
    input: input ? Buffer.from(input, 'latin1') : undefined,
    maxBuffer: 1 << 30,
  })
  if (error) throw error
  const output = stdout.toString('latin1')
  if (status === 0) return output
  const message = `git ${textOf(args.join(' '))} ended with ${status ?? signal}: ${stderr}`
  throw Object.assign(new Error(message), { code: 'GIT', output })
}

export const GIT_COMMANDS = {
  git,
  ci: (_, shell) => git(['add', '-A'], shell) + git(['commit', '-qm', 'c', '--allow-empty'], shell),
}
