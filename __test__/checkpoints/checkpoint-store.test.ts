import { randomBytes } from 'node:crypto'
import { existsSync, readFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { countsOf } from '../support/diffs'
import { has, STRAY, where } from '../support/needs'
import { rejection } from '../support/processes'
import { Repo, sandbox } from '../support/repo'
import { bytesUnder, ids, keptOf, treeOf, withStore } from '../support/tree'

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
