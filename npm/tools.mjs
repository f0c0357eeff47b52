import { spawnSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

export const root = fileURLToPath(new URL('..', import.meta.url))

/** @typedef {Record<string, string | undefined>} Env Changes to the environment. `undefined` unsets. */

/** @param {string} dir */
export const readManifest = (dir) => JSON.parse(readFileSync(join(dir, 'package.json'), 'utf8'))

/**
 * @param {string} message
 * @returns {never}
 */
export function fail(message) {
  console.error(message)
  process.exit(1)
}

/**
 * Runs a tool, by default at the project's root, and exits if it fails. Its chatter goes to stderr,
 * unless it is `interactive` and so gets this process's own streams.
 * @param {string} program
 * @param {string[]} args
 * @param {{ capture?: boolean, interactive?: boolean, shell?: boolean, cwd?: string, env?: Env }} [options]
 * @returns {string} stdout, with `capture`
 */
export function tool(program, args, options = {}) {
  const { capture = false, interactive = false, shell = false, cwd = root, env = {} } = options
  const result = spawnSync(program, args, {
    cwd,
    env: { ...process.env, ...env },
    stdio: interactive ? 'inherit' : ['ignore', capture ? 'pipe' : 2, 2],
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
