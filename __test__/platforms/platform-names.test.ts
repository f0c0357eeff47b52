// Names that differ only in case. Each result is the same whether or not the file system tells them apart.
import { readdirSync, renameSync, symlinkSync } from 'node:fs'
import { openProject } from 'gitkeel'
import { describe, expect, test } from 'vitest'
import { record } from '../support/events'
import { needs } from '../support/needs'
import { linked } from '../support/project'
import { Repo, sandbox } from '../support/repo'
import { treeOf, withStore } from '../support/tree'

const RENAMES = [
  { from: 'File', to: 'file', gone: 'File', come: 'file' },
  { from: 'Dir', to: 'dir', gone: 'Dir/a', come: 'dir/a' },
]
const SEED = 'mkdir Dir; seq 20 > File; seq 30 > Dir/a; echo 1 > other'
const gitMove = ({ from, to }) => `git mv ${from} aside; git mv aside ${to}`
const namesIn = (dir) => Object.keys(treeOf(dir, { directories: false })).toSorted()
const namesAfter = ({ gone, come }) =>
  ['Dir/a', 'File', 'other'].map((name) => (name === gone ? come : name)).toSorted()

/** In two steps, since some file systems ignore a rename that changes only the case. */
function rename(repo, { from, to }) {
  renameSync(repo.path(from), sandbox('aside'))
  renameSync(sandbox('aside'), repo.path(to))
}

describe.each(RENAMES)('after $from is renamed to $to', (change) => {
  test.each(['untracked', 'tracked', 'staged'])(
    'a restore brings back the %s file, and can be undone',
    async (how) => {
      const { repo, store } = await withStore(how === 'untracked' ? `ci; ${SEED}` : `${SEED}; ci`)
      const before = treeOf(repo.dir)
      const { id } = await store.create()
      if (how === 'staged') repo.sh(gitMove(change))
      else rename(repo, change)
      repo.write(change.come, 'edited\n')
      const after = treeOf(repo.dir)

      const { backup, kept } = await store.restore(id)
      expect([treeOf(repo.dir), kept]).toEqual([before, []])
      await store.restore(backup)
      expect(treeOf(repo.dir)).toEqual(after)
    },
  )

  test('a watcher reports both ends', async () => {
    const repo = Repo.make(`${SEED}; ci`)
    const watcher = await (await repo.open()).watch({ worktree: true })
    const seen = record(watcher, ['filesUpdated'])
    const events = () => seen.filesUpdated.flat().map(({ event, path }) => `${event} ${path}`)
    rename(repo, change)
    await expect.poll(() => events().length).toBeGreaterThan(1)
    await watcher.flush()
    expect(events().toSorted()).toEqual([`add ${change.come}`, `unlink ${change.gone}`])
  })

  test('on the base, a task syncs', async () => {
    const { user, start } = await linked(`${SEED}; ci`)
    const task = await start('t', 'echo 2 > other')
    user.sh(`${gitMove(change)}; git commit -qm rename`)
    expect(await task.sync()).toMatchObject({ kind: 'updated' })
    expect([namesIn(task.dir), task.at.sh('git status --porcelain')]).toEqual([namesAfter(change), ''])
  })

  test("in a task, a landing updates the user's checkout", async () => {
    const { user, start } = await linked(`${SEED}; ci`)
    const task = await start('t')
    task.at.sh(`${gitMove(change)}; git commit -qm rename`)
    expect(await task.land({ checkedOut: 'update' })).toMatchObject({ kind: 'landed' })
    expect([namesIn(user.dir), user.sh('git status --porcelain')]).toEqual([namesAfter(change), ''])
  })

  test('its patch applies in reverse', async () => {
    const repo = Repo.make(`${SEED}; ci; ${gitMove(change)}; git commit -qm rename`)
    const patch = repo.git('show', '--format=', '--find-renames').toString()
    expect(await (await repo.open()).apply(patch, { reverse: true })).toMatchObject({ kind: 'applied' })
    expect(namesIn(repo.dir)).toEqual(['Dir/a', 'File', 'other'])
  })
})

test('a local source is the same project under any spelling of its path', async () => {
  needs('symlinks')
  const { dir } = Repo.make('ci')
  symlinkSync(dir, sandbox('alias'), 'dir')
  for (const url of [dir, sandbox('alias')]) await openProject(sandbox('project'), { kind: 'clone', url })
  expect(readdirSync(sandbox('project'))).toContain('repository.git')
})
