import { GitkeelError } from 'gitkeel'
import { expect, test } from 'vitest'
import { DIVERGED, Repo } from '../support/repo'
import { traced } from '../support/trace'

test('resolve gives a commit or nothing', async () => {
  const repo = Repo.make(`${DIVERGED}; git tag -am m v1 other; git tag tree 'HEAD^{tree}'`)
  const handle = await repo.open()
  for (const revision of ['HEAD', 'v1', 'other~', ':/c', 'main@{1}'])
    expect(await handle.resolve(revision)).toBe(repo.sh(`git rev-list -1 '${revision}'`))
  for (const revision of ['none', 'tree', 'HEAD~9', '--all', 'main..other', 'HEAD:f', '@{u}', '1'.repeat(40)])
    expect(await handle.resolve(revision), revision).toBeUndefined()
})

test('compare counts both sides, with or without a common commit', async () => {
  const repo = Repo.make(
    `${DIVERGED}; ci; git switch -q --orphan alone; git commit -q --allow-empty -m alone`,
  )
  const handle = await repo.open()
  expect(await handle.compare('main', 'other')).toEqual({
    ahead: 2,
    behind: 1,
    mergeBase: repo.sh('git merge-base main other'),
  })
  expect(await handle.compare('alone', 'main')).toEqual({ ahead: 1, behind: 3 })
  await expect(handle.compare('main', 'none')).rejects.toMatchObject({ code: 'REVISION_NOT_FOUND' })
})

test('config gives the last value as it is now, without a token', async () => {
  const repo = Repo.make(
    'git config a.Sub.key 1; git config --add a.Sub.key 2; git remote add origin https://u:hunter2@example.invalid/r',
  )
  const handle = await repo.open()
  expect(await Promise.all(['A.Sub.KEY', 'a.sub.key', 'user.name'].map((key) => handle.config(key)))).toEqual(
    ['2', undefined, 'Test'],
  )
  repo.sh('git config --global user.name Other')
  expect(await handle.config('user.name')).toBe('Other')
  expect(await handle.config('remote.origin.url')).not.toContain('hunter2')
  await expect(handle.config('--list')).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' })
})

test('readStaged gives the staged bytes, or a side of a conflict', async () => {
  const handle = await Repo.make(`echo staged > g; ${DIVERGED}; git merge other || echo edited > g`).open()
  const read = async (path, side?) => (await handle.readStaged(path, { side }))?.toString().trim()
  expect(await Promise.all([undefined, 'base', 'ours', 'theirs'].map((side) => read('f', side)))).toEqual([
    undefined,
    '0',
    'main',
    'other',
  ])
  expect([await read('g'), await read('g', 'ours'), await read('none')]).toEqual([
    'staged',
    undefined,
    undefined,
  ])
  await expect(read('f', 'mine')).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' })
})

test('a branch has the date of its commit', async () => {
  const handle = await Repo.make(`export GIT_COMMITTER_DATE=2020-02-03T04:05:06+01:00; ci`).open()
  expect(Date.parse((await handle.branches())[0].committedAt)).toBe(Date.parse('2020-02-03T03:05:06Z'))
})

test('none of them starts git', async () => {
  const handle = await Repo.make(DIVERGED).open()
  const reads = [
    () => handle.resolve('other~'),
    () => handle.resolve('none'),
    () => handle.compare('main', 'other'),
    () => handle.config('user.name'),
    () => handle.readStaged('f'),
    () => handle.branches(),
  ]
  await handle.status()
  for (const read of reads) expect((await traced(read)).gitProcesses, String(read)).toBe(0)
})

test('a diff for a prompt leaves out patterns, binary content and untracked files', async () => {
  const repo = Repo.make(String.raw`mkdir d; echo 0 | tee a d/x.lock keep.lock; printf '\0old' > bin; ci`)
  const handle = await repo.open()
  const store = await handle.checkpoints()
  const { id } = await store.create()
  repo.sh(String.raw`echo 1 | tee a d/x.lock keep.lock new; printf '\0new' > bin`)
  const options = { exclude: ['*.lock', '!keep.lock'], binary: false, patch: true }
  const diffs = await handle.diff({ ...options, untracked: false })
  expect(diffs.map(({ patch }) => patch).join('')).toBe(
    String(repo.git('diff', '--', 'a', 'bin', 'keep.lock')),
  )
  expect((await store.diff(id, options)).map(({ path }) => path)).toEqual(['a', 'bin', 'keep.lock', 'new'])
})

test('a test can make its own error', () => {
  expect(new GitkeelError('busy', { code: 'LOCKED', path: 'f' })).toMatchObject({
    name: 'GitkeelError',
    message: 'busy',
    code: 'LOCKED',
    path: 'f',
  })
  expect(new GitkeelError('odd').code).toBe('INTERNAL')
})
