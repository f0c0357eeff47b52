// CHECKPOINT_SEEDS runs more seeds. CHECKPOINT_FIRST_SEED picks where to start.
import { expect, test } from 'vitest'
import { record } from './support/events'
import { changesTo, START } from './support/model'
import { spyGit } from './support/processes'
import { seeded } from './support/random'
import { Repo, withSubmodule } from './support/repo'
import { treeOf, withStore } from './support/tree'

const ROUNDS = 30
const FIRST_SEED = Number(process.env.CHECKPOINT_FIRST_SEED ?? 1)
const SEEDS = Array.from({ length: Number(process.env.CHECKPOINT_SEEDS ?? 3) }, (_, at) => FIRST_SEED + at)

const covers = (paths, path) =>
  paths.some((entry) => path === entry || (entry.endsWith('/') && path.startsWith(entry)))

test.each(SEEDS)(
  `undo and redo hold over ${ROUNDS} rounds of random changes, seed %i`,
  { timeout: 300_000 },
  async (seed) => {
    const [{ repo, handle, store }, random] = [await withStore(withSubmodule(START)), seeded(seed)]
    const unwatched = (await withStore(repo)).store
    record(await handle.watch({ worktree: true }))
    const change = changesTo(repo, random)
    const files = () => treeOf(repo.dir, { directories: false })
    const listed = (...flags) => String(repo.git('ls-files', '-z', ...flags)).split('\0')
    /** What git tracks or would add. */
    const visible = () => new Set(listed('--cached', '--others', '--exclude-standard'))

    let restored = 0
    for (let round = 0; round < ROUNDS; round++) {
      const history = random.several(3, change)
      // Some changes leave a state that git itself cannot read.
      if (repo.pipe('', '--no-optional-locks', 'status').status !== 0) continue
      const [{ id }, before, visibleBefore] = [await store.create(), files(), visible()]
      const scanned = await unwatched.create()
      expect(await store.diff(id, { to: scanned.id }), history.join('\n')).toEqual([])

      history.push('checkpoint', ...random.several(8, change))
      if (repo.pipe('', '--no-optional-locks', 'status').status !== 0) continue
      const [after, visibleAfter, context] = [files(), visible(), `round ${round}:\n${history.join('\n')}\n`]
      const planned = await store.restore(scanned.id, { dryRun: true })
      const { backup, ...result } = await store.restore(id)
      expect(result, context).toEqual(planned)

      const [kept, touched] = [result.kept.map(({ path }) => path), [...result.written, ...result.deleted]]
      const expected = { ...after }
      for (const path of new Set([...Object.keys(before), ...Object.keys(after)])) {
        const isOffLimits =
          (before[path] && !visibleBefore.has(path)) || (after[path] && !visibleAfter.has(path))
        expected[path] =
          isOffLimits || (covers(kept, path) && !touched.includes(path)) ? after[path] : before[path]
      }
      const now = files()
      expect(
        Object.keys({ ...now, ...expected }).filter((path) => now[path] !== expected[path]),
        context,
      ).toEqual([])
      expect(touched.toSorted(), context).toEqual(
        Object.keys(expected)
          .filter((path) => now[path] !== after[path])
          .toSorted(),
      )
      restored += touched.length

      await store.restore(backup)
      expect(files(), context).toEqual(after)
    }
    expect(restored).toBeGreaterThan(ROUNDS)
  },
)

test('with the work tree watched, a checkpoint sees what git does not, and scans nothing', async () => {
  const [repo, git] = [
    Repo.make('mkdir d; echo 1 | tee a b d/c; ci; git update-index --assume-unchanged a'),
    spyGit(),
  ]
  const handle = await repo.open({ gitPath: git.gitPath })
  record(await handle.watch({ worktree: true }))
  const store = await handle.checkpoints()
  await store.create()
  git.reset()
  repo.sh('echo 2 > a; chmod 600 b; chmod 700 d; mkdir empty')
  const [wanted, { id }] = [treeOf(repo.dir), await store.create()]
  expect(git.count('status')).toBe(0)
  repo.sh('rm -r *')
  await store.restore(id)
  expect(treeOf(repo.dir)).toEqual(wanted)
})
