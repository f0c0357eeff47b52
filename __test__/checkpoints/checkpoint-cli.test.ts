import { expect, test } from 'vitest'
import { gitkeel } from '../support/cli'
import { Repo, sandbox } from '../support/repo'

test('create, list, diff and restore, then a redo', () => {
  const repo = Repo.make('echo 1 > f; ci; mkdir node_modules; touch node_modules/x')
  const checkpoint = (...args) => gitkeel(repo.dir, 'checkpoint', ...args)
  const created = checkpoint('create', '--label', 'turn \x1b[31m')
  const id = created.stdout.trim()
  expect(created).toMatchObject({ status: 0, stderr: 'Skipped (1)\n  node_modules/  (ignored name)\n' })
  expect(checkpoint('list').stdout).toMatch(
    new RegExp(String.raw`^${id}  \S+Z  main \w{7}  turn \\u001b\[31m\n$`),
  )

  repo.sh(String.raw`printf '\xe9\n' > f; seq 2 > new`)
  expect(checkpoint('diff', id).stdout).toBe('~f  +1 -1\n+new  +2 -0\n')
  expect(checkpoint('diff', '-p', id).stdout).toContain('@@ -1 +1 @@\n-1\n+\xe9\n')
  expect(checkpoint('restore', '-n', id).stdout).toBe(
    'Would write (1)\n  f\n\nWould delete (1)\n  new\n\nKept (1)\n  node_modules/  (not captured)\n',
  )
  const [, backup] = checkpoint('restore', id, '--path', 'new').stdout.match(/To redo, restore (\S+)\.\n$/)
  expect(repo.sh('git status --short -uno; ls')).toBe('M f\nf\nnode_modules')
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

test.each([
  ['src', [], '2\n1'],
  ['.', ['src'], '2\n1'],
  ['src', ['--path', 'f'], '2\n1'],
  ['src', ['--path', '../f'], '1\n2'],
  ['src', ['..'], '1\n1'],
])('in %s, restore with %j reaches only as far as it is asked', (cwd, args, expected) => {
  const repo = Repo.make('mkdir src; echo 1 | tee f src/f; ci')
  gitkeel(repo.dir, 'checkpoint', 'create')
  repo.sh('echo 2 | tee f src/f')
  expect(gitkeel(repo.path(cwd), 'checkpoint', 'restore', 'latest', ...args).status).toBe(0)
  expect(repo.sh('cat f src/f')).toBe(expected)
})

test.each([['create'], ['diff', 'latest'], ['restore', 'latest'], ['revert', 'latest', 'latest']])(
  '%s refuses a path that matches nothing',
  (...command) => {
    const repo = Repo.make('echo 1 | tee f lost; ci')
    const checkpoint = (...args) => gitkeel(repo.dir, 'checkpoint', ...args)
    checkpoint('create')
    repo.sh('echo 2 > f; rm lost')
    expect(checkpoint(...command, '--path', 'f', '--path', 'typo')).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("'typo' matches nothing"),
    })
    expect(repo.sh('cat f')).toBe('2')
    if (command[0] === 'revert') return
    expect(checkpoint(...command, '--path', 'lost').status).toBe(0)
  },
)

test('a label or "latest" names a checkpoint for revert and remove, and what is gone is not called kept', () => {
  const repo = Repo.make(`echo '*.db' > .gitignore; echo 1 | tee f g; ci; touch lost.db safe.db`)
  const checkpoint = (...args) => gitkeel(repo.dir, 'checkpoint', ...args)
  checkpoint('create', '--label', 'before', '--pinned')
  repo.sh('echo 2 > f; rm lost.db')
  checkpoint('create')
  repo.sh('echo mine > g')
  expect(checkpoint('revert', 'before', 'latest').stdout).toMatch(
    /^Written \(1\)\n {2}f\n\nGone for good \(1\)\n {2}lost.db\n/,
  )
  expect(repo.sh('cat f g')).toBe('1\nmine')
  expect(checkpoint('remove', 'latest').stdout).toMatch(/^Freed \d+ bytes/)
  expect(checkpoint('list').stdout).toMatch(/^1-.* before \(pinned\)\n3-.*Before restoring.*\n$/)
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

test.each([
  [[], '?? f'],
  [['--no-index'], 'A  f'],
])('restore with %j leaves %s', (flags, status) => {
  const repo = Repo.make('ci; echo 1 > f')
  const id = gitkeel(repo.dir, 'checkpoint', 'create').stdout.trim()
  repo.sh('git add f')
  gitkeel(repo.dir, 'checkpoint', 'restore', ...flags, id)
  expect(repo.sh('git status --short')).toBe(status)
})
