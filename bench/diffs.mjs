// Diffs and the other reads of history, beside git in a shell and simple-git.
import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { cpSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { open } from 'gitkeel'
import { simpleGit } from 'simple-git'
import { Fixture } from './fixture.mjs'
import { compare, rounded, timed } from './measure.mjs'

/**
 * What agents run today: `git diff HEAD`, and one more git for each untracked file.
 * @param {(...args: string[]) => Promise<string>} git
 */
async function recipe(git) {
  const untracked = (await git('ls-files', '-z', '--others', '--exclude-standard')).split('\0').slice(0, -1)
  const patches = [await git('diff', 'HEAD')]
  // Git exits with 1 when it has found a difference.
  for (const file of untracked)
    patches.push(await git('diff', '--no-index', '--', '/dev/null', file).catch(({ stdout }) => stdout))
  return patches.join('')
}

/**
 * Changes three lines of each of 20 files, and copies 20 others to new names.
 * @param {Fixture} fixture
 */
function makeChanges(fixture) {
  const files = fixture.spread(40).map((file) => join(fixture.dir, file))
  for (const file of files.filter((_, at) => at % 2 === 0)) {
    const lines = readFileSync(file, 'latin1').split('\n')
    for (const quarter of [1, 2, 3]) lines[(quarter * lines.length) >> 2] += ' changed'
    writeFileSync(file, lines.join('\n'), 'latin1')
  }
  const added = files
    .filter((_, at) => at % 2 === 1)
    .map((file, at) => ({ file, copy: join(file, `../new-${at}.c`) }))
  for (const { file, copy } of added) cpSync(file, copy)
  return () => added.forEach(({ copy }) => rmSync(copy))
}

/** @param {Fixture} fixture */
export async function diffs(fixture) {
  const removeAdded = makeChanges(fixture)
  await fixture.settle()
  const repository = await open(fixture.dir)
  const simple = simpleGit(fixture.dir)
  const ours = () => repository.diff({ patch: true })
  /** @param {string} patch */
  const sorted = (patch) =>
    patch
      .split('\n')
      .filter((line) => /^[-+]/.test(line))
      .toSorted()
  const shell = () => recipe((...args) => fixture.shell(...args))
  assert.deepEqual(sorted((await ours()).map(({ patch }) => patch).join('')), sorted(await shell()))

  const peers = {
    'The shell recipe': timed(shell),
    'simple-git': timed(() => recipe((...args) => simple.raw(args))),
  }
  const name = 'diff({ patch: true }) of 20 changed and 20 new files'
  await compare(name, timed(ours), peers, { target: fixture.target(1, 3) })
  await repository.watch({ worktree: true, timeoutMs: Infinity })
  await compare(`${name}, watched`, timed(ours), peers, { target: fixture.target(30, 3) })
  await repository.close()
  removeAdded()
  await fixture.reset()
}

/**
 * @param {Fixture} fixture
 * @param {number} count commits to add to the branch `history`, each of which changes one small file
 */
function addHistory(fixture, count) {
  /** @param {number} number */
  const commit = (number) => `commit refs/heads/history
committer Bench <bench@example.invalid> ${1_700_000_000 + number} +0000
data <<END\nChange ${number}\n\nThe reason for it.\nEND
${number === 0 ? 'from HEAD^0\n' : ''}M 644 inline counter\ndata <<END\n${number}\nEND\n`
  const input = Array.from({ length: count }, (_, number) => commit(number)).join('')
  execFileSync('git', ['fast-import', '--quiet', '--force'], { cwd: fixture.dir, input })
}

/** @param {Fixture} fixture */
export async function otherReads(fixture) {
  const start = fixture.git('rev-parse', 'HEAD').trim()
  addHistory(fixture, 1000)
  fixture.git('config', 'remote.origin.url', 'https://example.invalid/repository')
  fixture.git('update-ref', 'refs/remotes/origin/main', 'HEAD')
  fixture.git('symbolic-ref', 'refs/remotes/origin/HEAD', 'refs/remotes/origin/main')
  const [file = ''] = fixture.spread(1)
  fixture.edit(fixture.spread(20))
  fixture.git('commit', '-qam', 'edits')
  fixture.edit(fixture.spread(21))
  fixture.git('add', '-u')
  await fixture.settle()
  const repository = await open(fixture.dir)
  const simple = simpleGit(fixture.dir)
  const patch = true

  /** @type {[string, () => Promise<unknown>, string, () => Promise<unknown>][]} */
  const cases = [
    [
      'diff of two commits',
      () => repository.diff({ from: 'HEAD~', to: 'HEAD', patch }),
      'diff HEAD~ HEAD',
      () => simple.diff(['HEAD~', 'HEAD']),
    ],
    [
      'diff from a merge base',
      () => repository.diff({ from: 'history', to: 'HEAD', mergeBase: true, patch }),
      'diff history...HEAD',
      () => simple.diff(['history...HEAD']),
    ],
    [
      'diff of what is staged',
      () => repository.diff({ only: 'staged', patch }),
      'diff --cached',
      () => simple.diff(['--cached']),
    ],
    ['diff of what is not', () => repository.diff({ only: 'unstaged', patch }), 'diff', () => simple.diff()],
    [
      'diff from a commit',
      () => repository.diff({ from: 'HEAD~', patch }),
      'diff HEAD~',
      () => simple.diff(['HEAD~']),
    ],
    [
      'log of 100',
      () => repository.log({ to: 'history' }),
      'log -100 history',
      () => simple.log(['-100', 'history']),
    ],
    ['read', () => repository.read('HEAD~', file), `show HEAD~:${file}`, () => simple.show(`HEAD~:${file}`)],
    ['files', () => repository.files(), 'ls-files -z', () => simple.raw('ls-files', '-z')],
    ['branches', () => repository.branches(), 'branch', () => simple.branchLocal()],
    [
      'defaultBranch',
      () => repository.defaultBranch(),
      'symbolic-ref refs/remotes/origin/HEAD',
      () => simple.revparse(['--abbrev-ref', 'origin/HEAD']),
    ],
    ['remotes', () => repository.remotes(), 'remote -v', () => simple.getRemotes(true)],
    [
      'worktrees',
      () => repository.worktrees(),
      'worktree list --porcelain',
      () => simple.raw('worktree', 'list', '--porcelain'),
    ],
  ]
  /** @type {Record<string, number | undefined>} */
  const targets = { 'log of 100': 5, read: 5, branches: 5, files: fixture.target(1.5, 3) }
  for (const [name, ours, command, theirs] of cases) {
    const shell = timed(() => fixture.shell('--no-optional-locks', ...command.split(' ')))
    await compare(
      name,
      timed(ours),
      { execFile: shell, 'simple-git': timed(theirs) },
      { rounds: 21, target: targets[name] ?? 1 },
    )
  }
  await repository.close()
  fixture.git('reset', '-q', '--hard', start)
  await fixture.settle()
}

/**
 * Prints the time and the memory that `call` takes in a new process.
 * @param {string} name
 * @param {Fixture} fixture
 * @param {string} call on `repo`
 */
function printCost(name, fixture, call) {
  // Memory is sampled, because a new process's `maxRSS` starts at its parent's size.
  const measure = `(async () => {
    const repo = await require('gitkeel').open(process.argv[1]), samples = [process.memoryUsage.rss()]
    setInterval(() => samples.push(process.memoryUsage.rss()), 1).unref()
    const delay = require('node:perf_hooks').monitorEventLoopDelay({ resolution: 1 }), started = performance.now()
    delay.enable(); await ${call}; await require('node:timers/promises').setTimeout(2)
    console.log(JSON.stringify([performance.now() - started, (Math.max(...samples) - samples[0]) / 1e6, delay.max / 1e6]))
  })()`
  const output = execFileSync(process.execPath, ['-e', measure, fixture.dir], {
    cwd: new URL('..', import.meta.url),
  })
  const [time, memory, stall] = JSON.parse(String(output)).map(rounded)
  console.log(`| ${name} | ${time} ms, ${memory} MB, longest stall ${stall} ms | | | | |`)
}

export async function growth() {
  for (const scale of [1, 10]) {
    const fixture = await Fixture.generate(1000 * scale)
    const repository = await open(fixture.dir)
    addHistory(fixture, 10_000 * scale)
    /**
     * @param {string} name
     * @param {'diff' | 'log'} method
     * @param {object} options
     * @param {string} command
     */
    const measure = async (name, method, options, command) => {
      const ours = timed(() => repository[method](options))
      await compare(
        name,
        ours,
        { [`git ${command}`]: timed(() => fixture.shell(...command.split(' '))) },
        { rounds: 3, warmUps: 1 },
      )
      printCost(`${name}, in a new process`, fixture, `repo.${method}(${JSON.stringify(options)})`)
    }
    await measure(`log of ${10_000 * scale} commits`, 'log', { to: 'history', limit: 1e9 }, 'log history')
    const labels = Array.from({ length: 100_000 * scale }, (_, at) => `label ${((at * at) >>> 3) % 3}\n`)
    const file = join(fixture.dir, 'labels')
    writeFileSync(file, labels.join(''))
    fixture.git('add', 'labels')
    writeFileSync(file, labels.with(5, 'new\n').with(-5, 'new\n').join(''))
    const unstaged = { only: 'unstaged', patch: true }
    await measure(`diff of two edits in ${labels.length} repetitive lines`, 'diff', unstaged, 'diff')
    fixture.git('rm', '-qf', 'labels')
    fixture.edit(fixture.files)
    await measure(`diff of ${1000 * scale} changed files`, 'diff', { patch: true }, 'diff HEAD')
    renameSync(join(fixture.dir, 'src'), join(fixture.dir, 'moved'))
    fixture.git('add', '-A')
    await measure(`diff of ${1000 * scale} renamed and changed files`, 'diff', { patch: true }, 'diff HEAD')
    await repository.close()
  }
}
