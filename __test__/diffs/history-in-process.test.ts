// Which reads of refs and history start git, and that the others answer as git would.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { summary } from '../support/diffs'
import { record } from '../support/events'
import { answerOf, branchesOf, fastImport, logOf, REF_STORAGES, straightLine } from '../support/histories'
import { has } from '../support/needs'
import { spyGit } from '../support/processes'
import { expectAgreement, gitIsAtLeast, Repo, withSubmodule } from '../support/repo'

const TRACKING = `git remote add origin ~/nowhere; git update-ref refs/remotes/origin/main HEAD
  git remote set-head origin main; git branch -qu origin/main`

/** A handle that has read its config, and the gits that it has started since. */
async function spiedOn(repo) {
  const spy = spyGit()
  const handle = await repo.open({ gitPath: spy.gitPath })
  await handle.remotes()
  spy.reset()
  return { handle, spy }
}

describe.each(REF_STORAGES)('with refs in $storage', ({ init, before }) => {
  const make = (script = '') =>
    Repo.make(`${before}\nmkdir d; echo 1 > d/f; ci; ${TRACKING}\n${script}`, { init })

  test.each(['repo', 'linked'])(
    'a turn of reads in %s starts no git, even after the refs move',
    async (name) => {
      const main = make('git worktree add -q -b side --track ../linked origin/main')
      const repo = new Repo(main.path('..', name))
      const { handle, spy } = await spiedOn(repo)
      for (const [script, ahead, behind] of [
        ['echo 2 >> d/f; ci', 1, 0],
        ['git update-ref refs/remotes/origin/main $(git commit-tree -m theirs -p HEAD~ HEAD~:)', 1, 1],
        ['git gc -q', 1, 1],
      ]) {
        repo.sh(script)
        const head = { branch: repo.sh('git branch --show-current'), commit: repo.sh('git rev-parse HEAD') }
        expect(await handle.head()).toEqual(head)
        expect(await handle.status()).toMatchObject({
          head,
          upstream: { name: 'origin/main', ahead, behind },
        })
        expect(await handle.log({ from: '@{u}' })).toEqual(logOf(repo, '@{u}..'))
        expect(String(await handle.read('HEAD~', 'd/f'))).toBe('1\n')
        expect(await handle.branches()).toMatchObject(branchesOf(repo, 'heads'))
        expect(await handle.branches({ remote: true })).toEqual(branchesOf(repo, 'remotes'))
        expect(await handle.defaultBranch()).toEqual({ name: 'main', revision: 'origin/main' })
        expect((await handle.worktrees()).map((worktree) => worktree.head.branch)).toEqual(['main', 'side'])
        expect(summary(await handle.diff({ from: 'origin', mergeBase: true }))).toEqual(['change d/f +1 -0'])
        expect(spy.calls(), script).toEqual([])
      }
    },
  )

  test('a checkpoint starts no git while HEAD stays', async () => {
    const repo = make()
    const { handle, spy } = await spiedOn(repo)
    const store = await handle.checkpoints()
    const { id } = await store.create()
    spy.reset()
    repo.write('d/f', '2\n')
    await store.create()
    expect(summary(await store.diff(id))).toEqual(['change d/f +1 -1'])
    expect([String(await store.read(id, 'd/f')), spy.calls()]).toEqual(['1\n', []])
  })

  test('a handle follows a pick, a switch of branch and an unborn branch', async () => {
    const repo = make('echo 2 > d/f; ci; echo 3 > d/f; ci')
    const handle = await repo.open()
    const seen = record(await handle.watch())
    await expectAgreement(repo, handle)
    repo.sh('git revert HEAD~ || true')
    expect((await expectAgreement(repo, handle)).operation).toBe('revert')
    repo.sh('git revert --abort; git switch -q --orphan new')
    expect((await expectAgreement(repo, handle)).operation).toBeUndefined()
    repo.sh('git symbolic-ref HEAD refs/heads/newer')
    await expect.poll(() => JSON.stringify(seen.branchUpdated)).toContain('newer')
  })

  test('any of thousands of packed refs is found, and a deleted one is not', async () => {
    // With small blocks, a reftable's index has several levels.
    const repo = make('echo 2 > d/f; ci; git config reftable.blockSize 400')
    const ids = repo.lines('git rev-list HEAD')
    const names = Array.from(
      { length: 3000 },
      (_, nth) => `${['heads', 'remotes/o', 'tags'][nth % 3]}/n${nth}`,
    )
    const tag = repo.sh('git tag -am v v; git rev-parse v')
    const target = (nth) => (nth % 6 === 2 ? tag : ids[nth % 2])
    const input = names.map((name, nth) => `create refs/${name} ${target(nth)}\n`).join('')
    expect(repo.pipe(input, 'update-ref', '--stdin').status).toBe(0)
    repo.sh('git pack-refs --all; git branch -qD n3; git branch -f n6 HEAD~')
    const { handle, spy } = await spiedOn(repo)
    for (const [nth, name] of [...names.entries()].filter(([at]) => at % 7 === 0))
      expect((await handle.log({ to: name, limit: 1 }))[0].id, name).toBe(ids[nth % 2])
    expect(await handle.branches()).toMatchObject(branchesOf(repo, 'heads'))
    expect(await handle.branches({ remote: true })).toEqual(branchesOf(repo, 'remotes'))
    expect(spy.calls()).toEqual([])
    await expect(handle.log({ to: 'n3' })).rejects.toMatchObject({ code: 'REVISION_NOT_FOUND' })
  })
})

test.runIf(gitIsAtLeast(54))('the environment can name the folder of the refs', async () => {
  const repo = Repo.make('ci; mkdir .git/other; cp -r .git/HEAD .git/refs .git/other')
  const handle = await repo.open({ env: { GIT_REFERENCE_BACKEND: 'files://other' } })
  await handle.status()
  const commit = repo.sh('export GIT_REFERENCE_BACKEND=files://other; ci; git rev-parse HEAD')
  expect(commit).not.toBe(repo.sh('git rev-parse HEAD'))
  expect((await handle.status()).head).toEqual({ branch: 'main', commit })
})

test('packed refs need not be sorted, and damaged ones get git’s error', async () => {
  const repo = Repo.make('ci; git branch a; git branch z; git pack-refs --all')
  const file = repo.path('.git/packed-refs')
  const unsorted = readFileSync(file, 'utf8')
    .match(/^\w.*\n/gm)
    .toReversed()
    .join('')
  writeFileSync(file, unsorted)
  const { handle, spy } = await spiedOn(repo)
  expect(await handle.branches()).toMatchObject(branchesOf(repo, 'heads'))
  expect([await handle.log({ to: 'a' }), spy.calls()]).toEqual([logOf(repo, 'a'), []])
  writeFileSync(file, unsorted.slice(0, -1))
  await expect(handle.branches()).rejects.toMatchObject({ code: 'GIT_FAILED' })
})

test.runIf(gitIsAtLeast(45))('a reftable that was cut short is left to git', async () => {
  const repo = Repo.make('ci; git pack-refs --all', { init: '--ref-format=reftable' })
  const { handle, spy } = await spiedOn(repo)
  const table = repo.path(
    '.git/reftable',
    readdirSync(repo.path('.git/reftable')).find((name) => name.endsWith('.ref')),
  )
  writeFileSync(table, readFileSync(table).subarray(0, -1))
  await expect(handle.branches()).rejects.toMatchObject({ code: 'GIT_FAILED' })
  expect(spy.calls()).toContain('symbolic-ref')
})

test.each([
  ['remote.origin.fetch +refs/heads/m*n:refs/remotes/o/x*y', true],
  ['remote.origin.fetch refs/heads/main:refs/remotes/exact', true],
  ['remote.origin.fetch refs/heads/other:refs/remotes/other', true],
  ['--add remote.origin.fetch +refs/heads/*:refs/remotes/second/*', true],
  ['--add branch.main.merge refs/heads/second', true],
  ['branch.main.remote https://example.invalid/a', true],
  ['branch.main.remote .', true],
  ['--add remote.origin.fetch ^refs/heads/main', false],
])('the upstream after “git config %s” is git’s', async (setting, isInProcess) => {
  const repo = Repo.make(`ci; ${TRACKING}; ci`)
  repo.git('config', ...setting.split(' '))
  const { handle, spy } = await spiedOn(repo)
  expect((await handle.branches())[0].upstream).toBe(branchesOf(repo, 'heads')[0].upstream)
  await expectAgreement(repo, handle)
  expect(spy.calls().length === 0).toBe(isInProcess)
})

test('a long way between two commits is left to git only if it has a commit-graph', async () => {
  const repo = Repo.make(`ci; ${TRACKING}`)
  fastImport(repo, straightLine('far', 1500, 'refs/heads/main'))
  const { handle, spy } = await spiedOn(repo)
  for (const [script, behind, calls] of [
    ['git update-ref refs/remotes/origin/main far', 1500, []],
    [
      'git commit-graph write --reachable; git update-ref refs/remotes/origin/main far~',
      1499,
      ['for-each-ref'],
    ],
  ]) {
    repo.sh(script)
    expect([(await handle.status()).upstream.behind, spy.calls()]).toEqual([behind, calls])
  }
})

test('a submodule’s commit is read without git', async () => {
  const repo = withSubmodule('cd sub; echo 2 > f; ci')
  const { handle, spy } = await spiedOn(repo)
  const [{ patch }] = await handle.diff({ patch: true })
  expect(patch).toContain(`+Subproject commit ${repo.sh('git -C sub rev-parse HEAD')}`)
  expect(spy.count('rev-parse')).toBe(0)
})

describe('replaced objects', () => {
  const BASE = 'seq 3 > a; seq 9 > b; mkdir d e; echo d > d/f; echo e > e/g; ci; echo 4 >> b; ci; ci'

  test.each([
    'git replace HEAD:a HEAD:b',
    'git replace HEAD:d HEAD:e',
    'git replace HEAD~ HEAD~2',
    'git replace --graft HEAD HEAD~2; git pack-refs --all',
    'git replace HEAD:a HEAD:b; git replace HEAD:b HEAD:d/f',
    'git replace HEAD:a HEAD:b; git replace --graft HEAD~; git config core.useReplaceRefs false',
    'git config advice.graftFileDeprecated false; echo $(git rev-parse HEAD HEAD~2) > .git/info/grafts',
  ])('are shown as git shows them after “%s”', async (script) => {
    const repo = Repo.make(BASE)
    const handle = await repo.open()
    await handle.log()
    repo.sh(script)
    expect(await handle.log()).toEqual(logOf(repo))
    for (const path of ['a', 'b', 'd/f', 'd/g'])
      expect((await handle.read('HEAD~', path))?.toString().trimEnd()).toBe(
        answerOf(repo, 'show', `HEAD~:${path}`),
      )
    for (const from of ['HEAD~', repo.sh('git hash-object -t tree --stdin < /dev/null')]) {
      const diffs = await handle.diff({ from, to: 'HEAD' })
      expect(diffs.map(({ lines, path }) => `${lines.added}\t${lines.removed}\t${path}`)).toEqual(
        // With an index, git would read a clean file in place of its blob.
        repo.lines(`export GIT_INDEX_FILE=~/none; git diff-tree -r --numstat ${from} HEAD`),
      )
    }
  })

  test('count in a diff of the work tree, but a checkpoint holds the real file', async () => {
    const repo = Repo.make(`${BASE}; git replace HEAD:a HEAD:b`)
    const handle = await repo.open()
    const store = await handle.checkpoints()
    const { id } = await store.create()
    repo.sh('echo x >> a')
    expect([summary(await handle.diff()), repo.sh('git diff HEAD --numstat')]).toEqual([
      ['change a +1 -7'],
      '1\t7\ta',
    ])
    expect(String(await store.read(id, 'a'))).toBe('1\n2\n3\n')
  })
})

const rule = (name) => `echo '${name} <test@example.invalid>'`

test.each([
  [`${rule('File')} > .mailmap`, 'File'],
  [`${rule('File')} > .mailmap; git config log.mailmap false`, 'Test'],
  [`${rule('File')} > .mailmap; ${rule('Blob')} > m; ci; git config mailmap.blob HEAD:m`, 'Blob'],
  [`${rule('File')} > .mailmap; git config mailmap.blob nope:m`, 'File'],
  [
    `${rule('Blob')} > m; ci; git config mailmap.blob HEAD:m; ${rule('Own')} > ~/m; git config mailmap.file '~/m'`,
    'Own',
  ],
  ...(has.symlinks ? [[`${rule('Link')} > m; ln -s m .mailmap`, 'Test']] : []),
])('after “%s” the author is %s, with paths or without', async (script, name) => {
  const repo = Repo.make('echo 1 > f; ci')
  const handle = await repo.open()
  await handle.log()
  repo.sh(script)
  expect(answerOf(repo, 'log', '-1')).toContain(`Author: ${name} <`)
  for (const options of [{}, { paths: ['f'] }]) expect((await handle.log(options))[0].author.name).toBe(name)
})

test('an unusual commit is shown as git shows it', async () => {
  const repo = Repo.make('ci')
  const handle = await repo.open()
  const person = 'A <a@x.invalid> 5 +0000'
  for (const rest of [
    `author ${person}\ncommitter ${person}\nencoding KOI8-R\n\n\xc4\xc1\n`,
    `author ${person}\ncommitter ${person}\nencoding unknown\n\ntext\n`,
    `author ${person}\ncommitter ${person}\ngpgsig a\n \n author b\n\nsigned\n`,
    `author ${person}\ncommitter ${person}\nauthor B <b@x.invalid> 6 +0000\n\ntwice\n`,
    `author  A \t<a@x.invalid> 5 +0000\ncommitter ${person}\n\ncut\0short\n`,
    `author A <a@x.invalid> <b> 5 +0000\ncommitter C <c>\n\nodd\n`,
    `author ${person}\ncommitter ${person}\n`,
  ]) {
    const bytes = Buffer.from(`tree ${repo.sh('git rev-parse HEAD:')}\n${rest}`, 'latin1')
    const to = String(
      repo.pipe(bytes, 'hash-object', '-wt', 'commit', '--literally', '--stdin').stdout,
    ).trim()
    expect(await handle.log({ to }), rest).toEqual(logOf(repo, to))
  }
})

test('remotes are rewritten as git rewrites them, without git', async () => {
  const repo = Repo.make(`git remote add b.c s:long/b; git remote add a s:a; git remote set-url --add a p:a
    git remote add pushed p:x; git remote set-url --push pushed s:pushed; git config remote.none.prune true
    git config url./short/.insteadOf s:; git config url./long/.insteadOf s:long/; git config url./late/.insteadOf s:
    git config url./push/.pushInsteadOf p:`)
  const { handle, spy } = await spiedOn(repo)
  const urlOf = (...args) => answerOf(repo, 'remote', 'get-url', ...args)
  const expected = ['a', 'b.c', 'pushed'].map((name) => ({
    name,
    url: urlOf(name),
    pushUrl: urlOf('--push', name),
  }))
  expect([await handle.remotes(), spy.calls()]).toEqual([expected, []])
})

describe('an open handle fails as git does, and gives no empty answer,', () => {
  test.each([
    [
      'once the repository needs a newer git',
      `printf '[core]\\nrepositoryFormatVersion = 1\\n[extensions]\\nunheardOf = true\\n' >> .git/config`,
      ['remotes', 'branches', 'defaultBranch', 'log', 'diff', 'status'],
    ],
    ['once its branch is corrupt', ': > .git/refs/heads/main', ['branches', 'log', 'diff', 'status']],
  ])('%s', async (_, damage, calls) => {
    const repo = Repo.make(`echo 1 > f; ci; ${TRACKING}`)
    const handle = await repo.open()
    await handle.status()
    repo.sh(damage)
    for (const call of calls)
      await expect(handle[call](), call).rejects.toMatchObject({ name: 'GitkeelError' })
  })
})

test('a diff from a revision is the same when git gives the status behind it', async () => {
  const repo = Repo.make('echo 1 | tee a b; ci; echo 2 >> a; ci')
  const handle = await repo.open()
  const inProcess = summary(await handle.diff({ from: 'HEAD~' }))
  // Only git understands this spelling of true.
  repo.sh('git config core.fileMode 1k')
  expect([inProcess, summary(await handle.diff({ from: 'HEAD~' }))]).toEqual([['change a +1 -0'], inProcess])
})
