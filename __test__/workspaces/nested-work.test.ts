// Work that lies in submodules, nested repositories and LFS, where `git add` and `git push` do not look.
import { existsSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { enableLfs, TRACK_LFS } from '../support/faults'
import { has } from '../support/needs'
import { unprivileged } from '../support/processes'
import { cloned, projectOf, SEED, withRemote } from '../support/project'
import { Repo, sandbox } from '../support/repo'
import { treeOf } from '../support/tree'

const CHECK_OUT = 'git submodule -q update --init'
const PUBLISH = 'ci; git push -q origin HEAD:refs/heads/at-$(git rev-parse HEAD)'

/** A task of a project with the submodule `lib`, which it does not check out or move by itself, and in which `change` has run. */
async function withLibrary(change = '') {
  const library = Repo.make('echo 1 > f; echo "*.log" > .gitignore; ci', { name: 'library' })
  const setUp = await cloned(`git submodule -q add ${library.dir} lib; ${SEED}`)
  const task = await setUp.start('t', '', { submodules: false })
  task.at.sh(change)
  const pointer = () => setUp.remote.sh('git rev-parse main:lib')
  return { ...setUp, task, pointer, repository: new Repo(sandbox('project/repository.git')) }
}

describe('remove', () => {
  test.each([
    ['echo work > lib/notes'],
    [`${CHECK_OUT}; echo work > lib/f`],
    [`${CHECK_OUT}; git config submodule.lib.ignore all; echo work > lib/new`],
    [`${CHECK_OUT}; cd lib; git update-index --assume-unchanged f; echo work > f`],
    [`${CHECK_OUT}; cd lib; echo work > f; git stash -q`],
    [`${CHECK_OUT}; cd lib; git switch -qc side; echo work > f; ci; cd ..; ${CHECK_OUT}`],
    [`${CHECK_OUT}; cd lib; git switch -qc side; echo work > f; ci; cd ..; git submodule -q deinit -f lib`],
    [`${CHECK_OUT}; cd lib; git init -q inner; cd inner; echo work > f; ci; git rm -q f; ci`],
    ['git init -q tool; cd tool; echo work > f; git add f; rm f'],
    ['mkdir -p odd/.git; echo work > odd/.git/notes'],
    ['echo work > new; ci; git update-ref refs/worktree/saved HEAD; git reset -q --hard HEAD~'],
  ])('keeps the task after %s, and a backup holds that work', async (change) => {
    const { task, repository } = await withLibrary(change)
    const before = treeOf(task.dir)
    expect(await task.remove()).toEqual({ kind: 'kept', reason: 'dirty' })
    expect(treeOf(task.dir)).toMatchObject(before)
    const { backup } = await task.remove({ discard: true })
    const saved = repository.sh(`git gc -q --prune=now; git rev-list --objects ${backup}`)
    expect(saved).toContain(repository.sh('echo work | git hash-object --stdin'))
    expect(existsSync(task.dir)).toBe(false)
  })

  test.each(['', 'git tag v1', 'git update-ref refs/remotes/nowhere/main HEAD'])(
    'keeps a landed nested repository whose commit is nowhere else, after "%s"',
    async (mark) => {
      const { task } = await withLibrary(`git init -q tool; cd tool; echo work > f; ci; ${mark}`)
      task.at.sh('git submodule -q add ./tool tool')
      await task.commit('m')
      expect([(await task.land()).kind, (await task.remove()).kind]).toEqual(['landed', 'kept'])
    },
  )

  test('a repository that cannot be fetched whole is backed up as its files, and opens again', async () => {
    const { task, repository } = await withLibrary(`git clone -q --depth 1 file://$HOME/library tool; cd tool
      git switch -qc side; echo work > f; ci; git switch -q main; git pack-refs --all`)
    const { backup } = await task.remove({ discard: true })
    const reopen = `git worktree add -q --detach ~/out ${backup}; cd ~/out/tool; mv _.git .git`
    expect(repository.sh(`${reopen}; git show side:f`)).toBe('work')
  })

  test.each([
    CHECK_OUT,
    `${CHECK_OUT}; echo 1 > lib/ignored.log`,
    `${CHECK_OUT}; cd lib; echo 2 > f; ${PUBLISH}; cd ..; ${CHECK_OUT}`,
  ])('has nothing to keep after %s', async (change) => {
    expect(await (await withLibrary(change)).task.remove()).toEqual({ kind: 'removed' })
  })

  test('a folder that cannot be listed counts as work, and stops a discard', async () => {
    const results = await unprivileged(`
      const task = await (await gitkeel.openProject('${sandbox('project')}', { kind: 'init' })).startTask('t')
      fs.mkdirSync(task.dir + '/closed'); fs.writeFileSync(task.dir + '/closed/f', 'work')
      fs.chmodSync(task.dir + '/closed', 0)
      const results = [await task.remove(), await task.remove({ discard: true }).catch(({ message }) => message)]
      fs.chmodSync(task.dir + '/closed', 0o755)
      return [...results, fs.readFileSync(task.dir + '/closed/f', 'utf8')]`)
    expect(results).toEqual([
      { kind: 'kept', reason: 'dirty' },
      expect.stringMatching(/closed.*cannot be backed up/),
      'work',
    ])
  })

  test('a worktree that the user has locked is in use', async () => {
    const { task } = await withLibrary('git worktree lock .')
    expect(await task.remove({ discard: true })).toEqual({ kind: 'kept', reason: 'inUse' })
  })

  test('a worktree whose folder was deleted still has its submodule’s commits', async () => {
    const { task } = await withLibrary(`${CHECK_OUT}; (cd lib; echo work > f; ci); rm -rf $PWD`)
    expect(await task.remove()).toEqual({ kind: 'kept', reason: 'dirty' })
  })
})

describe('commit', () => {
  const UPDATE = `(cd lib; echo theirs >> f; ${PUBLISH})`

  test('does not take back someone else’s update, however many syncs bring one', async () => {
    const { task, advance, pointer } = await withLibrary(CHECK_OUT)
    for (const name of ['first', 'second']) {
      advance(UPDATE)
      const theirs = pointer()
      await task.sync()
      expect(await task.commit('m')).toEqual({ kind: 'clean' })
      task.at.write(name)
      await task.commit('m')
      expect([(await task.land()).kind, pointer()]).toEqual(['landed', theirs])
    }
    expect(await task.remove()).toEqual({ kind: 'removed' })
  })

  test('does not bring back a submodule that someone else has removed', async () => {
    const { task, advance, remote } = await withLibrary(CHECK_OUT)
    advance('git rm -q lib')
    await task.sync()
    task.at.write('new')
    await task.commit('m')
    await task.land()
    expect(remote.lines('git ls-tree --name-only main').join(' ')).toBe('.gitmodules f g new')
  })

  test.each([
    ['forwards', `cd lib; ${CHECK_OUT.replace('git', 'git -C ..')}; echo 3 > f; ${PUBLISH}`],
    ['back', `${CHECK_OUT}; git -C lib checkout -q HEAD~`],
  ])('holds a pointer that the task has moved %s', async (_, change) => {
    const { task, advance, pointer } = await withLibrary(CHECK_OUT)
    advance(UPDATE)
    await task.sync()
    task.at.sh(change)
    await task.commit('m')
    expect([(await task.land()).kind, pointer()]).toEqual(['landed', task.at.sh('git -C lib rev-parse HEAD')])
  })

  test('leaves out the pointer of a submodule whose checkout has failed', async () => {
    const { task, pointer } = await withLibrary(
      '(cd ~/library; echo 2 > f; ci); rm -r lib; git clone -q --no-checkout ~/library lib; echo 1 > new',
    )
    const before = pointer()
    await task.commit('m')
    expect([(await task.land()).kind, pointer()]).toEqual(['landed', before])
  })

  test.each([
    ['echo work > lib/notes', ''],
    [CHECK_OUT, 'echo work > lib/f'],
    [CHECK_OUT, 'echo work > lib/new'],
    [CHECK_OUT, 'cd lib; echo work > f; ci'],
  ])('reports work inside a submodule: %s; %s', async (before, after) => {
    const { task, advance, pointer } = await withLibrary(before)
    advance(UPDATE)
    await task.sync()
    task.at.sh(after)
    expect(await task.commit('m')).toEqual({ kind: 'blocked', reason: 'localChanges', paths: ['lib'] })
    task.at.write('new')
    expect((await task.commit('m')).warnings).toEqual([
      'warning: work inside a submodule is not committed: lib',
    ])
    expect(task.at.sh('git rev-parse HEAD:lib')).toBe(pointer())
  })
})

test('a pointer to a commit that the submodule’s remote lacks is not pushed', async () => {
  const { task } = await withLibrary(`${CHECK_OUT}; cd lib; echo 2 > f; ci`)
  await task.commit('m')
  for (const call of [task.land(), task.propose({ title: 't', body: '' })])
    expect(await call).toEqual({ kind: 'blocked', reason: 'localChanges', paths: ['lib'] })
  task.at.sh('git -C lib push -q origin HEAD:refs/heads/next')
  expect((await task.land()).kind).toBe('landed')
})

describe.runIf(has.lfs)('LFS content', () => {
  async function withModel() {
    enableLfs()
    const { remote } = withRemote(`${TRACK_LFS}; ci`)
    const { start } = await projectOf({ kind: 'clone', url: `file://${remote.dir}` })
    const task = await start('t', 'echo weights > model.bin')
    task.at.sh('git config core.hooksPath ~/no-hooks; touch ~/no-hooks')
    return { remote, task }
  }

  test.each([
    ['land', () => 'main'],
    ['propose', (task) => task.branch],
  ])('is sent by %s, without any hook', async (method, branchOf) => {
    const { remote, task } = await withModel()
    await task[method](method === 'land' ? {} : { title: 't', body: '' })
    const clone = `git clone -q -b ${branchOf(task)} file://$PWD ~/clone; cat ~/clone/model.bin`
    expect(remote.sh(clone)).toBe('weights')
  })

  test('that cannot be sent keeps the ref where it is', async () => {
    const { remote, task } = await withModel()
    const before = remote.sh('rm -rf lfs; touch lfs; git rev-parse main')
    expect((await task.land().catch((error) => error)).kind).not.toBe('landed')
    expect(remote.sh('git rev-parse main')).toBe(before)
  })
})
