import { formatPorcelainV1, open, status, watch } from 'gitkeel'
import { expect, onTestFinished, test } from 'vitest'
import { rejection } from '../support/processes'
import { branches, cloned } from '../support/project'
import { Repo } from '../support/repo'
import { treeOf } from '../support/tree'

test('an option of another call is refused, and nothing is done', async () => {
  const { remote, start } = await cloned()
  const task = await start('t', 'echo 1 > new')
  const repo = await open(task.dir)
  onTestFinished(() => repo.close())
  const store = await repo.checkpoints()
  const { id } = await store.create()
  task.at.sh('echo 2 | tee new other')
  const state = async () => [branches(remote), branches(task.at), treeOf(task.dir), await store.list()]
  const before = await state()

  for (const [call, options] of [
    [(given) => task.land(given), { discard: true }],
    [(given) => task.remove({ discard: true, ...given }), { dryRun: true }],
    [(given) => task.commit('m', given), { paths: ['new'] }],
    [(given) => task.waitForReview(given), { timeoutMs: 1 }],
    [(given) => store.remove([id], given), { dryRun: true }],
    [(given) => store.restore(id, given), { exclude: ['new'] }],
    [(given) => store.diff(id, given), { only: 'staged' }],
    [(given) => repo.commit('m', given), { dryRun: true }],
    [(given) => repo.apply('', given), { cached: true }],
    [(given) => repo.status(given), { trusted: false }],
    [(given) => status(task.dir, given), { worktree: true }],
    [(ignore) => repo.watch({ worktree: true, ignore }), { pattern: ['*.log'] }],
    [(ignore) => watch(task.dir, { worktree: true, ignore }), { timeoutMs: 1 }],
    [async (given) => formatPorcelainV1(await repo.status(), given), { untracked: 'no' }],
  ]) {
    expect(await rejection(call(options))).toMatchObject({
      code: 'INVALID_ARGUMENT',
      message: expect.stringContaining(`no option named "${Object.keys(options)}". It takes `),
    })
  }
  expect(await state()).toEqual(before)
})

test('a list in place of the `ignore` options of watch is refused by name', async () => {
  expect(await rejection(watch(Repo.make().dir, { worktree: true, ignore: ['dist'] }))).toMatchObject({
    code: 'INVALID_ARGUMENT',
    message: '`ignore` takes its options as an object.',
  })
})
