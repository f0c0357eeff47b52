import { execFile } from 'node:child_process'
import { getEventListeners } from 'node:events'
import { existsSync, writeFileSync } from 'node:fs'
import { promisify } from 'node:util'
import { GitkeelError, run } from 'gitkeel'
import { beforeEach, describe, expect, test } from 'vitest'
import { has, needs } from '../support/needs'
import { host, isAlive, lines, pidFrom, rejection, script } from '../support/processes'
import { sandbox } from '../support/repo'

// The children here are sh scripts.
beforeEach(() => needs('posix'))

const sh = (command, options?) => run('sh', ['-c', command], { cwd: sandbox(), ...options })
const printed = async (command, options?) => (await sh(command, options)).stdout.toString()

describe('results', () => {
  test('a non-zero exit resolves with both streams', async () => {
    expect(await sh('echo out; echo err >&2; exit 3')).toEqual({
      exitCode: 3,
      signal: null,
      durationMs: expect.any(Number),
      stdout: Buffer.from('out\n'),
      stderr: Buffer.from('err\n'),
    })
  })

  test('death by a signal gives its name', async () => {
    expect(await sh('kill -USR1 $$')).toMatchObject({ exitCode: null, signal: 'SIGUSR1' })
  })

  test('arguments are never shell, and keep stray bytes', async () => {
    const { stdout } = await run('printf', ['%s|', '$HOME', '*', 'a b', '', '\udce9'])
    expect(stdout.toString('latin1')).toBe('$HOME|*|a b||\xe9|')
  })

  test('stdin is the null device without input', async () => {
    expect(await printed('cat; [ -c /dev/stdin ] && echo device')).toBe('device\n')
  })

  test('input and both streams flow at once', async () => {
    const input = Buffer.alloc(4 << 20, 'abc')
    const { stdout, stderr } = await sh('head -c 1000000 /dev/zero >&2; cat', { input })
    expect([stdout.equals(input), stderr.length]).toEqual([true, 1_000_000])
  })

  test.each(['', 'é', new Uint8Array([0, 104, 105]).subarray(1)])('input %o arrives whole', async (input) => {
    expect((await sh('cat', { input })).stdout).toEqual(Buffer.from(input))
  })

  test('stray bytes in input stay bytes', async () => {
    expect((await sh('cat', { input: 'a\udce9\0💩' })).stdout.toString('hex')).toBe('61e900f09f92a9')
  })

  test('a program may leave its input unread', async () => {
    expect((await sh('exit 0', { input: Buffer.alloc(4 << 20) })).exitCode).toBe(0)
  })

  test('env is laid over process.env as it is now', async () => {
    Object.assign(process.env, { KEPT: 'kept', REMOVED: 'here' })
    expect(
      await printed('echo $KEPT ${REMOVED-gone} $ADDED', { env: { REMOVED: undefined, ADDED: 'added' } }),
    ).toBe('kept gone added\n')
  })

  test("a bare name is found in the call's PATH, and a relative one from its cwd", async () => {
    const name = script('echo found').split('/').at(-1)
    expect((await run(name, [], { env: { PATH: sandbox() } })).stdout.toString()).toBe('found\n')
    expect((await run(`./${name}`, [], { cwd: sandbox() })).stdout.toString()).toBe('found\n')
  })

  test('the child does not inherit an ignored SIGPIPE', async () => {
    expect((await sh('yes | head -1')).stderr.toString()).toBe('')
  })

  test.runIf(has.linux)('the child leads a new session, and so has no terminal', async () => {
    const [pid, , , , group, session, terminal] = (await printed('cat /proc/$$/stat')).split(' ')
    expect([group, session, terminal]).toEqual([pid, pid, '0'])
  })

  test('calls finish when mixed with child_process', async () => {
    const numbers = Array.from({ length: 60 }, (_, number) => String(number))
    const echo = (number, at) => (at % 2 ? run('echo', [number]) : promisify(execFile)('echo', [number]))
    const results = await Promise.all(numbers.map(echo))
    expect(results.map(({ stdout }) => stdout.toString().trim())).toEqual(numbers)
  })

  test.runIf(has.strace && has.spawnsWithoutFork)(
    'the host is not forked, and a kernel without pidfd works',
    async () => {
      const trace = sandbox('trace')
      const strace = [
        'strace',
        '-f',
        '-o',
        trace,
        '-e',
        'trace=fork,clone,clone3,pidfd_open',
        '-e',
        'inject=pidfd_open:error=ENOSYS',
      ]
      const result = await host(`console.log(String((await gitkeel.run('sleep', ['0.1'])).exitCode))`, strace)
        .finished
      expect(result.stdout).toBe('0\n')
      expect(lines(trace).filter((line) => line.includes('INJECTED'))).not.toEqual([])
      expect(
        lines(trace).filter((line) => /(fork|clone3?)\(/.test(line) && !line.includes('CLONE_VM')),
      ).toEqual([])
    },
  )
})

describe('ending', () => {
  const LEAK = 'sleep 600 & echo $! > pid'

  test('a clean exit ends the descendants', async () => {
    expect(await printed(`${LEAK}; echo done`)).toBe('done\n')
    expect(isAlive(await pidFrom(sandbox('pid')))).toBe(false)
  })

  test('a timeout ends the group and keeps the output', async () => {
    const error = await rejection(sh(`${LEAK}; echo so far; wait`, { timeoutMs: 1000 }))
    expect(error).toBeInstanceOf(GitkeelError)
    expect(error).toMatchObject({ code: 'TIMEOUT', stdout: Buffer.from('so far\n') })
    expect(isAlive(await pidFrom(sandbox('pid')))).toBe(false)
  })

  async function abortWhenReady(command, options = {}) {
    const controller = new AbortController()
    const outcome = rejection(sh(command, { ...options, signal: controller.signal }))
    const pid = await pidFrom(sandbox('pid'))
    controller.abort('my reason')
    expect(await outcome).toBe('my reason')
    return pid
  }

  test('an abort sends TERM first, and rejects with the reason once the group is gone', async () => {
    // The child writes its own pid: until it has exec'd, its copy of the trap's handler would swallow the TERM.
    const child = `sh -c 'echo $$ > pid; exec sleep 600'`
    const pid = await abortWhenReady(
      `trap 'head -c 200000 /dev/zero; touch polite; exit' TERM; ${child} & wait`,
      { graceMs: 600_000 },
    )
    expect([isAlive(pid), existsSync(sandbox('polite'))]).toEqual([false, true])
  })

  test('a process that ignores TERM is killed after the grace', async () => {
    expect(isAlive(await abortWhenReady(`trap '' TERM; ${LEAK}; wait`, { graceMs: 50 }))).toBe(false)
  })

  test('a stopped process is continued, so that it can handle TERM', async () => {
    await abortWhenReady(
      `trap 'touch polite; exit' TERM; (kill -STOP $$; echo $$ > pid) & while :; do wait; done`,
      { graceMs: 600_000 },
    )
    expect(existsSync(sandbox('polite'))).toBe(true)
  })

  test('a signal that is already aborted starts nothing', async () => {
    await expect(sh('touch ran', { signal: AbortSignal.abort('early') })).rejects.toBe('early')
    expect(existsSync(sandbox('ran'))).toBe(false)
  })

  test("a shared signal gets one listener, which leaves, and keeps the caller's onabort", async () => {
    const { signal } = new AbortController()
    const onabort = () => {}
    signal.onabort = onabort
    const before = getEventListeners(signal, 'abort').length
    const calls = Array.from({ length: 20 }, () => sh('true', { signal }))
    expect(getEventListeners(signal, 'abort')).toHaveLength(before + 1)
    await Promise.all(calls)
    expect([getEventListeners(signal, 'abort').length, signal.onabort]).toEqual([before, onabort])
  })

  test.each(['stdout', 'stderr'])('too much %s ends the group with OUTPUT_LIMIT', async (stream) => {
    const error = await rejection(
      sh(`${LEAK}; yes ${stream === 'stderr' ? '>&2' : ''}`, { maxOutputBytes: 1000 }),
    )
    expect([error.code, error[stream].length]).toEqual(['OUTPUT_LIMIT', 1000])
    expect(isAlive(await pidFrom(sandbox('pid')))).toBe(false)
  })

  test('the cap is exact, also for a program that exits at once', async () => {
    expect(await printed('printf 1234', { maxOutputBytes: 4 })).toBe('1234')
    await expect(sh('printf 12345', { maxOutputBytes: 4 })).rejects.toMatchObject({ code: 'OUTPUT_LIMIT' })
  })

  test.runIf(has.linux)('a pipe held by a process that cannot be traced is given up', async () => {
    const escape = `env -i setsid sh -c 'echo $$ > pid; exec sleep 600' 3>&1 >/dev/null 2>&1 & until [ -s pid ]; do :; done`
    const output = printed(`${escape}; echo done`)
    await pidFrom(sandbox('pid'))
    expect(await output).toBe('done\n')
  })
})

describe('bad input', () => {
  test('what cannot be started is SPAWN_FAILED, with the cause', async () => {
    writeFileSync(sandbox('plain'), '')
    for (const [program, options, cause] of [
      ['gitkeel-no-such-program', {}, /not found in PATH/],
      [sandbox('plain'), {}, /Permission denied/],
      ['true', { cwd: sandbox('missing') }, /working directory .*missing/],
    ]) {
      await expect(run(program, [], options)).rejects.toMatchObject({
        code: 'SPAWN_FAILED',
        message: expect.stringMatching(cause),
      })
    }
  })

  test.each([
    ['program', ['', []]],
    ['program', [7, []]],
    ['args', ['true', 'x']],
    ['args', ['true']],
    ['args[1]', ['true', ['a', 'b\0']]],
    ['args[0]', ['true', [undefined]]],
    ['options', ['true', [], 'fast']],
    ['timeoutMs', ['true', [], { timeoutMs: -1 }]],
    ['timeoutMs', ['true', [], { timeoutMs: NaN }]],
    ['graceMs', ['true', [], { graceMs: '5' }]],
    ['env', ['true', [], { env: { 'A=B': 'c' } }]],
    ['env.A', ['true', [], { env: { A: 1 } }]],
    ['timeout', ['true', [], { timeout: 5 }]],
    ['input', ['true', [], { input: 5 }]],
    ['signal', ['true', [], { signal: {} }]],
    ['plain data', ['true', [], { timeoutMs: 5n }]],
  ])('a wrong %s is INVALID_ARGUMENT', async (name, args) => {
    await expect(run(...args)).rejects.toMatchObject({
      code: 'INVALID_ARGUMENT',
      message: expect.stringContaining(name),
    })
  })

  test('Infinity turns a limit off', async () => {
    expect(
      await printed('echo ok', { timeoutMs: Infinity, maxOutputBytes: Infinity, graceMs: Infinity }),
    ).toBe('ok\n')
  })
})
