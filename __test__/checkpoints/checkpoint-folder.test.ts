// Checkpoints of a folder by itself, with a store that stands alone.
import { existsSync } from 'node:fs'
import { openCheckpoints } from 'gitkeel'
import { expect, test } from 'vitest'
import { has, where } from '../support/needs'
import { rejection, spyGitIfPossible, unprivileged } from '../support/processes'
import { Repo, sandbox } from '../support/repo'
import { expectRoundTrip, keptOf, treeOf, withFolder, withStore } from '../support/tree'

test('a plain folder is restored whole, with no git run and nothing left in it', async () => {
  const git = spyGitIfPossible()
  const setUp = await withFolder(
    `mkdir -p lib empty; touch lib/{1..300}; echo 1 > f; ${where('symlinks', 'ln -s f link')}`,
    {
      gitPath: git?.gitPath,
    },
  )
  git?.reset()
  const result = await expectRoundTrip(
    setUp,
    `rm -rf lib empty link; echo 2 | tee f new; ${where('modes', 'chmod 600 f')}`,
  )
  expect([result.written.length, result.deleted, result.kept, git?.calls() ?? []]).toEqual([
    has.symlinks ? 302 : 301,
    ['new'],
    [],
    [],
  ])
  expect((await setUp.store.list())[0]).toMatchObject({ head: {}, skipped: [], warnings: [] })
})

test('only its own .gitignore files apply', async () => {
  const { repo, store } =
    await withFolder(String.raw`mkdir -p d ~/.config/git; echo global > ~/.config/git/ignore
    echo above > ../.gitignore; printf '\xef\xbb\xbf*.log\r\nforced' > d/.gitignore; cd d; echo 1 | tee global above a.log forced`)
  const { id } = await store.create({ forceInclude: ['d/forced'] })
  repo.sh('rm -r d')
  const result = await store.restore(id)
  expect(result.written).toEqual(['d/.gitignore', 'd/above', 'd/forced', 'd/global'])
  expect(keptOf(result)).toEqual(['notCaptured d/a.log'])
})

test('one package of a monorepo is restored alone, even after the repository has gone', async () => {
  const top = Repo.make('mkdir -p app/build; touch app/build/{1..300}; echo 1 | tee top app/f; ci')
  const gitDir = treeOf(top.path('.git'))
  const store = await openCheckpoints(top.path('app'), { dir: sandbox('store') })
  const { id, skipped } = await store.create()
  top.sh('echo 2 | tee top app/f; rm app/build/1')
  expect((await rejection(store.restore(id, { index: true }))).code).toBe('UNSUPPORTED')
  expect([skipped, treeOf(top.path('.git'))]).toEqual([[], gitDir])
  top.sh('rm -rf .git; mv ~/store ~/moved')
  const { written } = await (
    await openCheckpoints(top.path('app'), { dir: sandbox('moved') })
  ).restore(id, { index: true })
  expect([written, top.sh('cat top app/f')]).toEqual([['build/1', 'f'], '2\n1'])
})

test('a .git is never touched, and is named if the turn made it', async () => {
  const setUp = await withFolder('git init -q kid; echo 1 | tee f kid/f')
  const result = await expectRoundTrip(setUp, 'echo 2 | tee f kid/f; git init -q; git add f')
  expect([result.written, keptOf(result)]).toEqual([['f', 'kid/f'], ['notCaptured .git/']])
  expect(setUp.repo.sh('git ls-files')).toBe('f')
})

test('a folder that the turn deleted comes back', async () => {
  const { repo, store } = await withFolder('mkdir d; echo 1 > d/f')
  const before = treeOf(repo.dir)
  const { id } = await store.create()
  repo.sh('rm -r $PWD')
  for (const call of [store.create(), store.restore(id, { dryRun: true })].map(rejection))
    expect((await call).code).toBe('NOT_A_REPOSITORY')
  await store.restore(id)
  expect(treeOf(repo.dir)).toEqual(before)
})

test('a directory that cannot be read is skipped and left alone', async () => {
  const { repo, dir } = await withFolder('mkdir dark; echo 1 > dark/f')
  const result = await unprivileged(`process.chdir('${repo.dir}')
    const store = await gitkeel.openCheckpoints('.', { dir: '${dir}' })
    fs.chmodSync('dark', 0)
    const { id, skipped } = await store.create()
    fs.chmodSync('dark', 0o700)
    return { skipped, ...(await store.restore(id)) }`)
  expect(result).toMatchObject({ skipped: [{ path: 'dark/', reason: 'unreadable' }], deleted: [] })
})

test.each([
  ['~', '/no/store', 'INVALID_ARGUMENT', 'is the home directory'],
  ['~/alias', '/no/store', 'INVALID_ARGUMENT', 'is the home directory'],
  ['/', '~/store', 'INVALID_ARGUMENT', 'is the root of the file system'],
  ['~/repo/.git/refs', '~/store', 'INVALID_ARGUMENT', 'git directory'],
  ['~/repo', '~/repo/.git/store', 'INVALID_ARGUMENT', 'is in the work tree'],
  ['~/repo', undefined, 'INVALID_ARGUMENT', 'Invalid `dir`'],
  ['~/repo/f', '~/store', 'NOT_A_REPOSITORY', 'is not a folder'],
  ['~/missing', '~/store', 'NOT_A_REPOSITORY', 'is not a folder'],
])('%s with its store at %s is refused', async (folder, dir, code, reason) => {
  Repo.make(folder === '~/alias' ? 'ln -s ~ ~/alias' : 'touch f')
  const expand = (path) => path?.replace('~', sandbox())
  const error = await rejection(openCheckpoints(expand(folder), { dir: expand(dir) }))
  expect([error.code, error.message, existsSync(sandbox('store'))]).toEqual([
    code,
    expect.stringContaining(reason),
    false,
  ])
})

test('a checkpoint that builds on a commit is refused with the remedy', async () => {
  const dir = sandbox('store')
  const { repo, store } = await withStore('ci', { dir })
  const { id } = await store.create()
  const error = await rejection((await openCheckpoints(repo.dir, { dir })).restore(id))
  expect(error.message).toContain('`repo.checkpoints`')
})
