// LIVE_SEEDS=200 makes this 50,000 steps. LIVE_FIRST_SEED picks where to start.
import { captureSnapshot, parseStatus } from 'gitkeel'
import { expect, test } from 'vitest'
import { record } from './support/events'
import { changesTo, START } from './support/model'
import { spyGit } from './support/processes'
import { seeded } from './support/random'
import { withSubmodule } from './support/repo'

const STEPS = 250
const FIRST_SEED = Number(process.env.LIVE_FIRST_SEED ?? 1)
const SEEDS = Array.from({ length: Number(process.env.LIVE_SEEDS ?? 3) }, (_, at) => FIRST_SEED + at)

const QUERIES = [
  [{ untracked: 'normal' }, ['-unormal']],
  [{ untracked: 'no' }, ['-uno']],
  [{ renames: false }, ['--no-renames']],
  [{ paths: ['a', 'g'] }, ['a', 'g']],
  [{ paths: ['b/a', 'f'], renames: false }, ['--no-renames', 'b/a', 'f']],
]

test.each(SEEDS)(
  `a live status equals git's after each of ${STEPS} random steps, seed %i`,
  { timeout: 300_000 },
  async (seed) => {
    const [repo, git, random] = [withSubmodule(START), spyGit(), seeded(seed)]
    const handle = await repo.open({ gitPath: git.gitPath })
    record(await handle.watch({ worktree: true }))
    const change = changesTo(repo, random)
    const gitsStatus = (flags) => {
      const { status, stdout } = repo.pipe(
        '',
        '--no-optional-locks',
        'status',
        '--porcelain=v2',
        '-z',
        '-b',
        '-uall',
        ...flags,
      )
      return status === 0 ? comparable(parseStatus(stdout, { details: true })) : 'failed'
    }
    const ourStatus = (options) =>
      handle.status({ ...options, details: true }).then(comparable, () => 'failed')

    const expectSameQuery = async (options, flags, context) => {
      expect(await ourStatus(options), `${flags}, ${context}`).toEqual(gitsStatus(flags))
    }
    const expectSameOtherReads = async ({ entries }, context) => {
      expect(await handle.hasChanges(), context).toBe(entries.length > 0)
      // Whether git meets a bad rules file, and warns, depends on its stat data and not on the tree.
      const scanned = { ...(await captureSnapshot(repo.dir)), warnings: expect.any(Array) }
      expect(await handle.captureSnapshot(), context).toEqual(scanned)
    }

    const history = []
    let [withoutScan, updatedWithoutScan] = [0, 0]
    for (let step = 0; step < STEPS; step++) {
      history.push(random.several(random.below(4) ? 1 : 3, change).join('; '))
      git.reset()
      const live = await ourStatus({})
      if (git.count('status') === 0) withoutScan++
      if (git.count('status') === 0 && git.count('ls-files') > 0) updatedWithoutScan++
      const context = `step ${step}, after:\n${history.slice(-6).join('\n')}\n`
      expect(live, context).toEqual(gitsStatus([]))

      const [options, flags] = random.pick(QUERIES)
      if (step % 3 === 0) await expectSameQuery(options, flags, context)
      if (step % 10 === 0 && live !== 'failed') await expectSameOtherReads(live, context)
    }
    if (process.env.LIVE_SEEDS) console.log(`seed ${seed}: ${withoutScan} steps without a scan`)
    // Always scanning would be right too, and must not pass.
    expect(updatedWithoutScan).toBeGreaterThan(STEPS / 10)
  },
)

function comparable({ head, upstream, entries }) {
  return { head, upstream, entries }
}
