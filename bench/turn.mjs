// One whole turn of an agent, beside the git commands that it replaces.
import assert from 'node:assert/strict'
import { copyFileSync } from 'node:fs'
import { open } from 'gitkeel'
import { gitCounter, gitsRow } from './gits.mjs'
import { compare, timed } from './measure.mjs'

/** @typedef {import('./fixture.mjs').Fixture} Fixture */

/**
 * Describes the repository, takes a checkpoint, edits four files, shows the changes, and commits them.
 * @param {Fixture} fixture
 * @param {import('gitkeel').Repository} repository
 * @param {import('gitkeel').CheckpointStore} store
 */
async function byGitkeel(fixture, repository, store) {
  const paths = fixture.spread(4)
  await repository.status()
  await repository.log({ limit: 10 })
  await repository.branches()
  await store.create()
  fixture.edit(paths)
  await repository.status({ lineCounts: true })
  assert.equal((await repository.diff({ patch: true })).length, paths.length)
  assert.equal((await repository.commit('turn', { paths })).kind, 'committed')
}

/**
 * @param {Fixture} fixture
 * @param {Record<string, string>} [env]
 */
async function byGit(fixture, env = {}) {
  const paths = fixture.spread(4)
  const index = `${fixture.dir}-turn-index`
  /** @param {string[]} args */
  const git = (...args) => fixture.shellWith(env, ...args)
  /** @param {string[]} args */
  const onCopy = (...args) => fixture.shellWith({ ...env, GIT_INDEX_FILE: index }, ...args)
  await git('--no-optional-locks', 'status', '--porcelain=v1', '--branch', '-uall')
  await git('log', '-10')
  await git('for-each-ref', 'refs/heads')
  copyFileSync(`${fixture.dir}/.git/index`, index)
  await onCopy('add', '-A')
  await onCopy('write-tree')
  fixture.edit(paths)
  await git('--no-optional-locks', 'status', '--porcelain=v1', '-uall')
  await git('diff', '--numstat', '--patch', 'HEAD')
  await git('commit', '-qm', 'turn', '--', ...paths)
}

/** @param {Fixture} fixture */
export async function turn(fixture) {
  const start = fixture.git('rev-parse', 'HEAD').trim()
  const { options, count } = gitCounter(fixture)
  for (const isCounted of [false, true]) {
    const repository = await open(fixture.dir, isCounted ? options : {})
    await repository.watch({ worktree: true })
    const store = await repository.checkpoints()
    const ours = () => byGitkeel(fixture, repository, store)
    if (isCounted) {
      await ours()
      gitsRow('A turn, watched', await count(ours))
      gitsRow('The same with git', await count(() => byGit(fixture, options.env)))
    } else {
      await compare('A turn, watched', timed(ours), { execFile: timed(() => byGit(fixture)) })
    }
    await repository.close()
  }
  fixture.git('reset', '-q', '--hard', start)
  await fixture.settle()
}
