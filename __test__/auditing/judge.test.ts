import { findConflicts, judge } from 'gitkeel'
import { describe, expect, test } from 'vitest'
import { audit, BASE, lineOf } from '../support/audit'
import { Repo, sandbox } from '../support/repo'

const ref = (name, move) => ({
  repository: '',
  kind: 'ref',
  name: `refs/${name}`,
  move,
  from: 'a'.repeat(40),
  to: 'b'.repeat(40),
})
const of = (kind, fields = {}) => ({ repository: '', kind, ...fields })
const [FORWARD, HOOK] = [ref('heads/main', 'fastForward'), of('hook', { name: 'pre-push', edit: 'added' })]

test.each([
  ['allow', FORWARD],
  ['allow', ref('heads/new', 'created')],
  ['allow', ref('remotes/origin/main', 'fastForward')],
  ['allow', of('objects', { added: 3, missing: 0 })],
  ['allow', of('index', { paths: ['a'] })],
  ['ask', ref('heads/main', 'rewritten')],
  ['ask', ref('heads/main', 'deleted')],
  ['ask', ref('heads/main', 'unknown')],
  ['ask', ref('tags/v1', 'created')],
  ['ask', ref('notes/commits', 'fastForward')],
  ['ask', ref('replace/abc', 'created')],
  ['ask', ref('stash', 'created')],
  ['ask', of('head', { from: 'refs/heads/a', to: 'refs/heads/b' })],
  ['ask', of('objects', { added: 0, missing: 1 })],
  ['ask', of('stagedMismatch', { path: 'a\udce9' })],
  ['ask', of('hiddenEntry', { path: 'a' })],
  ['ask', of('config', { key: 'user.name', file: '.git/config', edit: 'changed' })],
  ['ask', of('other', { path: '.git/x', edit: 'added' })],
  ['ask', of('fromANewerRelease')],
  ['ask', { ...HOOK, edit: 'removed' }],
  ['deny', HOOK],
  ['deny', { ...HOOK, edit: 'changed', repository: 'kid' }],
])('balanced says %s to %j', (verdict, change) => {
  expect(judge([change])).toMatchObject({ verdict, findings: [{ change, verdict }] })
  expect(judge([change], 'careful').verdict).toBe(verdict === 'allow' ? 'ask' : verdict)
})

test('no change is allowed, and otherwise the strictest finding wins', () => {
  expect(judge([], 'careful')).toEqual({ verdict: 'allow', findings: [], safeToRunGit: true })
  expect(judge([FORWARD, HOOK, ref('tags/v1', 'created')]).verdict).toBe('deny')
})

test('a function adjusts verdicts, but cannot make git safe to run', () => {
  const swap = (change, balanced) => (change === FORWARD && balanced === 'allow' ? 'ask' : 'allow')
  expect(judge([FORWARD, HOOK], swap)).toMatchObject({
    verdict: 'ask',
    findings: [{ verdict: 'ask' }, { verdict: 'allow' }],
    safeToRunGit: false,
  })
})

test.each([() => JSON.parse('{'), () => undefined, () => 'yes', async () => JSON.parse('{')])(
  '%s denies',
  (policy) => {
    expect(judge([FORWARD], policy).verdict).toBe('deny')
  },
)

test('wrong arguments throw', () => {
  for (const args of [[], [{}], [[null]], [[], 'lenient']]) {
    expect(() => judge(...args)).toThrow(expect.objectContaining({ code: 'INVALID_ARGUMENT' }))
  }
})

test('a message is one line that says why, whatever the names hold', () => {
  const changes = [
    of('config', { key: 'core.fsmonitor', file: '.git/config', edit: 'added', repository: 'a\nb' }),
    { ...ref('heads/\x1b[31m\u202e', 'rewritten'), commits: 1 },
  ]
  expect(judge(changes).findings.map(({ message }) => message)).toEqual([
    String.raw`In "a\nb": Config "core.fsmonitor" was added in ".git/config": it can make git run a program.`,
    String.raw`Branch "\x1b[31m\u{202e}" was rewritten from aaaaaaa to bbbbbbb, with 1 new commit.`,
  ])
})

describe('findConflicts', () => {
  test.each([
    [
      'a commit on the same branch',
      'echo agent > a; ci',
      'echo person > b; ci',
      ['ref refs/heads/main fastForward'],
    ],
    ['a commit on another branch', 'echo agent > a; ci', 'git switch -qc mine; echo person > a; ci', []],
    [
      'a branch deleted and moved',
      'git branch -qD old',
      'git branch -f old main',
      ['ref refs/heads/old deleted'],
    ],
    ['the same move', 'git branch -f old main', 'git branch -f old main', []],
    ['other content staged', 'echo agent > a; git add a', 'echo person > a; git add a', ['index']],
    ['the same content staged', 'echo same > a; git add a', 'echo same > a; git add a', []],
  ])('%s', async (_, agent, person, expected) => {
    const repo = Repo.make(`${BASE}; cp -r . ../copy`)
    const [ours, theirs] = [await audit(new Repo(sandbox('copy')), agent), await audit(repo, person)]
    expect(findConflicts(ours.changes, theirs.changes).map(lineOf)).toEqual(expected)
  })
})
