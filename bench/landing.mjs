import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { openProject } from 'gitkeel'
import { compare, median, rounded, row, timed } from './measure.mjs'

const LANDINGS = 48

/** @param {import('./fixture.mjs').Fixture} fixture */
export async function landing(fixture) {
  const [remote, base] = [`${fixture.dir}.git`, fixture.git('branch', '--show-current').trim()]
  fixture.git('clone', '-q', '--bare', '.', remote)
  fixture.git('-C', remote, 'config', 'receive.autogc', 'false')
  const identity = { GIT_AUTHOR_NAME: 'Bench', GIT_COMMITTER_NAME: 'Bench', EMAIL: 'bench@example.invalid' }
  const project = await openProject(
    `${fixture.dir}-project`,
    { kind: 'clone', url: remote },
    { env: identity },
  )
  let files = 0
  /** @param {import('gitkeel').Task} task */
  const work = async (task) => {
    writeFileSync(join(task.dir, `new-${files++}`), 'new\n')
    assert.equal((await task.commit('work')).kind, 'committed')
  }
  /** @param {import('gitkeel').Task} task */
  const land = async (task) => assert.equal((await task.land()).kind, 'landed')

  // Each contender finds that the other has moved the base.
  const first = await project.startTask('first', { timeoutMs: Infinity })
  const onBranch = async () => {
    fixture.git('checkout', '-q', '-B', 'work')
    fixture.edit(fixture.spread(1))
    fixture.git('commit', '-qam', 'work')
    await fixture.settle()
  }
  const byHand = async () => {
    await fixture.shell('checkout', '-q', base)
    await fixture.shell('pull', '-q', '--ff-only', remote, base)
    await fixture.shell('merge', '-q', '--no-ff', '-m', 'merge', 'work')
    await fixture.shell('push', '-q', remote, base)
  }
  await compare(
    '`land`',
    timed(
      () => land(first),
      () => work(first),
    ),
    { 'checkout, pull, merge, push': timed(byHand, onBranch) },
    {
      rounds: fixture.files.length > 20_000 ? 7 : 21,
      warmUps: 1,
      target: fixture.files.length <= 1001 ? 1.5 : undefined,
    },
  )

  /** @type {number[]} */
  const times = []
  const lasting = await project.startTask('lasting', { timeoutMs: Infinity })
  while (times.length < LANDINGS)
    times.push(
      await timed(
        () => land(lasting),
        () => work(lasting),
      )(),
    )
  row(
    `A task's last 8 of ${LANDINGS} landings`,
    median(times.slice(-8)),
    'Its 2nd to 9th',
    median(times.slice(1, 9)),
  )
  await lasting.close()

  const tasks = [first]
  for (const count of [1, 4, 16]) {
    while (tasks.length < count)
      tasks.push(await project.startTask(`agent-${tasks.length}`, { timeoutMs: Infinity }))
    let elapsed = 0
    for (let round = 0; round < LANDINGS / count; round++) {
      for (const task of tasks) await work(task)
      elapsed += await timed(() => Promise.all(tasks.map(land)))()
    }
    console.log(`| Landings per second, ${count} at once | ${rounded((LANDINGS * 1000) / elapsed)} | | | | |`)
  }
  for (const task of tasks) await task.close()
}
