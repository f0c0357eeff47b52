// Calls under strain: few descriptors, many waiters, and inputs that are hard to compare.
import { setMaxListeners } from 'node:events'
import { describe, expect, test } from 'vitest'
import { has } from '../support/needs'
import { host, rejection, start } from '../support/processes'
import { projectOf } from '../support/project'
import { seeded } from '../support/random'
import { Repo, sandbox } from '../support/repo'
import { withStore } from '../support/tree'

test.runIf(has.linux)('with few descriptors free, a call is right or rejects', async () => {
  const repo = Repo.make('mkdir -p a/b/c; echo 1 | tee f a/f a/b/c/f; ci')
  const body = `const assert = require('node:assert'), handle = await gitkeel.open('${repo.dir}')
    process.chdir('${repo.dir}')
    const store = await handle.checkpoints(), { id } = await store.create(), paths = ['a/b/c/f', 'a/f', 'f']
    const calls = [
      [() => store.restore(id), ({ written, kept }) => assert.deepEqual([written, kept], [paths, []])],
      [() => store.diff(id), (files) => assert.deepEqual(files.map(({ path }) => path), paths)],
      [() => store.create(), ({ skipped, warnings }) => assert.deepEqual([skipped, warnings ?? []], [[], []])],
      [() => store.list(), (all) => assert.equal(all[0].id, id)],
      [() => handle.status(), ({ entries }) => assert.deepEqual(entries.map(({ path }) => path), paths)],
    ]
    for (const [call, check] of calls) {
      for (let free = 0, result; !result; free++) {
        for (const path of paths) fs.writeFileSync(path, 'edit ' + free)
        const taken = []
        try { for (;;) taken.push(fs.openSync('/dev/null')) } catch {}
        taken.splice(0, free).forEach((fd) => fs.closeSync(fd))
        result = await call().catch((error) => assert.match(error.message, /open files|descriptors/))
        taken.forEach((fd) => fs.closeSync(fd))
        if (result) check(result)
      }
    }`
  const limited = ['sh', '-c', 'ulimit -n 200; exec "$@"', '-']
  expect(await host(body, limited).finished).toMatchObject({ code: 0, stderr: '' })
})

describe.runIf(has.linux)('600 calls that wait for one lock', () => {
  async function expectNoStall(lock, waiters) {
    const holder = start('flock', ['--close', lock, 'sh', '-c', 'echo held; read _'])
    await holder.printed('held')
    const controller = new AbortController()
    setMaxListeners(0, controller.signal)
    const waiting = waiters.map((call) => rejection(call({ signal: controller.signal, timeoutMs: Infinity })))
    const other = await withStore(Repo.make('echo 1 > f', { name: 'other' }))
    expect([
      await other.handle.hasChanges(),
      await other.store.diff((await other.store.create()).id),
    ]).toEqual([true, []])
    controller.abort('stop')
    expect(new Set(await Promise.all(waiting))).toEqual(new Set(['stop']))
    holder.child.stdin.end()
  }

  test('of a store stall no other call, and can be aborted', async () => {
    const { repo, store, dir } = await withStore('ci')
    await store.create()
    const stores = []
    while (stores.length < 600) stores.push((await withStore(repo)).store)
    await expectNoStall(
      `${dir}/lock`,
      stores.map((waiter) => (options) => waiter.create(options)),
    )
  })

  test('of a project stall no other call, and can be aborted', async () => {
    const { project } = await projectOf({ kind: 'init' })
    await expectNoStall(
      sandbox('project/project.lock'),
      Array.from({ length: 600 }, (_, at) => (options) => project.startTask(`t${at}`, options)),
    )
  })
})

describe('a diff of repetitive lines', () => {
  async function withLabels(before = 14_000, after = 160_000) {
    const { below } = seeded(1)
    const digits = (count) => Array.from({ length: count }, () => `${below(10)}\n`).join('')
    const repo = Repo.make()
    repo.write('labels', digits(before))
    repo.sh('ci')
    const store = await (await repo.open()).checkpoints()
    const { id } = await store.create()
    repo.write('labels', digits(after))
    return { repo, store, id }
  }

  test('has git’s counts, and a patch that applies', async () => {
    const { repo, store, id } = await withLabels()
    const [{ lines, patch }] = await store.diff(id, { patch: true })
    expect(`${lines.added}\t${lines.removed}\tlabels`).toBe(repo.sh('git diff --numstat'))
    expect([repo.pipe(patch, 'apply', '-R').status, repo.sh('git status --short')]).toEqual([0, ''])
  })

  test('stops at an abort, and frees the store', async () => {
    // Comparing these takes far longer than the signal allows.
    const { store, id } = await withLabels(4e6, 4e6)
    const signal = AbortSignal.timeout(500)
    expect(await rejection(store.diff(id, { signal }))).toBe(signal.reason)
    expect((await store.create()).id).toEqual(expect.any(String))
  })
})
