import { existsSync } from 'node:fs'
import { describe, expect, onTestFinished, test } from 'vitest'
import { needs } from '../support/needs'
import { isAlive, start } from '../support/processes'
import { branches, cloned, gitHook, linked, SEED } from '../support/project'
import { DIVERGED, Repo, sandbox, withSubmodule } from '../support/repo'
import { treeOf } from '../support/tree'

const DONE = { kind: 'done' }
const IGNORING = `printf '.env\\n*.o\\n' > .gitignore; echo .env > .worktreeinclude; ${SEED}; echo secret > .env`

async function withWorktree(script = '', options = { branch: 'topic', create: true }) {
  const repo = Repo.make(IGNORING)
  const [handle, at] = [await repo.open(), new Repo(sandbox('own/tree'))]
  expect(await handle.addWorktree(at.dir, options)).toEqual(DONE)
  at.sh(script)
  return { repo, handle, at }
}

describe('addWorktree', () => {
  test('it makes a worktree that git knows, with the copies that a task gets', async () => {
    const { repo, at } = await withWorktree()
    expect([treeOf(at.dir), at.sh('git status -sb')]).toEqual([treeOf(repo.dir), '## topic'])
    expect(repo.sh('git worktree list')).toMatch(/own\/tree +\w+ \[topic\]$/)
  })

  test('without a branch HEAD is detached, and a relative folder starts at the root', async () => {
    needs('gitShell')
    const repo = Repo.make(`${DIVERGED}; ${gitHook('post-checkout', 'echo $3 > told')}`)
    await (await repo.open()).addWorktree('../-f', { from: 'other' })
    expect(new Repo(sandbox('-f')).lines('git branch --show-current; cat f told')).toEqual(['other', '1'])
  })

  test('it checks the submodules out', async () => {
    await (await withSubmodule().open()).addWorktree(sandbox('tree'))
    expect(existsSync(sandbox('tree/sub/f'))).toBe(true)
  })

  test('a folder that holds anything, or a branch in use, blocks it and leaves no branch behind', async () => {
    const repo = Repo.make(`${SEED}; mkdir ../full; echo mine > ../full/f`)
    const [handle, before] = [await repo.open(), branches(repo)]
    expect(await handle.addWorktree('../full', { branch: 'topic', create: true })).toMatchObject({
      reason: 'localChanges',
    })
    expect(await handle.addWorktree('../free', { branch: 'main' })).toMatchObject({
      reason: 'operationInProgress',
    })
    expect([branches(repo), repo.sh('cat ../full/f'), existsSync(sandbox('free'))]).toEqual([
      before,
      'mine',
      false,
    ])
  })
})

describe('removeWorktree', () => {
  test('a clean one goes with its ignored files, and its branch stays', async () => {
    const { repo, handle, at } = await withWorktree('echo 1 | tee new x.o; ci')
    expect(await handle.removeWorktree(at.dir)).toEqual({ kind: 'removed' })
    expect([
      existsSync(at.dir),
      repo.lines('git worktree list').length,
      repo.sh('git show topic:new'),
    ]).toEqual([false, 1, '1'])
  })

  test.each(['echo mine > new', 'git update-index --skip-worktree g; echo mine > g', 'echo mine > .env'])(
    'it keeps the work of %s, or saves it',
    async (work) => {
      const { repo, handle, at } = await withWorktree(work)
      expect(await handle.removeWorktree(at.dir)).toEqual({ kind: 'kept', reason: 'dirty' })
      const { backup, leftovers } = await handle.removeWorktree(at.dir, { discard: true })
      const name = work.split(' ').at(-1)
      expect(
        name === '.env' ? new Repo(leftovers).sh('cat .env') : repo.sh(`git show ${backup}:${name}`),
      ).toBe('mine')
    },
  )

  test('the commits of a detached HEAD are work', async () => {
    const { repo, handle, at } = await withWorktree('echo mine > new; ci', {})
    expect(await handle.removeWorktree(at.dir)).toEqual({ kind: 'kept', reason: 'unlanded' })
    const { backup } = await handle.removeWorktree(at.dir, { discard: true })
    expect(repo.sh(`git show ${backup}:new`)).toBe('mine')
  })

  test('one that git made goes too, even if its folder has gone, but not while it is locked', async () => {
    const repo = Repo.make(
      `${SEED}; git worktree add -q --lock ../made; git worktree add -q ../gone; rm -r ../gone`,
    )
    const handle = await repo.open()
    expect(await handle.removeWorktree('../made', { discard: true })).toEqual({
      kind: 'kept',
      reason: 'inUse',
    })
    repo.sh('git worktree unlock ../made')
    for (const dir of ['../made', '../gone'])
      expect(await handle.removeWorktree(dir)).toEqual({ kind: 'removed' })
    expect(await handle.worktrees()).toHaveLength(1)
  })

  test('a process in it keeps it, and lives on', async () => {
    needs('posix')
    const { handle, at } = await withWorktree()
    const { child } = start('sleep', ['600'], { cwd: at.dir })
    onTestFinished(() => void child.kill())
    expect([await handle.removeWorktree(at.dir), isAlive(child.pid)]).toEqual([
      { kind: 'kept', reason: 'inUse' },
      true,
    ])
  })

  test.each(['.', '..', 'plain', '../own/tree/inner'])('%s is no worktree to remove', async (dir) => {
    const { repo, handle } = await withWorktree('mkdir inner')
    repo.sh('mkdir plain')
    await expect(handle.removeWorktree(dir, { discard: true })).rejects.toMatchObject({
      code: 'INVALID_ARGUMENT',
    })
    expect(existsSync(repo.path(dir))).toBe(true)
  })

  test('a task’s worktree is left to the task', async () => {
    const { user, start: startTask } = await linked()
    const task = await startTask('one')
    expect(await (await user.open()).removeWorktree(task.dir, { discard: true })).toEqual({
      kind: 'kept',
      reason: 'inUse',
    })
  })
})

describe('a dry run of a landing', () => {
  test('it builds the commit and publishes nothing', async () => {
    const { remote, advance, start: startTask } = await cloned()
    const [task, before] = [await startTask('one', 'echo mine > g'), branches(remote)]
    const { kind, commit } = await task.land({ dryRun: true })
    expect([kind, task.at.sh(`git show ${commit}:g`), branches(remote)]).toEqual(['landed', 'mine', before])
    expect(await task.remove()).toEqual({ kind: 'kept', reason: 'unlanded' })
    advance('echo theirs > g')
    expect(await task.land({ dryRun: true })).toMatchObject({ kind: 'conflict', paths: ['g'] })
  })

  test('it foresees what a checked-out base would do', async () => {
    const { user, start: startTask } = await linked()
    const [task, before] = [await startTask('one', 'echo mine > g'), branches(user)]
    expect(await task.land({ dryRun: true })).toMatchObject({ kind: 'deferred' })
    expect(await task.land({ dryRun: true, checkedOut: 'update' })).toMatchObject({ kind: 'landed' })
    user.sh('echo edited > g')
    expect(await task.land({ dryRun: true, checkedOut: 'update' })).toMatchObject({
      kind: 'blocked',
      paths: ['g'],
    })
    expect(branches(user)).toBe(before)
  })
})
