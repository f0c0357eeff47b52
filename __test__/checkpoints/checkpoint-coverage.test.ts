// After a restore nothing shows that the turn happened, or the result names what is left.
import { statSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { record } from '../support/events'
import { enableLfs, TRACK_LFS } from '../support/faults'
import { has, itemsWhere, where } from '../support/needs'
import { rejection, unprivileged } from '../support/processes'
import { Repo, sandbox, withSubmodule } from '../support/repo'
import { bytesUnder, expectRoundTrip, keptOf, treeOf, withStore, zeroFilesUnder } from '../support/tree'

const notCaptured = (...paths) => paths.map((path) => `notCaptured ${path}`)
const MANY = 'mkdir -p src/old; for n in {1..200}; do echo $n > src/old/f$n; done'

describe('a turn is undone whole', () => {
  test.each([
    ['a new file in a tracked env', 'mkdir -p src/env; touch src/env/a; ci', 'echo 1 > src/env/b'],
    [
      'work lost in a tracked build',
      'mkdir build; touch build/a; ci; touch build/{1..300}',
      'rm build/[0-9]*',
    ],
    ['work lost in a small dist', 'ci; mkdir dist; echo mine > dist/a', 'rm -r dist'],
    [
      'plain files with default names',
      'ci; echo 1 | tee env build venv',
      'echo 2 | tee env build dist; rm venv',
    ],
    ['a moved folder', `${MANY}; ci`, 'mv src/old src/new'],
    ['a file whose directory it filled', 'ci; mkdir d; echo mine > d/f', 'echo 2 > d/f; touch d/g{1..200}'],
    ['a file that it made ignored', 'ci; echo mine > f', 'echo 2 > f; echo f > .gitignore'],
    [
      'a folder that it made ignored',
      'ci; mkdir d; echo mine > d/f',
      'echo 2 | tee d/f d/g; echo d > .gitignore',
    ],
    [
      'a file that it untracked and ignored',
      'echo 1 > f; ci',
      'git rm -q --cached f; echo f | tee f .gitignore',
    ],
    ['output that it built and ignored', 'ci', 'mkdir -p out/a; touch out/a/b; echo out > .gitignore'],
    ['a file that it made large', 'ci; echo mine > f', 'truncate -s 11M f'],
    ['a new large file', 'ci', 'truncate -s 11M f'],
    ['a lost large file', 'ci; truncate -s 11M f', 'rm f'],
    ['a lost folder of many files', 'ci; mkdir data; touch data/{1..250}', 'rm -r data'],
    ['a new .env that git does not ignore', 'ci', 'echo K > .env'],
    [
      'source beside a virtual environment',
      'ci; mkdir api; echo 1 | tee api/pyvenv.cfg api/main.py',
      'rm api/main.py',
    ],
    ['an ignored .env', 'echo .env > .gitignore; ci; echo K > .env', 'echo L > .env'],
    [
      'an ignored key',
      `echo '*.json' > .gitignore; ci; echo '{"private_key":"-----BEGIN PRIVATE KEY-----"}' > gcp.json`,
      'rm gcp.json',
    ],
    [
      'secrets in an ignored folder',
      'echo /s > .gitignore; ci; mkdir -p s/prod; echo K | tee s/.env s/prod/id_rsa',
      'rm -r s',
    ],
  ])('%s', async (_, start, turn) => {
    expect((await expectRoundTrip(start, turn)).kept).toEqual([])
  })

  test('more new files than the filter’s budget', async () => {
    const { deleted } = await expectRoundTrip('ci', 'mkdir -p a/{1..9}; touch a/{1..9}/f', { maxFiles: 3 })
    expect(deleted).toHaveLength(9)
  })

  test('by a revert too, if it moved a folder', async () => {
    const { repo, store } = await withStore(`${MANY}; ci`)
    const before = treeOf(repo.dir)
    const from = await store.create()
    repo.sh('mv src/old src/build')
    await store.revert(from.id, (await store.create()).id)
    expect(treeOf(repo.dir)).toEqual(before)
  })
})

describe('what stays is named', () => {
  test.each([
    ['a new ignored .env', 'echo .env > .gitignore', 'echo K > .env', '.env'],
    ['a new .env that the turn ignores', '', 'echo K > .env; echo .env > .gitignore', '.env'],
    ['new dependencies', '', 'mkdir -p node_modules/a; touch node_modules/a/b', 'node_modules/'],
    [
      'new ones that the turn ignores',
      '',
      'mkdir node_modules; touch node_modules/a; echo node_modules > .gitignore',
      'node_modules/',
    ],
    ['new ones that the turn commits', '', 'mkdir node_modules; touch node_modules/a; ci', 'node_modules/'],
    [
      'a new environment that ignores itself',
      '',
      `mkdir -p e/lib; touch e/pyvenv.cfg e/lib/a; echo '*' > e/.gitignore`,
      'e/',
    ],
    ['a new folder of version control', '', 'mkdir -p .hg/store; touch .hg/store/a', '.hg/'],
    [
      'what git ignored then, in a new folder',
      `echo '*.o' > .gitignore`,
      'mkdir out; touch out/{a,b.o}',
      'out/b.o',
    ],
    ['a new bare repository', '', 'git init -q --bare b.git', 'b.git/'],
    ['a lost ignored file', 'echo a.log > .gitignore; touch a.log', 'rm a.log', 'a.log'],
    ['a lost ignored folder', 'echo out > .gitignore; mkdir out; touch out/a', 'rm -r out', 'out/'],
    [
      'one beside a tracked file',
      'mkdir out; touch out/a; ci; echo out > .gitignore; touch out/b',
      'rm -r out',
      'out/b',
    ],

    ['a lost virtual environment', 'mkdir env; touch env/pyvenv.cfg', 'rm -r env', 'env/'],
  ])('%s', async (_, start, turn, path) => {
    const { repo, store } = await withStore(`ci; ${start}`)
    const { id } = await store.create()
    repo.sh(turn)
    const left = () => Object.entries(treeOf(repo.dir)).filter(([name]) => name.startsWith(path))
    const before = left()
    const gone = before.length === 0 ? true : undefined
    expect([(await store.restore(id)).kept, left()]).toEqual([
      [{ path, reason: 'notCaptured', gone }],
      before,
    ])
  })

  test.each(['.jj', '.hg', '.svn', '.sl'])('%s is not held and not touched', async (name) => {
    const { repo, store } = await withStore(
      `echo 1 > f; ci; mkdir -p d/${name}/heads; echo 1 > d/${name}/heads/a`,
    )
    const { id, skipped } = await store.create()
    repo.sh(`echo 2 > f; mv d/${name}/heads/a d/${name}/heads/b; git add -A`)
    expect([skipped, (await store.diff(id)).map(({ path }) => path)]).toEqual([[], ['f']])
    expect(await store.restore(id)).toMatchObject({ written: ['f'], deleted: [], kept: [] })
  })

  test('a file that the turn moved out of an ignored folder, but not a new one with an old date', async () => {
    const { repo, store } = await withStore(
      'echo /out > .gitignore; ci; mkdir out; echo only > out/db; touch out/x',
    )
    const now = () => (repo.write('../now'), statSync(sandbox('now')).mtimeMs)
    await expect.poll(now).toBeGreaterThan(statSync(repo.path('out/x')).mtimeMs)
    const { id } = await store.create()
    repo.sh(
      `${where('modes', 'mv out/db saved')}; rm out/x; echo new > unpacked; touch -d 2020-01-01 unpacked`,
    )
    expect((await store.restore(id)).deleted).toEqual(['unpacked'])
  })

  test.each([
    ['with its folder', 'mv data moved', 'moved/db', ['moved/k']],
    ...itemsWhere('honestBirthTimes', [
      'with its folder, and written to',
      'mv data moved; echo more >> moved/db',
      'moved/db',
      ['moved/k'],
    ]),
    ['to another name', 'mv data/db saved; mv data/k k; echo edit >> k', 'saved', ['k']],
  ])('an ignored file that the turn moved %s', async (_, turn, path, deleted) => {
    const { repo, store } = await withStore(
      'echo /data/db > .gitignore; mkdir data; echo k > data/k; echo only > data/db',
    )
    // The file must be older than the checkpoint by the file system's own clock.
    const now = () => (repo.write('../now'), statSync(sandbox('now')).mtimeMs)
    await expect.poll(now).toBeGreaterThan(statSync(repo.path('data/db')).mtimeMs)
    const from = await store.create()
    repo.sh(turn)
    const to = await store.create()
    for (const result of [await store.revert(from.id, to.id, { dryRun: true }), await store.restore(from.id)])
      expect([result.deleted, keptOf(result)]).toEqual([deleted, notCaptured('data/db', path)])
    expect(repo.lines(`cat ${path}`)[0]).toBe('only')
  })

  test('by a revert, what the turn built and ignored', async () => {
    const { repo, store } = await withStore('echo old.log > .gitignore; ci; touch old.log')
    const from = await store.create()
    repo.sh('mkdir out; touch out/a; echo out >> .gitignore')
    expect(keptOf(await store.revert(from.id, (await store.create()).id))).toEqual(notCaptured('out/'))
  })

  test('a name that the caller passes is skipped to the letter', async () => {
    const { repo, store } = await withStore('mkdir env; touch env/a; ci; touch env/b')
    const { id, skipped } = await store.create({ ignoredNames: ['env', 'tmp'] })
    repo.sh('mkdir -p new/tmp; touch tmp new/tmp/a')
    expect(skipped).toEqual([{ path: 'env/', reason: 'ignoredName' }])
    expect(keptOf(await store.restore(id))).toEqual(notCaptured('env/', 'new/tmp/', 'tmp'))
  })

  test('what the store has no room to back up, while the rest is undone', async () => {
    const { repo, store } = await withStore('echo 1 > f; ci; echo 1 > g', { maxBytes: 100_000 })
    const { id } = await store.create({ largeFileBytes: 1000 })
    repo.sh('echo 2 > f; head -c 99k /dev/urandom | tee g > new; head -c 9k g > fits')
    const result = await store.restore(id)
    expect([result.written, result.deleted, keptOf(result)]).toEqual([
      ['f'],
      ['fits'],
      notCaptured('g', 'new'),
    ])
  })

  test('an ignored file that came while the work tree was watched, and was lost', async () => {
    const { repo, handle, store } = await withStore(`echo '*.log' > .gitignore; ci; touch old.log`)
    record(await handle.watch({ worktree: true }))
    await store.create()
    repo.sh('mv old.log new.log')
    const from = await store.create()
    repo.sh('rm new.log')
    expect(keptOf(await store.revert(from.id, (await store.create()).id))).toEqual(notCaptured('new.log'))
    expect(keptOf(await store.restore(from.id))).toEqual(notCaptured('new.log'))
  })

  test.each(['*', 'project/*'])(
    'a folder that an outer repository ignores by %s has a warning',
    async (rule) => {
      const home = Repo.make(`echo '${rule}' > .gitignore; mkdir project; touch project/a; ci`)
      const warningsAt = async (repo) => (await (await withStore(repo)).store.create()).warnings
      expect(await warningsAt(new Repo(home.path('project')))).toEqual([
        expect.stringContaining('ignores "project"'),
      ])
      expect(await warningsAt(home)).toEqual([])
    },
  )
})

describe('a repository inside', () => {
  const KID = 'git init -q kid; cd kid; mkdir dist; echo 1 | tee f dist/a; ci; cd ..'

  test.each([
    ['a submodule', '', 'echo 2 | tee sub/f sub/new; cd sub; ci'],
    ['one that the outer rules ignore', `echo sub > .gitignore`, 'rm sub/f'],
    ['a submodule that has lost its .git', 'rm sub/.git', 'echo 2 | tee sub/f sub/new'],
    ['a nested repository', `${KID}; echo mine > kid/dist/b`, 'rm -r kid/f kid/dist'],
    ['one in a submodule', `cd sub; ${KID}`, 'echo 2 > sub/kid/f'],
    ['one in a tracked file’s place', `touch kid; ci; rm kid; ${KID}`, 'echo 2 > kid/f'],
    [
      'a file that only the outer rules ignore',
      `echo '*.o' > .gitignore; echo 1 > sub/a.o`,
      'rm sub/a.o; touch sub/b.o',
    ],
    ['a tracked file that it ignores', `${KID}; echo f > kid/.git/info/exclude`, 'echo 2 > kid/f'],
    ['a large tracked file', 'cd sub; truncate -s 11M big; ci', 'rm sub/big'],
  ])('is restored but for its .git: %s', async (_, start, turn) => {
    expect((await expectRoundTrip(withSubmodule(start), turn)).kept).toEqual([])
  })

  test.each([
    ['a tracked folder', 'mkdir d; echo 1 > d/f; ci'],
    ['an untracked one', 'ci; mkdir d; echo 1 > d/f'],
  ])('that the turn made of %s leaves only its .git', async (_, start) => {
    const result = await expectRoundTrip(start, 'cd d; git init -q; echo 2 | tee f g; ci')
    expect(keptOf(result)).toEqual(notCaptured('d/.git/'))
  })

  test('that the turn deleted gets its files back, and its .git is named', async () => {
    expect(keptOf(await expectRoundTrip(`ci; ${KID}`, 'rm -rf kid'))).toEqual(notCaptured('kid/.git/'))
  })

  test('keeps what its own rules ignored, unless that is forced', async () => {
    const { repo, store } = await withStore(
      withSubmodule(`cd sub; echo '*.o' > .gitignore; echo 1 | tee a.o b.o`),
    )
    const { id } = await store.create({ forceInclude: ['sub/b.o'] })
    repo.sh('cd sub; rm .gitignore; echo 2 | tee a.o b.o c.o')
    expect(keptOf(await store.restore(id))).toEqual(notCaptured('sub/a.o', 'sub/c.o'))
    expect(repo.sh('cat sub/?.o')).toBe('2\n1\n2')
  })

  test('is entered for `paths` inside it', async () => {
    const { repo, store } = await withStore(withSubmodule(KID))
    const { id } = await store.create({ paths: ['sub/f', 'kid/dist'] })
    repo.sh('echo 2 | tee top sub/f sub/new kid/f kid/dist/a')
    expect(await store.restore(id)).toMatchObject({ written: ['kid/dist/a', 'sub/f'], deleted: [], kept: [] })
  })

  test.each([
    ['is not checked out', 'git submodule -q deinit sub'],
    ['does not fit in the store', 'cd sub; head -c 95k /dev/urandom > f; ci'],
    ['has a corrupt index', 'echo x > .git/modules/sub/index; git config submodule.sub.ignore all'],
  ])('that %s is skipped and left alone', async (_, script) => {
    const { repo, store } = await withStore(withSubmodule(script), { maxBytes: 100_000 })
    const { id, skipped } = await store.create()
    repo.sh('echo mine > sub/f')
    expect(skipped).toEqual([{ path: 'sub/', reason: 'nestedRepository' }])
    expect(keptOf(await store.restore(id))).toContain('notCaptured sub/')
    expect(repo.sh('cat sub/f')).toBe('mine')
  })

  test('that cannot be listed is skipped', async () => {
    const { dir } = withSubmodule()
    const skipped = await unprivileged(`fs.chmodSync('${dir}/sub', 0o300)
      const { skipped } = await (await (await gitkeel.open('${dir}')).checkpoints()).create()
      fs.chmodSync('${dir}/sub', 0o700)
      return skipped`)
    expect(skipped).toEqual([{ path: 'sub/', reason: 'nestedRepository' }])
  })

  test('runs none of its filters', async () => {
    const filter = `cd kid; git config filter.x.clean 'touch ~/ran; cat'; echo '* filter=x' > .gitattributes`
    await expectRoundTrip(`ci; ${KID}; ${filter}; mkdir -p odd/.git`, 'echo 2 > kid/f')
    expect(Object.keys(treeOf(sandbox()))).not.toContain('ran')
  })
})

describe.runIf(has.lfs)('a clean LFS file', () => {
  async function withLfs(script = '') {
    enableLfs()
    return withStore(
      `${TRACK_LFS}; head -c 11M /dev/urandom > large.bin; head -c 99k /dev/urandom > small.bin; ci; ${script}`,
      { maxBytes: 50_000 },
    )
  }

  test.each([
    ['that git has just read', '', 'echo oops | tee large.bin small.bin'],
    ['that git vouches for', `touch -d '+5 seconds' .git/index`, 'rm *.bin'],
    ['whose new version was committed', '', 'echo >> large.bin; echo >> small.bin; ci'],
  ])('%s comes back without a copy in the store', async (_, start, turn) => {
    const setUp = await withLfs(start)
    expect(await expectRoundTrip(setUp, turn)).toEqual({
      written: ['large.bin', 'small.bin'],
      deleted: [],
      kept: [],
    })
    expect(bytesUnder(setUp.dir)).toBeLessThan(10_000)
  })

  test('is read and compared as its bytes, and is no change when it leaves LFS', async () => {
    const { repo, store } = await withLfs('seq 3 > text.bin; ci')
    const { id } = await store.create()
    expect(String(await store.read(id, 'text.bin'))).toBe('1\n2\n3\n')
    repo.sh('git rm -q --cached small.bin; git commit -qm c; seq 4 > text.bin')
    expect(await store.diff(id)).toEqual([
      { path: 'text.bin', event: 'change', lines: { added: 1, removed: 0 } },
    ])
  })

  test.each([
    ['deleted', (repo) => repo.sh('rm -r .git/lfs/objects/*')],
    ['zeroed', (repo) => zeroFilesUnder(repo.path('.git/lfs/objects'))],
  ])('is named after its object is %s, and the rest is undone', async (_, lose) => {
    const { repo, store } = await withLfs()
    const { id } = await store.create()
    repo.sh('echo oops | tee large.bin new; rm small.bin')
    lose(repo)
    const result = await store.restore(id)
    expect([result.deleted, keptOf(result)]).toEqual([['new'], notCaptured('large.bin', 'small.bin')])
  })

  test('that LFS does not have is copied, or skipped if it is over the caller’s limit', async () => {
    const { repo } = await withLfs(`touch -d '+5 seconds' .git/index; rm -r .git/lfs/objects/*`)
    const { store } = await withStore(repo)
    expect((await store.create()).skipped).toEqual([])
    const { id, skipped } = await store.create({ largeFileBytes: 1 << 20 })
    expect([skipped.map(({ path }) => path), (await store.read(id, 'small.bin')).length]).toEqual([
      ['large.bin'],
      99 << 10,
    ])
  })
})

describe('a store’s `ignore`', () => {
  const ignore = { folders: ['cache'], patterns: ['*.secret'], whitelist: ['open.secret'] }
  const FILES = 'f a.secret open.secret cache/a'

  test.each([
    ['untracked', 'ci; mkdir cache', ''],
    ['staged', 'ci; mkdir cache', 'git add -A'],
    ['tracked', 'mkdir cache', 'ci'],
  ])('keeps %s files out of checkpoints and backups, and names them', async (_, first, last) => {
    const { repo, store, dir } = await withStore(
      `${first}; for f in ${FILES}; do echo old $f > $f; done; ${last}`,
      { ignore },
    )
    const { id } = await store.create({ forceInclude: ['a.secret'] })
    repo.sh(`for f in ${FILES} b.secret; do echo new $f > $f; done; rm cache/a`)
    expect((await store.diff(id)).map(({ path }) => path)).toEqual(['f', 'open.secret'])
    const result = await store.restore(id)
    expect([result.written, keptOf(result)]).toEqual([
      ['f', 'open.secret'],
      notCaptured('a.secret', 'b.secret', 'cache/'),
    ])
    expect(repo.sh(`cat ${dir}/objects/*`)).not.toMatch(/^(old|new) (.\.secret|cache)/m)
    expect(await store.read(id, 'a.secret')).toBeUndefined()
  })

  test('holds for a restore whether the checkpoint or the handle has it', async () => {
    const { repo, store } = await withStore('echo 1 > a.secret; ci; echo 1 > b.secret')
    const ignoring = (await withStore(repo, { ignore })).store
    const whole = await store.create()
    const partial = await ignoring.create()
    repo.sh('echo 2 | tee a.secret b.secret c.secret')
    for (const result of [await ignoring.restore(whole.id), await store.restore(partial.id)])
      expect(keptOf(result)).toEqual(notCaptured('a.secret', 'b.secret', 'c.secret'))
    expect(repo.sh('cat *')).toBe('2\n2\n2')
  })

  test('is checked when the store is opened', async () => {
    const handle = await Repo.make().open()
    for (const wrong of [{ folders: ['a/b'] }, { pattern: ['a'] }, ['a']])
      expect((await rejection(handle.checkpoints({ ignore: wrong }))).code).toBe('INVALID_ARGUMENT')
  })
})
