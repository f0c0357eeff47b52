import { beforeEach, expect, test } from 'vitest'
import { needs } from '../support/needs'
import { start } from '../support/processes'
import { projectOf, SEED, subjects } from '../support/project'
import { Repo, sandbox } from '../support/repo'

// The example runs its commands in sh.
beforeEach(() => needs('posix'))

const ROOT = `${import.meta.dirname}/../..`
const agent = (repo, ...commands) =>
  start(`${ROOT}/node_modules/.bin/bun`, [
    `${ROOT}/examples/agent.mts`,
    repo.dir,
    sandbox('workspaces'),
    ...commands,
  ]).finished

test('the example agent undoes a failed turn, and lands the rest', async () => {
  const repo = Repo.make(SEED)
  const { code, stdout, stderr } = await agent(repo, 'seq 3 > new; : > g', 'rm f; touch junk; false')
  expect([code, stderr]).toEqual([0, ''])
  expect(stdout).toContain('failed, so 2 files were put back')
  expect(stdout.match(/^\[.*/gm).at(-1)).toBe('[example/run-some-commands] 2 files +3 -1')
  expect(stdout).toMatch(/committed\nlanded\nremoved\n$/)
  expect([subjects(repo), repo.sh('ls')]).toEqual([['Run some commands', 'c'], 'f\ng\nnew'])
})

test('it builds its prompt, shows its review, and lands all but the hunk that it rejects', async () => {
  const repo = Repo.make(`echo Be brief. > AGENTS.md; ${SEED}`)
  const { code, stdout, stderr } = await agent(repo, `sed 's/^2$/kept/; s/^18/debugger/' f > new; mv new f`)
  expect([code, stderr]).toEqual([0, ''])
  expect(stdout).toContain('{"base":"main","recent":["c"],"remotes":[],"rules":"Be brief.\\n"}')
  expect(stdout).toMatch(/^-2\n\+kept$[^]*^rejecting "f" at line 15: applied$/m)
  expect(repo.lines('git diff -U0 HEAD~').slice(-3)).toEqual(['@@ -2 +2 @@', '-2', '+kept'])
})

test('it lands nothing after a command has planted a hook', async () => {
  const repo = Repo.make(SEED)
  const { code, stdout } = await agent(repo, 'touch new $(git rev-parse --git-path hooks)/pre-commit')
  expect([code, subjects(repo)]).toEqual([1, ['c']])
  expect(stdout).toContain('deny: Hook "pre-commit" was added')
})

test('it resolves a conflict with a base that has moved', async () => {
  const repo = Repo.make(SEED)
  const { start: startTask } = await projectOf({ kind: 'link', path: repo.dir }, 'workspaces')
  await (await startTask('example', 'echo mine > g')).close()
  repo.sh('echo theirs > g; ci')
  process.env.RESOLVE = 'echo both > "$1"'
  expect((await agent(repo, 'true')).stdout).toMatch(/landed\nremoved\n$/)
  expect(repo.sh('cat g')).toBe('both')
})
