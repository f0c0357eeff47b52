import { describe, expect, test } from 'vitest'
import { GITHUB_URL, mockGitHub } from '../support/github'
import { has } from '../support/needs'
import { rejection, spyGit } from '../support/processes'
import { cloned, installHook, projectOf, subjects, withRemote } from '../support/project'

const PROPOSAL = { title: '--web "A title"', body: '@file\n$(id)' }

async function onGitHub(options?) {
  const setUp = withRemote()
  const github = await mockGitHub(setUp.remote)
  const { start } = await projectOf({ kind: 'clone', url: GITHUB_URL }, 'project', options)
  return { ...setUp, github, start, task: await start('t', 'echo 2 > g') }
}

describe.runIf(has.gh)('with gh', () => {
  test('propose pushes and opens once, and review follows the pull request', async () => {
    const { remote, advance, github, task } = await onGitHub()
    expect(await task.review()).toEqual({ kind: 'none' })
    const opened = await task.propose({ ...PROPOSAL, draft: true })
    const { url } = github.pulls[0]
    expect(opened).toEqual({ kind: 'opened', url })
    expect(github.pulls).toMatchObject([
      { ...PROPOSAL, isDraft: true, headRefName: task.branch, baseRefName: 'main' },
    ])

    advance('echo 1 > more')
    await task.sync()
    expect([await task.propose(PROPOSAL), await task.review()]).toEqual([
      { kind: 'existing', url },
      { kind: 'open', url },
    ])
    expect(remote.sh(`git rev-parse ${task.branch}`)).toBe(task.at.sh('git rev-parse HEAD'))
    github.pulls[0].state = 'CLOSED'
    expect([await task.waitForReview(), await task.remove()]).toEqual([
      { kind: 'closed', url },
      { kind: 'kept', reason: 'unlanded' },
    ])
    await task.remove({ discard: true })
    expect(remote.sh('git branch')).toBe('* main')
  })

  test('after a squash on GitHub nothing is opened twice, and the next subtask gets its own', async () => {
    const { advance, github, task } = await onGitHub()
    const { url } = await task.propose(PROPOSAL)
    const [headRefOid, oid] = [task.at.sh('git rev-parse HEAD'), advance('echo 2 > g')]
    advance('echo 3 > g')
    const merge = () => Object.assign(github.pulls[0], { state: 'MERGED', headRefOid, mergeCommit: { oid } })
    expect(await task.waitForReview({ pollMs: 1, remindMs: 0, onReminder: merge })).toEqual({
      kind: 'merged',
      url,
    })
    expect([await task.propose(PROPOSAL), await task.land()]).toEqual([
      { kind: 'existing', url },
      { kind: 'alreadyLanded' },
    ])

    task.at.sh('echo 1 > next; git add next; git commit -qm next')
    await task.sync()
    expect([subjects(task.at, 'origin/main..'), await task.propose(PROPOSAL)]).toEqual([
      ['next'],
      { kind: 'opened', url: github.pulls[1].url },
    ])
  })

  test('someone else’s commit on the branch is never overwritten or deleted', async () => {
    const { remote, person, task } = await onGitHub()
    await task.propose(PROPOSAL)
    const theirs = person.sh(
      `git fetch -q; git switch -q ${task.branch}; echo 1 > review; ci; git push -q; git rev-parse HEAD`,
    )
    task.at.sh('git fetch -q origin; git commit -q --amend -m other')
    expect(await task.propose(PROPOSAL)).toEqual({ kind: 'blocked', reason: 'branchMoved', paths: [] })
    await task.remove({ discard: true })
    expect(remote.sh(`git rev-parse ${task.branch}`)).toBe(theirs)
  })

  test('nor one that arrives just before the push', async () => {
    const { gitPath } = spyGit('[ "$1" != push ] || $REAL_GIT --git-dir ~/remote.git branch t/task main')
    const { task } = await onGitHub({ gitPath })
    expect(await task.propose(PROPOSAL)).toMatchObject({ kind: 'blocked', reason: 'branchMoved' })
  })

  test('a lost answer, a bad login and an outage are told apart', async () => {
    const { github, task } = await onGitHub()
    github.failure = 401
    expect(await task.propose(PROPOSAL)).toMatchObject({ kind: 'unavailable', reason: 'auth' })
    Object.assign(github, { failure: undefined, losesAnswer: true })
    expect([(await task.propose(PROPOSAL)).kind, github.pulls.length]).toEqual(['existing', 1])
    github.failure = 503
    expect(await task.review()).toMatchObject({ kind: 'unavailable', reason: 'network' })
    const recover = () => Object.assign(github, { failure: 401 })
    expect(await task.waitForReview({ pollMs: 1, remindMs: 0, onReminder: recover })).toMatchObject({
      reason: 'auth',
    })
  })
})

test('without gh the branch is still pushed', async () => {
  const { gitPath } = spyGit()
  const { remote, task } = await onGitHub({ gitPath, env: { PATH: '/nowhere' } })
  expect(await task.propose(PROPOSAL)).toMatchObject({ kind: 'unavailable', reason: 'noGh' })
  expect(subjects(remote, task.branch)).toEqual(['t', 'c'])
})

test('a remote’s hook can refuse the branch', async () => {
  const { remote, start } = await cloned()
  remote.sh(installHook('hooks/update', 'exit 1'))
  expect(await (await start('t', 'echo 2 > g')).propose(PROPOSAL)).toMatchObject({
    kind: 'rejected',
    by: 'remote',
  })
})

describe('waitForReview with no pull request', () => {
  test('reminds, escalates, and sees a merge made by hand', async () => {
    const { advance, start } = await cloned()
    const [task, reminders] = [await start('t', 'echo 2 > g'), []]
    const onReminder = (reminder) => {
      if (reminder.escalated && !reminders.some(({ escalated }) => escalated)) advance('echo 2 > g')
      reminders.push(reminder)
    }
    expect(await task.waitForReview({ pollMs: 20, remindMs: 50, escalateMs: 300, onReminder })).toEqual({
      kind: 'merged',
      url: '',
    })
    expect(reminders.at(-1).escalated).toBe(true)
    for (const { waitedMs, escalated } of reminders)
      expect(waitedMs).toBeGreaterThanOrEqual(escalated ? 300 : 50)
  })

  test('ends on an abort or a close', async () => {
    const [task, controller] = [await (await cloned()).start('t', 'echo 2 > g'), new AbortController()]
    expect(
      await rejection(
        task.waitForReview({
          signal: controller.signal,
          remindMs: 1,
          onReminder: () => controller.abort('stop'),
        }),
      ),
    ).toBe('stop')
    expect((await rejection(task.waitForReview({ pollMs: -1 }))).code).toBe('INVALID_ARGUMENT')
    expect((await rejection(task.waitForReview({ remindMs: 1, onReminder: () => task.close() }))).code).toBe(
      'CLOSED',
    )
  })
})
