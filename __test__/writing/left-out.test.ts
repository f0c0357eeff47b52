// New secret files, dependency folders and nested repositories go into no commit or upload unasked.
import { captureSnapshot } from 'gitkeel'
import { expect, test } from 'vitest'
import { Repo } from '../support/repo'

const KEY = String.raw`printf '%s\n' '-----BEGIN OPENSSH PRIVATE KEY-----' AAAA`
const LOCAL = `mkdir -p api/node_modules/x tools/lib
  echo secret | tee .env api/.env.local id_rsa server.key api/node_modules/x/i.js tools/pyvenv.cfg tools/lib/a.py
  ${KEY} > deploy`
const LEFT_OUT = ['.env', 'api/.env.local', 'api/node_modules/', 'deploy', 'id_rsa', 'server.key', 'tools/']
const SHARED = `echo 2 | tee a .env.example build; printf '%s' '-----BEGIN CERTIFICATE-----' > chain.pem`
const TAKEN = ['.env.example', 'a', 'build', 'chain.pem']

const tree = (repo) => repo.lines('git ls-tree -r --name-only HEAD')
const joined = (diffs) => diffs.map(({ patch }) => patch).join('')

test.each([
  ['a folder', async () => ({ paths: ['.'] })],
  ['a patch', async (handle) => ({ patch: joined(await handle.diff({ patch: true })) })],
])('a commit of %s leaves them out, and lists them', async (_, subject) => {
  const repo = Repo.make(`echo 1 > a; ci; ${LOCAL}; ${SHARED}`)
  const handle = await repo.open()
  expect(await handle.commit('m', await subject(handle))).toMatchObject({ leftOut: LEFT_OUT })
  expect([tree(repo), repo.lines('git ls-files')]).toEqual([TAKEN, TAKEN])
  expect(await handle.commit('m', await subject(handle))).toEqual({ kind: 'clean', leftOut: LEFT_OUT })
})

test('a commit takes what is named exactly, staged, tracked or moved', async () => {
  const repo = Repo.make(`mkdir -p old vendor/node_modules; echo 1 | tee .env.test vendor/node_modules/a.js
    echo fixture > old/id_rsa; ci; ${LOCAL}; git add server.key
    echo 2 | tee .env.test vendor/node_modules/b.js; mv old new`)
  const result = await (await repo.open()).commit('m', { paths: ['.', '.env', 'api/node_modules/x'] })
  expect(result).toMatchObject({ leftOut: ['api/.env.local', 'deploy', 'id_rsa', 'tools/'] })
  expect(repo.lines('git diff --no-renames --name-only HEAD~ HEAD')).toEqual([
    '.env',
    '.env.test',
    'api/node_modules/x/i.js',
    'new/id_rsa',
    'old/id_rsa',
    'server.key',
    'vendor/node_modules/b.js',
  ])
})

test('a commit of a patch leaves out a new file that git now ignores', async () => {
  const repo = Repo.make('echo 1 > a; ci; mkdir out; echo 2 | tee a out/x')
  const handle = await repo.open()
  const patch = joined(await handle.diff({ patch: true }))
  repo.sh('echo out > .git/info/exclude')
  expect([await handle.commit('m', { patch }), tree(repo)]).toMatchObject([{ leftOut: ['out/x'] }, ['a']])
})

test('a patch stages a secret file only if it is of that file alone', async () => {
  const repo = Repo.make('echo 1 > a; ci; echo 2 | tee a .env')
  const handle = await repo.open()
  const diffs = await handle.diff({ patch: true })
  const stage = (patch) => handle.apply(patch, { to: 'index' })
  expect(await stage(joined(diffs))).toEqual({ kind: 'applied', paths: ['a'], leftOut: ['.env'] })
  expect(await stage(diffs[0].patch)).toEqual({ kind: 'applied', paths: ['.env'] })
})

test("a checkpoint's diff has no content of an ignored or a secret file", async () => {
  const repo = Repo.make('echo 1 | tee a .env.test; seq 9 > moved; ci; echo secret > .env.local')
  const store = await (await repo.open()).checkpoints()
  const before = await store.create()
  repo.sh(`echo out > .gitignore; mkdir out; mv moved out; echo 2 > .env.test; echo secret2 > .env.local
    ${KEY} > deploy`)
  const after = await store.create({ forceInclude: ['out'] })
  for (const to of [undefined, after.id]) {
    const diffs = await store.diff(before.id, { to, patch: true, hunks: true, renames: true })
    const withheld = diffs.filter((diff) => diff.withheld && !diff.patch && !diff.hunks)
    expect(withheld.map(({ path }) => path)).toEqual(['.env.local', 'deploy', 'out/moved'])
    expect(diffs.filter(({ patch }) => patch).map(({ path }) => path)).toEqual([
      '.env.test',
      '.gitignore',
      'moved',
    ])
  }
})

test('a snapshot skips them, and no default name skips a plain file or a tracked folder', async () => {
  const repo = Repo.make(`mkdir -p src/env dist; echo 1 | tee a src/env/a.ts; ci
    ${LOCAL}; ${SHARED}; echo 1 | tee src/env/b.ts dist/x`)
  const { untrackedFiles, skipped } = await captureSnapshot(repo.dir)
  expect(untrackedFiles).toEqual(['.env.example', 'build', 'chain.pem', 'src/env/b.ts'])
  expect(skipped).toEqual([...LEFT_OUT, 'dist/'].sort().map((path) => ({ path, reason: 'ignoredName' })))
  const unnamed = await captureSnapshot(repo.dir, { ignoredNames: [], forceInclude: ['deploy'] })
  expect(unnamed.skipped.map(({ path }) => path)).toEqual(['.env', 'api/.env.local', 'id_rsa', 'server.key'])
})

test.each([
  ['with commits', 'git init -q app; (cd app; echo 1 > f; ci)', { paths: ['.'] }],
  ['without a commit', 'git init -q app; echo 1 > app/f', { paths: ['app'] }],
  ['that is staged', 'git init -q app; (cd app; echo 1 > f; ci); git add -A', {}],
])('a nested repository %s blocks the commit', async (_, script, options) => {
  const repo = Repo.make(`echo 1 > a; ci; echo 2 > a; ${script}`)
  const before = repo.sh('git rev-parse HEAD; git ls-files --stage')
  expect(await (await repo.open()).commit('m', options)).toEqual({
    kind: 'blocked',
    reason: 'nestedRepository',
    paths: ['app'],
  })
  expect(repo.sh('git rev-parse HEAD; git ls-files --stage')).toBe(before)
})
