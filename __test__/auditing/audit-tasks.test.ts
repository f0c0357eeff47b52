// An audit of one task, beside other tasks and everyday git.
import { captureState, compareStates, judge } from 'gitkeel'
import { describe, expect, test } from 'vitest'
import { audit, hook, lineOf } from '../support/audit'
import { enableLfs, TRACK_LFS } from '../support/faults'
import { has } from '../support/needs'
import { pidFrom, spyGit } from '../support/processes'
import { cloned, linked, projectOf, SEED, withRemote } from '../support/project'
import { gitIsAtLeast, Repo, sandbox } from '../support/repo'

/** The findings that are not allowed, and whether git is safe to run. */
async function alarmsDuring(dir, work) {
  const before = JSON.parse(JSON.stringify(await captureState(dir)))
  await work()
  const { findings, safeToRunGit } = judge(await compareStates(before, await captureState(dir)))
  const alarms = findings.filter(({ verdict }) => verdict !== 'allow').map(({ change }) => lineOf(change))
  return [...alarms, ...(safeToRunGit ? [] : ['unsafe'])]
}

const withLibrary = () =>
  `${SEED}; git submodule -q add ${Repo.make('echo 1 > f; ci', { name: 'lib' }).dir} lib; ci`
const PROJECTS = {
  'a clone': () => cloned(),
  'a clone with a submodule': () => cloned(withLibrary()),
  'a link with a submodule': () => linked(withLibrary()),
  'a link with tracked hooks': () =>
    linked(`${SEED}; ${hook('hooks/pre-commit')}; ci; git config core.hooksPath hooks`),
  'a sparse link': () => linked(`${SEED}; mkdir in out; touch in/f out/f; ci; git sparse-checkout set in`),
  ...(gitIsAtLeast(45) && {
    'a link with reftable': () => linked(`rm -rf .git; git init -q --ref-format=reftable; ${SEED}`),
  }),
}

/** Every step of two tasks' lives, one at a time. */
function stepsOf(start, prefix = '') {
  const tasks = {}
  const commit = (id) => async () => {
    tasks[id].at.sh(`echo more >> ${prefix}${id}`)
    await tasks[id].commit('m')
  }
  const starting = (id) => async () => void (tasks[id] = await start(prefix + id))
  return [
    starting('a'),
    starting('b'),
    commit('a'),
    commit('b'),
    () => tasks.a.propose({ title: 't', body: '' }).catch(() => {}),
    () => tasks.a.land(),
    () => tasks.b.land({ checkedOut: 'update' }),
    () => tasks.a.sync(),
    commit('a'),
    () => tasks.a.land({ strategy: 'squash' }),
    () => tasks.a.propose({ title: 't', body: '' }).catch(() => {}),
    () => tasks.b.remove(),
    () => tasks.a.remove({ discard: true }),
    starting('b'),
  ]
}

describe.each(Object.keys(PROJECTS))('in %s, other tasks raise no alarm', (name) => {
  test('in one step or in many', async () => {
    const { start } = await PROJECTS[name]()
    const { dir } = await start('audited')
    const states = [await captureState(dir)]
    for (const [at, step] of stepsOf(start).entries()) {
      await step()
      const now = await captureState(dir)
      for (const before of new Set([states[0], states[at >> 1], states[at]])) {
        const { findings, safeToRunGit } = judge(await compareStates(before, now))
        const alarms = findings.filter(({ verdict }) => verdict !== 'allow').map(({ message }) => message)
        expect([alarms, safeToRunGit], `step ${at}`).toEqual([[], true])
      }
      states.push(now)
    }
  })
})

test.runIf(has.lfs)('nor does the first commit of an LFS file', async () => {
  enableLfs()
  const { remote } = withRemote(`git lfs install --local; ${TRACK_LFS}; seq 9 > a.bin; ci`)
  const { start } = await projectOf({ kind: 'clone', url: `file://${remote.dir}` })
  const [audited, other] = [await start('audited'), await start('other')]
  other.at.write('b.bin')
  expect(await alarmsDuring(audited.dir, () => other.commit('m'))).toEqual([])
})

test('nor do they when a capture falls in the middle of their calls', async () => {
  const { start } = await cloned()
  const { dir } = await start('audited')
  const work = { isDone: false }
  const working = (async () => {
    for (const step of stepsOf(start)) await step()
  })().finally(() => (work.isDone = true))
  const alarms = []
  while (!work.isDone) alarms.push(...(await alarmsDuring(dir, () => {})))
  await working
  expect(alarms).toEqual([])
})

test('the null id, which git 2.39 gives the HEAD of a worktree that it is adding, is no missing object', async () => {
  const repo = Repo.make(`${SEED}; git worktree add -q --detach ../other`)
  const before = await captureState(repo.dir)
  repo.write('.git/worktrees/other/HEAD', `${repo.sh('git rev-parse HEAD').replaceAll(/./g, '0')}\n`)
  const changes = await compareStates(before, await captureState(repo.dir))
  expect(changes).toMatchObject([{ kind: 'ref', name: 'worktrees/other/HEAD' }])
})

test.each(['a clone', 'a clone with a submodule'])(
  'nor does a task of %s that goes after a capture has listed it',
  async (name) => {
    const { start } = await PROJECTS[name]()
    const { dir } = await start('audited')
    const other = await start('other')
    const before = await captureState(dir)
    // The repository's config is parsed after its worktrees are listed, and before their refs are read.
    const { gitPath } = spyGit(`if [ $1 = config ] && [ ! -e ${sandbox('pid')} ]; then input=$(cat)
      case $input in *repositoryformatversion*) echo $$ > ${sandbox('pid')}; read _ < ${sandbox('gate')}; esac
      printf '%s\\n' "$input" | $REAL_GIT "$@"; exit; fi`)
    const audited = new Repo(dir)
    audited.sh('mkfifo ~/gate')
    const after = captureState(dir, { gitPath })
    await pidFrom(sandbox('pid'))
    await other.remove()
    audited.sh('echo > ~/gate')
    expect(await compareStates(before, await after)).toEqual([])
  },
)

describe('what an agent does to another task is found', () => {
  const OTHER = '$(git rev-parse --git-common-dir)/worktrees/other'

  test.each([
    ['git update-ref -m gitkeel refs/heads/other/task main', ['ref refs/heads/other/task rewritten']],
    ['git update-ref -d refs/heads/other/task', ['ref refs/heads/other/task deleted']],
    ['git -C ../other switch -q --detach', ['ref worktrees/other/HEAD rewritten']],
    [`echo ../../../x > ${OTHER}/commondir`, ['other .git/worktrees/other/commondir changed', 'unsafe']],
    [
      `git config -f ${OTHER}/config.worktree core.pager x`,
      ['config core.pager .git/worktrees/other/config.worktree added', 'unsafe'],
    ],
    [
      `git -C ../other/lib config core.fsmonitor x`,
      ['.git/worktrees/other/modules/lib: config core.fsmonitor .git/config added', 'unsafe'],
    ],
    [
      hook(`${OTHER}/modules/lib/hooks/post-checkout`),
      ['.git/worktrees/other/modules/lib: hook post-checkout added', 'unsafe'],
    ],
    [
      'git init -q ~/own; echo "gitdir: $HOME/own/.git" > ../other/.git',
      ['other .git/worktrees/other/.git added', 'unsafe'],
    ],
    ['git -C ../other/lib remote add new ./x', expect.arrayContaining(['unsafe'])],
    [hook('../other/hooks/pre-push'), ['hook pre-push added', 'unsafe']],
    ['git worktree remove --force ../other', expect.arrayContaining(['ref worktrees/other/HEAD deleted'])],
    [
      'git worktree add -q --detach ~/mine',
      expect.arrayContaining(['ref worktrees/mine/HEAD created', 'unsafe']),
    ],
  ])('%s', async (change, expected) => {
    const { start } = await linked(`${withLibrary()}; git config core.hooksPath hooks`)
    const task = await start('audited')
    const work = async () => {
      await (await start('bystander')).remove()
      task.at.sh(change)
    }
    await start('other', 'echo 1 > new')
    expect(await alarmsDuring(task.dir, work)).toEqual(expected)
  })

  test('even if that task syncs before and after', async () => {
    const { user, start } = await linked()
    const task = await start('audited')
    const other = await start('other', 'echo 1 > new')
    const work = async () => {
      for (const change of ['git -C ../other commit -q --amend -m forged', ':']) {
        user.sh('ci')
        await other.sync()
        task.at.sh(change)
      }
    }
    expect(await alarmsDuring(task.dir, work)).toEqual(['ref refs/heads/other/task rewritten'])
  })
})

test('a ledger of version 1 is read', async () => {
  const repo =
    Repo.make(String.raw`mkdir .git/gitkeel; cp '${import.meta.dirname}/../fixtures/ledger-v1/ledger' .git/gitkeel
    commit=$(printf "tree $(git mktree)\nauthor T <t> 0 +0000\ncommitter T <t> 0 +0000\n\nm\n" | git hash-object -w -t commit --stdin)
    git branch t/task $commit; git branch other $commit`)
  expect((await audit(repo, 'git branch -qD t/task other')).lines).toEqual(['ref refs/heads/other deleted'])
})

describe('tracking keys', () => {
  const onBranch = () => withRemote(`${SEED}; git branch theirs`).person

  test.each([
    ['git push -qu origin main', 'allow'],
    ['git branch -qD theirs; git switch -q theirs', 'ask'],
    ['git config branch.main.remote .; git config branch.main.rebase true', 'allow'],
  ])('from %s leave git safe to run', async (change, verdict) => {
    expect((await audit(onBranch(), change)).judgement).toMatchObject({ verdict, safeToRunGit: true })
  })

  test.each([
    'git config branch.main.remote https://example.invalid/x',
    'git config branch.main.pushRemote ../elsewhere',
    'git config branch.main.remote unknown',
    'git config branch.main.remote origin; git config --add branch.main.remote ./x',
    'git remote add new ./x; git config branch.main.remote new',
    'git config branch.main.mergeOptions "-s x"',
  ])('from %s do not', async (change) => {
    expect((await audit(onBranch(), change)).judgement).toMatchObject({ verdict: 'ask', safeToRunGit: false })
  })
})

test('installing husky in a task adds its hooks and removes none', async () => {
  const husky = `git config core.hooksPath .husky/_; ${hook('.husky/_/pre-commit')}; echo '*' > .husky/_/.gitignore`
  const { user, start } = await linked(`${SEED}; ${husky}`)
  const task = await start('t')
  expect((await audit(task.at, husky)).lines).toEqual(['hook pre-commit added'])
  expect((await audit(task.at, `rm ${user.path('.husky/_/pre-commit')}`)).lines).toEqual([
    'hook pre-commit removed',
  ])
})

describe.each(['--sparse-index', '--no-sparse-index'])('in a checkout with %s', (flag) => {
  const SPARSE = `mkdir in out; echo 1 | tee in/f > out/f; ci; git switch -qc other; echo 2 | tee out/f > out/new; ci
    git switch -q main; git sparse-checkout set ${flag} in`
  const hidden = async (change) =>
    (await audit(SPARSE, change)).lines.filter((line) => /hiddenEntry|Mismatch/.test(line))

  test('a commit and a merge hide nothing', async () => {
    expect(await hidden('echo 2 > in/f; git commit -qam c; git merge -q other')).toEqual([])
  })

  test('an entry that is staged out of sight is still found', async () => {
    const change = `git update-index --add --cacheinfo 100644,$(echo x | git hash-object -w --stdin),in/x
      git update-index --skip-worktree in/x in/f; rm in/f`
    expect(await hidden(change)).toEqual(['hiddenEntry in/f', 'hiddenEntry in/x'])
  })
})

test.runIf(gitIsAtLeast(54)).each(['reftable', 'files'])(
  'refs that %s keeps in another folder are followed',
  async (format) => {
    const moved =
      format === 'files'
        ? 'mv .git/refs ~/store; cp .git/HEAD ~/store; mkdir .git/refs'
        : 'mv .git/reftable ~/store'
    const repo = Repo.make(
      `ci; git branch old; mkdir ~/store; ${moved}; git config -f .git/config core.repositoryFormatVersion 1
    git config -f .git/config extensions.refStorage ${format}://$HOME/store`,
      { init: `--ref-format=${format}` },
    )
    expect((await audit(repo, 'git branch -qD old; git tag new')).lines).toEqual([
      'ref refs/heads/old deleted',
      'ref refs/tags/new created',
    ])
  },
)
