// A commit while a merge, a rebase or another operation of git's has stopped.
import { existsSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { needs } from '../support/needs'
import { subjects } from '../support/project'
import { CONFLICTS, DIVERGED, Repo } from '../support/repo'

const RESOLVE = 'echo both > f; git add f'
const blocked = (...paths) => ({ kind: 'blocked', reason: 'operationInProgress', paths })

describe('concludes as `git commit` does', () => {
  const stateOf = (repo) => [
    repo.sh(
      'git rev-parse HEAD; git reflog -1 --format=%gs; git status; git stash list; git ls-files --resolve-undo',
    ),
    [
      'MERGE_HEAD',
      'MERGE_MSG',
      'MERGE_MODE',
      'SQUASH_MSG',
      'CHERRY_PICK_HEAD',
      'REVERT_HEAD',
      'sequencer',
    ].filter((name) => existsSync(repo.path('.git', name))),
  ]

  test.each([
    ['a merge', `git merge other || :; ${RESOLVE}`],
    ['a merge that keeps only our side', 'git merge --no-commit -s ours other'],
    [
      'a merge that has put edits away',
      `echo 1 > g; ci; echo mine > g; git merge --autostash other || :; ${RESOLVE}`,
    ],
    [
      'a squash that has put edits away',
      `echo 1 > g; ci; echo mine > g; git merge --squash --autostash other || :; ${RESOLVE}`,
    ],
    [
      'a merge of two branches that both contain ours',
      'git switch -qc p; touch p; ci; git switch -qc q main; touch q; ci; git switch -q main; git merge --no-commit p q',
    ],
    [
      'a merge that could have been a fast-forward',
      'git switch -qc p; touch p; ci; git switch -q main; git merge --no-commit --no-ff p',
    ],
    ['a squash', `git merge --squash other || :; ${RESOLVE}`],
    [
      'a cherry-pick, with its author',
      `git switch -q other; git commit -q --amend --no-edit --author 'O <o@example.invalid>'; git switch -q main
       git cherry-pick other || :; ${RESOLVE}`,
    ],
    [
      'one cherry-pick of several',
      `git switch -q other; touch g; ci; git switch -q main; git cherry-pick main..other || :; ${RESOLVE}`,
    ],
    ['a revert', `echo later > f; ci; git revert HEAD~ || :; ${RESOLVE}`],
  ])('%s', async (name, stop) => {
    if (name.includes('two branches')) needs('gitScripts')
    Object.assign(process.env, {
      GIT_AUTHOR_DATE: '@1700000000 +0000',
      GIT_COMMITTER_DATE: '@1700000000 +0000',
    })
    const [ours, gits] = ['ours', 'gits'].map((folder) => Repo.make(`${DIVERGED}; ${stop}`, { name: folder }))
    gits.sh('git commit -qm m')
    expect((await (await ours.open()).commit('m')).kind).toBe('committed')
    expect(stateOf(ours)).toEqual(stateOf(gits))
  })
})

test('a merge blocks it while a path is unmerged, and always blocks a commit of only some changes', async () => {
  const repo = Repo.make(CONFLICTS)
  const handle = await repo.open()
  for (const options of [{}, { paths: ['uu'] }])
    expect(await handle.commit('m', options)).toEqual({ ...blocked(), paths: expect.arrayContaining(['uu']) })
  repo.sh('git add -A')
  const patch = `${repo.sh('git diff --cached uu')}\n`
  for (const options of [{ paths: ['uu'] }, { patch }])
    expect(await handle.commit('m', options)).toEqual(blocked())
})

test('a rebase that has stopped at a conflict goes on after it', async () => {
  const repo = Repo.make(`${DIVERGED}; touch g; ci; git rebase other || :; ${RESOLVE}`)
  expect((await (await repo.open()).commit('resolved')).kind).toBe('committed')
  repo.sh('git rebase --continue')
  expect([subjects(repo), repo.sh('git status -s; cat f')]).toEqual([['c', 'resolved', 'c', 'c'], 'both'])
})

test.each([
  ['paths', () => ({ paths: ['new'] })],
  ['a patch', () => ({ patch: '--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+1\n' })],
])('%s can be committed where a rebase has stopped for an edit', async (_, options) => {
  needs('gitShell')
  const repo = Repo.make(
    `ci; touch a; ci; touch b; ci; git rebase -x 'test -e new' HEAD~2 || :; echo 1 > new`,
  )
  expect((await (await repo.open()).commit('between', options())).kind).toBe('committed')
  repo.sh('git rebase --continue')
  expect(subjects(repo)).toEqual(['c', 'between', 'c', 'c'])
})

test('a bisection does not block it', async () => {
  needs('gitScripts')
  const repo = Repo.make('ci; ci; ci; git bisect start HEAD HEAD~2; touch f')
  expect((await (await repo.open()).commit('m', { paths: ['f'] })).kind).toBe('committed')
})
