// Gitkeel hosts commit, switch and merge in one work tree at once, while a user edits a file and an editor runs
// `git status`. A commit or a switch may be killed. BRANCH_SEEDS=20 tries more.
import { expect, test, vi } from 'vitest'
import { needs } from '../support/needs'
import { seeded } from '../support/random'
import { locksUnder, withStore } from '../support/tree'
import { agentCode, agentOf, World } from '../support/writers'

const BRANCHES = ['main', 'one', 'two']
const [ROUNDS, STEPS_IN_ROUND] = [8, 4]
const SEEDS = Array.from({ length: Number(process.env.BRANCH_SEEDS ?? 1) }, (_, at) => at)

/** Each commit adds a file of its own, so no merge has a conflict. */
async function agentStep(world, call, { below, pick }) {
  const [act, line] = [pick(['commitPaths', 'switch', 'merge']), world.newLine('agent')]
  const file = act === 'commitPaths' ? line : pick(BRANCHES)
  if (act === 'commitPaths') world.repo.write(file, line)
  const killAfter = act !== 'merge' && below(8) === 0 ? below(25) : undefined
  const { kind, commit, message } = await call({ act, file, line }, killAfter)
  expect(kind, `${act}: ${message}`).toMatch(/^(committed|done|blocked|killed|LOCKED)$/)
  world.outcomes.set(`${act} ${kind}`, true)
  if (act === 'commitPaths') world.commits.set(line, commit)
}

async function check({ repo, handle, commits, expected }) {
  // This write ends whatever a kill has left.
  await vi.waitUntil(async () => (await handle.commit('m', { paths: [] })).kind === 'clean', 60_000)
  const onBranches = repo.sh('git log --branches --no-merges --format=%x00%H%n%s --name-status').split('\0')
  const made = new Map(onBranches.map((text) => text.split(/\n+/)).map((lines) => [lines[1], lines]))
  for (const [line, commit] of [...commits].filter(([line, commit]) => commit || made.has(line)))
    expect(made.get(line)?.filter(Boolean)).toEqual([commit ?? made.get(line)[0], line, `A\t${line}`])
  expect(repo.sh('git log --branches --merges --remerge-diff --format= --name-status')).toBe('')
  expect(repo.sh('cat edited').split('\n')).toEqual(['start', ...expected.disk.get('edited')])
  const uncommitted = [...commits.keys()].filter((line) => !made.has(line)).map((line) => `?? ${line}`)
  const { stdout } = repo.pipe('', 'status', '--porcelain')
  expect(String(stdout).split('\n').filter(Boolean)).toEqual([' M edited', ...uncommitted.toSorted()])
  expect((await handle.status()).operation ?? null).toBeNull()
}

test.each(SEEDS)(
  'switches and merges lose and mix in nothing, seed %i',
  { timeout: 300_000 },
  async (seed) => {
    needs('linux', 'localDisk')
    const { repo, handle, store } = await withStore('echo start > edited; ci; git branch one; git branch two')
    const world = new World(repo, handle, store)
    const agents = [1, 2, 3].map((at) => [agentOf(agentCode(repo.dir)), seeded(seed * 10 + at)])
    for (let round = 0; round < ROUNDS; round++) {
      let working = agents.length
      const work = async ([call, random]) => {
        try {
          for (let step = 0; step < STEPS_IN_ROUND; step++) await agentStep(world, call, random)
        } finally {
          working--
        }
      }
      const edit = async () => {
        do {
          world.append('edited', world.newLine('user'))
          await world.succeeds('status')
        } while (working > 0)
      }
      await Promise.all([...agents.map(work), edit()])
      await check(world)
    }
    expect([...world.outcomes.keys()]).toEqual(
      expect.arrayContaining(['commitPaths committed', 'switch done', 'merge done']),
    )
    expect([locksUnder(repo.path('.git')), repo.pipe('', 'fsck', '--no-dangling').status]).toEqual([[], 0])
  },
)
