// Starting, syncing and removing a task of a linked folder, beside git's own commands for a worktree.
import assert from 'node:assert/strict'
import { existsSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { openProject } from 'gitkeel'
import { gitCounter, gitsRow } from './gits.mjs'
import { compare, timed } from './measure.mjs'

/** @typedef {import('./fixture.mjs').Fixture} Fixture */
/** @typedef {import('gitkeel').Task} Task */

/** @param {Fixture} fixture */
export async function tasks(fixture) {
  // A remote would add the same fetch to both sides.
  const remotes = fixture.git('remote').split('\n').filter(Boolean)
  const urls = remotes.map((name) => fixture.git('remote', 'get-url', name).trim())
  for (const name of remotes) fixture.git('config', '--unset', `remote.${name}.url`)
  await measure(fixture)
  await countGits(fixture)
  for (const [at, name] of remotes.entries()) fixture.git('config', `remote.${name}.url`, urls[at] ?? '')
}

/** @param {Fixture} fixture */
function advanceBase(fixture) {
  const files = fixture.spread(10)
  fixture.edit(files)
  fixture.git('commit', '-qm', 'ten files', '--', ...files)
}

/**
 * Leaves a checkout as an agent's work would: with an ignored file, and an index that is newer than the files.
 * @param {Fixture} fixture
 * @param {string} dir
 */
async function workIn(fixture, dir) {
  writeFileSync(join(dir, 'output.o'), 'built\n')
  await fixture.settle()
  fixture.git('-C', dir, 'status')
}

/** @param {Fixture} fixture */
async function measure(fixture) {
  writeFileSync(join(fixture.dir, '.git/info/exclude'), '/output.o\n', { flag: 'a' })
  const source = /** @type {const} */ ({ kind: 'link', path: fixture.dir })
  const peerDir = `${fixture.dir}-worktree`
  const add = ['worktree', 'add', '-q', '-B', 'peer', peerDir]
  const remove = ['worktree', 'remove', peerDir]
  const pace = { rounds: fixture.files.length > 20_000 ? 3 : 9, warmUps: 1 }
  let project = await openProject(`${fixture.dir}-tasks`, source, { spares: 0 })
  /** @type {Task | undefined} */
  let task
  let started = 0
  const start = async () => (task = await project.startTask(`task-${started++}`, { timeoutMs: Infinity }))
  const end = async () => {
    assert.equal((await task?.remove({ timeoutMs: Infinity }))?.kind ?? 'removed', 'removed')
    task = undefined
  }
  const byGit = {
    'git worktree add': timed(
      () => fixture.shell(...add),
      () => existsSync(peerDir) && fixture.git(...remove),
    ),
  }

  await compare('The first `startTask`', timed(start, end), byGit, {
    ...pace,
    warmUps: 0,
    target: fixture.target(1.2, 1.2, 1),
  })
  await end()
  project = await openProject(`${fixture.dir}-tasks`, source)
  await compare(
    '`startTask` after an earlier task',
    timed(start, () => end().then(() => advanceBase(fixture))),
    byGit,
    { ...pace, target: fixture.target(15, 5, 1) },
  )
  const readyPeer = () => (existsSync(peerDir) || fixture.git(...add), workIn(fixture, peerDir))
  await compare(
    '`remove`',
    timed(end, async () => workIn(fixture, (task ?? (await start())).dir)),
    { 'git worktree remove': timed(() => fixture.shell(...remove), readyPeer) },
    { ...pace, warmUps: 0, target: fixture.target(10, 2, 1) },
  )
}

/** @param {Fixture} fixture */
async function countGits(fixture) {
  const { options, count } = gitCounter(fixture)
  const project = await openProject(`${fixture.dir}-tasks`, { kind: 'link', path: fixture.dir }, options)
  /** @type {Task} */
  let task
  /** @type {[string, () => Promise<unknown>, (() => void)?][]} */
  const calls = [
    ['startTask', async () => (task = await project.startTask('counted'))],
    ['commit', () => task.commit('work'), () => writeFileSync(join(task.dir, 'new'), 'new\n')],
    ['sync', async () => assert.equal((await task.sync()).kind, 'updated'), () => advanceBase(fixture)],
    ['land', () => task.land({ checkedOut: 'update' })],
    ['remove', async () => assert.equal((await task.remove()).kind, 'removed')],
  ]
  for (const [name, call, prepare] of calls) {
    prepare?.()
    gitsRow(`\`${name}\``, await count(call))
  }
}
