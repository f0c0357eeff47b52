import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { captureState, compareStates } from 'gitkeel'
import { Fixture } from './fixture.mjs'
import { compare, timed } from './measure.mjs'

/**
 * Every branch moves by a commit of its own.
 * @param {number} count
 */
async function withMovedBranches(count) {
  const fixture = await Fixture.generate(100)
  /** @param {(branch: string) => string} parent */
  const commitOnEach = (parent) => {
    const commits = Array.from({ length: count }, (_, at) => {
      const branch = `refs/heads/b${at}`
      return `commit ${branch}\ncommitter Bench <bench@example.invalid> ${at} +0000\ndata 0\nfrom ${parent(branch)}^0\n`
    })
    execFileSync('git', ['-c', 'core.fsync=none', 'fast-import', '--quiet'], {
      cwd: fixture.dir,
      input: commits.join(''),
    })
  }
  commitOnEach(() => 'main')
  const before = await captureState(fixture.dir)
  commitOnEach((branch) => branch)
  return timed(async () =>
    assert.equal((await compareStates(before, await captureState(fixture.dir))).length, count + 1),
  )
}

/** @param {Fixture} fixture */
export async function audit(fixture) {
  const before = await captureState(fixture.dir)
  const ours = timed(async () => compareStates(before, await captureState(fixture.dir)))
  const peers = { execFile: timed(() => fixture.shell('status', '--porcelain=v1')) }
  await compare('`captureState` and `compareStates`, no change', ours, peers)
  fixture.edit(fixture.spread(4))
  fixture.git('commit', '-qam', 'edit')
  await fixture.settle()
  await compare('The same after a commit of four files', ours, peers)
  await compare(
    'The same with 1,000 refs, all moved',
    await withMovedBranches(1000),
    { '10,000 refs': await withMovedBranches(10_000) },
    { rounds: 5 },
  )
}
