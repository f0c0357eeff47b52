import assert from 'node:assert/strict'
import { open } from 'gitkeel'
import { simpleGit } from 'simple-git'
import { Fixture } from './fixture.mjs'
import { compare, rounded } from './measure.mjs'

const ENTRIES = 100_000

/**
 * @param {() => Promise<unknown>} work
 * @returns {import('./measure.mjs').Trial} how long the event loop was busy
 */
export const loopTime = (work) => async () => {
  const before = performance.eventLoopUtilization()
  await work()
  return performance.eventLoopUtilization(before).active
}

/**
 * @param {() => Promise<unknown>} work
 * @returns {import('./measure.mjs').Trial} the longest that the event loop was busy between two ticks of a 1 ms timer
 */
const longestStall = (work) => async () => {
  globalThis.gc?.()
  let [last, longest] = [performance.eventLoopUtilization().active, 0]
  const tick = () => {
    const { active } = performance.eventLoopUtilization()
    ;[last, longest] = [active, Math.max(longest, active - last)]
  }
  const timer = setInterval(tick, 1)
  await work()
  tick()
  clearInterval(timer)
  return longest
}

/**
 * Runs `work` while the process holds 1.4 GB, which is what makes a fork slow.
 * @param {() => Promise<void>} work
 */
export async function inLargeHost(work) {
  const ballast = Array.from({ length: 1400 }, () => Buffer.alloc(1 << 20, 1))
  globalThis.gc?.()
  await work()
  ballast.length = 0
  globalThis.gc?.()
}

/** @param {Fixture} fixture */
export async function eventLoop(fixture) {
  const crowded = await Fixture.generate(1)
  crowded.populate('untracked', ENTRIES, { empty: true })
  const many = await open(crowded.dir)
  /** @type {number[]} */
  const stalls = []
  const stall = longestStall(async () => assert.equal((await many.status()).entries.length, ENTRIES))
  const recorded = async () => stalls[stalls.push(await stall()) - 1] ?? NaN
  await compare(
    'Longest stall, 100,000 entries',
    recorded,
    { 'simple-git': longestStall(() => simpleGit(crowded.dir).status()) },
    { rounds: 11, warmUps: 0 },
  )
  console.log(`| The same, worst of ${stalls.length} calls | ${rounded(Math.max(...stalls))} ms | | | | |`)
  await many.close()

  const repository = await open(fixture.dir)
  await inLargeHost(() =>
    compare(
      'Event-loop time per `status`, host of 1.4 GB',
      loopTime(() => repository.status()),
      {
        execFile: loopTime(() => fixture.shell('status', '--porcelain=v1')),
      },
    ),
  )
  await repository.close()
}
