import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { copyFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { open } from 'gitkeel'
import { asNewCaller, compare, rounded, timed } from './measure.mjs'

/** @param {import('./fixture.mjs').Fixture} fixture */
export async function checkpoints(fixture) {
  const files = fixture.spread(4)
  const edit = () => fixture.edit(files)
  const index = join(fixture.dir, '.git/index')
  /** @param {string} file */
  const writeTree = async (file) => {
    await fixture.shellWith({ GIT_INDEX_FILE: file }, 'add', '-A')
    return (await fixture.shellWith({ GIT_INDEX_FILE: file }, 'write-tree')).trim()
  }
  // A copy keeps the stat data. An index made by read-tree would have git hash every file.
  const byTemporaryIndex = async () => {
    copyFileSync(index, `${index}-temporary`)
    await fixture.shell(
      'commit-tree',
      '-p',
      'HEAD',
      '-m',
      'checkpoint',
      await writeTree(`${index}-temporary`),
    )
  }
  copyFileSync(index, `${index}-kept`)
  const recipes = {
    'temporary index': timed(byTemporaryIndex, edit),
    'kept index': timed(() => writeTree(`${index}-kept`), edit),
  }

  const repository = await open(fixture.dir)
  const store = await repository.checkpoints()
  const create = timed(() => store.create({ timeoutMs: Infinity }), edit)
  const createOnce = async () => {
    const fresh = await open(fixture.dir, asNewCaller())
    await (await fresh.checkpoints()).create({ timeoutMs: Infinity })
    await fresh.close()
  }
  const forget = () => (edit(), rmSync(join(fixture.dir, '.git/gitkeel'), { recursive: true, force: true }))
  await compare('The first `create`', timed(createOnce, forget), recipes, {
    rounds: 5,
    warmUps: 0,
    target: fixture.target(0.5),
  })
  const kilobytes = parseInt(
    execFileSync('du', ['-sk', join(fixture.dir, '.git/gitkeel')], { encoding: 'utf8' }),
  )
  console.log(`| On disk after it | ${rounded((kilobytes * 1024) / 1e6)} MB | | | | |`)
  await compare('`create`', create, recipes)
  await compare('`create` for a new caller', timed(createOnce, edit), recipes, {
    rounds: 5,
    target: fixture.target(1.7),
  })

  const watcher = await repository.watch({ worktree: true })
  await compare('`create`, watched', create, recipes)
  await watcher.close()

  await fixture.reset()
  const { id } = await store.create()
  const restore = async () => assert.deepEqual((await store.restore(id)).written, files)
  await compare('`restore`', timed(restore, edit), {
    '`git stash`': timed(() => fixture.shell('stash'), edit),
  })
  await repository.close()
  await fixture.reset()
}
