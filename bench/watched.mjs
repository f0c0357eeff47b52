import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { setTimeout as sleep } from 'node:timers/promises'
import parcel from '@parcel/watcher'
import { open, watch } from 'gitkeel'
import { compare, rounded, timed } from './measure.mjs'
import { checkAgreement, shellStatus } from './peers.mjs'

/** @typedef {import('./fixture.mjs').Fixture} Fixture */

/** Shell scripts that leave a tracked file, `$1`, in a state whose lines are hard to count. */
const HARD_TO_COUNT = {
  'a staged move': 'git mv "$1" "$1.moved"',
  'a conflict': `echo ours >> "$1"; git stash; echo theirs >> "$1"; git commit -am theirs; git stash pop || git stash drop`,
  'an edited LFS file': `git lfs install --local --skip-repo; echo '*.bin filter=lfs diff=lfs merge=lfs -text' >> .gitattributes
    seq 20000 > large.bin; git add -f .gitattributes large.bin; git commit -m lfs; echo more >> large.bin`,
}

/**
 * @param {string} dir
 * @returns {{ megabytes: number, second: number, idleMs: number }} what a watched handle adds to a new process, once its index has been rewritten ten times
 */
function footprint(dir) {
  const measure = `(async () => {
    const repo = await require('gitkeel').open(process.argv[1]), before = process.memoryUsage.rss()
    await repo.watch({ worktree: true, timeoutMs: Infinity }); await repo.status()
    for (let round = 0; round < 10; round++) { await repo.git(['update-index', '--force-write-index']); await repo.status() }
    const sleep = require('node:timers/promises').setTimeout
    await sleep(3000); const cpu = process.cpuUsage(); await sleep(3000); const { user, system } = process.cpuUsage(cpu)
    const watched = process.memoryUsage.rss(), other = await require('gitkeel').open(process.argv[1])
    await other.watch({ worktree: true }); await other.status()
    console.log(JSON.stringify({ megabytes: (watched - before) / 1e6, second: (process.memoryUsage.rss() - watched) / 1e6, idleMs: (user + system) / 1000 }))
    await repo.close(); await other.close()
  })()`
  return JSON.parse(
    execFileSync(process.execPath, ['-e', measure, dir], {
      cwd: new URL('..', import.meta.url),
      encoding: 'utf8',
    }),
  )
}

/** @param {Fixture} fixture */
async function setUp(fixture) {
  /** @param {() => Promise<() => Promise<void>>} start */
  const untilReady = (start) => async () => {
    const started = performance.now()
    const stop = await start()
    const elapsed = performance.now() - started
    await stop()
    await sleep(100)
    return elapsed
  }
  const ours = untilReady(() =>
    watch(fixture.dir, { worktree: true, timeoutMs: Infinity }).then((watcher) => () => watcher.close()),
  )
  const theirs = untilReady(() =>
    parcel.subscribe(fixture.dir, () => {}, { ignore: ['.git'] }).then(({ unsubscribe }) => unsubscribe),
  )
  await compare(
    'Watching the work tree, set-up',
    ours,
    { '@parcel/watcher': theirs },
    { rounds: 7, warmUps: 1 },
  )
  const { megabytes, second, idleMs } = footprint(fixture.dir)
  console.log(
    `| Memory of a watched handle | ${rounded(megabytes)} MB | | | | ${fixture.target(40) ? '40 MB' : ''} |\n| Memory of a second one | ${rounded(second)} MB | | | | |\n| CPU time in 3 s of idling | ${rounded(idleMs)} ms | | | | |`,
  )
}

/** @param {Fixture} fixture */
export async function watched(fixture) {
  await setUp(fixture)
  const repository = await open(fixture.dir)
  const watcher = await repository.watch({ worktree: true, timeoutMs: Infinity })
  assert.equal(watcher.mode, 'native')

  /**
   * Each contender's call comes straight after a change of its own.
   * @param {string} name
   * @param {number | undefined} target
   * @param {{ before?: () => void, within?: () => void, lineCounts?: boolean, rounds?: number }} steps
   */
  const measure = async (name, target, { before, within, lineCounts, rounds = fixture.rounds }) => {
    const prepare = async () => {
      // Lets the watcher finish with the last change, which would take a core from the next contender.
      if (before || within) await watcher.flush().then(() => repository.status())
      before?.()
    }
    /** @param {() => Promise<unknown>} read */
    const trial = (read) => timed(() => (within?.(), read()), prepare)
    const ours = trial(() => repository.status({ lineCounts }))
    await compare(
      `Watched, ${name}`,
      ours,
      { execFile: trial(() => shellStatus(fixture)) },
      { rounds, target },
    )
    await checkAgreement(fixture, await repository.status())
  }

  const one = fixture.spread(1)
  const edit = () => fixture.edit(one)
  await measure('nothing changed', fixture.target(1000, 60), {})
  await measure('one edit', fixture.target(400, 25), { within: edit })
  await measure('one edit, with `lineCounts`', fixture.target(200, 14), { within: edit, lineCounts: true })

  const afterGit = fixture.target(30, 7)
  await measure('after `git add`', afterGit, { before: () => (edit(), fixture.git('add', '--', ...one)) })
  await measure('after a commit', afterGit, {
    before: () => (edit(), fixture.git('commit', '-qm', 'edit', '--', ...one)),
  })
  // Git rewrites the index only when it has something to refresh.
  await measure("after someone's `git status`", afterGit, {
    before: () => (fixture.touch(one), fixture.git('status')),
  })
  for (const [name, script] of Object.entries(HARD_TO_COUNT)) {
    const [file = ''] = fixture.spread(3)
    const start = fixture.git('rev-parse', 'HEAD').trim()
    fixture.git('commit', '-qam', 'edits', '--allow-empty')
    execFileSync('sh', ['-ec', script, '-', file], { cwd: fixture.dir, stdio: 'ignore' })
    await measure(`one edit, with \`lineCounts\` and ${name}`, fixture.target(1, 7), {
      within: edit,
      lineCounts: true,
    })
    fixture.git('reset', '-q', '--hard', start)
    await fixture.settle()
  }
  for (const count of [100, Math.min(10_000, fixture.files.length)]) {
    const files = fixture.spread(count)
    await measure(`${count.toLocaleString('en')} files edited`, 1, {
      before: () => fixture.edit(files),
      rounds: 5,
    })
  }
  await fixture.reset()
  const store = await repository.checkpoints()
  const { id } = await store.create({ timeoutMs: Infinity })
  const settle = () =>
    watcher
      .flush()
      .then(() => store.diff(id))
      .then(edit)
  await compare(
    'Watched, `restore` of one file',
    timed(async () => assert.deepEqual((await store.restore(id)).written, one), settle),
    {
      '`checkout` and `clean`': timed(
        () => fixture.shell('checkout', '.').then(() => fixture.shell('clean', '-fd')),
        settle,
      ),
    },
    { rounds: fixture.rounds, target: fixture.target(10, 4) },
  )
  await repository.close()
  await fixture.reset()
}
