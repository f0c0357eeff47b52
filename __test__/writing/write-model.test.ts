// Gitkeel hosts and plain gits write to one work tree at once, and hosts are killed or aborted at random moments.
// WRITE_SEEDS=20 makes this 20,000 steps. WRITE_FIRST_SEED picks where to start.
import { expect, test } from 'vitest'
import { SHORT } from '../support/model'
import { needs } from '../support/needs'
import { gitHook } from '../support/project'
import { seeded } from '../support/random'
import { locksUnder, withStore } from '../support/tree'
import { agentCode, agentOf, World } from '../support/writers'

const AGENTS = ['a0', 'a1', 'a2']
const USERS = ['u0', 'u1']
const STEPS_IN_ROUND = 4
const STEPS = process.env.WRITE_SEEDS ? 1000 : SHORT ? 40 : 200
const SEEDS = Array.from(
  { length: Number(process.env.WRITE_SEEDS ?? 2) },
  (_, at) => Number(process.env.WRITE_FIRST_SEED ?? 0) + at,
)

test.each(SEEDS)(
  `nothing is lost, undone or mixed in over ${STEPS} steps, seed %i`,
  { timeout: 900_000 },
  async (seed) => {
    // Only there can gitkeel tell that a program still has a replaced file open.
    needs('linux', 'localDisk')
    const files = [...AGENTS.flatMap((name) => [name, `${name}.applied`]), ...USERS, 'shared', 'pinned']
    const hook = seed % 2 ? gitHook('pre-commit', 'git diff --cached --check') : ':'
    const { repo, handle, store } = await withStore(`echo start | tee ${files.join(' ')}; ci; ${hook}`)
    const code = agentCode(repo.dir, (await store.create()).id)
    const world = new World(repo, handle, store)
    const actors = [...AGENTS, ...USERS].map((name, at) => {
      const [random, call] = [seeded(seed * 10 + at + 1), agentOf(code)]
      return async () => {
        const pinsAt = name === USERS[0] ? random.below(STEPS_IN_ROUND) : undefined
        for (let step = 0; step < STEPS_IN_ROUND; step++)
          await (AGENTS.includes(name)
            ? world.agentStep(name, call, random)
            : world.userStep(name, random, step === pinsAt))
      }
    })
    for (let steps = 0; steps < STEPS; steps += actors.length * STEPS_IN_ROUND) {
      const start = repo.sh('git rev-parse HEAD')
      await Promise.all(actors.map((act) => act()))
      await world.check(start)
    }
    if (process.env.WRITE_SEEDS) console.log(Object.fromEntries(world.outcomes))
    expect([...world.outcomes.keys()]).toEqual(
      expect.arrayContaining(['committed', 'applied', 'restored', 'done']),
    )
    expect([locksUnder(repo.path('.git')), repo.pipe('', 'fsck', '--no-dangling').status]).toEqual([[], 0])
  },
)
