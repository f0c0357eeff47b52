// What other gits, other gitkeels and hooks can do while a commit is under way.
import { existsSync, readFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { patchOf } from '../support/diffs'
import { needs } from '../support/needs'
import {
  host,
  isAlive,
  opening,
  pidFrom,
  program,
  rejection,
  resultOf,
  script,
  spyGit,
  start,
} from '../support/processes'
import { gitHook, subjects } from '../support/project'
import { DIVERGED, Repo, sandbox } from '../support/repo'
import { locksUnder, withStore } from '../support/tree'

const succeeds = (repo, ...args) => repo.pipe('', ...args).status === 0

/** A hook that waits, the first time that it runs, until it is released, and then runs `after`. */
function slowHook(repo, name, after = ':') {
  needs('fifos')
  repo.sh(
    `mkfifo ~/go; ${gitHook(name, `trap "" INT; test -e ~/pid || { echo $$ > ~/pid; read _ < ~/go; ${after}; }`)}`,
  )
  return { reached: () => pidFrom(sandbox('pid')), release: () => repo.sh('echo > ~/go') }
}

test.each(['pre-commit', 'prepare-commit-msg', 'commit-msg'])(
  'during %s no other git can stage, commit, merge or switch',
  async (name) => {
    const repo = Repo.make(`${DIVERGED}; echo agent > a; echo user > b`)
    const slow = slowHook(repo, name)
    const commit = (await repo.open()).commit('agent', { paths: ['a'] })
    await slow.reached()
    const others = ['add b', 'commit --allow-empty -m user', 'merge other', 'switch other']
    expect(others.filter((command) => succeeds(repo, ...command.split(' ')))).toEqual([])
    slow.release()
    expect([(await commit).kind, subjects(repo), repo.sh('git status -s')]).toEqual([
      'committed',
      ['agent', 'c', 'c'],
      '?? b',
    ])
  },
)

test.each(['pre-commit', 'commit-msg', 'post-commit'])(
  'with a %s hook, a commit and the user’s in their editor each keep their own message',
  async (name) => {
    needs('fifos')
    const saving = name === 'commit-msg' ? 'echo users > .git/COMMIT_EDITMSG' : ':'
    const repo = Repo.make(`ci; mkfifo ~/go; touch a b; git add b; ${gitHook(name, saving)}`)
    const env = { ...process.env, GIT_EDITOR: script('echo users > $1; echo $$ > ~/pid; read _ < ~/go') }
    const users = start('git', ['-C', repo.dir, 'commit', '--no-verify'], { env })
    await pidFrom(sandbox('pid'))
    await (await repo.open()).commit('agents', { paths: ['a'] })
    expect([subjects(repo), repo.sh('cat .git/COMMIT_EDITMSG')]).toEqual([['agents', 'c'], 'users'])
    repo.sh('echo > ~/go')
    await users.finished
  },
)

test('the user’s commit during post-commit does not undo it, and is not taken for it', async () => {
  const repo = Repo.make('echo 0 | tee a > b; ci; echo agent > a; echo user > b')
  const slow = slowHook(repo, 'post-commit')
  const commit = (await repo.open()).commit('agent', { paths: ['a'] })
  await slow.reached()
  repo.sh('git add b; git commit -qm user')
  slow.release()
  expect([await commit, repo.sh('git show HEAD:a HEAD:b')]).toEqual([
    { kind: 'committed', commit: repo.sh('git rev-parse HEAD~') },
    'agent\nuser',
  ])
})

test('it waits its turn behind another process, and another worktree does not', async () => {
  const repo = Repo.make('seq 3 > f; ci; git worktree add -q ../other; touch a b')
  const slow = slowHook(repo, 'pre-commit')
  const first = resultOf(`return ${opening(repo.dir)}.commit('first', { paths: ['a'] })`)
  await slow.reached()
  const handle = await repo.open()
  expect((await rejection(handle.commit('m', { paths: ['b'], timeoutMs: 50 }))).code).toBe('TIMEOUT')
  const second = handle.commit('second', { paths: ['b'] })
  const elsewhere = await new Repo(sandbox('other')).open()
  await elsewhere.apply('--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n-1\n+one\n 2\n')
  expect((await elsewhere.commit('m', { paths: ['f'] })).kind).toBe('committed')
  slow.release()
  expect([(await first).kind, (await second).kind, subjects(repo)]).toEqual([
    'committed',
    'committed',
    ['second', 'first', 'c'],
  ])
})

test.each(['pre-commit', 'reference-transaction'])(
  'a %s hook that writes through gitkeel is refused, and does not wait for its own commit',
  async (name) => {
    needs('posix')
    const inner = program(
      `await (await gitkeel.open('.')).commit('m').catch(({ code }) => fs.writeFileSync('../code', code))`,
    )
    const repo = Repo.make(`touch f; ${gitHook(name, `${process.execPath} ${inner}`)}`)
    expect([(await (await repo.open()).commit('m', { paths: ['f'] })).kind, repo.sh('cat ~/code')]).toEqual([
      'committed',
      'LOCKED',
    ])
  },
)

test('a hook is refused in the same way while a killed commit is being finished', async () => {
  const repo = Repo.make('ci; touch f')
  const { gitPath } = spyGit('[ $1 != update-ref ] || { kill -9 $PPID; exit; }')
  await host(
    `await (await gitkeel.open(...${JSON.stringify([repo.dir, { gitPath }])})).commit('m', { paths: ['f'] })`,
  ).finished
  const inner = program(
    `await (await gitkeel.open('.')).commit('m', { timeoutMs: 20000 }).catch(({ code }) => fs.writeFileSync('../code', code))`,
  )
  repo.sh(gitHook('reference-transaction', `${process.execPath} ${inner}`))
  await (await repo.open()).commit('m', { paths: [] })
  expect([subjects(repo), repo.sh('cat ~/code')]).toEqual([['m', 'c'], 'LOCKED'])
})

test('after its host was killed during a hook, nothing is committed, and a hook that outlasts the interrupt keeps its index', async () => {
  const repo = Repo.make('echo 0 | tee a > b; ci; echo agent > a')
  const slow = slowHook(repo, 'pre-commit', 'echo still here; git diff --cached --name-status > ~/seen')
  const { child, finished } = host(`await ${opening(repo.dir)}.commit('killed', { paths: ['a'] })`)
  const pid = await slow.reached()
  child.kill('SIGKILL')
  await finished
  repo.write('c')
  await (await repo.open()).commit('next', { paths: ['c'] })
  slow.release()
  await expect.poll(() => isAlive(pid)).toBe(false)
  expect([subjects(repo), repo.sh('cat ~/seen; git status -s'), locksUnder(repo.path('.git'))]).toEqual([
    ['next', 'c'],
    'M\ta\nD\tc\n M a',
    [],
  ])
})

describe('a hook that hides the user’s edits puts them back', () => {
  const HIDING = `git diff > ~/hidden; git checkout -q -- .; trap "git apply ~/hidden; exit 1" INT; trap exit TERM
    echo $$ > ~/pid; while :; do sleep 1; done`

  test.each([
    ['an abort', (handle, signal) => handle.commit('m', { paths: ['a'], signal }), (_, abort) => abort()],
    ['closing the handle', (handle) => handle.commit('m', { paths: ['a'] }), (handle) => handle.close()],
    [
      'an abort of git itself',
      (handle, signal) => handle.git(['commit', '-m', 'm', 'a'], { signal }),
      (_, abort) => abort(),
    ],
  ])('after %s', async (_, commit, stop) => {
    needs('posix')
    const repo = Repo.make(
      `echo 0 | tee a > notes; ci; echo agent > a; echo mine > notes; ${gitHook('pre-commit', HIDING)}`,
    )
    const [handle, controller] = [await repo.open(), new AbortController()]
    const stopped = rejection(commit(handle, controller.signal))
    await pidFrom(sandbox('pid'))
    await stop(handle, () => controller.abort())
    await stopped
    expect([repo.sh('cat notes a'), subjects(repo), locksUnder(repo.path('.git'))]).toEqual([
      'mine\nagent',
      ['c'],
      [],
    ])
  })
})

describe('a hook that adds a file again does not bring in the user’s line', () => {
  test.each([
    ['and changes nothing', ':', 'agent', 0],
    ['and formats the agent’s', 'sed s/agent/AGENT/ f > ~/f; cat ~/f > f', 'AGENT', 0],
    ['and goes on to change it', 'git add f; echo later >> f; exit', 'agent', 0],
    [
      'and formats it only after that',
      'git add f; sed s/agent/AGENT/ f > ~/f; cat ~/f > f; exit',
      'agent',
      0,
    ],
    ['and moves the user’s', '{ sed -n 2,10p f; echo Mine; sed 1,10d f; } > ~/f; cat ~/f > f', 'agent', 1],
    ['and formats the user’s', 'sed s/mine/MINE/ f > ~/f; cat ~/f > f', 'agent', 1],
  ])('%s', async (_, format, line, warnings) => {
    needs('gitShell')
    const { repo, handle, store } = await withStore(
      `seq 20 > f; ci; ${gitHook('pre-commit', `${format}; git add f`)}; sed -i '1i mine' f`,
    )
    const { id } = await store.create()
    repo.sh(`sed -i '21s/.*/agent/' f`)
    const result = await handle.commit('m', { patch: patchOf(await store.diff(id, { patch: true })) })
    expect([repo.sh('git show HEAD:f'), result.warnings?.length ?? 0]).toEqual([
      repo.sh(`seq 19; echo ${line}`),
      warnings,
    ])
    expect([repo.sh('git diff --cached'), repo.sh('cat f')]).toEqual(['', expect.stringMatching(/mine/i)])
  })

  test('nor their other files, when it adds everything', async () => {
    needs('gitShell')
    const repo = Repo.make(
      `echo 0 | tee a edited > gone; ci; echo 1 | tee a edited > untracked; rm gone; ${gitHook('pre-commit', 'git add -A')}`,
    )
    await (await repo.open()).commit('m', { paths: ['a'] })
    expect(repo.sh('git show --format= --name-only; git status -s')).toBe(
      'a\n M edited\n D gone\n?? untracked',
    )
  })
})

test('the message hooks get what git gives them, and can change or refuse the message', async () => {
  needs('gitShell')
  const repo = Repo.make(`touch f; ${gitHook('prepare-commit-msg', 'echo "$2 by $GIT_AUTHOR_NAME" >> "$1"')}
    ${gitHook('commit-msg', 'grep -q good "$1"')}`)
  const handle = await repo.open()
  expect((await handle.commit('bad', { paths: ['f'] })).kind).toBe('rejected')
  await handle.commit('good', { paths: ['f'] })
  expect(repo.sh('git log --format=%B')).toBe('good\nmessage by Test')
})

test('what pre-commit has formatted stays staged when the message is refused, and post-commit can read the message', async () => {
  needs('gitShell')
  const repo = Repo.make(`echo agent > f; git add f; ${gitHook('pre-commit', 'echo AGENT > f; git add f')}
    ${gitHook('commit-msg', 'exit 1')}; ${gitHook('post-commit', 'cat .git/COMMIT_EDITMSG > ~/seen')}`)
  const handle = await repo.open()
  expect((await handle.commit('bad')).kind).toBe('rejected')
  repo.sh('rm .git/hooks/commit-msg')
  await handle.commit('good')
  expect(repo.sh('git show HEAD:f; git status -s; cat ~/seen')).toBe('AGENT\ngood')
})

test('a ref that a hook refuses to move leaves the index as it was', async () => {
  needs('gitShell')
  const repo = Repo.make(
    `echo 0 > f; ci; echo 1 | tee f > new; ${gitHook('reference-transaction', 'exit 1')}`,
  )
  expect((await (await repo.open()).commit('m', { paths: ['.'] })).kind).toBe('rejected')
  expect(repo.sh('git status -s')).toBe(' M f\n?? new'.trim())
})

test('git’s maintenance follows a commit when it is due', async () => {
  const repo = Repo.make(`touch f; git config maintenance.auto true; git config maintenance.autoDetach false
    git config maintenance.gc.enabled false; git config maintenance.commit-graph.enabled true
    git config maintenance.commit-graph.auto -1`)
  await (await repo.open()).commit('m', { paths: ['f'] })
  const chain = repo.path('.git/objects/info/commit-graphs/commit-graph-chain')
  expect(existsSync(chain) && readFileSync(chain).length > 0).toBe(true)
})
