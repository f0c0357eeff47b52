import { captureSnapshot, DEFAULT_SNAPSHOT_IGNORED_NAMES } from 'gitkeel'
import { expect, test } from 'vitest'
import { has, where } from '../support/needs'
import { spyGitIfPossible, unprivileged } from '../support/processes'
import { CONFLICTS, Repo } from '../support/repo'

const WILDCARD = has.anyNames ? '*' : '[a-z]ig'
const many = (directory, count) => `mkdir -p ${directory}; (cd ${directory}; touch $(seq -w ${count}))`

test('tracked changes are never filtered, and take no git status', async () => {
  const repo = Repo.make(`mkdir dist; seq 100 140 > dist/old; echo 1 > dist/big; ${CONFLICTS}
    git mv dist/old dist/new; truncate -s 11M dist/big`)
  const git = has.localDisk ? spyGitIfPossible() : undefined
  expect(await captureSnapshot(repo.dir, { gitPath: git?.gitPath, maxFiles: 0 })).toStrictEqual({
    head: { branch: 'main', commit: repo.sh('git rev-parse HEAD') },
    trackedPaths: ['aa', 'dist/big', 'dist/new', 'dist/old', 'du', 'r', 'r1', 'r2', 'ud', 'uu'],
    untrackedFiles: [],
    skipped: [],
    warnings: [],
  })
  expect(git?.calls().toSorted()).toEqual(git && ['--version', 'config', 'rev-parse'])
})

test('each default name is skipped wherever it is, unless the list is replaced', async () => {
  const names =
    'node_modules .venv venv env .env dist build .pytest_cache .mypy_cache .cache .tox __pycache__'.split(' ')
  expect(DEFAULT_SNAPSHOT_IGNORED_NAMES).toEqual(names)
  const repo = Repo.make('touch .env environment')
  for (const name of names) repo.write(`src/${name}/deep/file`)
  const { untrackedFiles, skipped } = await captureSnapshot(repo.dir)
  expect(untrackedFiles).toEqual(['environment'])
  expect(skipped).toStrictEqual(
    ['.env', ...names.map((name) => `src/${name}/`).sort()].map((path) => ({ path, reason: 'ignoredName' })),
  )
  expect((await captureSnapshot(repo.dir, { ignoredNames: ['src'] })).untrackedFiles).toEqual(['environment'])
})

test('large files and nested repositories are skipped; symlinks are small files', async () => {
  const repo = Repo.make(`truncate -s 10485760 fits; truncate -s 10485761 big; git init -q kid; touch kid/f
    ${where('symlinks', 'ln -s big to-big; ln -s nowhere broken; ln -s kid to-kid')}; ${where('fifos', 'mkfifo fifo')}`)
  expect(await captureSnapshot(repo.dir)).toMatchObject({
    untrackedFiles: has.symlinks ? ['broken', 'fits', 'to-big', 'to-kid'] : ['fits'],
    skipped: [
      { path: 'big', reason: 'largeFile', size: 10485761 },
      { path: 'kid/', reason: 'nestedRepository' },
    ],
  })
})

test('a directory of 200 untracked files is skipped whole; ignored files and the root do not count', async () => {
  const repo = Repo.make(`${many('.', 200)}; ${many('under', 199)}; ${many('at', 200)}; ${many('at/deep', 1)}
    ${many('logs', 250)}; touch logs/notes; echo 'logs/[0-9]*' > .git/info/exclude`)
  const { untrackedFiles, skipped } = await captureSnapshot(repo.dir)
  expect(untrackedFiles).toHaveLength(400)
  expect(skipped).toStrictEqual([
    { path: 'at/', reason: 'largeDirectory', files: repo.sh('git ls-files -o at').split('\n') },
  ])
})

test('a build directory of many small folders goes whole, and new source stays', async () => {
  const repo = Repo.make('mkdir -p app/feature; touch app/main; ci; touch app/new app/feature/new')
  for (let folder = 0; folder < 1000; folder++) {
    for (let file = 0; file < 10; file++) repo.write(`app/target/${folder}/${file}`, '')
  }
  expect(await captureSnapshot(repo.dir)).toMatchObject({
    untrackedFiles: ['app/feature/new', 'app/new'],
    skipped: [{ path: 'app/target/', reason: 'budget' }],
  })
  expect((await captureSnapshot(repo.dir, { maxFiles: Infinity })).untrackedFiles).toHaveLength(10_002)
})

test('past the byte budget the largest goes first', async () => {
  const repo = Repo.make(
    'mkdir data notes; truncate -s 600 data/1 data/2; truncate -s 10 notes/1 notes/2 notes/3',
  )
  expect((await captureSnapshot(repo.dir, { maxBytes: 1229 })).skipped).toEqual([
    { path: 'data/', reason: 'budget', size: 1200 },
  ])
  expect((await captureSnapshot(repo.dir, { maxBytes: 1230 })).skipped).toEqual([])
})

test('forceInclude beats the rules and .gitignore, within paths', async () => {
  const repo = Repo.make(
    `mkdir dist secret; touch .env dist/a dist/b secret/key '${WILDCARD}'; truncate -s 11M big; echo secret > .git/info/exclude`,
  )
  const handle = await repo.open()
  const forceInclude = ['.env', 'dist/a', repo.path('secret'), 'big', 'absent']
  expect(await handle.captureSnapshot({ forceInclude, maxFiles: 0 })).toMatchObject({
    untrackedFiles: ['.env', 'big', 'dist/a', 'secret/key'],
    skipped: [
      { path: WILDCARD, reason: 'budget' },
      { path: 'dist/', reason: 'ignoredName' },
    ],
  })
  expect((await handle.captureSnapshot({ forceInclude, paths: ['dist'] })).untrackedFiles).toEqual(['dist/a'])
})

test('what cannot be read is reported', async () => {
  const repo = Repo.make(
    'mkdir closed; echo 1 | tee closed/f locked private; chmod 600 private; chmod 0 closed locked',
  )
  const [snapshot, status] = await unprivileged(`const dir = ${JSON.stringify(repo.dir)}
    return [await gitkeel.captureSnapshot(dir), await gitkeel.status(dir, { lineCounts: true })]`)
  repo.sh('chmod 755 closed')
  expect(snapshot).toMatchObject({
    untrackedFiles: ['private'],
    skipped: ['closed/', 'locked'].map((path) => ({ path, reason: 'unreadable' })),
    warnings: [expect.stringContaining('closed/')],
  })
  expect(status.entries.map(({ lines }) => lines)).toEqual([undefined, { added: 1, removed: 0 }])
})

test.each([
  { ignoredNames: ['a/b'] },
  { maxFiles: -1 },
  { largeFileBytes: '1M' },
  { forceInclude: ['../x'] },
])('%j is INVALID_ARGUMENT', async (options) => {
  await expect(captureSnapshot(Repo.make().dir, options)).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' })
})
