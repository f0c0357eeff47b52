import { describe, expect, test } from 'vitest'
import { needs } from '../support/needs'
import { gitHook, subjects } from '../support/project'
import { brief, DIVERGED, Repo, sandbox, withSubmodule } from '../support/repo'
import { treeOf, withStore } from '../support/tree'

const DONE = { kind: 'done' }
const inTheWay = (...paths) => ({ kind: 'blocked', reason: 'localChanges', paths })
/** `other` changes `f`, and adds `new` and the ignored `x.o`. */
const AHEAD = `echo 0 | tee f g; echo '*.o' > .gitignore; ci
  git switch -qc other; echo 1 | tee f new x.o; git add -f x.o; ci; git switch -q main`
const WORK = [
  ['f', 'echo mine > f'],
  ['f', 'echo mine > f; git add f'],
  ['f', 'git update-index --assume-unchanged f; echo mine > f'],
  ['new', 'echo mine > new'],
  ['x.o', 'echo mine > x.o'],
  ['x.o/inner', 'mkdir x.o; echo mine > x.o/inner'],
]

describe.each([
  ['switch', ':'],
  ['merge', ':'],
  ['merge', 'echo 1 > g; ci'],
])('%s after %s', (call, step) => {
  test.each(WORK)('it overwrites no work at %s: %s', async (path, work) => {
    const repo = Repo.make(`${AHEAD}; ${step}; ${work}`)
    const before = [treeOf(repo.dir), repo.entries()]
    expect(await (await repo.open())[call]('other')).toEqual(inTheWay(path))
    expect([treeOf(repo.dir), repo.entries()]).toEqual(before)
  })
})

describe('switch', () => {
  test('it carries other changes along, and leaves git a way back', async () => {
    needs('gitShell')
    const repo = Repo.make(
      `${AHEAD}; echo mine | tee g added; git add added; ${gitHook('post-checkout', 'echo $@ > .git/told')}`,
    )
    const handle = await repo.open()
    expect(await handle.switch('other')).toEqual(DONE)
    expect(brief(await handle.status())).toEqual(['A. added', '.M g'])
    expect(repo.sh('cat .git/told')).toBe(`${repo.lines('git rev-parse main other').join(' ')} 1`)
    expect(repo.sh(`git rev-parse --abbrev-ref '@{-1}'`)).toBe('main')
  })

  test('a remote’s branch gets a local one that follows it', async () => {
    const origin = Repo.make(AHEAD, { name: 'origin' })
    origin.sh(`git clone -q . ${sandbox('clone')}`)
    const handle = await new Repo(sandbox('clone')).open()
    await handle.switch('other')
    expect((await handle.status()).upstream).toEqual({ name: 'origin/other', ahead: 0, behind: 0 })
  })

  test('it creates a branch before the first commit, and none in vain', async () => {
    const empty = await Repo.make('', { name: 'empty' }).open()
    await empty.switch('trunk', { create: true })
    expect(await empty.head()).toEqual({ branch: 'trunk' })
    const handle = await Repo.make(`${AHEAD}; echo mine > f`).open()
    expect(await handle.switch('topic', { create: true, from: 'other' })).toEqual(inTheWay('f'))
    expect(await handle.resolve('topic')).toBeUndefined()
  })

  test.each([`git worktree add -q ../elsewhere other`, 'git merge other || git add f'])(
    'it is blocked after %s',
    async (step) => {
      const handle = await Repo.make(`${DIVERGED}; ${step}`).open()
      expect(await handle.switch('other')).toMatchObject({ kind: 'blocked', reason: 'operationInProgress' })
    },
  )

  test('a submodule follows if the config says so, or is named in a warning', async () => {
    const repo = withSubmodule(
      'git switch -qc other; (cd sub; echo 2 > f; ci); ci; git config submodule.recurse true',
    )
    const handle = await repo.open()
    expect([await handle.switch('main'), repo.sh('cat sub/f')]).toEqual([DONE, '1'])
    repo.sh('echo mine > sub/f')
    expect([(await handle.switch('other')).warnings.length, repo.sh('cat sub/f')]).toEqual([1, 'mine'])
  })

  test('the commits of a detached HEAD stay in its reflog', async () => {
    const repo = Repo.make(`${AHEAD}; git switch -q --detach; echo 2 > g; ci`)
    const left = repo.sh('git rev-parse HEAD')
    await (await repo.open()).switch('other')
    expect(repo.sh(`git rev-parse 'HEAD@{1}'`)).toBe(left)
  })
})

test.each(['-f', '--orphan', '-', '@{-1}', 'a b', 'HEAD', '', 'a*'])('%j is no branch', async (name) => {
  const repo = Repo.make(DIVERGED)
  const handle = await repo.open()
  for (const call of [
    () => handle.switch(name),
    () => handle.switch(name, { create: true }),
    () => handle.createBranch(name),
    () => handle.deleteBranch(name),
    () => handle.addWorktree('../w', { branch: name, create: true }),
  ])
    await expect(call()).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' })
  expect(repo.lines('git branch')).toEqual(['* main', '  other'])
})

test('an unknown branch or revision has its own error, and so has a name that is taken', async () => {
  const handle = await Repo.make(DIVERGED).open()
  for (const call of [
    () => handle.switch('f'),
    () => handle.deleteBranch('none'),
    () => handle.merge('--abort'),
    () => handle.createBranch('x', { from: '-D' }),
  ])
    await expect(call()).rejects.toMatchObject({ code: 'REVISION_NOT_FOUND' })
  for (const name of ['other', 'other/inner'])
    await expect(handle.createBranch(name)).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' })
})

test('a branch is deleted once it has landed, or with a backup', async () => {
  const repo = Repo.make(
    `${DIVERGED}; git branch old HEAD~; git config branch.old.description d; git worktree add -q ../busy`,
  )
  const [handle, tip] = [await repo.open(), repo.sh('git rev-parse other')]
  expect(await handle.deleteBranch('old')).toEqual({ kind: 'removed' })
  expect(await handle.config('branch.old.description')).toBeUndefined()
  for (const name of ['main', 'busy'])
    expect(await handle.deleteBranch(name, { discard: true })).toEqual({ kind: 'kept', reason: 'inUse' })
  expect(await handle.deleteBranch('other')).toEqual({ kind: 'kept', reason: 'unlanded' })
  const { backup } = await handle.deleteBranch('other', { discard: true })
  expect([await handle.resolve('other'), await handle.resolve(backup)]).toEqual([undefined, tip])
})

describe('merge, continue and abort', () => {
  test('a conflict stays open until it is staged, and no editor opens', async () => {
    const repo = Repo.make(`${DIVERGED}; git config core.editor false`)
    const handle = await repo.open({ env: { GIT_EDITOR: 'false', GIT_MERGE_AUTOEDIT: 'yes' } })
    const stopped = { kind: 'conflict', paths: ['f'] }
    expect(await handle.merge('other', { message: '-m Joined' })).toEqual(stopped)
    expect(await handle.continue()).toEqual(stopped)
    expect(await handle.merge('other')).toEqual({
      kind: 'blocked',
      reason: 'operationInProgress',
      paths: ['f'],
    })
    repo.write('f', 'both\n')
    await handle.stage(['f'])
    expect(await handle.continue()).toEqual(DONE)
    expect(repo.sh('git log -1 --format=%B')).toBe('-m Joined')
  })

  test.each(['rebase other', 'cherry-pick other', 'revert other'])(
    'git %s goes on, even if nothing is left of its commit',
    async (command) => {
      for (const [at, step] of ['echo both > f', 'git checkout -q --ours f'].entries()) {
        const handle = await Repo.make(`${DIVERGED}; git ${command} || ${step}; git add f`, {
          name: `r${at}`,
        }).open()
        expect(await handle.continue()).toEqual(DONE)
        expect(await handle.status()).toMatchObject({ head: { branch: 'main' }, entries: [] })
        expect((await handle.status()).operation).toBeUndefined()
      }
    },
  )

  test.each(['merge other', 'rebase other', 'cherry-pick other', 'cherry-pick other main~', 'revert other'])(
    'aborting git %s saves the resolution',
    async (command) => {
      const { repo, handle, store } = await withStore(
        `${DIVERGED}; git ${command} || :; echo resolved | tee f staged untracked; git add staged`,
      )
      const { backup } = await handle.abort()
      expect([String(await store.read(backup, 'f')), String(await store.read(backup, 'staged'))]).toEqual([
        'resolved\n',
        'resolved\n',
      ])
      const status = await handle.status()
      expect([status.operation, status.head.branch, brief(status), repo.sh('cat f')]).toEqual([
        undefined,
        'main',
        ['?? untracked'],
        'main',
      ])
    },
  )

  test('a continue that gets nowhere is an error, and no conflict', async () => {
    const handle = await Repo.make(
      `${DIVERGED}; git rebase --apply other || git checkout -q --ours f; git add f`,
    ).open()
    await expect(handle.continue()).rejects.toMatchObject({ code: 'GIT_FAILED' })
  })

  test('aborting a merge keeps the edits that it began with', async () => {
    const repo = Repo.make(`echo 0 > g; ${DIVERGED}; echo mine > g; git merge other || :`)
    await (await repo.open()).abort()
    expect(repo.sh('cat g')).toBe('mine')
  })

  test('with nothing open, abort is done and continue is an error', async () => {
    const handle = await Repo.make('echo 0 > f; ci; echo 1 > f; git add f').open()
    expect([await handle.abort(), brief(await handle.status())]).toEqual([DONE, ['M. f']])
    await expect(handle.continue()).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' })
  })

  test('a hook’s refusal is a result, and the merge can go on afterwards', async () => {
    needs('gitShell')
    const repo = Repo.make(`${AHEAD}; echo 1 > g; ci; ${gitHook('commit-msg', 'echo not today; exit 1')}`)
    const handle = await repo.open()
    expect(await handle.merge('other')).toEqual({
      kind: 'rejected',
      by: 'hook',
      output: expect.stringContaining('not today'),
    })
    expect(await handle.continue()).toMatchObject({ kind: 'rejected', by: 'hook' })
    repo.sh('rm .git/hooks/commit-msg')
    expect([await handle.continue(), subjects(repo)[0]]).toEqual([DONE, "Merge branch 'other'"])
  })

  test('a hook that passes is not blamed for another stop', async () => {
    needs('gitShell')
    const repo = Repo.make(
      `${DIVERGED}; ci; ${gitHook('pre-commit', 'true')}; git rebase -q -x false HEAD~2 || :`,
    )
    expect(await (await repo.open()).continue()).toEqual({ kind: 'conflict', paths: [] })
  })

  test('abort takes back a conflict that has opened no operation', async () => {
    const { repo, handle, store } = await withStore(`${DIVERGED}; git merge --squash other || :`)
    const { backup } = await handle.abort()
    expect([repo.entries(), String(await store.read(backup, 'f'))]).toEqual([
      [],
      expect.stringContaining('<<<<<<<'),
    ])
  })

  test.each([
    [
      'f~other',
      'mkdir f; echo 0 > f/x; ci; git switch -qc other; git rm -qr f; echo 1 > f; ci; git switch -q main; echo 2 > f/x; ci',
      `echo '*~*' > .git/info/exclude; echo mine > 'f~other'`,
    ],
    ['new', DIVERGED, 'echo mine > new; git add -N new'],
  ])('%s is in the way of a merge', async (path, history, work) => {
    expect(await (await Repo.make(`${history}; ${work}`).open()).merge('other')).toEqual(inTheWay(path))
  })

  test.each(['--merge', '--apply'])(
    'a rebase with %s does not go on over an ignored file',
    async (backend) => {
      const repo = Repo.make(`echo '*.o' > .gitignore; ${DIVERGED}; echo 1 > x.o; git add -f x.o; ci
      git rebase ${backend} other || echo both > f; git add f; echo mine > x.o`)
      expect(await (await repo.open()).continue()).toEqual(inTheWay('x.o'))
    },
  )

  test('a merge follows a renamed folder, but not over an ignored file', async () => {
    const repo =
      Repo.make(`mkdir old; seq 9 > old/a; echo 'new/*.o' > .gitignore; ci; git switch -qc other; echo 1 > old/x.o; ci
      git switch -q main; git mv old new; ci; echo mine > new/x.o`)
    expect(await (await repo.open()).merge('other')).toEqual(inTheWay('new/x.o'))
    expect(repo.sh('cat new/x.o')).toBe('mine')
  })

  test('merge.ff is obeyed', async () => {
    const repo = Repo.make(`${AHEAD}; git config merge.ff false`)
    const handle = await repo.open()
    await handle.merge('other')
    expect((await handle.log())[0].parents).toHaveLength(2)
    repo.sh('git config merge.ff only; git switch -q other; echo 2 > g; ci')
    expect(await handle.merge('main')).toMatchObject({ kind: 'blocked', reason: 'branchMoved' })
  })
})
