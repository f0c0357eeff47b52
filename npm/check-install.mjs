// Installs the built package in empty folders, in each way that a user can, and runs it there.
import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { cpSync, mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { hostPlatform, platformManifest, PLATFORMS } from './platforms.mjs'
import { startRegistry } from './registry.mjs'
import { rehearsePublish } from './rehearse.mjs'
import { npm, readManifest, root, tool } from './tools.mjs'

const scratch = mkdtempSync(join(tmpdir(), 'gitkeel-install-'))
process.once('exit', () => rmSync(scratch, { recursive: true, force: true }))
const repository = join(scratch, 'repository')
const QUIET = ['--no-audit', '--no-fund', '--loglevel=error']
const JOB = `status(${JSON.stringify(repository)}).then(({ entries }) => entries[0]?.path)`

/** @param {string} name */
const bin = (name) => join(root, 'node_modules/.bin', name)

/** @param {string} name */
function emptyProject(name) {
  const cwd = join(scratch, name)
  mkdirSync(cwd)
  writeFileSync(join(cwd, 'package.json'), '{ "private": true }')
  writeFileSync(join(cwd, 'job.cjs'), `const { status } = require('gitkeel')\n${JOB}.then(console.log)`)
  writeFileSync(join(cwd, 'job.mjs'), `import { status } from 'gitkeel'\n${JOB}.then(console.log)`)
  return cwd
}

/**
 * @param {string} name
 * @param {string[]} args for `npm install`
 * @param {import('./tools.mjs').Env} [env]
 */
function install(name, args, env) {
  const cwd = emptyProject(name)
  npm(['install', ...QUIET, ...args], { cwd, env })
  return cwd
}

/**
 * Asserts that a project has the packages of exactly these platforms, each with its addon.
 * @param {string} cwd
 * @param {string[]} platforms
 */
function expectPlatforms(cwd, platforms) {
  const modules = join(cwd, 'node_modules')
  const addons = readdirSync(modules, { recursive: true, encoding: 'utf8' }).filter((path) =>
    path.endsWith('.node'),
  )
  const expected = platforms.map(platformManifest).map(({ name, main }) => join(name, main))
  assert.deepEqual(addons.toSorted(), expected, `the addons in ${cwd}`)
}

/**
 * @param {string} cwd
 * @param {string} program
 * @param {string[]} args
 */
function expectJob(cwd, program, ...args) {
  assert.equal(
    tool(program, args, { cwd, capture: true }).trim(),
    'new.txt',
    `${program} ${args.join(' ')} in ${cwd}`,
  )
}

/** @param {string} cwd */
function checkUse(cwd) {
  for (const runtime of [process.execPath, bin('bun')])
    for (const job of ['job.cjs', 'job.mjs']) expectJob(cwd, runtime, job)
  assert.equal(
    tool(join(cwd, 'node_modules/.bin/gitkeel'), ['status', '--porcelain', repository], { capture: true }),
    '?? new.txt\n',
  )

  for (const name of ['vitest', '@types'])
    symlinkSync(join(root, 'node_modules', name), join(cwd, 'node_modules', name))
  const test = `import { status } from 'gitkeel'\nimport { expect, test } from 'vitest'\ntest('it', async () => expect(await ${JOB}).toBe('new.txt'))`
  for (const name of ['one', 'two']) writeFileSync(join(cwd, `${name}.test.mjs`), test)
  for (const pool of ['threads', 'forks'])
    tool(bin('vitest'), ['run', `--pool=${pool}`, '--reporter=dot'], { cwd })

  cpSync(join(root, 'examples/agent.mts'), join(cwd, 'agent.mts'))
  cpSync(join(cwd, 'job.mjs'), join(cwd, 'typed.cts'))
  tool(
    bin('tsc'),
    ['--strict', '--module', 'nodenext', '--target', 'es2022', '--outDir', 'out', 'agent.mts', 'typed.cts'],
    { cwd },
  )
  expectJob(cwd, process.execPath, 'out/typed.cjs')

  const bundle = ['job.mjs', '--bundle', '--platform=node', '--loader:.node=copy', '--log-level=error']
  const banner =
    "import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);"
  tool(bin('esbuild'), [...bundle, '--outfile=out/bundle.cjs'], { cwd })
  tool(bin('esbuild'), [...bundle, '--outfile=out/bundle.mjs', '--format=esm', `--banner:js=${banner}`], {
    cwd,
  })
  tool(bin('bun'), ['build', '--compile', 'job.mjs', '--outfile', 'out/compiled'], { cwd })
  rmSync(join(cwd, 'node_modules'), { recursive: true })
  expectJob(cwd, process.execPath, 'out/bundle.cjs')
  expectJob(cwd, process.execPath, 'out/bundle.mjs')
  expectJob(cwd, join(cwd, 'out/compiled'))
}

tool('git', ['init', '--quiet', repository])
writeFileSync(join(repository, 'new.txt'), '')

const packed = npm(['pack', root, '--silent'], {
  cwd: scratch,
  capture: true,
  env: { GITKEEL_SKIP_PREPARE: '1' },
})
const tarball = join(scratch, packed.trim())
tool(bin('publint'), ['--strict', tarball])
tool(bin('attw'), ['--quiet', tarball])
checkUse(install('tarball', ['--ignore-scripts', tarball]))

const registry = await startRegistry(join(scratch, 'registry'))
const versions = await rehearsePublish(join(scratch, 'publisher'), registry)

const byName = install('by-name', ['gitkeel'], registry.env)
assert.equal(readManifest(join(byName, 'node_modules/gitkeel')).version, versions.latest)
expectPlatforms(byName, [hostPlatform()])
checkUse(byName)

const withBun = emptyProject('with-bun')
// Bun also reads settings from the home folder.
tool(bin('bun'), ['add', 'gitkeel'], {
  cwd: withBun,
  env: { ...registry.env, HOME: scratch, XDG_CONFIG_HOME: scratch },
})
expectPlatforms(withBun, [hostPlatform()])
expectJob(withBun, bin('bun'), 'job.mjs')
expectJob(withBun, process.execPath, 'job.cjs')

for (const platform of PLATFORMS) {
  // The flags come from the platform's name, so that a wrong field in its package.json is caught.
  const [os, cpu, abi] = platform.split('-')
  const libc = os === 'linux' ? [`--libc=${abi === 'gnu' ? 'glibc' : abi}`] : []
  expectPlatforms(install(platform, ['gitkeel', `--os=${os}`, `--cpu=${cpu}`, ...libc], registry.env), [
    platform,
  ])
}

const prerelease = install('prerelease', ['gitkeel@next'], registry.env)
assert.equal(readManifest(join(prerelease, 'node_modules/gitkeel')).version, versions.next)
expectJob(prerelease, process.execPath, 'job.cjs')

const bare = install('without-addon', ['gitkeel', '--omit=optional'], registry.env)
expectPlatforms(bare, [])
assert.match(
  spawnSync(process.execPath, ['job.cjs'], { cwd: bare, encoding: 'utf8' }).stderr,
  /has no addon for .* optional dependencies/,
)

// Cargo may keep the crates that it has compiled already.
const env = { CARGO_TARGET_DIR: process.env.CARGO_TARGET_DIR ?? join(root, 'target') }
// npm 12 installs from a git URL only when asked to.
const fromGit = install('from-git', ['--allow-git=root', `git+${pathToFileURL(root)}`], env)
expectJob(fromGit, process.execPath, 'job.mjs')
console.log('Every way of installing works.')
