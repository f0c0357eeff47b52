// A sync, and a landing that updates the user's folder, either finish or are put back.
import { cpSync, readFileSync, writeFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { faultyGit, hostedProject } from '../support/faults'
import { has, needs, where } from '../support/needs'
import { rejection, spyGit } from '../support/processes'
import { branches, linked, projectOf, SEED, subjects } from '../support/project'
import { Repo, sandbox } from '../support/repo'
import { treeOf } from '../support/tree'

const OLD = 'mkdir folder; echo old | tee a gone file folder/x z; seq 9000 > big; ci'
const NEW = `rm -r gone file folder; mkdir file; echo new | tee a added folder file/x z; ${where('symlinks', 'ln -s a link')}
  seq 9999 > big; ci`
const UPDATE = { strategy: 'rebase', checkedOut: 'update' }
const blocked = (...paths) => ({ kind: 'blocked', reason: 'localChanges', paths })

/** A task, and a change that `method` brings from `source` to the checkout `target`. Git writes only converted files. */
async function beforeMove(method, { isWrittenByGit, ...options } = {}, name = 'user') {
  const user = Repo.make(OLD, { name })
  if (isWrittenByGit) user.sh(`echo 'a ident' > .git/info/attributes`)
  const link = { kind: 'link', path: user.dir }
  const { start } = await projectOf(link, `${name}-project`, options)
  const task = await start('t')
  const [source, target] = method === 'sync' ? [user, task.at] : [task.at, user]
  source.sh(NEW)
  const move = (by = task) => (method === 'sync' ? by.sync() : by.land(UPDATE))
  return { user, link, start, task, source, target, move }
}

/** As `beforeMove`, after a host has met `systemFault` in that move. Resuming a task syncs it. */
async function afterFault(method, systemFault, name = 'user') {
  const setUp = await beforeMove(method, {}, name)
  await setUp.task.close()
  const host = hostedProject(sandbox(`${name}-project`), setUp.link, {}, systemFault)
  const { kind } = await host.call('t', ...(method === 'sync' ? ['start'] : ['land', UPDATE]))
  await host.stop()
  return { ...setUp, hasFailed: ['killed', 'threw'].includes(kind) }
}

const stateOf = (repo) => [treeOf(repo.dir), repo.sh('git rev-parse HEAD; git status --short')]

describe.each(['sync', 'land'])('%s', (method) => {
  test.each([
    ['fullDisk', 'read-tree*'],
    ['error', 'update-ref\\ -m*'],
    ['errorAfterSuccess', 'update-ref\\ -m*'],
    ['gitKilledWithItsLock', 'update-ref\\ -m*'],
  ])('changes nothing when %s strikes git %s, and can be run again', async (fault, calls) => {
    const git = faultyGit()
    const { source, target, move } = await beforeMove(method, {
      gitPath: git.gitPath,
      isWrittenByGit: calls === 'read-tree*',
    })
    const before = stateOf(target)
    git.arm(fault, 1, calls)
    const first = await move().catch((error) => error)
    expect(git.disarm()).toBe(true)
    // A git that fails after it has moved the branch has done its work.
    const hasFailed = first instanceof Error
    expect([first.code, stateOf(target)]).toEqual(
      hasFailed ? ['GIT_FAILED', before] : [undefined, stateOf(source)],
    )
    if (hasFailed) await move()
    expect(stateOf(target)).toEqual(stateOf(source))
  })

  test.runIf(has.strace)('changes nothing when the new index cannot be put in place', async () => {
    const old = treeOf(Repo.make(OLD).dir)
    const index = sandbox('user/.git', method === 'sync' ? 'worktrees/t' : '.', 'gitkeel-index.lock').replace(
      '/./',
      '/',
    )
    const { hasFailed, target } = await afterFault(method, ['/^rename:error=ENOSPC', '-P', index])
    expect([hasFailed, treeOf(target.dir), target.sh('git status --short')]).toEqual([true, old, ''])
  })

  test('changes nothing when a filter fails, and a later edit is kept', async () => {
    const { user, task, target, move } = await beforeMove(method)
    user.sh(`echo 'z filter=strict' > .git/info/attributes; git config filter.strict.required true
      git config filter.strict.clean cat; git config filter.strict.smudge false`)
    const before = stateOf(target)
    expect([(await rejection(move())).code, stateOf(target)]).toEqual(['GIT_FAILED', before])
    target.sh('git config filter.strict.smudge cat; echo mine > a')
    expect([await move(), target.sh('cat a z')]).toEqual([blocked('a'), 'mine\nold'])
    expect((await task.commit('m')).kind).toBe(method === 'sync' ? 'committed' : 'clean')
  })

  test('leaves a file that is edited while git writes the new ones', async () => {
    const { gitPath } = spyGit('[ "$1 $2" != "read-tree -m" ] || echo mine > "$GITKEEL_WORK_TREE/z"')
    const { target, move } = await beforeMove(method, { gitPath, isWrittenByGit: true })
    const before = treeOf(target.dir)
    expect([await move(), treeOf(target.dir)]).toEqual([blocked('z'), { ...before, z: '644 mine\n' }])
  })

  describe.runIf(has.strace)('at each rename', { timeout: 180_000 }, () => {
    /** Fails the first rename, then in a new project the second, until the move gets through. */
    async function atEachRename(fault, check) {
      let nth = 1
      for (; ; nth++) {
        const setUp = await afterFault(method, `/^renameat:${fault}:when=${nth}`, `user-${nth}`)
        if (!setUp.hasFailed) break
        await check(setUp)
      }
      // Each of the ten files that differ takes a rename.
      expect(nth).toBeGreaterThan(10)
    }

    test('an error puts everything back', async () => {
      const old = treeOf(Repo.make(OLD).dir)
      await atEachRename('error=ENOSPC', ({ target }) => {
        expect([treeOf(target.dir), target.sh('git status --short')]).toEqual([old, ''])
      })
    })

    test('SIGKILL leaves an edit made since, and nothing else, as a change', async () => {
      await atEachRename('signal=KILL', async ({ start, source, target }) => {
        target.sh('echo mine >> a')
        const edited = target.sh('cat a')
        await start('t')
        expect([target.sh('cat a'), target.sh('git status --short')]).toEqual([edited, 'M a'])
        const hasMoved = target.sh('git rev-parse HEAD') === source.sh('git rev-parse HEAD')
        expect(hasMoved).toBe(edited.startsWith('new'))
      })
    })
  })
})

describe.runIf(has.strace)('after SIGKILL with the first file moved and the last one not', () => {
  const HALFWAY = '/^renameat:signal=KILL:when=7'

  test.each(['sync', 'land'])('a rerun of %s finishes', async (method) => {
    const { start, source, target, move } = await afterFault(method, HALFWAY)
    expect(target.sh('cat a z')).toBe('new\nold')
    await move(await start('t'))
    expect(stateOf(target)).toEqual(stateOf(source))
  })

  test('edits to both block every call by name, until one is taken back', async () => {
    const { user, start, target } = await afterFault('sync', HALFWAY)
    target.sh('echo mine | tee -a a z')
    const before = [treeOf(target.dir), branches(user)]
    const task = await start('t')
    for (const result of [task.started.sync, await task.commit('m'), await task.sync(), await task.land()])
      expect(result).toEqual(blocked('a', 'z'))
    expect([(await task.remove()).reason, treeOf(target.dir), branches(user)]).toEqual(['dirty', ...before])
    target.sh('echo old > z')
    await task.commit('m')
    expect(target.sh('git diff --name-only main HEAD; cat a')).toBe('a\nnew\nmine')
  })

  test('a user’s commit stays, and the rest of their folder is put back', async () => {
    const { start, user } = await afterFault('land', HALFWAY)
    user.sh('echo mine > z; git commit -qm mine z')
    await start('t')
    expect(user.sh('git status --short; cat a z gone')).toBe('old\nmine\nold')
  })

  test('a damaged journal is an error that names the remedy, and nothing is touched', async () => {
    const { start, user, target } = await afterFault('sync', HALFWAY)
    user.write('.git/worktrees/t/gitkeel/move/journal.json', '{')
    const before = treeOf(target.dir)
    expect((await rejection(start('t'))).message).toMatch(/journal\.json.* is damaged.*delete that file/)
    expect(treeOf(target.dir)).toEqual(before)
  })
})

test('a move of version 1 is put back', async () => {
  needs('modes')
  const fixture = `${import.meta.dirname}/../fixtures/move-v1`
  const user = Repo.make(`git fetch -qu '${fixture}/repository.bundle' 'refs/*:refs/*'; git reset -q --hard`)
  const { start } = await projectOf({ kind: 'link', path: user.dir })
  const task = await start('t')
  const before = stateOf(user)
  user.sh('rm gone; echo new > a')
  cpSync(`${fixture}/move`, user.path('.git/gitkeel/move'), { recursive: true })
  const journal = user.path('.git/gitkeel/move/journal.json')
  writeFileSync(journal, readFileSync(journal, 'utf8').replace('WORK_TREE', user.dir))
  expect([await task.land(), stateOf(user)]).toEqual([{ kind: 'empty' }, before])
})

describe('a sync that a record of version 1 shows as half done', () => {
  async function resumedAfter(halfWritten) {
    const { user, start } = await linked()
    const first = await start('t')
    await first.close()
    const moving = user.sh('git rev-parse HEAD; seq 100 | tee f g > new; ci; git rev-parse HEAD')
    const file = sandbox('project/records/t.json')
    const { syncing: _, ...record } = JSON.parse(readFileSync(file, 'utf8')).record
    writeFileSync(file, JSON.stringify({ version: 1, record: { ...record, moving: moving.split('\n') } }))
    first.at.sh(halfWritten)
    return { user, task: await start('t') }
  }

  test('is blocked until the files that it was writing are put back', async () => {
    const { user, task } = await resumedAfter('seq 100 > f; seq 50 > new; rm g')
    expect(task.started.sync).toEqual(blocked('f', 'g', 'new'))
    task.at.sh('git reset -q --hard; git clean -fq')
    expect([(await task.sync()).kind, stateOf(task.at)]).toEqual(['updated', stateOf(user)])
  })

  test('keeps an edit', async () => {
    const { task } = await resumedAfter('seq 50 > f; echo mine > g')
    expect([await task.commit('m'), task.at.sh('cat g')]).toEqual([blocked('f', 'g'), 'mine'])
  })
})

test('an update leaves ORIG_HEAD and runs post-merge, as git merge does', async () => {
  const { user, move } = await beforeMove('land')
  const before = user.sh('git rev-parse HEAD')
  writeFileSync(user.path('.git/hooks/post-merge'), '#!/bin/sh\ncat a > ~/seen', { mode: 0o755 })
  await move()
  expect(user.sh('git rev-parse ORIG_HEAD; cat ~/seen')).toBe(`${before}\nnew`)
})

test('an update of a sparse checkout writes only the files inside it', async () => {
  const { user, start } = await linked(`mkdir in out; echo 1 | tee in/f out/f; ${SEED}`)
  const task = await start('t', 'echo 2 | tee in/f out/f out/new')
  user.sh('git sparse-checkout set in')
  await task.land(UPDATE)
  expect([user.sh('git status --short; ls; cat in/f'), subjects(user)]).toEqual(['f\ng\nin\n2', ['t', 'c']])
})
