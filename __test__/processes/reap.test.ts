// Every reap here names only directories that the test made. Those that must be refused are dry runs.
import { spawn } from 'node:child_process'
import { mkdirSync, rmSync, symlinkSync } from 'node:fs'
import { reap } from 'gitkeel'
import { beforeEach, expect, onTestFinished, test } from 'vitest'
import { has, needs } from '../support/needs'
import { host, isAlive, pidFrom } from '../support/processes'
import { sandbox } from '../support/repo'

// The children here are sh scripts.
beforeEach(() => needs('posix'))

let started = 0

/** Starts a process with no terminal in `dir`, and resolves with the pid that `command` writes to $PID. */
function startIn(dir, command = 'echo $$ > $PID; exec sleep 600') {
  const [cwd, PID] = [sandbox(dir), sandbox(`pid-${started++}`)]
  mkdirSync(cwd, { recursive: true })
  const child = spawn('sh', ['-c', command], {
    cwd,
    detached: true,
    stdio: 'ignore',
    env: { ...process.env, PID },
  })
  onTestFinished(() => void child.kill('SIGKILL'))
  return pidFrom(PID)
}

const fates = ({ ended }) => Object.fromEntries(ended.map(({ pid, how }) => [pid, how]))

test('ends what works in or under the directories, by whole components, and never by command line', async () => {
  const inside = [await startIn('work'), await startIn('work/deep/er'), await startIn('second')]
  const outside = [
    await startIn('workshop'),
    await startIn('else', `echo $$ > $PID; exec tail -F ${sandbox('work/log')}`),
    await startIn('work (deleted)'),
  ]
  const result = await reap([sandbox('work'), sandbox('second/'), sandbox('never-was')])
  expect([fates(result), result.spared]).toEqual([
    Object.fromEntries(inside.map((pid) => [pid, 'terminated'])),
    [],
  ])
  expect(result.ended[0].command).toContain('sleep')
  expect([...inside, ...outside].map(isAlive)).toEqual([false, false, false, true, true, true])
})

test.runIf(has.linux)('finds a deleted directory, also through a symlink', async () => {
  const pid = await startIn('real/work/sub')
  symlinkSync('real', sandbox('link'))
  rmSync(sandbox('real/work'), { recursive: true })
  expect(fates(await reap([sandbox('link/work')]))).toEqual({ [pid]: 'terminated' })
})

test("takes a match's descendants, wherever they work", async () => {
  const pid = await startIn('work', `(cd ../tmp; exec sh -c 'echo $$ > $PID; exec sleep 600') & wait`)
  expect(Object.keys(fates(await reap([sandbox('work')])))).toHaveLength(2)
  expect(isAlive(pid)).toBe(false)
})

test('continues a stopped process, kills one that ignores TERM, and follows what one starts as it ends', async () => {
  const stopped = await startIn(
    'work',
    `trap 'sleep 600 & echo $! > ../heir; exit' TERM; echo $$ > $PID; while :; do sleep 600 & wait; done`,
  )
  const stubborn = await startIn('work', `trap '' TERM; echo $$ > $PID; exec sleep 600`)
  process.kill(stopped, 'SIGSTOP')
  expect(fates(await reap([sandbox('work')], { graceMs: 1000 }))).toMatchObject({
    [stopped]: 'terminated',
    [stubborn]: 'killed',
  })
  expect([stopped, stubborn, await pidFrom(sandbox('heir'))].map(isAlive)).toEqual([false, false, false])
})

test('a dry run and an empty list signal nothing', async () => {
  const pid = await startIn('work')
  expect(fates(await reap([sandbox('work')], { dryRun: true }))).toEqual({ [pid]: 'planned' })
  expect([await reap([]), isAlive(pid)]).toEqual([{ ended: [], spared: [] }, true])
})

test('spares the young, until they are old enough', async () => {
  const pid = await startIn('work')
  expect(await reap([sandbox('work')], { minAgeMs: 600_000 })).toEqual({
    ended: [],
    spared: [{ pid, reason: 'young' }],
  })
  await expect
    .poll(() => reap([sandbox('work')], { minAgeMs: 200 }).then(fates))
    .toEqual({ [pid]: 'terminated' })
})

test('spares itself and its ancestors, and leaves its own child elsewhere alone', async () => {
  mkdirSync(sandbox('work'))
  const { child, finished } = host(
    `const elsewhere = await gitkeel.spawn('sleep', ['600'], { cwd: '../tmp' })
    console.log(JSON.stringify({ pid: process.pid, ...(await gitkeel.reap(['.'])) })); await elsewhere.stop()`,
    ['sh', '-c', `cd ${sandbox('work')}; "$@"; exit`, 'sh'],
  )
  const { pid, ended, spared } = JSON.parse((await finished).stdout)
  expect(ended).toEqual([])
  expect(new Set(spared)).toEqual(
    new Set([
      { pid: child.pid, reason: 'ancestor' },
      { pid, reason: 'self' },
    ]),
  )
})

test.runIf(has.linux)('spares a process with a terminal', async () => {
  mkdirSync(sandbox('work'))
  const pid = await startIn('else', `exec script -qc 'cd ../work; echo $$ > $PID; exec sleep 600' /dev/null`)
  expect(await reap([sandbox('work')])).toEqual({ ended: [], spared: [{ pid, reason: 'terminal' }] })
})

test.runIf(has.linux)('spares the holder of a terminal that is in use, and its parent', async () => {
  const inner = `cd /; echo \\$\\$ > $PID; exec sleep 600`
  const user = await startIn('work', `script -qc "${inner}" /dev/null; :`)
  const { ended, spared } = await reap([sandbox('work')])
  expect([ended, spared.map(({ reason }) => reason), isAlive(user)]).toEqual([
    [],
    ['terminal', 'terminal'],
    true,
  ])
})

test.runIf(has.linux && has.root)("spares another user's process", async () => {
  const pid = await startIn(
    'work',
    `exec setpriv --reuid 65534 --regid 65534 --clear-groups sh -c 'echo $$; exec sleep 600' > $PID`,
  )
  expect(await reap([sandbox('work')])).toEqual({ ended: [], spared: [{ pid, reason: 'otherUser' }] })
})

test('refuses the root and the home directory, however they are spelled', async () => {
  symlinkSync(sandbox(), sandbox('tmp/alias'))
  for (const dir of ['/', '/.', sandbox(), sandbox('missing/..'), sandbox('tmp/alias'), sandbox('..')]) {
    await expect(reap([sandbox('work'), dir], { dryRun: true })).rejects.toMatchObject({
      code: 'INVALID_ARGUMENT',
      message: expect.stringContaining('Refusing'),
    })
  }
  for (const dirs of [[''], sandbox('work'), [5], undefined]) {
    await expect(reap(dirs, { dryRun: true })).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' })
  }
})
