import { expect, test } from 'vitest'
import { gitkeel } from './support/cli'
import { Repo, sandbox } from './support/repo'

test('create, list, diff and restore, then a redo', () => {
  const repo = Repo.make('echo 1 > f; ci; mkdir build; touch build/x')
  const checkpoint = (...args) => gitkeel(repo.dir, 'checkpoint', ...args)
  const created = checkpoint('create', '--label', 'turn \x1b[31m')
  const id = created.stdout.trim()
  expect(created).toMatchObject({ status: 0, stderr: 'Skipped (1)\n  build/  (ignored name)\n' })
  expect(checkpoint('list').stdout).toMatch(
    new RegExp(String.raw`^${id}  \S+Z  main \w{7}  turn \\u001b\[31m\n$`),
  )

  repo.sh(String.raw`printf '\xe9\n' > f; seq 2 > new`)
  expect(checkpoint('diff', id).stdout).toBe('~f  +1 -1\n+new  +2 -0\n')
  expect(checkpoint('diff', '-p', id).stdout).toContain('@@ -1 +1 @@\n-1\n+\xe9\n')
  expect(checkpoint('restore', '-n', id).stdout).toBe(
    'Would write (1)\n  f\n\nWould delete (1)\n  new\n\nKept (1)\n  build/  (not captured)\n',
  )
  const [, backup] = checkpoint('restore', id, '--path', 'new').stdout.match(/To redo, restore (\S+)\.\n$/)
  expect(repo.sh('git status --short -uno; ls')).toBe('M f\nbuild\nf')
  const redone = gitkeel(sandbox(), 'checkpoint', 'restore', '--json', backup, repo.dir)
  expect(JSON.parse(redone.stdout)).toMatchObject({ written: ['new'], deleted: [] })
})

test.each([
  [2, 'create, list, diff, restore', []],
  [2, 'Name a checkpoint', ['restore']],
  [2, 'takes a number', ['create', '--max-bytes', '1G']],
  [1, 'CHECKPOINT_NOT_FOUND', ['restore', 'nope']],
  [1, 'STORE_FULL', ['create', '--max-bytes', '10', '--store', '../store']],
])('exits with %i and says %s', (status, message, args) => {
  const result = gitkeel(Repo.make('ci').dir, 'checkpoint', ...args)
  expect(result).toEqual({ status, stdout: '', stderr: expect.stringContaining(message) })
})

test('restore does not take a subdirectory for the whole tree', () => {
  const repo = Repo.make('mkdir src; echo 1 | tee f src/f; ci')
  const id = gitkeel(repo.dir, 'checkpoint', 'create').stdout.trim()
  repo.sh('echo 2 | tee f src/f')
  const refused = gitkeel(repo.dir, 'checkpoint', 'restore', id, 'src')
  expect(refused).toMatchObject({ status: 2, stderr: expect.stringContaining('use --path') })
  expect(repo.sh('cat f src/f')).toBe('2\n2')
})
