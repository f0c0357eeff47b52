// Contenders take turns, so that the machine's noise falls on all alike, and each is judged by its median.

/** @typedef {() => Promise<number>} Trial one measurement, in milliseconds */

/** @param {number[]} samples */
export function median(samples) {
  return samples.toSorted((left, right) => left - right)[samples.length >> 1] ?? NaN
}

/**
 * @param {() => unknown} work
 * @param {() => unknown} [prepare] not timed
 * @returns {Trial}
 */
export function timed(work, prepare) {
  return async () => {
    await prepare?.()
    const started = performance.now()
    await work()
    return performance.now() - started
  }
}

/** @param {number} value */
export function rounded(value) {
  return value.toLocaleString('en', { maximumSignificantDigits: 3 })
}

/**
 * @param {string} name
 * @param {number} ours
 * @param {string} peer
 * @param {number} theirs
 * @param {{ unit?: string, target?: number }} [options]
 */
export function row(name, ours, peer, theirs, { unit = 'ms', target } = {}) {
  const ratio = theirs / ours
  const goal = target === undefined ? '' : `${target}x${ratio < target ? ', missed' : ''}`
  console.log(
    `| ${name} | ${rounded(ours)} ${unit} | ${peer} | ${rounded(theirs)} ${unit} | ${rounded(ratio)}x | ${goal} |`,
  )
}

/**
 * Prints a row for each peer. `target` is the ratio wanted to the first.
 * @param {string} name
 * @param {Trial} ours
 * @param {Record<string, Trial>} peers
 * @param {{ rounds?: number, warmUps?: number, target?: number }} [options]
 */
export async function compare(name, ours, peers, { rounds = 11, warmUps = 2, target } = {}) {
  const contenders = [ours, ...Object.values(peers)].map((trial) => ({
    trial,
    samples: /** @type {number[]} */ ([]),
  }))
  for (let round = -warmUps; round < rounds; round++) {
    for (const { trial, samples } of round % 2 ? contenders.toReversed() : contenders) {
      const sample = await trial()
      if (round >= 0) samples.push(sample)
    }
  }
  const [ourMedian = NaN, ...theirs] = contenders.map(({ samples }) => median(samples))
  for (const [at, peer] of Object.keys(peers).entries())
    row(name, ourMedian, peer, theirs[at] ?? NaN, { target: at === 0 ? target : undefined })
}

let callers = 0

/** Options that no earlier call had, so that gitkeel opens the repository anew and starts a state of its own. */
export const asNewCaller = () => ({ env: { BENCH_CALLER: String(callers++) } })
