// Each daily call against git's own command, which runs on a copy of the repository and its remote.
// DAILY_SEEDS=100 makes this 6,000 calls. DAILY_FIRST_SEED picks where to start.
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { dirname } from 'node:path'
import { expect, test } from 'vitest'
import { SHORT } from '../support/model'
import { seeded } from '../support/random'
import { Repo, sandbox } from '../support/repo'
import { treeOf } from '../support/tree'

const STEPS = SHORT ? 15 : 60
const SEEDS = Array.from(
  { length: Number(process.env.DAILY_SEEDS ?? (SHORT ? 1 : 4)) },
  (_, at) => Number(process.env.DAILY_FIRST_SEED ?? 0) + at,
)
const FILES = ['a', 'b', 'd/c', 'd/e', '-n', '[a]', 'x.o']
const BRANCHES = ['main', 'side', 'team/x']

function stateOf(repo) {
  const git = (...args) => String(repo.pipe('', ...args).stdout)
  const format = '--format=%(HEAD) %(refname) %(objectname) %(upstream)'
  const refs = git('for-each-ref', format, 'refs/heads', 'refs/remotes')
  return {
    files: treeOf(repo.dir, { directories: false }),
    index: git('ls-files', '--stage'),
    head: [readFileSync(repo.path('.git/HEAD'), 'utf8'), refs.match(/^\*.*/m)?.[0].split(' ')[2]],
    refs,
    remote: git('--git-dir=../remote.git', 'show-ref', '--head'),
    open: ['MERGE_HEAD', 'MERGE_MSG', 'rebase-merge', 'sequencer'].filter((name) =>
      existsSync(repo.path('.git', name)),
    ),
  }
}

/** Changes by someone else, which give the calls something to do. */
function changesOf(repo, other, { below, pick }) {
  let serial = 0
  const edit = (at, path = pick(FILES)) => {
    const lines = existsSync(at.path(path))
      ? readFileSync(at.path(path), 'utf8').split('\n')
      : [...'1234567', '']
    lines[pick([0, 6])] = `edit ${serial++}`
    mkdirSync(dirname(at.path(path)), { recursive: true })
    writeFileSync(at.path(path), lines.join('\n'))
    return path
  }
  const commit = (at) => {
    const path = edit(at)
    at.pipe('', '--literal-pathspecs', 'add', '-f', '--', path)
    at.pipe('', '--literal-pathspecs', 'commit', '-m', `c${serial}`, '--', path)
  }
  const resolve = () => repo.pipe('', 'add', '-u')
  const upstream = () => {
    other.sh('git fetch -q; git reset -q --hard origin/main')
    commit(other)
    other.sh('git push -q origin HEAD:main')
  }
  const changes = [
    () => edit(repo),
    () => rmSync(repo.path(pick(FILES)), { force: true }),
    () => commit(repo),
    () => commit(repo),
    resolve,
    upstream,
    () => repo.pipe('', 'commit', '-am', 'all'),
    () => repo.pipe('', 'commit', '-am', 'all'),
  ]
  return () => Array.from({ length: below(3) }, () => pick(changes)())
}

/** Each gives the call's name and arguments, and then the git commands that it stands for. */
function callsOf(repo, { pick }) {
  const branch = () => pick(BRANCHES)
  const changed = () => pick([...repo.entries('--no-renames').map(({ path }) => path), '.'])
  const isOpen = () => ['MERGE_HEAD', 'rebase-merge'].some((name) => existsSync(repo.path('.git', name)))
  const operation = () => (existsSync(repo.path('.git/MERGE_HEAD')) ? 'merge' : 'rebase')
  const stage = (path = changed()) => [
    ['stage', [path]],
    ['add', '-A', '--', path],
  ]
  const always = [
    stage,
    (path = changed()) => [
      ['unstage', [path]],
      ['reset', '-q', 'HEAD', '--', path],
    ],
    (path = changed()) => [
      ['discard', [path]],
      ['add', '-A', '--', path],
      ['restore', '-SW', '--source=HEAD', '--', path],
    ],
    (name = branch()) => [
      ['switch', name],
      ['switch', '--no-overwrite-ignore', name],
    ],
    (name = branch()) => [
      ['merge', name],
      ['merge', '--no-edit', name],
    ],
  ]
  const whileOpen = [
    stage,
    () => [['continue'], [operation(), '--continue']],
    () => [['continue'], [operation(), '--continue']],
    () => [['abort'], [operation(), '--abort']],
  ]
  const whileIdle = [
    (name = branch()) => [
      ['switch', name],
      ['switch', '--no-overwrite-ignore', name],
    ],
    (name = branch(), from = pick(['HEAD~', 'origin/main'])) => [
      ['switch', name, { create: true, from }],
      ['switch', '--no-overwrite-ignore', '-c', name, from],
    ],
    (name = branch(), from = pick(['HEAD', 'origin/main'])) => [
      ['createBranch', name, { from }],
      ['branch', name, from],
    ],
    (name = pick(BRANCHES.slice(1))) => [
      ['deleteBranch', name, { discard: true }],
      ['branch', '-D', name],
    ],
    () => [
      ['commit', 'again', { amend: true }],
      [
        'commit',
        '--amend',
        ...(repo.sh('git diff --cached --name-only') ? [] : ['--allow-empty']),
        '-m',
        'again',
      ],
    ],
    () => [['fetch'], ['fetch']],
    () => [['pull'], ['pull', '--no-rebase', '--no-edit']],
    () => [
      ['pull', { rebase: true }],
      ['pull', '--rebase'],
    ],
    () => [
      ['push'],
      [
        'push',
        ...(repo.sh('git config branch.$(git branch --show-current).merge || :') ? [] : ['-u']),
        'origin',
        'HEAD',
      ],
    ],
  ]
  return () => pick([...always, ...(isOpen() ? whileOpen : whileIdle)])()
}

/** A pull has fetched before it refuses. Git would overwrite an ignored file. */
function expectRefusal({ paths, byGit, before, after, told }) {
  expect({ ...after, refs: '' }, told).toEqual({ ...before, refs: '' })
  expect(byGit.status !== 0 || paths?.includes('x.o'), told).toBe(true)
}

function expectAsGit({ name, kind, byGit, after, told }, twin) {
  expect(after, told).toEqual(stateOf(twin))
  if (['stage', 'discard'].includes(name)) return
  expect(['conflict', 'rejected', 'clean'].includes(kind), told).toBe(byGit.status !== 0)
}

async function expectBackup({ name, backup, before, after, told }, repo, store) {
  for (const [path, file] of Object.entries(before.files)) {
    if (after.files[path] === file) continue
    const isCommitted =
      name === 'abort' && repo.pipe('', 'diff', '--quiet', 'ORIG_HEAD', '--', path).status === 0
    const saved = backup && (await store.read(backup, path))
    if (!saved && isCommitted) continue
    expect(saved?.length < 200 ? `644 ${saved}` : saved && file, `${told}: ${path}`).toBe(file)
  }
}

test.each(SEEDS)(
  `${STEPS} calls leave what git's commands leave, seed %i`,
  { timeout: 600_000 },
  async (seed) => {
    const date = '2024-01-01T00:00:00Z'
    Object.assign(process.env, { GIT_AUTHOR_DATE: date, GIT_COMMITTER_DATE: date, GIT_EDITOR: ':' })
    Repo.make('', { name: 'world/remote.git', init: '--bare --template=' })
    const repo = Repo.make(
      `mkdir d; seq 7 | tee a b d/c; echo '*.o' > .gitignore; ci; git commit -q --allow-empty -m second; git branch side
    git remote add origin ../remote.git; git push -qu origin main; git clone -q ../remote.git ${sandbox('other')}`,
      { name: 'world/repo', init: '--template=' },
    )
    const [twin, random, handle] = [new Repo(sandbox('twin/repo')), seeded(seed + 1), await repo.open()]
    const [change, nextCall] = [changesOf(repo, new Repo(sandbox('other')), random), callsOf(repo, random)]
    const kinds = new Set()
    for (let step = 0; step < STEPS; step++) {
      change()
      const [[name, ...args], ...commands] = nextCall()
      const what = `step ${step}: ${name} ${JSON.stringify(args)}`
      rmSync(sandbox('twin'), { recursive: true, force: true })
      cpSync(sandbox('world'), sandbox('twin'), {
        recursive: true,
        filter: (path) => !path.endsWith('gitkeel'),
      })
      twin.pipe('', 'update-index', '--refresh')
      const before = stateOf(repo)
      const byGit = commands.map((command) => twin.pipe('', '--literal-pathspecs', ...command)).at(-1)
      const { kind, paths, backup } = await handle[name](...args).catch((error) => {
        if (['INVALID_ARGUMENT', 'REVISION_NOT_FOUND'].includes(error.code)) return { kind: 'threw' }
        throw new Error(what, { cause: error })
      })
      kinds.add(kind)
      const told = `${what} was ${kind} ${paths ?? ''}, and git said: ${byGit.stdout}${byGit.stderr}`
      const call = { name, kind, paths, backup, byGit, before, after: stateOf(repo), told }
      // Local changes stop git's abort, and its rebasing pull even where that has nothing to replay.
      const isGitStricter = byGit.status === 128 && (name === 'abort' || args[0]?.rebase)
      if (['blocked', 'threw', 'kept'].includes(kind)) expectRefusal(call)
      else if (!isGitStricter) expectAsGit(call, twin)
      if (name === 'discard' || name === 'abort') await expectBackup(call, repo, await handle.checkpoints())
    }
    expect([...kinds]).toContain('done')
  },
)
