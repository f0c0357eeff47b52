import assert from 'node:assert/strict'
import { EventEmitter, once } from 'node:events'
import { renameSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import parcel from '@parcel/watcher'
import { watch } from 'gitkeel'
import { compare } from './measure.mjs'

/** @typedef {(announce: (branch?: string) => void) => Promise<() => Promise<void>>} Subscribe */

/** @param {import('./fixture.mjs').Fixture} fixture */
export async function watching(fixture) {
  const gitDir = join(fixture.dir, '.git')
  let switches = 0

  /**
   * @param {Subscribe} subscribe
   * @param {boolean} likeGit whether the watcher sees HEAD.lock written first
   */
  const timeSwitch = (subscribe, likeGit) => async () => {
    const branch = `bench-${switches++}`
    const writeLock = () => writeFileSync(join(gitDir, 'HEAD.lock'), `ref: refs/heads/${branch}\n`)
    fixture.git('branch', branch)
    if (!likeGit) writeLock()
    const heard = new EventEmitter()
    const unsubscribe = await subscribe((name) => heard.emit('branch', name))
    // @parcel/watcher passes on the first event after a quiet spell at once, and holds back the next.
    await sleep(600)
    if (likeGit) {
      writeLock()
      await sleep(1)
    }
    const started = performance.now()
    renameSync(join(gitDir, 'HEAD.lock'), join(gitDir, 'HEAD'))
    assert.deepEqual(await once(heard, 'branch'), [branch])
    const elapsed = performance.now() - started
    await unsubscribe()
    return elapsed
  }

  /** @type {Subscribe} */
  const ours = async (announce) => {
    const watcher = await watch(fixture.dir)
    watcher.on('branchUpdated', ({ branch }) => announce(branch))
    return () => watcher.close()
  }
  /** @type {Subscribe} */
  const theirs = async (announce) => {
    const subscription = await parcel.subscribe(gitDir, async (_, events) => {
      if (!events.some(({ path }) => path === join(gitDir, 'HEAD'))) return
      announce((await fixture.shell('rev-parse', '--abbrev-ref', 'HEAD')).trim())
    })
    return () => subscription.unsubscribe()
  }
  for (const likeGit of [true, false]) {
    const name = `HEAD renamed to branch known, ${likeGit ? '1 ms after HEAD.lock is written' : 'with no event before it'}`
    await compare(
      name,
      timeSwitch(ours, likeGit),
      { '@parcel/watcher and `rev-parse`': timeSwitch(theirs, likeGit) },
      { rounds: 11, warmUps: 1 },
    )
  }
}
