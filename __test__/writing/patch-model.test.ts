// Random edits, whose diffs must lead from one state to the other by every route. PATCH_SEEDS=2000 tries more.
import { expect, test } from 'vitest'
import {
  countsOf,
  editor,
  expectApplies,
  expectGitApplies,
  hunksOf,
  patchOf,
  shuffled,
  treeOfFiles,
  withAllStaged,
} from '../support/diffs'
import { seeded } from '../support/random'
import { Repo } from '../support/repo'
import { treeOf } from '../support/tree'

const SEEDS = Array.from({ length: Number(process.env.PATCH_SEEDS ?? 12) }, (_, seed) => seed)

async function edited(seed) {
  const random = seeded(seed)
  const hasCrlf = seed % 3 === 2
  const repo = Repo.make(`git config core.autocrlf ${hasCrlf}`)
  const files = editor(repo, random, { ending: hasCrlf ? '\r\n' : '\n' })
  files.fill()
  files.edit()
  repo.sh('ci')
  const handle = await repo.open()
  const store = await handle.checkpoints()
  const { id } = await store.create()
  const onDisk = () => treeOf(repo.dir, { directories: false })
  const before = onDisk()
  files.edit()
  const trees = { before: repo.sh('git rev-parse HEAD^{tree}'), after: treeOfFiles(repo) }
  const diff = (options) => (seed % 2 ? store.diff(id, { renames: true, ...options }) : handle.diff(options))
  return { random, repo, handle, diff, onDisk, before, after: onDisk(), trees }
}

test.each(SEEDS)('the counts are git’s, and git applies the patch both ways: seed %i', async (seed) => {
  const { repo, handle, trees } = await edited(seed)
  const counts = (await handle.diff({ renames: false })).map(({ lines }) =>
    lines === 'binary' ? '-\t-' : `${lines.added}\t${lines.removed}`,
  )
  expect(counts.join('\n')).toBe(countsOf(withAllStaged(repo, 'git diff --cached --numstat --no-renames')))
  const diffs = await handle.diff({ patch: true })
  expect(await handle.diff({ patch: true, to: trees.after })).toEqual(diffs)
  expectGitApplies(repo, patchOf(diffs), '--cached', '--allow-empty')
  expect(repo.sh('git write-tree')).toBe(trees.after)
  expect(await handle.diff({ patch: true, only: 'staged' })).toEqual(diffs)
  await expectApplies(handle, patchOf(diffs), { to: 'index', reverse: true })
  expect(repo.sh('git write-tree')).toBe(trees.before)
})

test.each(SEEDS)('the whole patch undoes, redoes and commits the edits: seed %i', async (seed) => {
  const { repo, handle, diff, onDisk, before, after, trees } = await edited(seed)
  const patch = patchOf(await diff({ patch: true }))
  await expectApplies(handle, patch, { reverse: true })
  expect(onDisk()).toEqual(before)
  await expectApplies(handle, patch)
  expect(onDisk()).toEqual(after)
  await handle.commit('m', { patch })
  expect(repo.sh('git rev-parse HEAD^{tree}; git status -s')).toBe(trees.after)
})

test.each(SEEDS)('hunks are accepted and rejected in any order: seed %i', async (seed) => {
  const { random, repo, handle, diff, onDisk, before, trees } = await edited(seed)
  const diffs = await diff({ patch: true, hunks: true, context: random.pick([0, 1, 3, 3]) })
  // A file can take the place of a directory only once that has gone.
  const inTurn = ({ path, originalPath }) => [path, originalPath].some((name) => /^a(\/|$)/.test(name))
  const apart = diffs.filter((file) => !inTurn(file))
  const patches = [
    patchOf(diffs.filter(inTurn)),
    ...apart.filter(({ hunks }) => !hunks?.length).map(({ patch }) => patch),
    ...hunksOf(apart).map(({ patch }) => patch),
  ]
  for (const patch of shuffled(patches, random)) await expectApplies(handle, patch, { to: 'index' })
  expect(repo.sh('git write-tree')).toBe(trees.after)

  const order = shuffled(patches, random)
  await expectApplies(handle, order.splice(0, random.below(order.length)).join(''), { reverse: true })
  for (const patch of order) await expectApplies(handle, patch, { reverse: true })
  expect(onDisk()).toEqual(before)
})
