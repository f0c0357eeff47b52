// A store's own files: its folder, and what follows their damage.
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { itemsWhere, needs, where } from '../support/needs'
import { rejection, spyGit } from '../support/processes'
import { ASKS_GIT, DIVERGED, Repo, sandbox } from '../support/repo'
import { ids, keptOf, pathsUnder, treeOf, withStore, zeroFilesUnder } from '../support/tree'

describe('damage and bad input', () => {
  const OBJECT = '.git/gitkeel/checkpoints/objects/$(echo dirty | git hash-object --stdin)'
  const objectsOf = (repo) => repo.path('.git/gitkeel/checkpoints/objects')
  const removeLists = (repo) => {
    const lists = pathsUnder(objectsOf(repo)).filter((path) => readFileSync(path).includes('"b"'))
    for (const path of lists) rmSync(path)
  }
  const inflict = (repo, damage) => (typeof damage === 'string' ? repo.sh(damage) : damage(repo))

  test.each([
    ['a lost object', `rm ${OBJECT}`],
    ['an altered object', `echo dirtz > ${OBJECT}`],
    ['a lost list of files', removeLists],
    ['an emptied record', 'truncate -s 0 .git/gitkeel/checkpoints/checkpoints/*'],
    ['a lost blob', 'rm -f .git/objects/$(git rev-parse HEAD:c | sed "s|..|&/|")'],
    [
      'a lost commit',
      `git for-each-ref --format='delete %(refname)' refs/gitkeel | git update-ref --stdin
      git commit -qa --amend -m other; git reflog expire --all --expire=now; git gc -q --prune=now`,
    ],
  ])('%s is an error before any file is touched', async (_, damage) => {
    const { repo, store } = await withStore('echo 1 | tee a b; echo 2 > c; ci; echo dirty > b')
    const { id } = await store.create()
    repo.sh('echo agent | tee a b c d')
    inflict(repo, damage)
    const [before, reopened] = [treeOf(repo.dir), (await withStore(repo)).store]
    for (const dryRun of [true, false]) {
      expect(await rejection(reopened.restore(id, { dryRun }))).toMatchObject({
        code: 'IO',
        message: expect.stringContaining('is damaged'),
      })
    }
    expect([treeOf(repo.dir), await ids(reopened)]).toEqual([before, [id]])
    await reopened.remove([id])
  })

  test.each([
    ['altered', `echo dirtz > ${OBJECT}`],
    ['cut short', `truncate -s 2 ${OBJECT}`],
    ['lost', `rm ${OBJECT}`],
    ['all zeroed', (repo) => zeroFilesUnder(objectsOf(repo))],
  ])('a new checkpoint does not build on objects that are %s', async (_, damage) => {
    const { repo, store } = await withStore('echo 1 > b; ci; echo dirty > b')
    for (const by of [store, (await withStore(repo)).store]) {
      await store.create()
      inflict(repo, damage)
      const { id } = await by.create()
      repo.sh('rm b')
      await by.restore(id)
      expect(repo.sh('cat b')).toBe('dirty')
    }
  })

  test.each(['checkpoints/1-*', 'format', 'lock'])('an emptied %s does not shut the store', async (file) => {
    const { repo, store, dir } = await withStore('ci; echo 1 > f')
    await store.create()
    const kept = await store.create()
    repo.sh(`truncate -s 0 ${dir}/${file}; echo 2 > f`)
    const reopened = (await withStore(repo)).store
    await reopened.remove([(await reopened.create()).id])
    await reopened.restore(kept.id)
    expect([await ids(reopened), repo.sh('cat f')]).toEqual([expect.arrayContaining([kept.id]), '1'])
  })

  test('a backup does not rely on a damaged object', async () => {
    const { repo, store } = await withStore('echo 1 > b; ci')
    const clean = await store.create()
    repo.write('b', 'dirty\n')
    await store.create()
    repo.sh(`echo dirtz > ${OBJECT}`)
    expect(String(await store.read((await store.restore(clean.id)).backup, 'b'))).toBe('dirty\n')
  })

  test.each(['status', 'ls-tree', 'update-ref'])('a capture rejects when git %s fails', async (command) => {
    const { gitPath } = spyGit(`[ "$1" != ${command} ] || exit 128`)
    // Only git lists a tree this deep.
    const deep = 'd/'.repeat(130)
    const store = await (
      await Repo.make(
        `${ASKS_GIT}; mkdir -p ${deep}; touch ${deep}f; ${DIVERGED}; git merge other || true`,
      ).open({ gitPath })
    ).checkpoints()
    expect([(await rejection(store.create())).code, await store.list()]).toEqual(['GIT_FAILED', []])
  })

  test('a file that is committed during a capture is in it', async () => {
    const repo = Repo.make(`${ASKS_GIT}; ci; echo 1 > new`)
    const commit = 'unset GIT_INDEX_FILE; $REAL_GIT add new; $REAL_GIT commit -qm c >&2'
    const { gitPath } = spyGit(`[ "$1" != status ] || (${commit}) 2>/dev/null`)
    const store = await (await repo.open({ gitPath })).checkpoints()
    expect(String(await store.read((await store.create()).id, 'new'))).toBe('1\n')
  })

  test('an abort and a timeout leave no checkpoint and no lock', async () => {
    const git = spyGit('[ "$1" != status ] || [ -e ~/go ] || exec sleep 60')
    const store = await (await Repo.make(`${ASKS_GIT}; ci`).open({ gitPath: git.gitPath })).checkpoints()
    const controller = new AbortController()
    const aborted = rejection(store.create({ signal: controller.signal }))
    await expect.poll(() => git.count('status')).toBe(1)
    controller.abort('stop')
    expect([await aborted, (await rejection(store.create({ timeoutMs: 50 }))).code]).toEqual([
      'stop',
      'TIMEOUT',
    ])
    writeFileSync(sandbox('go'), '')
    expect([await store.create()]).toEqual(await store.list())
  })

  test('ids are only ever names', async () => {
    const { store, handle } = await withStore('ci')
    const { id } = await store.create()
    for (const bad of ['', '../format', `../checkpoints/${id}`, '--all', '1-0']) {
      const calls = [
        store.restore(bad),
        store.diff(id, { to: bad }),
        store.read(bad, 'f'),
        store.remove([bad]),
      ]
      for (const error of await Promise.all(calls.map(rejection)))
        expect(error.code).toBe('CHECKPOINT_NOT_FOUND')
    }
    const wrong = [
      store.revert(id),
      store.remove(id),
      store.restore(id, { dryRun: 'yes' }),
      handle.checkpoints({ maxBytes: -1 }),
    ]
    for (const error of await Promise.all(wrong.map(rejection))) expect(error.code).toBe('INVALID_ARGUMENT')
    await handle.close()
    expect((await rejection(store.list())).code).toBe('CLOSED')
  })
})

describe('the folder', () => {
  async function withFixture(name) {
    const fixture = sandbox('fixture')
    cpSync(`${import.meta.dirname}/../fixtures/${name}`, fixture, { recursive: true })
    const repo = Repo.make(`git fetch -qu '${fixture}/base.bundle' main:main; git reset -q --hard`)
    cpSync(`${fixture}/store`, repo.path('.git/gitkeel/checkpoints'), { recursive: true })
    return { ...(await withStore(repo)), ...JSON.parse(readFileSync(`${fixture}/expected.json`, 'utf8')) }
  }

  test('only its owner can read it', async () => {
    const { store } = await withStore('echo secret > f; mkdir -m 777 ~/store', { dir: sandbox('store') })
    await store.create()
    const modes = Object.entries(treeOf(sandbox())).filter(([path]) => path.startsWith('store/'))
    expect(new Set(modes.map(([, state]) => state.slice(0, 3)))).toEqual(new Set(['700', '600']))
  })

  test('one in the work tree, or with other files in it, is refused', async () => {
    const { repo, handle } = await withStore(
      `ci; ${where('symlinks', 'ln -s repo ~/alias')}; mkdir ~/full; touch ~/full/mine`,
    )
    for (const dir of [
      repo.path('store'),
      ...itemsWhere('symlinks', sandbox('alias/a/b')),
      repo.path('.git/x/../../y'),
      sandbox('full'),
      sandbox('full/mine'),
    ]) {
      expect((await rejection(handle.checkpoints({ dir }))).code).toBe('INVALID_ARGUMENT')
    }
  })

  test('a newer version is refused and left alone', async () => {
    const { handle, store, dir } = await withStore('ci')
    await store.create()
    writeFileSync(`${dir}/format`, '{"version":4,"more":[]}')
    const before = treeOf(dir)
    for (const error of await Promise.all(
      [handle.checkpoints(), store.create(), store.list()].map(rejection),
    )) {
      expect(error).toMatchObject({ code: 'UNSUPPORTED', message: expect.stringContaining('version 4') })
    }
    expect(treeOf(dir)).toEqual(before)
  })

  test('a store of version 1 opens whole', async () => {
    needs('nonUtf8Names', 'symlinks', 'modes')
    const { repo, store, checkpoints, trees } = await withFixture('checkpoints-v1')
    expect(await store.list()).toEqual([checkpoints[0], { ...checkpoints[1], backup: true }])
    repo.sh('rm .gitignore; echo mine | tee kept.log big')
    const mine = { 'kept.log': '644 mine\n', big: '644 mine\n' }
    for (const [at, { id }] of checkpoints.entries()) {
      const result = await store.restore(id)
      expect(treeOf(repo.dir)).toEqual({ ...trees[at], ...mine })
      expect(keptOf(result)).toEqual(at === 0 ? ['notCaptured big', 'notCaptured kept.log'] : [])
    }
  })

  test('a checkpoint of version 1 deletes nothing that its rules leave out, and holds no index', async () => {
    needs('nonUtf8Names', 'symlinks', 'modes')
    const { repo, store, dir, checkpoints } = await withFixture('checkpoints-v1')
    const [{ id }] = checkpoints
    repo.sh('mkdir env many; git init -q kid; touch env/a kid/a many/{1..200}')
    const { deleted, kept } = await store.restore(id)
    expect(deleted.filter((path) => /^(env|kid|many)\//.test(path))).toEqual([])
    expect(kept.map(({ path }) => path)).toEqual(expect.arrayContaining(['env/', 'kid/', 'many/']))
    expect((await rejection(store.restore(id, { index: true }))).code).toBe('UNSUPPORTED')
    expect(JSON.parse(readFileSync(`${dir}/format`, 'utf8')).version).toBe(3)
    expect((await store.list()).slice(0, -1)).toMatchObject(checkpoints)
    expect(keptOf(await store.restore(id, { dryRun: true }))).toEqual(keptOf({ kept }))
  })

  test('a store of version 3 opens whole', async () => {
    const { repo, store, checkpoints } = await withFixture('checkpoints-v3')
    const [pinned, merging, backup] = checkpoints
    repo.sh('git fetch -q ~/fixture/base.bundle side turn')
    expect([await store.list(), pinned.pinned, backup.backup]).toEqual([checkpoints, true, true])
    expect((await store.restore(pinned.id)).kept).toEqual([
      { path: 'a.log', reason: 'notCaptured', gone: true },
    ])
    expect([repo.sh('git status --short'), repo.sh('cat .env')]).toEqual(['A  n', 'KEY=1'])
    expect((await store.restore(backup.id, { commits: true })).head).toEqual(merging.head)
    expect(repo.sh('git status --short')).toBe('UU f')
  })

  test('a store of version 2 opens whole', async () => {
    const { repo, store, checkpoints, tree, staged } = await withFixture('checkpoints-v2')
    expect(await store.list()).toEqual(checkpoints)
    repo.sh(
      'mkdir -p kid .git/lfs/objects; cp -r ~/fixture/lfs/* .git/lfs/objects; echo mine | tee kid/new.o .env',
    )
    const result = await store.restore(checkpoints[0].id, { index: true })
    expect([treeOf(repo.dir), repo.sh('git ls-files -s')]).toEqual([
      { ...tree, 'kid/new.o': '644 mine\n', '.env': '644 mine\n' },
      staged,
    ])
    expect(keptOf(result)).toEqual(
      ['.env', 'a.log', 'a.tmp', 'kid/.git/', 'kid/new.o'].map((path) => `notCaptured ${path}`),
    )
  })
})
