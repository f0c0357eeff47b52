import { readFileSync, writeFileSync } from 'node:fs'
import { GitkeelError, watch } from 'gitkeel'
import { describe, expect, test } from 'vitest'
import { record } from '../support/events'
import { has } from '../support/needs'
import { host, injecting, inotifyInstances, isAlive, pidFrom, spyGit } from '../support/processes'
import { brief, DIVERGED, gitIsAtLeast, Repo, sandbox, withSubmodule } from '../support/repo'

const BASE = 'echo 1 > f; ci'

function linked(init) {
  Repo.make(`${BASE}; git switch -qc elsewhere; git worktree add -q ../linked main`, { init })
  return new Repo(sandbox('linked'))
}

const LAYOUTS = [
  ['a plain repository', () => Repo.make(BASE)],
  ['polling', () => Repo.make(BASE), { pollMs: 5 }],
  ['packed refs', () => Repo.make(`${BASE}; git pack-refs --all`)],
  ['a linked worktree', () => linked('')],
  ['a submodule', () => new Repo(withSubmodule().path('sub'))],
  ...(gitIsAtLeast(45)
    ? [
        ['reftable', () => Repo.make(BASE, { init: '--ref-format=reftable' })],
        ['a linked worktree with reftable', () => linked('--ref-format=reftable')],
      ]
    : []),
]

describe.each(LAYOUTS)('in %s', (_, make, options) => {
  test('each real change is emitted once, unprompted', async () => {
    const repo = make()
    const watcher = await watch(repo.dir, options)
    const seen = record(watcher)
    expect(watcher.mode).toBe(options || !has.localDisk ? 'polling' : 'native')
    const steps = [
      ['git switch -qc a/b/c', 'a/b/c'],
      ['git switch -q a/b/c; git commit -q --allow-empty -m e', 'a/b/c'],
      ['git pack-refs --all; git reset -q --soft HEAD~', 'a/b/c'],
      ['git update-ref refs/heads/a/b/c $(git commit-tree -m x HEAD^{tree})', 'a/b/c'],
      ['git branch -m renamed', 'renamed'],
      ['git switch -q --detach', undefined],
      ['git commit -q --allow-empty -m d', undefined],
      ['git switch -q --orphan un/born', 'un/born'],
      ['git commit -q --allow-empty -m first', 'un/born'],
      ['git switch -q main', 'main'],
    ]
    const heads = [watcher.head]
    for (const [command, branch] of steps) {
      heads.push({
        branch,
        commit: repo.sh(`${command}; git rev-parse -q --verify HEAD || true`) || undefined,
      })
      await expect.poll(() => watcher.head).toEqual(heads.at(-1))
    }
    await watcher.flush()
    const branches = ['main', 'a/b/c', 'renamed', undefined, 'un/born', 'main']
    expect(seen.branchUpdated).toEqual(
      branches.slice(1).map((branch, at) => ({ branch, previous: branches[at] })),
    )
    expect(seen.headUpdated).toEqual(heads.slice(1).map((head, at) => ({ head, previous: heads[at] })))
    expect([seen.error, seen.degraded, seen.rescan]).toEqual([[], [], []])
  })

  test('staging gives indexUpdated and then the status', async () => {
    const repo = make()
    const seen = record(await watch(repo.dir, options), ['statusUpdated'])
    repo.sh('echo 2 > f; git add f')
    await expect.poll(() => seen.statusUpdated.map(brief)).toEqual([['M. f']])
    expect([seen.indexUpdated.length, seen.headUpdated]).toEqual([1, []])
  })
})

describe('events', () => {
  test('a paused rebase is detached, and the branch returns when it ends', async () => {
    const repo = Repo.make(DIVERGED)
    const watcher = await watch(repo.dir)
    const seen = record(watcher, ['statusUpdated'])
    repo.sh('git rebase other || true')
    await expect
      .poll(() => seen.statusUpdated.at(-1))
      .toMatchObject({ operation: 'rebase', entries: [{ kind: 'unmerged' }] })
    repo.sh('git rebase --abort')
    await watcher.flush()
    expect(seen.branchUpdated).toStrictEqual([{ previous: 'main' }, { branch: 'main' }])
    expect(seen.statusUpdated.at(-1).operation).toBeUndefined()
  })

  test("another worktree's changes, reads and stray files emit nothing and start no process", async () => {
    const repo = Repo.make(
      `${BASE}; git config core.splitIndex true; git update-index --split-index; git worktree add -q ../linked`,
    )
    const git = spyGit()
    const watcher = await watch(repo.dir, { gitPath: git.gitPath })
    const seen = record(watcher, ['statusUpdated'])
    const before = git.calls()
    repo.sh(`git --no-optional-locks status; touch .git/.cookie .git/index.lock; rm .git/.cookie .git/index.lock
      echo 2 > f; cd ../linked; git switch -qc there; ci`)
    await watcher.flush()
    expect([Object.values(seen).flat(), git.calls()]).toEqual([[], before])
  })

  test('flush needs no event and no poll', async () => {
    const repo = Repo.make(BASE)
    const watcher = await watch(repo.dir, { pollMs: 3_600_000 })
    const seen = record(watcher, ['statusUpdated'])
    for (let round = 1; round <= 10; round++) {
      repo.sh(`git switch -qc b${round}; touch n${round}; git add -A`)
      await watcher.flush()
      expect([seen.branchUpdated.length, seen.indexUpdated.length, seen.statusUpdated.length]).toEqual([
        round,
        round,
        round,
      ])
    }
  })

  test('a status is computed only for a listener, and emitted only when it differs', async () => {
    const [repo, git] = [Repo.make(BASE), spyGit()]
    const watcher = await watch(repo.dir, { gitPath: git.gitPath })
    const after = (command) => (repo.sh(command), watcher.flush())
    watcher.on('statusUpdated', () => {}).removeAllListeners()
    await after('touch a; git add a')
    expect(git.count('status')).toBe(0)

    const seen = record(watcher, ['statusUpdated'])
    await after('touch b; git add b')
    await after('touch -t 200101010000 b; git add b')
    expect([seen.indexUpdated.length, seen.statusUpdated.map(brief)]).toEqual([2, [['A. a', 'A. b']]])
  })

  test('the status follows an upstream that is set and then moves', async () => {
    const repo = Repo.make(
      `${BASE}; git remote add origin nowhere; git update-ref refs/remotes/origin/a/b HEAD; git pack-refs --all`,
    )
    const seen = record(await watch(repo.dir), ['statusUpdated'])
    repo.sh('git branch -qu origin/a/b')
    await expect
      .poll(() => seen.statusUpdated.at(-1)?.upstream)
      .toEqual({ name: 'origin/a/b', ahead: 0, behind: 0 })
    repo.sh('git update-ref refs/remotes/origin/a/b $(git commit-tree -p HEAD -m x HEAD^{tree})')
    await expect.poll(() => seen.statusUpdated.at(-1).upstream.behind).toBe(1)
  })
})

describe('trouble', () => {
  test.each([
    ['its git directory', () => Repo.make(BASE), 'rm -rf .git', {}],
    ['its work tree', () => Repo.make(BASE), 'rm -rf "$PWD"', {}],
    ['its work tree, while polling', () => Repo.make(BASE), 'rm -rf "$PWD"', { pollMs: 5 }],
    ['a linked worktree', () => linked(''), 'rm -rf "$PWD"', {}],
  ])('deleting %s gives one error and closes the watcher', async (_, make, command, options) => {
    const repo = make()
    const watcher = await watch(repo.dir, options)
    const seen = record(watcher, ['statusUpdated'])
    repo.sh(command)
    await expect.poll(() => seen.error.length).toBe(1)
    await expect(watcher.flush()).rejects.toMatchObject({ code: 'CLOSED' })
    expect(seen.error).toEqual([expect.any(GitkeelError)])
    expect([seen.error[0].code, seen.branchUpdated]).toEqual(['NOT_A_REPOSITORY', []])
  })

  test.each([
    ['a corrupt index', 'cp .git/index ..; echo garbage > .git/index', 'cp ../index .git'],
    ['broken config', `cp .git/config ..; echo '[broken' >> .git/config`, 'cp ../config .git'],
    ['a garbled HEAD', 'cp .git/HEAD ..; echo garbage > .git/HEAD', 'cp ../HEAD .git'],
  ])('%s gives an error, and the watcher carries on after the repair', async (_, damage, repair) => {
    const repo = Repo.make(BASE)
    const watcher = await watch(repo.dir)
    const seen = record(watcher, ['statusUpdated'])
    repo.sh(damage)
    await expect.poll(() => seen.error[0]).toBeInstanceOf(GitkeelError)
    repo.sh(`${repair}; git switch -qc next`)
    await expect.poll(() => seen.branchUpdated).toEqual([{ branch: 'next', previous: 'main' }])
    const commit = repo.sh('git commit -q --allow-empty -m e; git rev-parse HEAD')
    await expect.poll(() => watcher.head.commit).toBe(commit)
  })

  const printEvents = (dir) => `
    const watcher = await gitkeel.watch(${JSON.stringify(dir)})
    for (const name of ['rescan', 'degraded']) watcher.on(name, ({ reason }) => console.log(name, watcher.mode, reason))
    watcher.on('branchUpdated', ({ branch }) => { console.log('now on', branch); if (branch === 'last') watcher.close() })
    console.log('ready')`

  test.runIf(has.linux && has.localDisk)('overflow gives rescan, and the change that was lost', async () => {
    const repo = Repo.make(BASE)
    const { child, printed, output } = host(printEvents(repo.dir))
    await printed('ready')
    child.kill('SIGSTOP')
    const capacity = Number(readFileSync('/proc/sys/fs/inotify/max_queued_events', 'utf8'))
    for (let event = 0; event < capacity; event++) writeFileSync(repo.path(`.git/noise${event % 2}`), 'x')
    repo.sh('git switch -qc lost')
    child.kill('SIGCONT')
    await expect.poll(() => output.stdout).toMatch(/^ready\nnow on lost\nrescan native .*overflowed/)
  })

  test.runIf(has.strace && has.localDisk).each([
    ['inotify_add_watch:error=ENOSPC', 'max_user_watches'],
    ['inotify_init1:error=EMFILE', 'max_user_instances'],
  ])('%s gives degraded, with the remedy, and polling', async (fault, remedy) => {
    const repo = Repo.make(BASE)
    const { printed, finished } = host(printEvents(repo.dir), injecting(fault))
    await printed('degraded polling')
    repo.sh('git switch -qc last')
    expect((await finished).stdout).toMatch(new RegExp(`${remedy}.*\nnow on last`))
  })

  test.runIf(has.linux && has.localDisk)(
    'a set-up that times out, and a closed repository, leave nothing behind',
    async () => {
      // Only git can name an upstream where a refspec excludes something.
      const repo =
        Repo.make(`${BASE}; git remote add o ~/nowhere; git config --add remote.o.fetch ^refs/heads/x
        git config branch.main.remote o; git config branch.main.merge refs/heads/main`)
      await expect.poll(inotifyInstances).toEqual([])
      const { gitPath } = spyGit(
        `[ "$1" != for-each-ref ] || { echo $$ > ${sandbox('pid')}; exec sleep 600; }`,
      )
      await expect(watch(repo.dir, { gitPath, timeoutMs: 1500 })).rejects.toMatchObject({ code: 'TIMEOUT' })
      expect(isAlive(await pidFrom(sandbox('pid')))).toBe(false)
      await expect.poll(inotifyInstances).toEqual([])

      const handle = await repo.open()
      const watcher = await handle.watch()
      expect(inotifyInstances()).toHaveLength(1)
      await handle.close()
      await expect(watcher.flush()).rejects.toMatchObject({ code: 'CLOSED' })
      await expect.poll(inotifyInstances).toEqual([])
    },
  )

  test.each([0, -1, 'often'])('pollMs: %j is INVALID_ARGUMENT', async (pollMs) => {
    await expect(watch(Repo.make().dir, { pollMs })).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' })
  })
})
