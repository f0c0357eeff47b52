// Installs the built package in empty folders, in each way that a user can, and runs it there.
import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { hostPlatform } from './platforms.mjs'
import { npm, root, tool } from './tools.mjs'

const scratch = mkdtempSync(join(tmpdir(), 'gitkeel-install-'))
process.once('exit', () => rmSync(scratch, { recursive: true, force: true }))
const { version } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'))
const [repository, platformPackage] = [join(scratch, 'repository'), `gitkeel-${hostPlatform()}`]
const QUIET = ['--no-audit', '--no-fund', '--loglevel=error']
const JOB = `status(${JSON.stringify(repository)}).then(({ entries }) => entries[0]?.path)`

/** @param {string} name */
const bin = (name) => join(root, 'node_modules/.bin', name)

/** @param {string} dir */
function pack(dir) {
  const name = npm(['pack', dir, '--silent'], {
    cwd: scratch,
    capture: true,
    env: { GITKEEL_SKIP_PREPARE: '1' },
  })
  return join(scratch, name.trim())
}

/**
 * @param {string} name
 * @param {string[]} args for `npm install`
 * @param {Record<string, string>} [env]
 */
function install(name, args, env) {
  const cwd = join(scratch, name)
  mkdirSync(cwd)
  writeFileSync(join(cwd, 'package.json'), '{ "private": true }')
  writeFileSync(join(cwd, 'job.cjs'), `const { status } = require('gitkeel')\n${JOB}.then(console.log)`)
  writeFileSync(join(cwd, 'job.mjs'), `import { status } from 'gitkeel'\n${JOB}.then(console.log)`)
  npm(['install', ...QUIET, ...args], { cwd, env })
  return cwd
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

const tarball = pack(root)
tool(bin('publint'), ['--strict', tarball])
tool(bin('attw'), ['--quiet', tarball])
checkUse(install('tarball', ['--ignore-scripts', tarball]))

tool(process.execPath, ['npm/stage.mjs', join(scratch, 'release')])
const [main = '', native = ''] = ['gitkeel', platformPackage].map((name) =>
  pack(join(scratch, 'release', name)),
)
assert(native.endsWith(`${version}.tgz`))
// Offline, since a registry's packages of these names are not the ones under test.
checkUse(install('published', ['--ignore-scripts', '--offline', main, native]))
const bare = install('without-addon', ['--ignore-scripts', '--offline', main])
assert.match(
  spawnSync(process.execPath, ['job.cjs'], { cwd: bare, encoding: 'utf8' }).stderr,
  /has no addon for .* optional dependencies/,
)

// Cargo may keep the crates that it has compiled already.
const env = { CARGO_TARGET_DIR: process.env.CARGO_TARGET_DIR ?? join(root, 'target') }
expectJob(install('from-git', [`git+${pathToFileURL(root)}`], env), process.execPath, 'job.mjs')
console.log('Every way of installing works.')
