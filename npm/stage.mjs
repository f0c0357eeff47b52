// node npm/stage.mjs OUT [ADDONS]: lays out in OUT the packages to publish, from dist/ and the addons in ADDONS.
import { cpSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { PLATFORMS } from './platforms.mjs'
import { root } from './tools.mjs'

const [out = 'release', addons = join(root, 'dist')] = process.argv.slice(2)

/** @param {string} dir */
const manifestIn = (dir) => JSON.parse(readFileSync(join(root, dir, 'package.json'), 'utf8'))

/**
 * @param {{ name: string, [field: string]: unknown }} manifest
 * @returns {string} the package's folder
 */
function begin(manifest) {
  const dir = join(out, manifest.name)
  mkdirSync(dir, { recursive: true })
  writeFileSync(join(dir, 'package.json'), `${JSON.stringify(manifest, null, 2)}\n`)
  cpSync(join(root, 'LICENSE'), join(dir, 'LICENSE'))
  return dir
}

const main = manifestIn('.')
for (const platform of PLATFORMS) {
  const manifest = { ...manifestIn(`npm/${platform}`), version: main.version }
  const addon = join(addons, manifest.main)
  if (existsSync(addon)) cpSync(addon, join(begin(manifest), manifest.main))
}

// Only here: a lock file that names unpublished packages breaks `npm ci`.
const optionalDependencies = Object.fromEntries(
  PLATFORMS.map((platform) => [`gitkeel-${platform}`, main.version]),
)
const dir = begin({ ...main, optionalDependencies, scripts: undefined, devDependencies: undefined })
for (const name of [...main.files, 'README.md']) {
  cpSync(join(root, name), join(dir, name), { recursive: true, filter: (path) => !path.endsWith('.node') })
}
