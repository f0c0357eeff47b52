// node npm/stage.mjs OUT ADDONS: packs into OUT the tarballs to publish, from dist/ and the addons in ADDONS.
import { cpSync, existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { platformManifest, PLATFORMS } from './platforms.mjs'
import { fail, npm, readManifest, root } from './tools.mjs'

const [out, addons] = process.argv.slice(2)
if (!out || !addons) fail('Usage: node npm/stage.mjs OUT ADDONS')

const main = readManifest(root)
const platforms = PLATFORMS.map(platformManifest)
const missing = platforms.map((manifest) => manifest.main).filter((name) => !existsSync(join(addons, name)))
if (missing.length > 0)
  fail(`A release needs every platform's addon, and ${addons} lacks ${missing.join(', ')}.`)

// npm refuses provenance unless each package names the repository whose workflow publishes it.
const { GITHUB_SERVER_URL: server, GITHUB_REPOSITORY: slug } = process.env
const repository = server && slug ? { type: 'git', url: `git+${server}/${slug}.git` } : main.repository

const scratch = mkdtempSync(join(tmpdir(), 'gitkeel-stage-'))
process.once('exit', () => rmSync(scratch, { recursive: true, force: true }))

/**
 * @param {{ name: string, [field: string]: unknown }} manifest
 * @returns {string} the package's folder
 */
function begin(manifest) {
  const dir = join(scratch, manifest.name)
  mkdirSync(dir, { recursive: true })
  const stamped = { ...manifest, version: main.version, repository }
  writeFileSync(join(dir, 'package.json'), `${JSON.stringify(stamped, null, 2)}\n`)
  cpSync(join(root, 'LICENSE'), join(dir, 'LICENSE'))
  return dir
}

const platformDirs = platforms.map((manifest) => {
  const dir = begin(manifest)
  cpSync(join(addons, manifest.main), join(dir, manifest.main))
  return dir
})

// The checkout cannot list these: a lock file that names unpublished packages breaks `npm ci`.
const optionalDependencies = Object.fromEntries(platforms.map(({ name }) => [name, main.version]))
const mainDir = begin({ ...main, optionalDependencies, scripts: undefined, devDependencies: undefined })
for (const name of [...main.files, 'README.md']) {
  cpSync(join(root, name), join(mainDir, name), {
    recursive: true,
    filter: (path) => !path.endsWith('.node'),
  })
}

mkdirSync(out, { recursive: true })
npm(['pack', '--loglevel=warn', ...platformDirs, mainDir], { cwd: out })
