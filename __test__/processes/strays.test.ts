// Descendants that leave the process group, and what is left after many runs.
import { spawn as nodeSpawn } from 'node:child_process'
import { existsSync } from 'node:fs'
import { run, runGit, spawn } from 'gitkeel'
import { describe, expect, onTestFinished, test } from 'vitest'
import { has } from '../support/needs'
import { host, isAlive, lines, pidFrom, program, script } from '../support/processes'
import { sandbox } from '../support/repo'

const QUIET = '</dev/null >/dev/null 2>&1'
const UNTIL_STARTED = 'until [ -s pid ]; do sleep 0.01; done'
const daemon = (before = '') => script(`${before}\necho $$ > pid; while :; do sleep 600 & wait; done`)
const bash = (command, options = {}) => run('bash', ['-c', command], { cwd: sandbox(), ...options })

describe.runIf(has.linux)('an escapee', () => {
  test.each([
    ['setsid', () => `setsid ${daemon()} ${QUIET} &`],
    ['a double fork', () => `(setsid -f ${daemon()} ${QUIET} &) &`],
    ['job control, with no environment', () => `set -m; env -i ${daemon()} ${QUIET} &`],
    ['setsid with no environment, but holding stdout', () => `env -i setsid ${daemon()} &`],
    [
      'setsid, long before the run ends',
      () => `setsid ${daemon()} ${QUIET} & for n in $(seq 600); do /bin/true; done;`,
    ],
    ['setsid, ignoring TERM', () => `setsid ${daemon("trap '' TERM")} ${QUIET} &`],
  ])('by %s is ended on a clean exit', async (_, escape) => {
    expect((await bash(`${escape()} ${UNTIL_STARTED}`, { graceMs: 200 })).exitCode).toBe(0)
    expect(isAlive(await pidFrom(sandbox('pid')))).toBe(false)
  })

  test('that is still starting when the run ends is found', async () => {
    for (let round = 0; round < 150; round++) {
      const pid = Number((await bash(`setsid sleep 20 ${QUIET} & echo $!`)).stdout)
      expect({ round, alive: existsSync(`/proc/${pid}`) && isAlive(pid) }).toEqual({ round, alive: false })
    }
  })

  test('known only through its parent gets one TERM, even if stopped, when a child is stopped', async () => {
    const polite = daemon(`trap 'echo term >> signals' TERM`)
    await using child = await spawn('sh', ['-c', `env -i setsid ${polite} ${QUIET} & wait`], {
      cwd: sandbox(),
      graceMs: 1000,
    })
    const pid = await pidFrom(sandbox('pid'))
    process.kill(pid, 'SIGSTOP')
    await child.stop()
    expect([isAlive(pid), lines(sandbox('signals'))]).toEqual([false, ['term']])
  })

  test('that starts a process as it ends leaves none, though that has no mark and no parent', async () => {
    const parting = daemon(`trap 'sleep 600 & echo $! > heir; exit' TERM`)
    await using child = await spawn('sh', ['-c', `env -i setsid ${parting} ${QUIET} & wait`], {
      cwd: sandbox(),
    })
    await pidFrom(sandbox('pid'))
    await child.stop()
    expect(isAlive(await pidFrom(sandbox('heir')))).toBe(false)
  })

  test('of a nested host that was killed is ended with the outer run', async () => {
    const inner = program(`gitkeel.run(${JSON.stringify(daemon(`exec ${QUIET}`))}, [])
      setInterval(() => fs.existsSync('pid') && process.kill(process.pid, 'SIGKILL'), 5)`)
    expect((await run(process.execPath, [inner], { cwd: sandbox() })).signal).toBe('SIGKILL')
    expect(isAlive(await pidFrom(sandbox('pid')))).toBe(false)
  })

  test('of another run, and a detached child_process, are left alone', async () => {
    const first = await spawn('sleep', ['600'])
    await using second = await spawn('sh', ['-c', `setsid -f ${daemon()} ${QUIET}; sleep 600`], {
      cwd: sandbox(),
    })
    const detached = nodeSpawn('sleep', ['600'], { detached: true, stdio: 'ignore' })
    onTestFinished(() => void detached.kill())
    const pid = await pidFrom(sandbox('pid'))
    await first.stop()
    expect([pid, second.pid, detached.pid].map(isAlive)).toEqual([true, true, true])
  })

  test('of runGit lives on, as git means its daemons to', async () => {
    const alias = `alias.x=!setsid -f ${script('echo $$ > pid; exec sleep 600')} ${QUIET}; ${UNTIL_STARTED}`
    await runGit(['-c', alias, 'x'], { cwd: sandbox() })
    expect(isAlive(await pidFrom(sandbox('pid')))).toBe(true)
  })

  test("is ended by the host's exit", async () => {
    const { child, finished } = host(`process.once('SIGINT', () => process.exit(130))
      await gitkeel.spawn('sh', ['-c', 'setsid -f ${daemon()} ${QUIET}; sleep 600'], { cwd: ${JSON.stringify(sandbox())} })`)
    const pid = await pidFrom(sandbox('pid'))
    child.kill('SIGINT')
    expect([(await finished).code, isAlive(pid)]).toEqual([130, false])
  })
})

test.runIf(has.linux)(
  '10,000 runs with random aborts and timeouts leave no process, zombie, descriptor or thread',
  { timeout: 600_000 },
  async () => {
    const { finished } = host(`
    const cwd = ${JSON.stringify(sandbox('work'))}
    fs.mkdirSync(cwd)
    const read = (path) => { try { return fs.readFileSync(path, 'utf8') } catch { return '' } }
    const count = () => ({
      descriptors: fs.readdirSync('/proc/self/fd').length,
      threads: fs.readdirSync('/proc/self/task').filter((task) => read('/proc/self/task/' + task + '/comm').startsWith('gitkeel')).length,
      children: fs.readdirSync('/proc').filter((pid) => read('/proc/' + pid + '/stat').split(') ')[1]?.split(' ')[1] === String(process.pid)).length,
    })
    const settled = async () => {
      while (count().threads > 2) await new Promise((resolve) => setTimeout(resolve, 50))
      return count()
    }
    let state = 1
    const below = (limit) => (state = (state * 48271) % 2147483647) % limit
    const outcomes = {}
    const one = async () => {
      const script = ['true', 'echo out', 'sleep 60 &', 'setsid sleep 60 >&- 2>&- &', 'exec sleep 60'][below(5)]
      const stop = script.startsWith('exec') ? below(2) : below(4)
      const options = { cwd, graceMs: 50, ...[{ timeoutMs: below(8) }, { signal: AbortSignal.timeout(below(8)) }][stop] }
      const done = below(4) ? gitkeel.run('sh', ['-c', script], options) : gitkeel.spawn('sh', ['-c', script], options).then((child) => child.exited)
      outcomes[await done.then(() => 'exited', (error) => (error.name === 'TimeoutError' ? 'aborted' : error.code))] = true
    }
    const many = (total) => Promise.all(Array.from({ length: 8 }, async () => { while (total-- > 0) await one() }))
    await many(100)
    const before = await settled()
    await many(10_000)
    const left = (await gitkeel.reap([cwd])).ended
    console.log(JSON.stringify({ before, after: await settled(), left, outcomes }))`)
    const { before, after, left, outcomes } = JSON.parse((await finished).stdout)
    expect([after, left]).toEqual([{ descriptors: before.descriptors, threads: 2, children: 0 }, []])
    expect(outcomes).toEqual({ exited: true, aborted: true, TIMEOUT: true })
  },
)
