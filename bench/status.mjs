// Reads of a work tree that is not watched.
import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { hasChanges, open, status } from 'gitkeel'
import { simpleGit } from 'simple-git'
import { Fixture } from './fixture.mjs'
import { asNewCaller, compare, timed } from './measure.mjs'
import { checkAgreement, gixStatus, shellStatus, STATUS } from './peers.mjs'

/**
 * @param {Fixture} fixture
 * @param {{ gix?: string }} programs
 */
export async function statuses(fixture, { gix }) {
  const { dir, rounds } = fixture
  const execFile = timed(() => shellStatus(fixture))
  const repository = await open(dir)
  const oneShot = timed(() => status(dir, { timeoutMs: Infinity }))
  const onHandle = timed(() => repository.status({ timeoutMs: Infinity }))
  const isClean = timed(async () => assert(!(await hasChanges(dir, { timeoutMs: Infinity }))))
  await compare(
    'One-shot `hasChanges`, clean',
    isClean,
    { execFile },
    { rounds, target: fixture.target(2.3, 2.2) },
  )

  fixture.edit(fixture.spread(4))
  const peers = {
    execFile,
    'simple-git': timed(() => simpleGit(dir).status()),
    ...(gix && { gix: timed(() => gixStatus(fixture, gix)) }),
  }
  await compare('`status(dir)` again', oneShot, peers, { rounds, target: fixture.target(2.3, 2.2) })
  await compare('On a handle', onHandle, { execFile }, { rounds, target: fixture.target(2.5, 3.5) })
  await compare(
    'On a handle, with `ignored`',
    timed(() => repository.status({ ignored: true })),
    { execFile: timed(() => shellStatus(fixture, '--ignored')) },
    { rounds, target: 2 },
  )
  await inNewProcesses(fixture)
  const isDirty = timed(async () => assert(await hasChanges(dir)))
  await compare('One-shot `hasChanges`, four files edited', isDirty, { execFile }, { rounds, target: 1 })
  await checkAgreement(fixture, await repository.status())

  const removeSubmodules = await addSubmodules(fixture, 3)
  await compare(
    'On a handle, with three submodules',
    onHandle,
    { execFile },
    { rounds, target: fixture.target(1, 2.2) },
  )
  await checkAgreement(fixture, await repository.status())
  removeSubmodules()
  await repository.close()
  await fixture.reset()
}

/**
 * Each contender is timed inside a new Node, from before it loads its module.
 * @param {Fixture} fixture
 */
async function inNewProcesses(fixture) {
  /** @param {string} call */
  const trial = (call) => async () => {
    const code = `const started = performance.now(); ${call}.then(() => console.log(performance.now() - started))`
    const cwd = new URL('..', import.meta.url)
    return Number(execFileSync(process.execPath, ['-e', code, fixture.dir], { cwd, encoding: 'utf8' }))
  }
  const execFile = `require('util').promisify(require('child_process').execFile)('git', ${JSON.stringify(STATUS)}, { cwd: process.argv[1] })`
  await compare(
    'Import and first call, in a new process',
    trial(`require('gitkeel').status(process.argv[1])`),
    { execFile: trial(execFile) },
    { target: fixture.target(1.6, 1) },
  )
}

/**
 * Commits submodules of 200 files each.
 * @param {Fixture} fixture
 * @param {number} count
 * @returns {Promise<() => void>} what takes them out again
 */
async function addSubmodules(fixture, count) {
  const source = await Fixture.generate(200)
  const paths = Array.from({ length: count }, (_, at) => `submodule-${at}`)
  for (const path of paths)
    fixture.git('-c', 'protocol.file.allow=always', 'submodule', '-q', 'add', '-f', source.dir, path)
  fixture.git('commit', '-qm', 'submodules')
  await fixture.settle()
  for (const path of paths) fixture.git('-C', path, 'status')
  return () => {
    for (const path of [...paths, '.git/modules']) rmSync(join(fixture.dir, path), { recursive: true })
    fixture.git('reset', '-q', '--hard', 'HEAD~')
  }
}

/**
 * The cases in which there is the most to do.
 * @param {Fixture} fixture
 */
export async function worstCases(fixture) {
  const execFile = timed(() => shellStatus(fixture))
  const repository = await open(fixture.dir)
  /**
   * @param {string} name
   * @param {number} rounds
   */
  const measure = async (name, rounds) => {
    const options = { rounds, warmUps: 1, target: 1 }
    await compare(
      `${name}, one-shot`,
      timed(() => status(fixture.dir, asNewCaller())),
      { execFile },
      options,
    )
    await compare(
      `${name}, on a handle`,
      timed(() => repository.status()),
      { execFile },
      options,
    )
    await checkAgreement(fixture, await repository.status())
  }
  fixture.populate('untracked', 100_000, { empty: true })
  await measure('100,000 untracked files', 5)
  rmSync(join(fixture.dir, 'untracked'), { recursive: true })
  fixture.touch(fixture.files)
  await measure('Every file touched', 3)
  await repository.close()
  await fixture.reset()
}

/**
 * Git at its best: its built-in monitor and the untracked cache. On Linux that takes git 2.56 on the PATH.
 * @param {Fixture} fixture
 */
export async function monitored(fixture) {
  if (!fixture.git('version', '--build-options').includes('fsmonitor--daemon'))
    return console.log('| This git has no built-in file monitor | | | | | |')
  const settings = { 'core.fsmonitor': 'true', 'core.untrackedCache': 'true' }
  for (const setting of Object.entries(settings)) fixture.git('config', ...setting)
  fixture.git('fsmonitor--daemon', 'start')
  const repository = await open(fixture.dir)
  try {
    const edit = () => fixture.edit(fixture.spread(1))
    const git = timed(() => shellStatus(fixture), edit)
    const options = { rounds: fixture.rounds, target: 1 }
    const oneShot = timed(() => status(fixture.dir, asNewCaller()), edit)
    const onHandle = timed(() => repository.status(), edit)
    for (let round = 0; round < 3; round++) await fixture.settle()
    await compare("Git's monitor on, one-shot", oneShot, { execFile: git }, options)

    // Git uses the untracked cache for -uall only under this setting.
    fixture.git('config', 'status.showUntrackedFiles', 'all')
    for (let round = 0; round < 3; round++) await fixture.settle()
    const peers = { 'git at its best': git }
    await compare("Git's monitor on, one-shot", oneShot, peers, options)
    await compare("Git's monitor on, on a handle", onHandle, peers, options)
    await repository.watch({ worktree: true })
    await compare("Git's monitor on, watched", onHandle, peers, options)
    await checkAgreement(fixture, await repository.status())
  } finally {
    await repository.close()
    fixture.git('fsmonitor--daemon', 'stop')
    for (const key of Object.keys(settings)) fixture.git('config', '--unset', key)
  }
  fixture.git('config', '--unset', 'status.showUntrackedFiles')
  fixture.git('update-index', '--no-untracked-cache', '--no-fsmonitor')
  await fixture.reset()
}
