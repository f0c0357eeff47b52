// What becomes of children when their host dies, and of the jobs that a hook leaves.
import { existsSync, writeFileSync } from 'node:fs'
import { runGit } from 'gitkeel'
import { beforeEach, expect, test } from 'vitest'
import { needs } from '../support/needs'
import { host, isAlive, opening, pidFrom, script } from '../support/processes'
import { gitHook } from '../support/project'
import { Repo, sandbox } from '../support/repo'

beforeEach(() => needs('posix'))

const expectGone = (pids) => expect.poll(() => pids.filter(isAlive), { timeout: 20_000 }).toEqual([])

test.each(['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGKILL'])(
  '%s still ends the host, and its groups with it',
  async (signal) => {
    const parent = (name) =>
      script(`sleep 600 & echo $! > ${sandbox(name)}; echo $$ > ${sandbox(`${name}-own`)}; wait`)
    const { child, finished } = host(`await gitkeel.run('true', [])
    await gitkeel.spawn('${parent('a')}', []); await gitkeel.run('true', []); await gitkeel.run('${parent('b')}', [])`)
    const pids = await Promise.all(['a', 'a-own', 'b', 'b-own'].map((name) => pidFrom(sandbox(name))))
    child.kill(signal)
    expect(await finished).toMatchObject({ signal })
    await expectGone(pids)
  },
)

test('a child that ignores TERM is killed after its grace', async () => {
  const { child } = host(
    `await gitkeel.run('${script(`trap '' TERM; echo $$ > ${sandbox('pid')}; exec sleep 600`)}', [])`,
  )
  const pid = await pidFrom(sandbox('pid'))
  child.kill('SIGKILL')
  await expectGone([pid])
})

test.each([
  ['commit', "commit('m', { paths: ['a'] })"],
  ['git', "git(['commit', '-am', 'm'])"],
])('a kill during repo.%s interrupts the hook, and strands no lock', async (_, call) => {
  const hook = script(`trap 'echo cleaning >&2; touch ${sandbox('cleaned')}; exit 1' INT
    echo $$ > ${sandbox('pid')}; while sleep 0.05; do :; done; sleep 600`)
  const repo = Repo.make(`echo 1 > a; ci; echo 2 > a; ${gitHook('pre-commit', `exec ${hook}`)}`)
  const { child } = host(`await ${opening(repo.dir)}.${call}`)
  const pid = await pidFrom(sandbox('pid'))
  child.kill('SIGKILL')
  await expectGone([pid])
  await expect.poll(() => existsSync(repo.path('.git/index.lock'))).toBe(false)
  expect([existsSync(sandbox('cleaned')), repo.sh('git rev-list --count HEAD')]).toEqual([true, '1'])
})

/** A hook's job that waits to be let go, and then writes to the hook's own output. */
const job = () =>
  script(`echo $$ > ${sandbox('pid')}; until [ -e ${sandbox('go')} ]; do sleep 0.02; done
    echo late >&2 && touch ${sandbox('done')}`)

test.each([
  ['commit', "commit('m', { paths: ['a'] })"],
  ['git', "git(['commit', '-am', 'm'])"],
])("a hook's background job outlives repo.%s, and the host", async (_, call) => {
  const repo = Repo.make(`echo 1 > a; ci; echo 2 > a; ${gitHook('post-commit', `${job()} &`)}`)
  expect(await host(`await ${opening(repo.dir)}.${call}`).finished).toMatchObject({ code: 0 })
  await pidFrom(sandbox('pid'))
  writeFileSync(sandbox('go'), '')
  await expect.poll(() => existsSync(sandbox('done'))).toBe(true)
})

test('a git that fails takes its jobs with it', async () => {
  const hook = `${job()} & until [ -s ${sandbox('pid')} ]; do sleep 0.02; done; exit 1`
  const repo = Repo.make(`echo 1 > a; ci; ${gitHook('pre-commit', hook)}`)
  expect(await runGit(['commit', '--allow-empty', '-m', 'm'], { cwd: repo.dir })).toMatchObject({
    exitCode: 1,
  })
  expect(isAlive(await pidFrom(sandbox('pid')))).toBe(false)
})
