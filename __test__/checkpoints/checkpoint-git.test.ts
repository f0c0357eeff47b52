// What an undo does about the commits, switches, pulls and open operations of a turn.
import { existsSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { enableLfs, TRACK_LFS } from '../support/faults'
import { has } from '../support/needs'
import { rejection } from '../support/processes'
import { branches, linked } from '../support/project'
import { gitIsAtLeast, Repo } from '../support/repo'
import { keptOf, treeOf, withStore } from '../support/tree'

/** `side` has diverged from `main`: it conflicts in `f`, adds `up`, and changes the end of `long`. */
const DIVERGED = `echo 0 | tee f g; seq 30 > long; ci; git switch -qc side; echo side | tee f up; ci
  sed -i '30s/.*/theirs/' long; ci; git switch -q main; echo main > f; ci`
/** `side` is ahead of `main`. */
const AHEAD = `mkdir old; echo 0 | tee f g old/a; seq 30 > long; ci; git switch -qc side; mkdir new; echo up > new/a
  rm -r old; sed -i '30s/.*/theirs/' long; ci; git tag theirs; git switch -q main`
const DIRT = 'echo staged > s; git add s; echo edited >> s; echo untracked > u'
const pathsOf = (diffs) => diffs.map(({ path }) => path)
const status = (repo) => repo.lines('git status --porcelain -uall')

async function undone(start, turn, options?) {
  const { repo, handle, store } = await withStore(start)
  const state = async () => ({
    files: treeOf(repo.dir),
    index: repo.sh('git ls-files -s'),
    head: await handle.head(),
    operation: (await handle.status()).operation,
  })
  const [before, { id }] = [await state(), await store.create()]
  repo.sh(turn)
  const [after, tips, changed] = [
    await state(),
    branches(repo),
    pathsOf(await store.diff(id, { renames: false })),
  ]
  const planned = await store.restore(id, { ...options, dryRun: true })
  const { backup, ...result } = await store.restore(id, options)
  const now = await state()
  expect([result, result.head]).toEqual([planned, now.head])
  expect(options?.commits ? tips : branches(repo)).toBe(tips)
  return { repo, store, id, state, before, after, now, changed, backup, result }
}

describe('an operation', () => {
  test.each([
    ['merge', 'git merge side || :'],
    ['merge', 'git pull -q --no-rebase . side || :'],
    ['merge', 'git merge -q --no-commit -X ours side'],
    ['rebase', 'git rebase side || :'],
    ['rebase', 'git rebase --apply side || :'],
    ['rebase', 'git rebase side || :; echo x > f; git commit -qam solved'],
    ['rebase', 'git rebase main side || :'],
    ['cherry-pick', 'git cherry-pick side~1 side || :'],
    ['revert', 'git revert --no-commit HEAD'],
    ['am', 'git format-patch -1 --stdout side~1 | git am -3 || :'],
  ])('that the turn left open is ended: %s by %s', async (kind, turn) => {
    const { repo, store, state, before, after, now, backup, result } = await undone(
      `${DIVERGED}; ${DIRT}`,
      `git stash -q; ${turn}`,
    )
    expect([after.operation, result.ended, now]).toEqual([kind, kind, before])
    expect(
      ['MERGE_MSG', 'REBASE_HEAD', 'sequencer'].filter((name) => existsSync(repo.path(`.git/${name}`))),
    ).toEqual([])
    repo.sh('git reflog expire --expire=now --all; git gc -q --prune=now')
    await store.restore(backup)
    expect(await state()).toEqual({ ...after, operation: undefined })
  })

  test.each(['merge', 'rebase'])('keeps what a %s had put away as a stash', async (command) => {
    const { repo } = await undone(DIVERGED, `echo later > g; git ${command} --autostash side || :`)
    expect([status(repo), repo.sh('git show stash:g')]).toEqual([[], 'later'])
  })

  test.each(['merge side', 'rebase side', 'cherry-pick side~1'])(
    'that was open is left open: %s',
    async (command) => {
      const { before, now, result } = await undone(
        `${DIVERGED}; git ${command} || :`,
        'echo x > f; git add f',
      )
      expect([now, result.ended]).toEqual([before, undefined])
    },
  )

  test('stays open under `paths`, with its conflict', async () => {
    const { after, now, result } = await undone(DIVERGED, 'git merge side || :', { paths: ['f', 'up'] })
    expect([now, keptOf(result)]).toEqual([after, ['changedSince f']])
  })

  test('that the user began after the turn stays open in a revert', async () => {
    const { repo, handle, store } = await withStore(DIVERGED)
    const from = await store.create()
    repo.sh('echo 1 > new')
    const to = await store.create()
    repo.sh('git merge side || :')
    expect(await store.revert(from.id, to.id)).toMatchObject({ written: [], deleted: ['new'] })
    expect([(await handle.status()).operation, status(repo)]).toEqual(['merge', ['UU f', 'M  long', 'A  up']])
  })
})

describe('HEAD', () => {
  test.each([
    ['another branch', '', 'git switch -q side'],
    ['a new branch with commits', '', 'git switch -qc new; echo 1 > n; ci; echo 2 > n; git add n'],
    ['a detached commit', '', 'git switch -q --detach side; echo 1 > n; ci'],
    ['an orphan', '', 'git stash -q; git switch -q --orphan new'],
    ['a branch, when it was detached', 'git switch -q --detach', 'git switch -q side'],
    ['another commit, when it was detached', 'git switch -q --detach', 'git switch -q --detach side'],
  ])('comes back from %s, and a redo returns there', async (_, start, turn) => {
    const { store, state, before, after, now, backup } = await undone(`${DIVERGED}; ${DIRT}; ${start}`, turn)
    expect(now).toEqual(before)
    await store.restore(backup)
    expect(await state()).toEqual(after)
  })

  test.each([
    ['is gone', 'git switch -q side; git branch -qD main'],
    ['has another name', 'git branch -m other; echo 1 > f'],
    ['is in another worktree', 'git switch -q side; git worktree add -q ../other main'],
  ])('stays if its branch %s', async (_, turn) => {
    const { before, after, now } = await undone(DIVERGED, turn)
    expect(now).toEqual({ ...after, files: before.files })
  })

  test('goes back in a revert, which keeps a later edit', async () => {
    const { repo, store } = await withStore(DIVERGED)
    const from = await store.create()
    repo.sh('git switch -q side')
    const to = await store.create()
    repo.sh('echo mine > g; git add g')
    expect((await store.revert(from.id, to.id)).head).toEqual(from.head)
    expect(status(repo)).toEqual(['M  g'])
  })

  test('follows its branch to where someone else has moved it', async () => {
    const { repo } = await undone(AHEAD, 'git switch -qc work; echo 1 > f; git branch -f main side')
    expect([repo.sh('git branch --show-current'), status(repo)]).toEqual(['main', []])
  })
})

describe('the turn’s commits', () => {
  test('stay, and nothing that was undone stays staged', async () => {
    const turn = 'echo 1 > f; git commit -qm c f; echo 2 | tee f g; git add f g'
    const { repo } = await undone(`${DIVERGED}; ${DIRT}`, turn)
    expect(status(repo)).toEqual([' M f', 'AM s', '?? u'])
  })

  test.each([
    ['on the branch', DIVERGED, 'echo 1 > f; ci'],
    ['before a switch', DIVERGED, 'echo 1 > f; ci; git switch -q side'],
    ['of a reset', DIVERGED, 'git reset -q --hard HEAD~1'],
    ['of a pull', AHEAD, 'git pull -q . side'],
    ['on a detached HEAD', `${DIVERGED}; git switch -q --detach`, 'echo 1 > f; ci'],
    ['that were the first', 'echo 1 > f', 'ci; echo 2 > f; ci'],
  ])('go with `commits`, and come back through a gc: %s', async (_, start, turn) => {
    const { repo, store, state, before, after, now, backup } = await undone(`${start}; ${DIRT}`, turn, {
      commits: true,
    })
    expect(now).toEqual(before)
    repo.sh('git reflog expire --expire=now --all; git gc -q --prune=now')
    await store.restore(backup, { commits: true })
    expect(await state()).toEqual(after)
  })

  test('are refused with `paths`, and from under a later commit of the user’s', async () => {
    const { repo, store } = await withStore(DIVERGED)
    const from = await store.create()
    repo.sh('echo 1 > f; ci')
    const to = await store.create()
    repo.sh('echo mine > g; ci')
    const tips = branches(repo)
    expect((await rejection(store.restore(from.id, { commits: true, paths: ['f'] }))).code).toBe(
      'INVALID_ARGUMENT',
    )
    expect((await rejection(store.revert(from.id, to.id, { commits: true }))).code).toBe('LOCKED')
    expect([branches(repo), status(repo)]).toEqual([tips, []])
  })
})

describe('what was only brought in', () => {
  const EDIT = `sed -i '1s/.*/ours/' long; echo 1 > f`
  const PULL = 'git pull -q --no-edit --no-rebase . side'

  test.each([
    ['a pull, then edits', AHEAD, `${PULL}; ${EDIT}`],
    ['commits, then a merge', AHEAD, `${EDIT}; ci; ${PULL}`],
    ['commits, then a rebase', AHEAD, `${EDIT}; ci; git pull -q --rebase . side`],
    ['a rebase of the user’s commit', `${AHEAD}; echo mine > g; ci`, `git rebase -q side; ${EDIT}`],
    ['edits in the merge commit', AHEAD, `git merge -q --no-ff --no-commit side; ${EDIT}; ci`],
    [
      'its own commits on the merged branch',
      AHEAD,
      `git switch -q side; ${EDIT}; ci; git switch -q main; ${PULL}`,
    ],
    [
      'its own commits under someone else’s',
      AHEAD,
      `${EDIT}; ci; git worktree add -q ../w side; (cd ../w; git rebase -q main); ${PULL}`,
    ],
    [
      'CRLF on disk',
      `git config core.autocrlf true; ${AHEAD}; rm long; git checkout -q long`,
      `${PULL}; sed -i '1s/1/ours/' long; echo 1 > f`,
    ],
    ...(gitIsAtLeast(46)
      ? [['a reftable', `git refs migrate --ref-format=reftable; ${AHEAD}`, `${EDIT}; ci; ${PULL}`]]
      : []),
  ])('is in no diff and no undo: %s', async (_, start, turn) => {
    const { repo, store, id, changed, result, backup } = await undone(start, turn)
    const expected = ['f', 'long']
    expect([changed, result.written, result.deleted, result.kept]).toEqual([expected, expected, [], []])
    expect([repo.sh('git diff --name-only theirs -- f long new old'), existsSync(repo.path('old'))]).toEqual([
      '',
      false,
    ])
    await store.restore(backup)
    const to = await store.create()
    expect(pathsOf(await store.diff(id, { to: to.id }))).toEqual(expected)
    expect(await store.revert(id, to.id)).toMatchObject({ written: expected, deleted: [], kept: [] })
  })

  test('is merged with what the user had not committed', async () => {
    const { repo, changed } = await undone(
      `${AHEAD}; sed -i '9s/.*/mine/' long`,
      `git pull -q --rebase --autostash . side; ${EDIT}`,
    )
    expect([changed, repo.lines('git diff --numstat'), repo.lines('cat long')[8]]).toEqual([
      ['f', 'long'],
      ['1\t1\tlong'],
      'mine',
    ])
  })

  test('leaves a file as it is, and names it, where the two conflict', async () => {
    const { repo, result } = await undone(DIVERGED, 'git merge side || :; echo solved | tee f g; ci')
    expect([result.written, keptOf(result), repo.sh('cat f up')]).toEqual([
      ['g'],
      ['changedSince f'],
      'solved\nside',
    ])
  })

  test('does not take the user’s edit out of a file that it has renamed', async () => {
    const start = 'seq 30 > a; ci; git switch -qc side; git mv a b; ci; git switch -q main; echo mine >> a'
    const { after, now } = await undone(start, 'git pull -q --rebase --autostash . side')
    expect(now.files).toEqual(after.files)
  })

  test('is in no diff while its merge is open', async () => {
    expect((await undone(DIVERGED, 'git merge side || :')).changed).toEqual(['f'])
  })

  test('does not include a reset', async () => {
    const { before, now } = await undone(AHEAD, 'git reset -q --hard side')
    expect(now.files).toEqual(before.files)
  })

  test('includes a task’s sync and its landing', async () => {
    const { user, start } = await linked()
    const task = await start('t')
    const stores = [await withStore(task.at), await withStore(user)].map(({ store }) => store)
    const ids = [(await stores[0].create()).id]
    user.sh('echo 1 > users; ci')
    ids.push((await stores[1].create()).id)
    task.at.sh('echo 1 > tasks; ci')
    await task.sync()
    await task.land({ checkedOut: 'update' })
    expect([pathsOf(await stores[0].diff(ids[0])), await stores[1].diff(ids[1])]).toEqual([['tasks'], []])
  })

  test.runIf(has.lfs)('includes LFS files', async () => {
    enableLfs()
    const start = `${TRACK_LFS}; seq 9 | tee a.bin b.bin; ci; git switch -qc side; seq 99 | tee a.bin b.bin; ci; git switch -q main`
    const { repo, changed } = await undone(start, `${PULL}; echo oops > b.bin`)
    expect([changed, status(repo)]).toEqual([['b.bin'], []])
  })

  test.runIf(has.gitScripts)('includes the update of a submodule', async () => {
    const lib = Repo.make('echo 1 | tee a b; ci; echo 2 > a; ci', { name: 'lib' })
    const start = `git -c protocol.file.allow=always submodule -q add ${lib.dir} sub; git -C sub checkout -q HEAD~1; ci
      git switch -qc side; git -C sub checkout -q main; ci; git switch -q main; git submodule -q update`
    const { repo, changed } = await undone(start, `${PULL}; git submodule -q update; echo oops > sub/b`)
    expect([changed, status(repo)]).toEqual([['sub/b'], []])
  })
})

describe('what a turn finds or leaves half done', () => {
  const REBASING = `${DIVERGED}; echo 1 > later; ci; git rebase side || :`

  test.each(['echo x > f; git add f; git -c core.editor=: rebase --continue', 'git rebase --abort'])(
    'the commits of a rebase that was open are not the turn’s: %s',
    async (turn) => {
      const { repo, changed } = await undone(REBASING, `${turn}; echo edit > g`)
      expect([status(repo), changed.includes('later'), changed.includes('g')]).toEqual([[], false, true])
    },
  )

  test('a rebase that has gone on to its next conflict keeps the files of that', async () => {
    const { after, now } = await undone(
      `${DIVERGED}; echo 1 | tee up later; ci; git rebase side || :`,
      'echo x > f; git add f; git -c core.editor=: rebase --continue || :',
    )
    expect(now).toEqual(after)
  })

  test('a nested repository keeps the files of its open merge', async () => {
    const { after, now, result } = await undone(
      `echo 0 > top; ci; git init -qb main in; cd in; ${DIVERGED}`,
      'cd in; git merge side || :',
    )
    expect([now, keptOf(result)]).toEqual([after, ['blocked in/']])
  })

  test('a nested repository keeps what it has pulled', async () => {
    const { repo, changed } = await undone(
      `echo 0 > top; ci; git init -qb main in; cd in; ${AHEAD}`,
      'cd in; git merge -q side; echo edit > g',
    )
    expect([changed, repo.sh('git -C in status --porcelain')]).toEqual([['in/g'], ''])
  })

  test('what upstream has dropped by a forced push stays dropped', async () => {
    const { repo, changed } = await undone(
      `echo 0 > f; ci; echo 1 > dropped; ci; git branch side; git branch -qu side; echo 1 > own; ci
      git switch -q side; git reset -q --hard HEAD~; echo 1 > up; ci; git switch -q main`,
      'git pull -q --rebase',
    )
    expect([changed, status(repo), existsSync(repo.path('own'))]).toEqual([[], [], true])
  })

  test('a branch that moved while the turn was away keeps its files', async () => {
    const { repo, changed } = await undone(
      AHEAD,
      'git switch -qc away; git fetch -q . side:main; git switch -q main',
    )
    expect([changed, status(repo)]).toEqual([[], []])
  })

  test('a squash leaves no message for the next commit', async () => {
    const { repo, before, now } = await undone(DIVERGED, 'git merge --squash side || :')
    expect([
      now,
      ['MERGE_MSG', 'SQUASH_MSG'].filter((name) => existsSync(repo.path(`.git/${name}`))),
    ]).toEqual([before, []])
  })

  test('a file that keeps its markers stays a conflict', async () => {
    const { repo } = await undone(
      `${AHEAD}; sed -i '30s/.*/mine/' long`,
      'git merge -q --autostash side || :',
    )
    expect(status(repo)).toEqual(['UU long'])
  })

  test('a staged version that a pull has outdated is named', async () => {
    const { result } = await undone(
      `${AHEAD}; sed -i '1s/.*/mine/' long; git add long`,
      'git stash -q; git merge -q side; git stash pop -q',
    )
    expect(keptOf(result)).toEqual(['changedSince long'])
  })

  test.each([
    'git add -A; echo B=2 >> .env',
    'git add -A; rm .env',
    'echo B=2 >> .env; ci',
    'mv .env old',
    'cp .env copy',
  ])('a secret is in no diff after `%s`', async (turn) => {
    const { repo, store } = await withStore('echo 0 > f; ci; echo TOKEN=hush > .env')
    const { id } = await store.create()
    repo.sh(turn)
    const diffs = await store.diff(id, { patch: true })
    expect([diffs.length > 0, JSON.stringify(diffs).includes('hush')]).toEqual([true, false])
  })
})
