// STATUS_SEEDS=800 makes this 200,000 steps. STATUS_FIRST_SEED picks where to start.
// Under `unshare -rm`, GITKEEL_OWN_MOUNTS=1 adds mounts to the changes.
// GITKEEL_SHORT_MODELS=1 makes it 40 steps, in the profiles that are most like Windows and macOS.
import { writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { captureSnapshot, parseStatus, runGit, status } from 'gitkeel'
import { expect, onTestFinished, test } from 'vitest'
import { record } from '../support/events'
import { changesTo, ownMounts, SHORT, unmount } from '../support/model'
import { has, needs } from '../support/needs'
import { start, withMounts } from '../support/processes'
import { makeRepo, PROFILES } from '../support/profiles'
import { seeded } from '../support/random'
import { sandbox } from '../support/repo'
import { traced } from '../support/trace'

const LONG = process.env.STATUS_SEEDS !== undefined
const STEPS = LONG ? 250 : SHORT ? 20 : 100
const FIRST_SEED = Number(process.env.STATUS_FIRST_SEED ?? 0)
const SEEDS = Array.from(
  { length: Number(process.env.STATUS_SEEDS ?? PROFILES.length) },
  (_, at) => FIRST_SEED + at,
)

const QUERIES = [
  [{ untracked: 'normal' }, ['-unormal']],
  [{ untracked: 'no' }, ['-uno']],
  [{ renames: false }, ['--no-renames']],
  [{ renames: 'copies' }, [], ['-c', 'status.renames=copies']],
  [{ ignoreSubmodules: 'all' }, ['--ignore-submodules=all']],
  [{ ignoreSubmodules: 'none' }, ['--ignore-submodules=none']],
  [{ ignoreSubmodules: 'untracked' }, ['--ignore-submodules=untracked']],
  [{ ignoreSubmodules: 'none', untracked: 'no' }, ['--ignore-submodules=none', '-uno']],
  [{ ignored: true }, ['--ignored']],
  [{ ignored: true, untracked: 'normal' }, ['--ignored', '-unormal']],
  [{ ignored: 'matching' }, ['--ignored=matching']],
  [{ ignored: 'matching', untracked: 'normal' }, ['--ignored=matching', '-unormal']],
  [{ fresh: true }, []],
  [{ paths: ['a', 'g'] }, ['a', 'g']],
  [{ paths: ['b/a', 'f'], renames: false }, ['--no-renames', 'b/a', 'f']],
  [{ paths: ['a', 'a/b', 'c/a'], untracked: 'normal' }, ['-unormal', 'a', 'a/b', 'c/a']],
]

/** Setting this key at all, even to its default, leaves every line count to git. */
const COUNTS_BY_GIT = { GIT_CONFIG_PARAMETERS: "'core.bigFileThreshold=512m'" }

/** No watcher vouches for a reader whose config differs from its own. */
const UNWATCHED = { GIT_CONFIG_PARAMETERS: "'test.unwatched=true'" }

const comparable = ({ head, upstream, entries }) => ({ head, upstream, entries })
const settled = (promise, keep = (value) => value) => promise.then(keep, () => 'failed')

async function gitsStatus(repo, flags = [], config = []) {
  const args = [...config, '--no-optional-locks', 'status', '--porcelain=v2', '-z', '-b', '-uall', ...flags]
  const { exitCode, stdout } = await runGit(args, { cwd: repo.dir })
  return exitCode === 0 ? comparable(parseStatus(stdout, { details: true })) : 'failed'
}

const RUNS = SEEDS.map((seed) => ({ seed, ...PROFILES[seed % PROFILES.length] }))

test.each(RUNS.filter(({ isInShortRun }) => isInShortRun || !SHORT))(
  `every kind of read equals git's after each of ${STEPS} random steps, seed $seed, with $name`,
  { timeout: 300_000 },
  async (profile) => {
    if (profile.need) needs(profile.need)
    const repo = makeRepo(profile)
    const random = seeded(profile.seed)
    // A linked file is looked at on every read, so half of the seeds go without, and get standing answers.
    const evadesEvents = (profile.seed + Math.floor(profile.seed / PROFILES.length)) % 2 === 0
    const change = changesTo(repo, random, { ...profile, evadesEvents })
    if (has.ownMounts) onTestFinished(() => ownMounts().forEach(unmount))
    const unwatched = await repo.open({ env: UNWATCHED })
    const watched = await repo.open()
    let watcher, seen
    const watch = async () => (seen = record((watcher = await watched.watch({ worktree: true }))))
    await watch()
    const countsByGit = await repo.open({ env: COUNTS_BY_GIT })
    // This handle has a state of its own, which it keeps current by the first one's watcher.
    const second = await repo.open({ env: { SECOND: '1' } })
    const excludes = `core.excludesFile=${sandbox('other-rules')}`
    writeFileSync(sandbox('other-rules'), 'f\nc/\n')
    const otherRules = await repo.open({ env: { GIT_CONFIG_PARAMETERS: `'${excludes}'` } })
    const oneShot = { status: (options) => status(repo.dir, options) }
    const readers = Object.entries({ watched, unwatched, oneShot, second })

    const sources = []
    let isIndexRefused = false
    const expectSameStatus = async (expected, options, context) => {
      for (const [name, reader] of readers) {
        const read = () => settled(reader.status({ ...options, details: true }), comparable)
        const { result, source, reasons } = await traced(read)
        expect(result, `${name} ${JSON.stringify(options)}, ${context}`).toEqual(expected)
        sources.push(`${name} ${source}`)
        isIndexRefused ||= reasons.includes('index')
      }
    }
    const otherChecks = [
      async (_, context) => {
        const read = settled(otherRules.status({ details: true }), comparable)
        expect(await read, context).toEqual(await gitsStatus(repo, [], ['-c', excludes]))
      },
      async (expected, context) => {
        // The repeats post a sentry, so the next change must be what ends a standing answer.
        await expectSameStatus(expected, {}, context)
        await expectSameStatus(expected, {}, context)
      },
      async (_, context) => {
        const [options, ...flags] = random.pick(QUERIES)
        return expectSameStatus(await gitsStatus(repo, ...flags), options, context)
      },
      async (_, context) => {
        const [options, ...flags] = random.pick(QUERIES)
        return expectSameStatus(await gitsStatus(repo, ...flags), options, context)
      },
      async ({ entries }, context) => {
        const untracked = random.pick([true, false])
        const listed = untracked ? entries : (await gitsStatus(repo, ['-uno'])).entries
        for (const handle of [watched, unwatched])
          expect(await handle.hasChanges({ untracked }), context).toBe(listed.length > 0)
      },
      async (_, context) => {
        const counted = (handle) =>
          settled(handle.status({ lineCounts: true }), ({ entries, lines }) => ({ entries, lines }))
        const expected = await counted(countsByGit)
        if (expected === 'failed') return
        expect(await counted(watched), context).toEqual(expected)
      },
      async (_, context) => {
        const listed = String(repo.git('ls-files', '-z', '--cached', '--others', '--exclude-standard'))
        const files = [...new Set(listed.split('\0').slice(0, -1))].toSorted()
        expect(await unwatched.files({ untracked: true }), context).toEqual(files)
        // Whether git meets a bad rules file, and warns, depends on its stat data and not on the tree.
        const swept = {
          ...(await captureSnapshot(repo.dir, { env: UNWATCHED })),
          warnings: expect.any(Array),
        }
        expect(await watched.captureSnapshot(), context).toEqual(swept)
      },
    ]

    const history = []
    for (let step = 0; step < STEPS; step++) {
      history.push(random.several(random.below(4) ? 1 : 3, change).join('; '))
      const context = `step ${step}, after:\n${history.slice(-6).join('\n')}\n`
      const expected = await gitsStatus(repo)
      // A watcher that looks while the root is away ends.
      if (seen.error.some(({ code }) => code === 'NOT_A_REPOSITORY')) await watcher.close().then(watch)
      const otherCheck = expected === 'failed' ? undefined : otherChecks[random.below(LONG ? 24 : 16)]
      // Before the status as well as after it, so that every kind of read gets to meet a change first.
      if (step % 2) await otherCheck?.(expected, context)
      await expectSameStatus(expected, {}, context)
      if (step % 2 === 0) await otherCheck?.(expected, context)
      if (!isIndexRefused) continue
      // Some gits corrupt a sparse index in `git add -N`. Any other index must be one that the engine reads.
      expect(profile.isSparse, context).toBe(true)
      repo.sh('rm .git/index; git reset -q')
      isIndexRefused = false
    }

    // Always asking git would be right too, and must not pass.
    const count = (...wanted) => sources.filter((source) => wanted.includes(source)).length
    const narrowed = (name) => count(`${name} memory`, `${name} changedPaths`)
    // A long run has seeds that spend most of their steps in a state that only git can judge.
    if (LONG)
      return console.log(
        `seed ${profile.seed}: ${narrowed('watched')} narrowed, ${count('oneShot git')} by git`,
      )
    // Where events cannot vouch for a status, a watched handle sweeps too.
    const hasBarrier = process.platform !== 'darwin' && has.localDisk
    const inProcess = (name) => narrowed(name) + (hasBarrier ? 0 : count(`${name} sweep`))
    const counts = [...['watched', 'oneShot', 'second'].map(inProcess), count('unwatched sweep')]
    expect(Math.min(...counts)).toBeGreaterThan(STEPS / 3)
  },
)

test.runIf(!SHORT && !has.ownMounts)(
  'the same holds while files and folders are mounted and unmounted',
  { timeout: 300_000 },
  async () => {
    const vitest = createRequire(import.meta.url)
      .resolve('vitest/package.json')
      .replace(/package.json$/, 'vitest.mjs')
    const [command, ...args] = [...withMounts('true'), process.execPath, vitest, 'run', 'status-model']
    const env = { ...process.env, GITKEEL_OWN_MOUNTS: '1', STATUS_SEEDS: '1', STATUS_FIRST_SEED: '0' }
    const { code, stdout, stderr } = await start(command, args, { cwd: `${import.meta.dirname}/..`, env })
      .finished
    expect([code, stdout], stdout + stderr).toEqual([0, expect.stringMatching(/seed 0: \d+ narrowed/)])
  },
)
