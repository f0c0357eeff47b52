import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { existsSync, readFileSync } from 'node:fs'
import { Readable } from 'node:stream'
import { buffer, text } from 'node:stream/consumers'
import { pipeline } from 'node:stream/promises'
import { spawn } from 'gitkeel'
import { beforeEach, expect, onTestFinished, test } from 'vitest'
import { has, needs } from '../support/needs'
import { host, isAlive, lines, pidFrom } from '../support/processes'
import { sandbox } from '../support/repo'

// The children here are sh scripts.
beforeEach(() => needs('posix'))

async function sh(command, options = {}) {
  const child = await spawn('sh', ['-c', command], { cwd: sandbox(), ...options })
  onTestFinished(() => child.stop())
  return child
}

test('streams both outputs, and reports the exit', async () => {
  const child = await sh('echo $$; echo err >&2; exit 3')
  expect(child.stdin).toBeNull()
  expect(await Promise.all([text(child.stdout), text(child.stderr), child.exited])).toEqual([
    `${child.pid}\n`,
    'err\n',
    { exitCode: 3, signal: null, durationMs: expect.any(Number) },
  ])
})

test('output arrives while the child runs, and stdin can answer it', async () => {
  const child = await sh('echo name?; read name; echo hello $name; cat', { stdin: 'pipe' })
  const chunks = child.stdout[Symbol.asyncIterator]()
  expect(String((await chunks.next()).value)).toBe('name?\n')
  child.stdin.write('you\n')
  expect(String((await chunks.next()).value)).toBe('hello you\n')
  child.stdin.end()
  expect((await child.exited).exitCode).toBe(0)
})

test('many megabytes go in and come out in order', async () => {
  const blocks = Array.from({ length: 3000 }, (_, number) => Buffer.alloc((number * 37) % 9001, `${number},`))
  const child = await sh('cat', { stdin: 'pipe' })
  const [, echoed] = await Promise.all([pipeline(Readable.from(blocks), child.stdin), buffer(child.stdout)])
  const digest = (bytes) => createHash('sha256').update(bytes).digest('hex')
  expect(digest(echoed)).toBe(digest(Buffer.concat(blocks)))
})

test.runIf(has.linux)('a child that is not read waits, and goes on when it is', async () => {
  const child = await sh('exec head -c 50000000 /dev/zero')
  const proc = (file) => readFileSync(`/proc/${child.pid}/${file}`, 'utf8')
  const written = () => Number(/wchar: (\d+)/.exec(proc('io'))[1])
  await expect.poll(() => written() > 256 << 10 && proc('stat').includes(') S ')).toBe(true)
  expect(written()).toBeLessThan(2_000_000)
  expect((await buffer(child.stdout)).length).toBe(50_000_000)
})

test('exited does not wait for a reader, and the output is still whole afterwards', async () => {
  const child = await sh('head -c 290000 /dev/zero')
  await child.exited
  expect((await buffer(child.stdout)).length).toBe(290_000)
})

test('destroying a stream closes its pipe', async () => {
  const child = await sh('exec yes')
  await once(child.stdout, 'readable')
  child.stdout.destroy()
  expect((await child.exited).signal).toBe('SIGPIPE')
})

test('a write that the child never reads fails with CLOSED', async () => {
  const child = await sh('exec sleep 600', { stdin: 'pipe' })
  const written = new Promise((resolve) => child.stdin.write(Buffer.alloc(1 << 20), resolve))
  await child.stop()
  expect(await written).toMatchObject({ code: 'CLOSED' })
})

test('stop and await using end the tree, and exited resolves', async () => {
  let kept
  {
    await using child = await sh('sleep 600 & echo $! > pid; wait')
    kept = { child, pid: await pidFrom(sandbox('pid')) }
  }
  expect([isAlive(kept.child.pid), isAlive(kept.pid)]).toEqual([false, false])
  expect(await kept.child.exited).toMatchObject({ exitCode: null, signal: 'SIGTERM' })
  expect(await kept.child.stop()).toEqual(await kept.child.exited)
})

test('TERM comes first, with its output; KILL comes after the grace', async () => {
  const child = await sh(
    `trap 'echo term; touch asked' TERM; echo $$ > pid; while :; do sleep 600 & wait; done`,
    { graceMs: 1000 },
  )
  await pidFrom(sandbox('pid'))
  expect([(await child.stop()).signal, await text(child.stdout)]).toEqual(['SIGKILL', 'term\n'])
})

test('a clean exit ends a leaked grandchild, and with it the streams', async () => {
  const child = await sh('sleep 600 & echo $! > pid; echo done')
  expect([await text(child.stdout), (await child.exited).exitCode]).toEqual(['done\n', 0])
  expect(isAlive(Number(lines(sandbox('pid'))[0]))).toBe(false)
})

test('a timeout or an abort rejects exited, once the tree is gone', async () => {
  const controller = new AbortController()
  const [timedOut, aborted] = [
    await sh('sleep 600', { timeoutMs: 500 }),
    await sh('sleep 600', { signal: controller.signal }),
  ]
  controller.abort('my reason')
  await expect(aborted.exited).rejects.toBe('my reason')
  await expect(timedOut.exited).rejects.toMatchObject({ code: 'TIMEOUT' })
  expect([isAlive(timedOut.pid), isAlive(aborted.pid), await text(aborted.stdout)]).toEqual([
    false,
    false,
    '',
  ])
  expect((await timedOut.stop()).signal).toBe('SIGTERM')
})

test('a failure that nobody listens for does not end the host', async () => {
  const { finished } = host(`
    const child = await gitkeel.spawn('sleep', ['600'], { timeoutMs: 500, stdin: 'pipe' })
    child.stdin.write(Buffer.alloc(1 << 20))`)
  expect(await finished).toMatchObject({ code: 0, stderr: '' })
})

test('what cannot start rejects the spawn itself', async () => {
  await expect(spawn('gitkeel-no-such-program', [])).rejects.toMatchObject({ code: 'SPAWN_FAILED' })
  await expect(sh('touch ran', { signal: AbortSignal.abort('early') })).rejects.toBe('early')
  for (const options of [{ stdin: 'inherit' }, { input: 'text' }]) {
    await expect(sh('touch ran', options)).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' })
  }
  expect(existsSync(sandbox('ran'))).toBe(false)
})
