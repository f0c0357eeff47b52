// Holds what is read in process to git, on random histories. HISTORY_SEEDS=300 makes this a long run.
import { parseStatus } from 'gitkeel'
import { expect, test } from 'vitest'
import {
  answerOf,
  branchesOf,
  CLOCKS,
  fastImport,
  logOf,
  PATHS,
  randomHistory,
  REF_STORAGES,
} from '../support/histories'
import { spyGitIfPossible } from '../support/processes'
import { seeded } from '../support/random'
import { Repo } from '../support/repo'

const COMMITS = 60
const ROUNDS = 8
const READS_HISTORY = /^(rev-|for-each-ref|ls-tree|cat-file|merge-base|diff-tree)/
const LETTERS = { add: 'A', unlink: 'D', change: 'M' }
const clocks = Object.keys(CLOCKS)
const CASES = Array.from({ length: Number(process.env.HISTORY_SEEDS ?? clocks.length) }, (_, seed) => ({
  seed,
  clock: clocks[seed % clocks.length],
  ...REF_STORAGES[(seed + Math.floor(seed / clocks.length)) % REF_STORAGES.length],
}))

const MAILMAP = [
  'Proper <ann@x.invalid>',
  '<new@x.invalid> <ANN@x.invalid>',
  ' Named  <n@x.invalid> ann <ann@x.invalid> # why',
  '<only@x.invalid> Bo B. <bo@x.invalid>',
  'Nobody <no@x.invalid> <>',
  'Empty <>',
  '#Hidden <bo@x.invalid>',
  '\ufeffMarked <c@x.invalid>',
  'Open <bo@x.invalid',
]

function makeHistory({ seed, clock, init, before }, random) {
  const format = seed % 5 === 4 && !before ? '--object-format=sha256' : ''
  const repo = Repo.make(before, { init: `${init} ${format}` })
  // Below this number of objects, fast-import leaves them loose.
  repo.git('config', 'fastimport.unpackLimit', random.pick(['0', '10000']))
  fastImport(repo, randomHistory(random, COMMITS, CLOCKS[clock]))
  const commit = () => `refs/heads/c${random.below(COMMITS)}`
  const shadowed = `c${random.below(COMMITS)}`
  const maybe = (step) => (random.below(3) ? '' : step)
  repo.sh(`git update-ref refs/heads/main ${commit()}; git remote add origin ~/nowhere
    git update-ref refs/remotes/origin/main ${commit()}; git remote set-head origin main
    git config branch.main.remote origin; git config branch.main.merge refs/heads/main
    git tag -am v1 v1 ${commit()}; git -c advice.nestedTag=false tag -am v2 v2 v1; git tag ${shadowed} ${commit()}
    ${maybe(`git tag origin/main ${commit()}`)}
    ${maybe('git commit-graph write --reachable')}
    ${random.below(2) ? 'git pack-refs --all' : ''}
    ${maybe(`git update-ref ${commit()} ${commit()}`)}
    ${maybe(`git rev-parse ${commit()} ${commit()} > .git/shallow`)}
    ${maybe(`git replace --graft refs/heads/c${30 + random.below(30)} refs/heads/c${random.below(30)} || true`)}`)
  repo.write('.mailmap', random.several(5, () => random.pick(MAILMAP)).join(random.pick(['\n', '\r\n'])))
  return { repo, commit, shadowed }
}

const asNameStatus = (diffs) => diffs.map(({ event, path }) => `${LETTERS[event]}\t${path}`).toSorted()

function changesOf(repo, from, to) {
  const listed = answerOf(repo, 'diff-tree', '-r', '--name-status', from, to)
  return (listed.replaceAll(/^T/gm, 'M').match(/.+/g) ?? []).toSorted()
}

test.each(CASES)('seed $seed: a clock that is $clock, and refs in $storage', async (setting) => {
  const random = seeded(setting.seed)
  const { repo, commit, shadowed } = makeHistory(setting, random)
  const spy = spyGitIfPossible()
  const handle = await repo.open({ gitPath: spy?.gitPath })
  const ids = repo.lines('git for-each-ref "--format=%(objectname)" refs/heads')
  const names = [
    'HEAD',
    '@',
    '@{u}',
    'main@{upstream}',
    'origin',
    'origin/main',
    'v2',
    shadowed,
    `heads/${shadowed}`,
  ]
  const someName = () =>
    random.pick([random.pick(names), commit(), random.pick(ids), random.pick(ids).slice(0, 7)])
  const step = () => random.pick(['', '', '', '~', '~2', '^', '^2', '^0', '~0', '^{commit}', '^{}'])
  const someRevision = async () => {
    const revision = someName() + step() + step()
    if (answerOf(repo, 'rev-parse', '--verify', `${revision}^{commit}`)) return revision
    await expect(handle.log({ to: revision }), revision).rejects.toMatchObject({ code: 'REVISION_NOT_FOUND' })
    return commit()
  }
  /** Git is asked about a range only where a commit is older than its parent. */
  const isOrderly = ['steady', 'coarse', 'stopped'].includes(setting.clock) && !repo.sh('git replace -l')
  const inProcess = async (read, isCertain = true) => {
    spy?.reset()
    const answer = await read()
    const asked = isCertain && spy ? spy.calls().filter((name) => READS_HISTORY.test(name)) : []
    expect(asked, String(read)).toEqual([])
    return answer
  }

  for (const remote of [false, true]) {
    const branches = await inProcess(() => handle.branches({ remote }))
    expect(branches).toMatchObject(branchesOf(repo, remote ? 'remotes' : 'heads'))
  }
  for (let round = 0; round < ROUNDS; round++) {
    const [from, to] = [await someRevision(), await someRevision()]
    const search = random.pick(['', '', 'fix it', 'a.*b', 'é', 'author'])
    const limit = random.pick([3, 100])
    const flags = [`-${limit}`, '-F', ...(search ? [`--grep=${search}`] : []), to]
    expect(await inProcess(() => handle.log({ to, search, limit })), flags.join(' ')).toEqual(
      logOf(repo, ...flags),
    )
    expect(await inProcess(() => handle.log({ from, to }), isOrderly), `${from}..${to}`).toEqual(
      logOf(repo, to, `^${from}`),
    )

    const path = random.pick(PATHS)
    const bytes = await inProcess(() => handle.read(to + random.pick(['', '^{tree}']), path))
    expect(bytes?.toString(), `${to}:${path}`).toBe(answerOf(repo, 'cat-file', 'blob', `${to}:${path}`))

    const bases = answerOf(repo, 'merge-base', '--all', from, to)?.split('\n')
    const mergeBase = round % 2 === 0
    const changes = await inProcess(
      () => handle.diff({ from, to, mergeBase, renames: false }).then(asNameStatus, ({ code }) => code),
      !mergeBase || (isOrderly && setting.clock === 'steady' && bases?.length === 1),
    )
    const start = mergeBase ? answerOf(repo, 'merge-base', from, to) : from
    expect(changes, `${from} ${to}`).toEqual(start ? changesOf(repo, start, to) : 'REVISION_NOT_FOUND')

    repo.git('update-ref', random.pick(['refs/heads/main', 'refs/remotes/origin/main']), commit())
    const { head, upstream } = parseStatus(repo.git('status', '--porcelain=v2', '-z', '--branch'))
    expect(await inProcess(() => handle.status({ renames: false }), isOrderly)).toMatchObject({
      head,
      upstream,
    })
  }
})
