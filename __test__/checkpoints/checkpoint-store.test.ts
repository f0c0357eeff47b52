import { randomBytes } from 'node:crypto'
import { cpSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { countsOf } from '../support/diffs'
import { has, itemsWhere, needs, STRAY, where } from '../support/needs'
import { rejection, spyGit } from '../support/processes'
import { ASKS_GIT, DIVERGED, Repo, sandbox } from '../support/repo'
import { bytesUnder, keptOf, pathsUnder, treeOf, withStore, zeroFilesUnder } from '../support/tree'

const ids = async (store) => (await store.list()).map(({ id }) => id)
const pins = (repo) => repo.sh(`git for-each-ref --format='%(objectname)' refs/gitkeel`)

test('create describes the checkpoint, and list gives them oldest first', async () => {
  const { repo, store, dir } = await withStore(
    'echo 1 > f; ci; mkdir node_modules d; touch node_modules/x d/{1..200}',
  )
  expect([await store.list(), existsSync(dir)]).toEqual([[], false])
  const first = await store.create({ label: '--turn "1"\n' })
  expect(first).toEqual({
    id: expect.any(String),
    label: '--turn "1"\n',
    createdAt: new Date(first.createdAt).toISOString(),
    head: { branch: 'main', commit: repo.sh('git rev-parse HEAD') },
    skipped: [{ path: 'node_modules/', reason: 'ignoredName' }],
    warnings: [],
  })
  const all = [first]
  for (let round = 0; round < 11; round++) all.push(await store.create())
  expect(await (await withStore(repo)).store.list()).toEqual(all)
})

test('read gives bytes or a symlink’s target, and nothing for any other path', async () => {
  const { repo, store } = await withStore(String.raw`mkdir d; echo 1 | tee d/clean gone; ci; rm gone
    printf '\0\xff' > new; ${where('symlinks', 'ln -s d/clean link')}; : > empty; echo a.log > .gitignore; echo 1 > a.log`)
  const { id } = await store.create()
  repo.sh('rm -rf d new link empty')
  const read = async (path) => (await store.read(id, path))?.toString('latin1')
  expect(await Promise.all(['d/clean', repo.path('new'), 'link', 'empty'].map(read))).toEqual([
    '1\n',
    '\0\xff',
    has.symlinks ? 'd/clean' : undefined,
    '',
  ])
  expect(await Promise.all(['gone', 'd', 'a.log', '.git/config', ''].map(read))).toEqual(
    Array(5).fill(undefined),
  )
})

describe('diff', () => {
  const QUOTED = has.anyNames ? `'a b"'` : `'a b'`
  const START = String.raw`seq 100 > long; printf 'no end' > bare; echo 1 | tee gone mode kind ${QUOTED} ${STRAY.word}
    printf '\0' > binary; printf 'a\r\nb\r\n' > crlf; ci; echo u > dirty`
  const CHANGE = String.raw`sed -i '1d; 9s/$/x/; 15s/$/x/; 50,52d; 100s/$/\nend/' long; printf ' yet' >> bare; rm gone kind
    ${where('modes', 'chmod +x mode')}; ${has.symlinks ? 'ln -s long kind' : 'printf long > kind'}; echo 2 >> ${QUOTED}; printf '\xff\n' >> ${STRAY.word}; printf 'c\r\n' >> crlf; : > empty; seq 3 > new`

  test('counts lines as git does, against the work tree or another checkpoint', async () => {
    const { repo, store } = await withStore(START)
    const from = await store.create()
    expect(await store.diff(from.id)).toEqual([])
    repo.sh(`ci; ${CHANGE}; echo >> binary`)
    const [live, to] = [await store.diff(from.id), await store.create()]
    repo.sh('git add -A')
    const counts = live.map(({ lines }) => (lines === 'binary' ? '-\t-' : `${lines.added}\t${lines.removed}`))
    expect(counts.join('\n')).toBe(countsOf(repo.sh('git diff --cached --numstat --no-renames')))
    const others = live.filter(({ event }) => event !== 'change').map(({ event, path }) => `${event} ${path}`)
    expect(others).toEqual(['add empty', 'unlink gone', 'add new'])
    repo.sh('rm -r *')
    expect(await store.diff(from.id, { to: to.id })).toEqual(live)
  })

  test('gives patches that git applies', async () => {
    const { repo, store } = await withStore(START)
    const { id } = await store.create()
    repo.sh(CHANGE)
    const [changed, diffs] = [treeOf(repo.dir), await store.diff(id, { patch: true })]
    const hunksOf = (patch) => patch.slice(patch.indexOf('@@')).trim()
    expect(hunksOf(diffs.find(({ path }) => path === 'long').patch)).toBe(hunksOf(repo.sh('git diff long')))
    await store.restore(id)
    const handle = await repo.open()
    const applied = await handle.git(['apply', '--whitespace=nowarn'], {
      input: diffs.map(({ patch }) => patch).join(''),
    })
    expect(String(applied.stderr)).toBe('')
    expect(treeOf(repo.dir)).toEqual(changed)
  })

  test('gives a patch that git can read past a binary file', async () => {
    const { repo, store } = await withStore(START)
    const { id } = await store.create()
    repo.sh('echo | tee -a binary >> long')
    const patch = (await store.diff(id, { patch: true })).map((diff) => diff.patch).join('')
    expect(String(repo.pipe(patch, 'apply', '--numstat').stdout)).toBe('-\t-\tbinary\n1\t0\tlong\n')
  })

  test('shows a captured file that has since grown too large to capture', async () => {
    const { repo, store } = await withStore('echo 1 > f')
    const { id } = await store.create({ largeFileBytes: 10 })
    repo.sh('seq 99 > f')
    expect(await store.diff(id)).toEqual([{ path: 'f', event: 'change', lines: { added: 98, removed: 0 } }])
  })
})

describe('the size limit', () => {
  const maxBytes = 350_000
  async function turn(repo, store) {
    const content = randomBytes(100_000)
    repo.write('data', content)
    return { content, ...(await store.create()) }
  }

  test('equal content is stored once, and what git has not at all', async () => {
    const { repo, store, dir } = await withStore(
      'head -c 100k /dev/urandom > tracked; ci; head -c 100k /dev/urandom > a',
    )
    for (const change of ['cp a b', 'mv tracked moved', where('modes', 'chmod 600 a')]) {
      repo.sh(change)
      await store.create()
    }
    expect(bytesUnder(dir)).toBeLessThan(110_000)
  })

  test('the oldest make room, and their commits are let go', async () => {
    const { repo, store, dir } = await withStore('ci', { maxBytes })
    const made = []
    for (let round = 0; round < 6; round++) {
      repo.sh('git commit -q --allow-empty -m c')
      made.push(await turn(repo, store))
      expect(bytesUnder(dir)).toBeLessThanOrEqual(maxBytes)
    }
    const left = made.slice(3)
    expect(await ids(store)).toEqual(left.map(({ id }) => id))
    expect(pins(repo).split('\n')).toEqual(left.map(({ head }) => head.commit).toSorted())
    for (const { id, content } of left) expect(content.equals(await store.read(id, 'data'))).toBe(true)
    expect((await rejection(store.restore(made[0].id))).code).toBe('CHECKPOINT_NOT_FOUND')
  })

  test('many small checkpoints keep to it as well', async () => {
    const { repo, store, dir } = await withStore('ci', { maxBytes: 20_000 })
    for (let round = 0; round < 60; round++) {
      repo.write('f', `${round}\n`)
      await store.create()
      expect(bytesUnder(dir)).toBeLessThanOrEqual(20_000)
    }
    expect(bytesUnder(dir)).toBeGreaterThan(18_000)
    for (const id of await ids(store)) expect(String(await store.read(id, 'f'))).toBe(`${parseInt(id) - 1}\n`)
  })

  test('neither the one being restored nor its backup is evicted', async () => {
    const { repo, store } = await withStore('ci', { maxBytes })
    const made = [await turn(repo, store), await turn(repo, store), await turn(repo, store)]
    repo.write('data', randomBytes(100_000))
    const { backup } = await store.restore(made[0].id)
    expect(await ids(store)).toEqual([made[0].id, made[2].id, backup])
    expect(made[0].content.equals(readFileSync(repo.path('data')))).toBe(true)
  })

  test('the largest files go first and are named, and the newest checkpoint stays', async () => {
    const { repo, store, dir } = await withStore('echo 1 > tracked; ci', { maxBytes })
    const sized = (sizes) =>
      Object.entries(sizes).forEach(([path, size]) =>
        repo.write(path, randomBytes(Math.round(size * maxBytes))),
      )
    const skippedOf = ({ skipped }) => skipped.map(({ path, reason }) => `${reason} ${path}`)
    sized({ large: 0.7, middle: 0.55, small: 0.01 })
    repo.sh('truncate -s 4G tracked')
    const first = await store.create()
    expect(skippedOf(first)).toEqual(['budget large', 'budget tracked'])
    sized({ middle: 0.55, small: 0.02 })
    const second = await store.create()
    expect(skippedOf(second)).toEqual(['budget large', 'budget middle', 'budget tracked'])
    expect(await ids(store)).toEqual([first.id, second.id])
    const restored = await store.restore(first.id)
    expect([restored.written, keptOf(restored)]).toEqual([
      ['small'],
      ['large', 'middle', 'tracked'].map((path) => `notCaptured ${path}`),
    ])
    expect(bytesUnder(dir)).toBeLessThanOrEqual(maxBytes)
  })

  test('ordinary checkpoints go first, then backups, and never a pinned one', async () => {
    const { repo, store } = await withStore('ci', { maxBytes })
    const pinned = await store.create({ pinned: true })
    repo.write('mine', randomBytes(100_000))
    const { backup } = await store.restore(pinned.id)
    const made = [await turn(repo, store), await turn(repo, store), await turn(repo, store)]
    expect(await store.list()).toMatchObject([
      { id: pinned.id, pinned: true },
      { id: backup, backup: true },
      { id: made[1].id },
      { id: made[2].id },
    ])
    repo.write('data', randomBytes(200_000))
    const last = await store.create()
    expect(await ids(store)).toEqual([pinned.id, made[2].id, last.id])
  })

  test('new dependencies cost a restore no checkpoint', async () => {
    const { repo, store } = await withStore('ci', { maxBytes })
    const made = [await turn(repo, store), await turn(repo, store), await turn(repo, store)]
    repo.sh(
      'mkdir node_modules vendor; head -c 99k /dev/urandom > node_modules/a; head -c 99k /dev/urandom > vendor/a; echo vendor > .gitignore',
    )
    const { backup, deleted } = await store.restore(made[2].id)
    expect([deleted, await ids(store)]).toEqual([['.gitignore'], [...made.map(({ id }) => id), backup]])
  })

  test('remove frees what no other checkpoint needs', async () => {
    const { repo, store, dir } = await withStore('ci')
    const [first, same, other] = [await turn(repo, store), await store.create(), await turn(repo, store)]
    expect((await rejection(store.remove([first.id, '9-0']))).code).toBe('CHECKPOINT_NOT_FOUND')
    expect((await store.remove([first.id, first.id])).freedBytes).toBeLessThan(2000)
    expect(first.content.equals(await store.read(same.id, 'data'))).toBe(true)
    const bytes = bytesUnder(dir)
    expect(await store.remove([same.id, other.id])).toEqual({ freedBytes: bytes - bytesUnder(dir) })
    expect([bytesUnder(dir) < 100, pins(repo)]).toEqual([true, ''])
  })
})

describe('`ifChanged`', () => {
  const START = `echo '*.log' > .gitignore; echo 1 > f; ci; echo new > new`
  test.each([
    [true, ''],
    [true, 'touch f new; echo 1 > ignored.log'],
    [false, 'echo 2 > f'],
    [false, 'chmod 600 f'],
    [false, 'mkdir empty'],
    [false, 'git add new'],
    [false, 'git commit -q --allow-empty -m c'],
    [false, 'mkdir node_modules; touch node_modules/a'],
    [false, 'rm .git/gitkeel/checkpoints/objects/$(git hash-object new)'],
  ])('gives the newest checkpoint again (%s) after "%s"', async (isSame, change) => {
    const { repo, store } = await withStore(START)
    const first = await store.create({ ifChanged: true, label: 'first' })
    repo.sh(change)
    const second = await (await withStore(repo)).store.create({ ifChanged: true })
    expect(await store.list()).toEqual(isSame ? [second] : [first, second])
  })

  test('takes neither a backup nor a checkpoint of some paths for the whole', async () => {
    const { repo, store } = await withStore(START)
    const { id } = await store.create({ paths: ['f'] })
    await store.create({ ifChanged: true })
    repo.write('f', 'other')
    await store.restore(id)
    await store.create({ ifChanged: true, paths: [] })
    expect(await store.list()).toHaveLength(4)
  })
})

test('a restore that changes nothing stores nothing', async () => {
  const { store, dir } = await withStore('echo 1 > f; ci; echo 2 | tee f new; git add new')
  const { id, head } = await store.create()
  const files = treeOf(dir)
  expect([await store.restore(id), treeOf(dir)]).toEqual([
    { written: [], deleted: [], kept: [], head },
    files,
  ])
})

describe('the pins of another store', () => {
  async function pinsAfter(change, dir?) {
    const { repo, store } = await withStore('ci; git worktree add -q ../linked; mkdir ~/disk')
    const linked = new Repo(sandbox('linked'))
    linked.sh('git commit -q --allow-empty -m other')
    const { head } = await (await withStore(linked, { dir })).store.create()
    repo.sh(change)
    await store.create()
    return { repo, linked, isPinned: pins(repo).includes(head.commit), commit: head.commit }
  }

  test.each([
    [false, 'git worktree remove ../linked', false],
    [false, 'rm -r .git/worktrees/linked/gitkeel', false],
    [false, 'rm -r ~/disk/store', true],
    [false, 'git worktree remove ../linked', true],
    [true, 'git worktree move ../linked ../moved', false],
    [true, 'mv ../linked ../away', false],
    [true, 'mv ~/disk ~/unmounted', true],
    [true, 'mv ~/disk ~/unmounted; mkdir ~/disk', true],
    [true, ': > ~/disk/store/format', true],
  ])('stay (%s) after %s, with a folder of its own: %s', async (stays, change, hasOwnFolder) => {
    expect((await pinsAfter(change, hasOwnFolder ? sandbox('disk/store') : undefined)).isPinned).toBe(stays)
  })

  test('come back when a store that was moved is used again', async () => {
    const { repo, linked, isPinned, commit } = await pinsAfter(
      'mv ~/disk/store ~/moved',
      sandbox('disk/store'),
    )
    linked.sh('git commit -q --allow-empty -m later')
    await (await withStore(linked, { dir: sandbox('moved') })).store.create()
    expect([isPinned, pins(repo).includes(commit)]).toEqual([false, true])
  })
})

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
