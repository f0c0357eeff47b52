// How the addon behaves towards the process that loads it.
import { createRequire } from 'node:module'
import * as imported from 'gitkeel'
import { describe, expect, test, vi } from 'vitest'
import { needs } from '../support/needs'
import { host, isAlive, pidFrom, program, spyGit } from '../support/processes'
import { ASKS_GIT, longNames, Repo, sandbox, temporaryFiles } from '../support/repo'

const CLEAN_EXIT = { code: 0, signal: null, stderr: '' }
const quoted = JSON.stringify

test('import and require give the same objects', () => {
  expect({ ...imported }).toEqual({ ...createRequire(import.meta.url)('gitkeel') })
})

test("a test runner's fake timers stall nothing", async () => {
  const { script, count } = longNames(360_000)
  const repo = Repo.make(script)
  vi.useFakeTimers()
  try {
    await using watcher = await imported.watch(repo.dir)
    await watcher.flush()
    expect((await imported.status(repo.dir)).entries).toHaveLength(count)
  } finally {
    vi.useRealTimers()
  }
})

describe('the process', () => {
  test.each([
    ['an open handle', 'await (await gitkeel.open(dir)).status()'],
    ['a closed watcher', 'await (await gitkeel.watch(dir)).close()'],
    ['an unref’d watcher', '(await gitkeel.watch(dir)).unref()'],
    [
      'the watcher of a closed handle',
      'const repo = await gitkeel.open(dir); await repo.watch(); await repo.close()',
    ],
  ])('exits with %s', async (_, body) => {
    expect(await host(`const dir = ${quoted(Repo.make('ci').dir)};\n${body}`).finished).toMatchObject(
      CLEAN_EXIT,
    )
  })

  test('is kept alive by a watcher that nothing refers to, whose listener may throw', async () => {
    const repo = Repo.make('ci')
    const { printed, finished } = host(`
      process.on('uncaughtException', (error) => console.log(error.message))
      ;(await gitkeel.watch(${quoted(repo.dir)})).unref().ref()
        .on('headUpdated', () => { throw new Error('thrown') })
        .on('branchUpdated', function ({ branch }) { console.log(branch); this.close() })
      console.log('ready')`)
    await printed('ready')
    repo.sh('git switch -qc next')
    expect((await finished).stdout.split('\n').sort()).toEqual(['', 'next', 'ready', 'thrown'])
  })

  test('survives an error that nobody listens for', async () => {
    const repo = Repo.make('ci')
    const { printed, finished } = host(`await gitkeel.watch(${quoted(repo.dir)}); console.log('ready')`)
    await printed('ready')
    repo.sh('rm -rf .git')
    expect(await finished).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('has been moved or deleted'),
    })
  })

  test.each([
    ['process.exit', 'process.exit(5)', 5],
    ['an uncaught exception', 'throw new Error("bug")', 1],
  ])('leaves no git child after %s, even one that ignores TERM', async (_, ending, code) => {
    const { gitPath } = spyGit(
      `[ "$1" != status ] || { trap '' TERM; echo $$ > ${sandbox('pid')}; exec sleep 600; }`,
    )
    const { child, finished } = host(`
      process.stdin.once('data', () => { ${ending} })
      await gitkeel.status(${quoted(Repo.make(ASKS_GIT).dir)}, { gitPath: ${quoted(gitPath)} })`)
    const pid = await pidFrom(sandbox('pid'))
    child.stdin.write('end')
    expect([(await finished).code, isAlive(pid)]).toEqual([code, false])
  })
})

describe('a worker', () => {
  const inWorker = (body) => `new (require('node:worker_threads').Worker)(${quoted(program(body))})`
  const tellParent = `require('node:worker_threads').parentPort.postMessage(0)`
  const told = `await new Promise((resolve, reject) => worker.once('message', resolve).once('error', reject))`

  test('passes its own process.env on', async () => {
    needs('posix')
    const body = `process.env.MINE = 'mine'; fs.writeSync(1, (await gitkeel.run('printenv', ['MINE'])).stdout)`
    expect(await host(inWorker(body)).finished).toMatchObject({ ...CLEAN_EXIT, stdout: 'mine\n' })
  })

  test('that is terminated mid-call ends its child and nothing else', async () => {
    needs('posix')
    const { child, printed, finished } = host(`
      const worker = ${inWorker(`await gitkeel.run('sh', ['-c', 'echo $$ > ${sandbox('pid')}; exec sleep 600'])`)}
      const input = process.stdin[Symbol.asyncIterator]()
      await input.next(); await worker.terminate(); console.log('terminated')
      await input.next(); fs.writeSync(1, (await gitkeel.run('echo', ['still here'])).stdout)`)
    const pid = await pidFrom(sandbox('pid'))
    child.stdin.write('terminate')
    await printed('terminated')
    await expect.poll(() => isAlive(pid)).toBe(false)
    child.stdin.end()
    expect(await finished).toMatchObject({ ...CLEAN_EXIT, stdout: 'terminated\nstill here\n' })
  })

  test('can be terminated again and again, with live watchers and calls in flight', async () => {
    const dir = quoted(Repo.make('echo 1 > a; ci').dir)
    const busy = `
      const repo = await gitkeel.open(${dir})
      ;(await repo.watch({ worktree: true })).on('statusUpdated', () => {})
      await repo.status(); await repo.status(); ${tellParent}
      for (;;) await Promise.all([repo.status(), repo.hasChanges(), repo.head(), repo.status({ fresh: true }), gitkeel.watch(${dir}, { worktree: true })])`
    const result = await host(`
      for (let round = 0; round < 15; round++) {
        const worker = ${inWorker(busy)}
        ${told}
        const switching = gitkeel.runGit(['switch', '-c', 'during' + round], { cwd: ${dir} })
        if (round % 2) await switching
        await worker.terminate(); await switching
        await gitkeel.runGit(['switch', '-c', 'after' + round], { cwd: ${dir} })
      }
      console.log((await gitkeel.status(${dir})).head.branch)`).finished
    expect(result).toMatchObject({ ...CLEAN_EXIT, stdout: 'after14\n' })
    expect(temporaryFiles()).toEqual([])
  })

  test('that is terminated with a child streaming ends it', async () => {
    needs('posix')
    const streaming = `const child = await gitkeel.spawn('sh', ['-c', 'echo $$ > ${sandbox('pid')}; exec yes'])
      child.stdout.once('data', () => ${tellParent}).resume()`
    const { printed, child, finished } = host(`const worker = ${inWorker(streaming)}
      ${told}; await worker.terminate(); console.log('terminated'); process.stdin.resume()`)
    const pid = await pidFrom(sandbox('pid'))
    await printed('terminated')
    await expect.poll(() => isAlive(pid)).toBe(false)
    child.stdin.end()
    expect(await finished).toMatchObject(CLEAN_EXIT)
  })

  test("has its child ended by the main thread's exit", async () => {
    needs('posix')
    const worker = inWorker(`await gitkeel.run('sh', ['-c', 'echo $$ > ${sandbox('pid')}; exec sleep 600'])`)
    const { child, finished } = host(`${worker}; process.stdin.once('data', () => process.exit(0))`)
    const pid = await pidFrom(sandbox('pid'))
    child.stdin.write('exit')
    expect([(await finished).code, isAlive(pid)]).toEqual([0, false])
  })
})
