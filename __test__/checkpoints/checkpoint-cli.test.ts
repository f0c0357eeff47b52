import { expect, test } from 'vitest'
import { gitkeel } from '../support/cli'
import { Repo, sandbox } from '../support/repo'

test('create, list, diff and restore, then a redo', () => {
  const repo = Repo.make('echo 1 > f; ci; mkdir .cache; touch .cache/x')
  const checkpoint = (...args) => gitkeel(repo.dir, 'checkpoint', ...args)
  const created = checkpoint('create', '--label', 'turn \x1b[31m')
  const id = created.stdout.trim()
  expect(created).toMatchObject({ status: 0, stderr: 'Skipped (1)\n  .cache/  (ignored name)\n' })
  expect(checkpoint('list').stdout).toMatch(
    new RegExp(String.raw`^${id}  \S+Z  main \w{7}  turn \\u001b\[31m\n$`),
  )

  repo.sh(String.raw`printf '\xe9\n' > f; seq 2 > new`)
  expect(checkpoint('diff', id).stdout).toBe('~f  +1 -1\n+new  +2 -0\n')
  expect(checkpoint('diff', '-p', id).stdout).toContain('@@ -1 +1 @@\n-1\n+\xe9\n')
  expect(checkpoint('restore', '-n', id).stdout).toBe(
    'Would write (1)\n  f\n\nWould delete (1)\n  new\n\nKept (1)\n  .cache/  (not captured)\n',
  )
  const [, backup] = checkpoint('restore', id, '--path', 'new').stdout.match(/To redo, restore (\S+)\.\n$/)
  expect(repo.sh('git status --short -uno; ls')).toBe('M f\nf')
  const redone = gitkeel(sandbox(), 'checkpoint', 'restore', '--json', backup, repo.dir)
  expect(JSON.parse(redone.stdout)).toMatchObject({ written: ['new'], deleted: [] })
})

test.each([
  [2, 'create, list, diff, restore', []],
  [2, 'Name a checkpoint', ['restore']],
  [2, 'takes a number', ['create', '--max-bytes', '1G']],
  [2, 'needs --store', ['create', '--folder']],
  [1, 'add --store DIR', ['create', '..']],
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

test.each([
  ['a plain folder', 'rm -rf .git', []],
  ['one package of a repository', 'ci', ['--folder']],
])('%s has a store of its own', (_, script, flags) => {
  const repo = Repo.make(`mkdir app; echo 1 | tee top app/f app/a.log; ${script}`)
  const checkpoint = (...args) =>
    gitkeel(
      repo.path('app'),
      'checkpoint',
      ...args,
      ...flags,
      '--store',
      sandbox('store'),
      '--ignore',
      '*.log',
    )
  const id = checkpoint('create').stdout.trim()
  expect(checkpoint('create', '--if-changed').stdout.trim()).toBe(id)
  repo.sh('echo 2 | tee top app/f app/a.log')
  expect(checkpoint('restore', id, '.').status).toBe(0)
  expect(repo.sh('cat top app/f app/a.log')).toBe('2\n1\n2')
})

test('restore --index takes back a git add', () => {
  const repo = Repo.make('ci; echo 1 > f')
  const id = gitkeel(repo.dir, 'checkpoint', 'create').stdout.trim()
  repo.sh('git add f')
  gitkeel(repo.dir, 'checkpoint', 'restore', '--index', id)
  expect(repo.sh('git status --short')).toBe('?? f')
})
