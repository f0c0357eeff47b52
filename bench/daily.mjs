// The daily calls, each beside the one git command that it replaces. Each changes one file, or a branch does ten.
import assert from 'node:assert/strict'
import { existsSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { open } from 'gitkeel'
import { gitCounter } from './gits.mjs'
import { compare, timed } from './measure.mjs'

/** @typedef {import('./fixture.mjs').Fixture} Fixture */
/** @typedef {import('gitkeel').Repository} Repository */
/** @typedef {[name: string, ours: (repository: Repository) => Promise<unknown>, command: string[], prepare?: () => unknown]} Case */

/** No call may be slower than git by more than a tenth. */
const TARGET = 0.9

/**
 * The branch `work` is checked out. `ahead` and `parted` change ten files, from it and from its parent.
 * @param {Fixture} fixture
 * @returns {Case[]}
 */
function localCases(fixture) {
  const [file = '', ...others] = fixture.spread(11)
  /** @param {string} line */
  const git = (line) => fixture.git(...line.split(' '))
  /** @param {string} branch @param {string} from @param {string[]} files @param {string} [text] */
  const branchOff = (branch, from, files, text = branch) => {
    git(`switch -q --no-track -c ${branch} ${from}`)
    for (const path of files) writeFileSync(join(fixture.dir, path), `${text}\n`)
    git(`commit -qam ${branch}`)
  }
  branchOff('parted', 'HEAD', others)
  branchOff('clashing', 'HEAD~', [file])
  branchOff('start', 'HEAD~', [file])
  branchOff('ahead', 'start', others)
  const back = () => (git('reset -q --hard'), git('switch -q -C work start'))
  back()
  const edit = () => fixture.edit([file])
  const conflict = () => (back(), assert.throws(() => git('merge -q clashing')))
  return [
    ['resolve', (it) => it.resolve('ahead~'), ['rev-parse', '--verify', 'ahead~']],
    [
      'compare',
      (it) => it.compare('ahead', 'parted'),
      ['rev-list', '--left-right', '--count', 'ahead...parted'],
    ],
    ['config', (it) => it.config('user.name'), ['config', 'user.name']],
    ['readStaged', (it) => it.readStaged(file), ['show', `:${file}`]],
    ['stage', (it) => it.stage([file]), ['add', '--', file], edit],
    ["stage(['.'])", (it) => it.stage(['.']), ['add', '.'], edit],
    [
      'unstage',
      (it) => it.unstage([file]),
      ['restore', '--staged', '--', file],
      () => (edit(), fixture.git('add', '--', file)),
    ],
    ['discard', (it) => it.discard([file]), ['restore', '-SW', '--', file], edit],
    [
      'commit({ amend })',
      (it) => it.commit('again', { amend: true }),
      ['commit', '--amend', '-qm', 'again'],
      () => (edit(), fixture.git('add', '--', file)),
    ],
    ['switch', (it) => it.switch('ahead'), ['switch', '-q', 'ahead'], back],
    [
      'switch({ create })',
      (it) => it.switch('new', { create: true }),
      ['switch', '-qc', 'new'],
      () => (git('symbolic-ref HEAD refs/heads/work'), git('update-ref -d refs/heads/new')),
    ],
    [
      'createBranch',
      (it) => it.createBranch('made'),
      ['branch', 'made'],
      () => git('update-ref -d refs/heads/made'),
    ],
    ['deleteBranch', (it) => it.deleteBranch('made'), ['branch', '-qd', 'made'], () => git('branch -f made')],
    ['merge, fast-forward', (it) => it.merge('ahead'), ['merge', '-q', 'ahead'], back],
    ['merge', (it) => it.merge('parted'), ['merge', '-q', '--no-edit', 'parted'], back],
    [
      'continue',
      (it) => it.continue(),
      ['-c', 'core.editor=:', 'merge', '--continue'],
      () => (conflict(), fixture.git('add', '--', file)),
    ],
    ['abort', (it) => it.abort(), ['merge', '--abort'], conflict],
    ...remoteCases(fixture, back),
  ]
}

/**
 * @param {Fixture} fixture
 * @param {() => unknown} back
 * @returns {Case[]}
 */
function remoteCases(fixture, back) {
  const remote = `${fixture.dir}-remote.git`
  fixture.git('clone', '-q', '--bare', '--shared', '.', remote)
  fixture.git('remote', 'add', '-t', 'work', 'near', remote)
  fixture.git('fetch', '-q', 'near')
  fixture.git('branch', '-qu', 'near/work')
  /** @param {string} theirs */
  const remoteAt = (theirs) => () => {
    back()
    fixture.git('-C', remote, 'update-ref', 'refs/heads/work', theirs)
    fixture.git('update-ref', 'refs/remotes/near/work', 'start~')
    fixture.git('reflog', 'expire', '--expire=all', 'refs/remotes/near/work')
  }
  return [
    ['fetch', (it) => it.fetch(), ['fetch', '-q'], remoteAt('ahead')],
    ['pull, fast-forward', (it) => it.pull(), ['pull', '-q'], remoteAt('ahead')],
    ['pull', (it) => it.pull(), ['pull', '-q', '--no-rebase', '--no-edit'], remoteAt('parted')],
    ['pull({ rebase })', (it) => it.pull({ rebase: true }), ['pull', '-q', '--rebase'], remoteAt('parted')],
    ['push', (it) => it.push(), ['push', '-q'], remoteAt('start~')],
  ]
}

/**
 * @param {Fixture} fixture
 * @returns {Case[]}
 */
function worktreeCases(fixture) {
  const dir = `${fixture.dir}-worktree`
  const add = ['worktree', 'add', '-q', '--detach', dir]
  const remove = ['worktree', 'remove', dir]
  const clear = () => existsSync(dir) && fixture.git(...remove)
  // A worktree that has been worked in has an index which is newer than its files.
  const settled = async () => {
    if (!existsSync(dir)) fixture.git(...add)
    await fixture.settle()
    fixture.git('-C', dir, 'status')
  }
  return [
    ['addWorktree', (it) => it.addWorktree(dir), add, clear],
    ['removeWorktree', (it) => it.removeWorktree(dir), remove, settled],
  ]
}

/**
 * @param {Fixture} fixture
 * @param {Case[]} cases
 * @param {{ rounds: number, warmUps?: number }} pace
 */
async function measure(fixture, cases, pace) {
  const { options, count } = gitCounter(fixture)
  const repository = await open(fixture.dir)
  const traced = await open(fixture.dir, options)
  for (const [name, ours, command, prepare] of cases) {
    if (!name.match(process.env.BENCH_CASES ?? '')) continue
    await prepare?.()
    await traced.status()
    const gits = await count(() => ours(traced))
    const call = async () =>
      assert.match(Object(await ours(repository)).kind ?? 'done', /^(done|committed|removed)$/)
    const peer = {
      [`git ${command.find((word) => /^[a-z-]{3,}$/.test(word))}`]: timed(
        () => fixture.shell(...command),
        prepare,
      ),
    }
    await compare(`${name}, ${gits} gits`, timed(call, prepare), peer, { ...pace, target: TARGET })
  }
  await Promise.all([repository.close(), traced.close()])
}

/** @param {Fixture} fixture */
export async function daily(fixture) {
  const branch = fixture.git('branch', '--show-current').trim()
  const cases = localCases(fixture)
  await fixture.settle()
  await measure(fixture, cases, { rounds: Math.min(fixture.rounds, 21) })
  fixture.git('switch', '-qf', branch)
  fixture.git('remote', 'remove', 'near')
  await fixture.settle()
}

/** @param {Fixture} fixture */
export async function worktrees(fixture) {
  await measure(fixture, worktreeCases(fixture), {
    rounds: fixture.files.length > 20_000 ? 3 : 9,
    warmUps: 0,
  })
}
