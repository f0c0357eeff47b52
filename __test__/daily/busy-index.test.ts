// An editor's `git status` takes the index's lock between two steps of a merge.
import { describe, expect, test } from 'vitest'
import { spyGit } from '../support/processes'
import { gitHook, subjects } from '../support/project'
import { brief, Repo } from '../support/repo'

const PARTED = `echo 0 | tee mine theirs gone edited; ci; git switch -qc other; echo 1 | tee theirs added; rm gone; ci
  git switch -q main; git branch -qu other`
const OWN_COMMIT = 'echo 1 > mine; ci'

/** The hook locks the index the first time that `condition` holds. */
const lockingHook = (name, condition) =>
  gitHook(name, `if ${condition} && mkdir .git/locked 2>/dev/null; then touch .git/index.lock; fi`)
const unlockingGit = () =>
  spyGit('case $1 in merge|rebase) $REAL_GIT "$@"; code=$?; rm -f .git/index.lock; exit $code; esac').gitPath
const MOMENTS = {
  'before the files are merged': lockingHook(
    'reference-transaction',
    '[ $1 = committed ] && grep -q ORIG_HEAD',
  ),
  'after the files are merged': lockingHook('post-index-change', '[ -e added ]'),
}

describe.each(Object.entries(MOMENTS))('a lock %s', (_, hook) => {
  test.each([
    ['merge', OWN_COMMIT, []],
    ['merge', ':', []],
    ['merge', `${OWN_COMMIT}; echo 1 > edited`, ['.M edited']],
    ['merge', `${OWN_COMMIT}; echo 1 > edited; git config merge.autostash true`, ['.M edited']],
    ['pull', `${OWN_COMMIT}; echo 1 > edited`, ['.M edited']],
  ])('does not stop a %s after %s', async (call, setUp, left) => {
    const repo = Repo.make(`${PARTED}; ${setUp}; ${hook}`)
    const handle = await repo.open({ gitPath: unlockingGit() })
    expect(await (call === 'pull' ? handle.pull() : handle.merge('other'))).toMatchObject({ kind: 'done' })
    expect(brief(await handle.status())).toEqual(left)
    expect([subjects(repo, 'main..other'), repo.sh('git stash list; rm -r .git/locked')]).toEqual([[''], ''])
    expect(repo.sh('git show HEAD:theirs HEAD:added; git ls-files gone')).toBe('1\n1')
  })
})

test('a merge that someone else opens just before stays open', async () => {
  const repo = Repo.make(
    `${PARTED}; git switch -qc third; echo 1 > third; ci; git switch -q main; ${OWN_COMMIT}`,
  )
  const { gitPath } = spyGit('[ "$1" != merge ] || $REAL_GIT merge -q --no-commit third')
  await expect((await repo.open({ gitPath })).merge('other')).rejects.toMatchObject({ code: 'GIT_FAILED' })
  expect(repo.sh('git rev-parse MERGE_HEAD')).toBe(repo.sh('git rev-parse third'))
})

test.each([
  ['part', 'theirs', ['M. theirs']],
  ['all', '--no-overlay .', ['A. added', 'D. gone', 'M. theirs']],
])(
  'a fast-forward of a locked branch leaves staged what the user had staged: %s of it',
  async (_, paths, left) => {
    const repo = Repo.make(`${PARTED}; git checkout -q other ${paths}; touch .git/refs/heads/main.lock`)
    const handle = await repo.open()
    await expect(handle.merge('other')).rejects.toMatchObject({ code: 'LOCKED' })
    expect(brief(await handle.status())).toEqual(left)
  },
)
