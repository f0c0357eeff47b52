import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { copyFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import parcel from '@parcel/watcher'
import { formatPorcelainV1, open, watch } from 'gitkeel'
import { compare, rounded, timed } from './measure.mjs'

/** @typedef {import('./fixture.mjs').Fixture} Fixture */

/**
 * Git at its best: an untracked cache, and an fsmonitor hook that is told the changed files and so costs only its start.
 * It has an index of its own, which the other contenders never see.
 * @param {Fixture} fixture
 */
function tunedGit(fixture) {
  const [hook, changes, index] = ['hook', 'changes', 'index'].map((name) =>
    join(fixture.dir, '.git', `bench-${name}`),
  )
  assert(hook && changes && index)
  writeFileSync(hook, `#!/bin/sh\nexec cat '${changes}'\n`, { mode: 0o755 })
  const args = [
    '-c',
    'core.untrackedCache=true',
    '-c',
    `core.fsmonitor='${hook}'`,
    'status',
    '--porcelain=v1',
  ]
  /** @param {string[]} files */
  const announce = (files) => writeFileSync(changes, ['token', ...files, ''].join('\0'))
  const status = () => fixture.shellWith({ GIT_INDEX_FILE: index }, ...args)
  const restart = async () => {
    copyFileSync(join(fixture.dir, '.git/index'), index)
    announce([])
    for (let round = 0; round < 2; round++) await status()
  }
  return { announce, status, restart }
}

/**
 * @param {string} dir
 * @returns {{ megabytes: number, idleMs: number }} what watching and one status add to a new process
 */
function footprint(dir) {
  const measure = `(async () => {
    const repo = await require('gitkeel').open(process.argv[1]), before = process.memoryUsage.rss()
    await repo.watch({ worktree: true }); await repo.status()
    const sleep = require('node:timers/promises').setTimeout
    await sleep(3000); const cpu = process.cpuUsage(); await sleep(3000); const { user, system } = process.cpuUsage(cpu)
    console.log(JSON.stringify({ megabytes: (process.memoryUsage.rss() - before) / 1e6, idleMs: (user + system) / 1000 }))
    await repo.close()
  })()`
  return JSON.parse(
    execFileSync(process.execPath, ['-e', measure, dir], {
      cwd: new URL('..', import.meta.url),
      encoding: 'utf8',
    }),
  )
}

/** @param {Fixture} fixture */
async function setUp(fixture) {
  /** @param {() => Promise<() => Promise<void>>} start */
  const untilReady = (start) => async () => {
    const started = performance.now()
    const stop = await start()
    const elapsed = performance.now() - started
    await stop()
    await sleep(100)
    return elapsed
  }
  const ours = untilReady(() =>
    watch(fixture.dir, { worktree: true }).then((watcher) => () => watcher.close()),
  )
  const theirs = untilReady(() =>
    parcel.subscribe(fixture.dir, () => {}, { ignore: ['.git'] }).then(({ unsubscribe }) => unsubscribe),
  )
  await compare(
    'Watching the work tree, set-up',
    ours,
    { '@parcel/watcher': theirs },
    { rounds: 7, warmUps: 1 },
  )
  const { megabytes, idleMs } = footprint(fixture.dir)
  console.log(
    `| Memory added by watching | ${rounded(megabytes)} MB | | | |\n| CPU time in 3 s of idling | ${rounded(idleMs)} ms | | | |`,
  )
}

/** @param {Fixture} fixture */
export async function live(fixture) {
  await setUp(fixture)
  const repository = await open(fixture.dir)
  const watcher = await repository.watch({ worktree: true })
  assert.equal(watcher.mode, 'native')
  const best = tunedGit(fixture)
  await best.restart()
  const rounds = fixture.files.length > 200_000 ? 5 : 11

  /**
   * Each contender's call comes straight after a change of its own.
   * @param {string} name
   * @param {string[]} files edited before each call
   * @param {string[][]} commands run after the edit
   */
  const measure = async (name, files, commands = []) => {
    const change = async () => {
      // Lets the watcher finish with the last change, which would take a core from the next contender.
      if (files.length > 0) await watcher.flush().then(() => repository.status())
      fixture.edit(files)
      for (const command of commands) fixture.git(...command)
    }
    best.announce(files)
    // With optional locks on, the peer's refresh of the index would be one more change for the watcher.
    const execFile = timed(() => fixture.shell('--no-optional-locks', 'status', '--porcelain=v1'), change)
    const peers = {
      execFile,
      ...(commands.length === 0 && { 'git at its best': timed(best.status, change) }),
    }
    await compare(
      `Watched \`status\`, ${name}`,
      timed(() => repository.status(), change),
      peers,
      { rounds: files.length > 1000 ? 5 : rounds },
    )
    assert.equal(
      formatPorcelainV1(await repository.status()).toString(),
      await fixture.shell('--no-optional-locks', 'status', '--porcelain', '-uall'),
    )
  }

  const [one, many] = [fixture.spread(1), Math.min(10_000, fixture.files.length)]
  await measure('nothing changed', [])
  await measure('one file edited', one)
  await measure('100 files edited', [...one, ...fixture.spread(99)])
  await fixture.reset()
  await measure('after `git add`', one, [['add', '--', ...one]])
  await measure('after a commit', one, [['commit', '-qm', 'edit', '--', ...one]])
  await fixture.settle()
  await best.restart()
  await measure(`${many.toLocaleString('en')} files edited`, fixture.spread(many))
  await repository.close()
  await fixture.reset()
}
