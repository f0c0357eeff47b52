// Installs the development dependencies, unless they are already as new as the lock file.
import { statSync } from 'node:fs'
import { join } from 'node:path'
import { root, tool } from './tools.mjs'

/** @param {string} path */
const modified = (path) => statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0

if (modified('node_modules/.package-lock.json') < modified('package-lock.json')) {
  // On Windows npm is a batch file, which only a shell can run.
  tool('npm', ['ci', '--include=dev', '--no-audit', '--no-fund'], { shell: process.platform === 'win32' })
}
