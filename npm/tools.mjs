import { spawnSync } from 'node:child_process'
import { fileURLToPath } from 'node:url'

export const root = fileURLToPath(new URL('..', import.meta.url))

/**
 * Runs a tool, by default at the project's root, and exits if it fails. Its chatter goes to stderr.
 * @param {string} program
 * @param {string[]} args
 * @param {{ capture?: boolean, shell?: boolean, cwd?: string, env?: Record<string, string> }} [options]
 * @returns {string} stdout, with `capture`
 */
export function tool(program, args, { capture = false, shell = false, cwd = root, env = {} } = {}) {
  const result = spawnSync(program, args, {
    cwd,
    env: { ...process.env, ...env },
    stdio: ['ignore', capture ? 'pipe' : 2, 2],
    encoding: 'utf8',
    maxBuffer: Infinity,
    shell,
  })
  if (result.error) console.error(`Could not run ${program}, which the build needs: ${result.error.message}`)
  if (result.status !== 0) process.exit(result.status ?? 1)
  return result.stdout
}

/**
 * On Windows npm is a batch file, which only a shell can run.
 * @param {string[]} args
 * @param {Parameters<typeof tool>[2]} [options]
 */
export function npm(args, options) {
  return tool('npm', args, { ...options, shell: process.platform === 'win32' })
}
