// Landings of one project take turns.
import { expect, test } from 'vitest'
import { hostedProject } from '../support/faults'
import { spyGit } from '../support/processes'
import { cloned, linked, projectOf, SEED, subjects, withRemote } from '../support/project'
import { Repo, sandbox } from '../support/repo'

test.each([
  ['a remote', () => cloned()],
  ['a local base', () => linked(`${SEED}; git switch -q --detach`)],
])('many at once on %s each take one attempt', async (_, setUp) => {
  const { start } = await setUp()
  const tasks = await Promise.all([...'abcdef'].map((id) => start(id, `echo 1 > ${id}-file`)))
  const results = await Promise.all(tasks.map((task) => task.land()))
  expect(results.map(({ kind, attempts }) => `${kind} ${attempts}`)).toEqual(Array(6).fill('landed 1'))
})

test('so do those of several processes', async () => {
  const { remote } = withRemote()
  const hosts = [...'abc'].map((id) => [
    id,
    hostedProject(sandbox('project'), { kind: 'clone', url: remote.dir }, {}),
  ])
  for (const [id, host] of hosts) {
    await host.call(id, 'start')
    new Repo(sandbox('project/tasks', id)).sh(`echo 1 > ${id}-file; ci`)
  }
  const results = await Promise.all(hosts.map(([id, host]) => host.call(id, 'land')))
  expect(results.map(({ attempts }) => attempts)).toEqual([1, 1, 1])
  await Promise.all(hosts.map(([, host]) => host.stop()))
})

test('a verify that never ends does not hold the others up', async () => {
  const { remote, start } = await cloned()
  const [stuck, other] = [await start('stuck', 'echo 1 > a'), await start('other', 'echo 1 > b')]
  const controller = new AbortController()
  let landing
  await new Promise((isVerifying) => {
    const verify = () => new Promise(isVerifying)
    landing = stuck.land({ verify, signal: controller.signal }).catch((reason) => reason)
  })
  expect((await other.land({ strategy: 'rebase' })).kind).toBe('landed')
  controller.abort('stop')
  expect([await landing, subjects(remote)]).toEqual(['stop', ['other', 'c']])
})

test('a landing runs no more gits for the task’s earlier ones', async () => {
  const git = spyGit()
  const source = { kind: 'clone', url: withRemote().remote.dir }
  const task = await (await projectOf(source, 'project', { gitPath: git.gitPath })).start('t')
  const counts = []
  for (let round = 0; round < 8; round++) {
    task.at.sh(`echo ${round} > g; ci`)
    git.reset()
    await task.land()
    counts.push(git.calls().length)
  }
  expect(counts.at(-1)).toBe(counts[2])
})
