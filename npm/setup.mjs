// Installs the development dependencies, unless they are already as new as the lock file.
import { statSync } from 'node:fs'
import { join } from 'node:path'
import { npm, root } from './tools.mjs'

/** @param {string} path */
const modified = (path) => statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0

if (modified('node_modules/.package-lock.json') < modified('package-lock.json')) {
  npm(['ci', '--include=dev', '--no-audit', '--no-fund'], { env: { GITKEEL_SKIP_PREPARE: '1' } })
}
