import { readdirSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { hunksOf, patchOf } from '../support/diffs'
import { has, itemsWhere, needs } from '../support/needs'
import { host, pidFrom, rejection, script, spyGit } from '../support/processes'
import { gitHook, subjects } from '../support/project'
import { Repo, sandbox, withSubmodule } from '../support/repo'
import { locksUnder, treeOf, withStore } from '../support/tree'

const changedLines = (repo, range) =>
  (repo.sh(`git diff -U0 ${range}`).match(/^[-+][^-+\n].*/gm) ?? []).join(' ')
/** The changed lines of the last commit, of the index and of the work tree. */
const layers = (repo) => ['HEAD~ HEAD', '--cached', ''].map((range) => changedLines(repo, range))
const stateOf = (repo) => [
  treeOf(repo.dir),
  repo.sh('git ls-files -sv; git rev-parse HEAD'),
  readdirSync(repo.path('.git')).filter((name) => name.endsWith('.lock')),
]

test('by default it commits what is staged, and nothing if nothing is', async () => {
  const repo = Repo.make('echo 1 | tee a > b; git add -N b')
  const handle = await repo.open()
  expect(await handle.commit('m')).toEqual({ kind: 'clean' })
  repo.sh('git add a; echo 2 > a')
  expect(await handle.commit('--amend\n\n# kept')).toEqual({
    kind: 'committed',
    commit: repo.sh('git rev-parse HEAD'),
  })
  expect(repo.sh('git log --format=%B; git status -s')).toBe('--amend\n\n# kept\n\n M a\n A b')
})

describe('paths', () => {
  const WILDCARD = has.anyNames ? '*' : '[o]ther'

  test('takes new, changed and deleted files as they are on disk, and leaves the rest', async () => {
    const repo =
      Repo.make(`mkdir d; echo 1 | tee edited gone removed undone d/f other > staged; echo '*.log' > .gitignore; ci
      echo 2 | tee edited undone staged > forced.log; git add -f .; git rm -q removed; rm gone
      echo 3 | tee edited other '${WILDCARD}' d/new d/skipped.log > untracked; echo 1 > undone`)
    const paths = ['edited', 'gone', 'removed', 'undone', 'd', WILDCARD, repo.path('forced.log')]
    expect((await (await repo.open()).commit('m', { paths })).kind).toBe('committed')
    expect(repo.sh('git show --format= --name-status --no-renames')).toBe(
      `A\t${WILDCARD}\nA\td/new\nM\tedited\nA\tforced.log\nD\tgone\nD\tremoved`,
    )
    expect(repo.sh('git show HEAD:edited; git status -s')).toBe('3\n M other\nM  staged\n?? untracked')
  })

  test('makes the first commit, and one on a detached HEAD', async () => {
    const repo = Repo.make('echo 1 | tee a b > c; git add c')
    const handle = await repo.open()
    await handle.commit('first', { paths: ['a'] })
    repo.sh('git switch -q --detach')
    await handle.commit('second', { paths: ['b'] })
    expect([subjects(repo, 'HEAD'), repo.sh('git status -s')]).toEqual([['second', 'first'], 'A  c'])
    for (const paths of [[], ['a']]) expect(await handle.commit('m', { paths })).toEqual({ kind: 'clean' })
  })

  test('refuses a path that is mistyped or ignored, as it does other bad arguments', async () => {
    const repo = Repo.make(`echo '*.log' > .gitignore; ci; echo 1 | tee a > a.log`)
    const handle = await repo.open()
    for (const [message, options, cause] of [
      ['m', { paths: ['a', 'typo'] }, '"typo"'],
      ['m', { paths: ['a', 'a.log'] }, '"a.log"'],
      ['m', { paths: ['../a'] }, 'outside'],
      ['m', { paths: ['a'], patch: '' }, 'combined'],
      ['m', { patch: () => '' }, '`patch`'],
      [' \n', { paths: ['a'] }, '`message`'],
    ]) {
      expect(await rejection(handle.commit(message, options))).toMatchObject({
        code: 'INVALID_ARGUMENT',
        message: expect.stringContaining(cause),
      })
    }
    expect(subjects(repo)).toEqual(['c'])
  })

  test('takes a file that is assumed unchanged only if it is named', async () => {
    const repo = Repo.make(
      'echo 1 | tee a > b; ci; git update-index --assume-unchanged a b; echo 2 | tee a > b',
    )
    await (await repo.open()).commit('m', { paths: ['a', '.'] })
    expect(repo.sh('git show HEAD:a HEAD:b; git ls-files -v')).toBe('2\n1\nh a\nh b')
  })

  test('says when work inside a submodule stays out', async () => {
    const repo = withSubmodule('echo 2 > sub/f')
    const handle = await repo.open()
    expect(await handle.commit('m', { paths: ['.'] })).toEqual({
      kind: 'blocked',
      reason: 'localChanges',
      paths: ['sub'],
    })
    repo.write('top')
    expect((await handle.commit('m', { paths: ['.'] })).warnings).toEqual([
      expect.stringContaining('submodule is not committed: sub'),
    ])
  })

  test.each([':', `echo '* ident' > .git/info/attributes`])(
    'puts a new file in the directory that is tracked in another case, after %s',
    async (setUp) => {
      const repo = Repo.make(
        `git config core.ignoreCase true; mkdir dir; touch dir/a; ci; mv dir moved; mv moved DIR; touch DIR/b; ${setUp}`,
      )
      await (await repo.open()).commit('m', { paths: ['DIR/b'] })
      expect(repo.lines('git ls-tree -r --name-only HEAD')).toEqual(['dir/a', 'dir/b'])
    },
  )

  test('leaves a sparse checkout as it is', async () => {
    const repo = Repo.make(
      'mkdir a b; echo 1 | tee a/f > b/f; ci; git sparse-checkout set --sparse-index a; echo 2 > a/f',
    )
    await (await repo.open()).commit('m', { paths: ['a'] })
    expect(repo.sh('git status -s; git ls-files -t; git show --format= --name-only')).toBe(
      'H a/f\nS b/f\na/f',
    )
  })
})

describe('a patch', () => {
  /** The user edits, and then the agent. */
  async function turn(user, agent, setUp = 'seq 30 > f') {
    const { repo, handle, store } = await withStore(`${setUp}; ci; ${user}`)
    const { id } = await store.create()
    repo.sh(agent)
    return { repo, handle, patch: patchOf(await store.diff(id, { patch: true, renames: true })) }
  }

  describe.each([
    ['LF', 'seq 30 > f'],
    ['CRLF', `git config core.autocrlf true; seq 30 | sed 's/$/\\r/' > f`],
  ])('in a file with %s', (_, setUp) => {
    test.each([2, 13, 14, 16, 28])(
      'holds only the agent’s line, with the user’s at line %i staged or not',
      async (line) => {
        const staged = `sed -i 's/^${line}\\b/mine/' f; git add f; sed -i 's/^17\\b/later/' f`
        const { repo, handle, patch } = await turn(staged, `sed -i 's/^15/agent/' f`, setUp)
        const files = treeOf(repo.dir)
        expect((await handle.commit('m', { patch })).kind).toBe('committed')
        expect([layers(repo), treeOf(repo.dir)]).toEqual([
          ['-15 +agent', `-${line} +mine`, '-17 +later'],
          files,
        ])
      },
    )
  })

  test.each([
    ['far from it', 2],
    ['touching it', 15],
  ])('that is staged already, with the user’s line %s, is not made twice', async (_, line) => {
    const { repo, handle, patch } = await turn(
      `sed -i 's/^${line}$/mine/' f`,
      `sed -i '15a agent' f; git add f`,
    )
    await handle.commit('m', { patch })
    expect(layers(repo)).toEqual(['+agent', `-${line} +mine`, ''])
  })

  test('that renames a file takes the user’s staged edit along', async () => {
    const { repo, handle, patch } = await turn(
      `sed -i 's/^2$/mine/' f; git add f`,
      `mv f g; sed -i 's/^15/agent/' g`,
    )
    await handle.commit('m', { patch })
    expect([layers(repo), repo.sh('git status -s')]).toEqual([['-15 +agent', '-2 +mine', ''], 'M  g'])
  })

  test('of one hunk leaves the others unstaged', async () => {
    const repo = Repo.make(`seq 30 > f; ci; sed -i 's/^2$/a/; s/^28/b/' f`)
    const handle = await repo.open()
    await handle.commit('m', { patch: hunksOf(await handle.diff({ hunks: true }))[1].patch })
    expect(layers(repo)).toEqual(['-28 +b', '', '-2 +a'])
    expect(await handle.commit('m', { patch: '' })).toEqual({ kind: 'clean' })
  })

  test.each([
    ['deletes', 'rm notes'],
    ['renames', 'mv notes moved'],
  ])('that also %s an untracked file commits the rest', async (_, change) => {
    const { repo, handle, patch } = await turn('seq 50 70 > notes', `${change}; sed -i s/^15/agent/ f`)
    expect((await handle.commit('m', { patch })).kind).toBe('committed')
    expect([layers(repo), repo.sh('git ls-files')]).toEqual([['-15 +agent', '', ''], 'f'])
  })

  test.each([':', 'git add f'])('that appends after the user’s last line works after %s', async (stage) => {
    const { repo, handle, patch } = await turn(`echo mine >> f; ${stage}`, 'echo agent >> f')
    await handle.commit('m', { patch })
    expect(layers(repo)).toEqual(stage === ':' ? ['+agent', '', '+mine'] : ['+agent', '+mine', ''])
  })

  test('stays in the index when a hook has changed the user’s staged line', async () => {
    needs('gitShell')
    const formats = gitHook(
      'pre-commit',
      'git update-index --cacheinfo 100644,$(git show :f | sed 1s/1/one/ | git hash-object -w --stdin),f',
    )
    const { repo, handle, patch } = await turn(
      `sed -i 1s/1/mine/ f; git add f; ${formats}`,
      'echo agent >> f',
    )
    await handle.commit('m', { patch })
    expect(layers(repo)).toEqual(['-1 +one +agent', '-one +mine', ''])
  })

  test('outside the cone of a sparse index leaves a sound index', async () => {
    const repo = Repo.make(`mkdir in out; echo 1 | tee in/a out/b > out/c; ci; echo 2 > out/b; ci
      git sparse-checkout set --sparse-index in`)
    const handle = await repo.open()
    await handle.commit('m', { patch: patchOf(await handle.diff({ to: 'HEAD~', patch: true })) })
    expect(repo.sh('git ls-files -t; git status -s; git diff HEAD~2 HEAD')).toBe('H in/a\nS out/b\nS out/c')
  })

  test.each([
    ['changes the user’s own line', `sed -i s/15/mine/ f`, `sed -i s/mine/agent/ f`, 'f'],
    [
      'changes a line that is staged otherwise',
      `sed -i s/15/mine/ f; git add f; seq 30 > f`,
      `sed -i s/15/agent/ f`,
      'f',
    ],
    ['deletes a file with a staged edit', `echo mine >> f; git add f; seq 30 > f`, 'rm f', 'f'],
    [
      'edits the user’s copy of a block, below it',
      '{ echo copy; seq 30; } >> f',
      'sed -i 46s/15/agent/ f',
      'f',
    ],
    [
      'edits the user’s copy of a block, above it',
      '{ echo copy; seq 30; echo end; seq 30; } > f',
      'sed -i 16s/15/agent/ f',
      'f',
    ],
    ['edits the user’s untracked file', 'echo mine > new', 'echo agent >> new', 'new'],
    [
      'adds a file where a directory is staged',
      'mkdir d; touch d/mine; git add d; rm -r d',
      'echo agent > d',
      'd',
    ],
  ])('that %s is a conflict, and nothing changes', async (_, user, agent, path) => {
    const { repo, handle, patch } = await turn(user, agent)
    const before = stateOf(repo)
    expect(await handle.commit('m', { patch })).toEqual({ kind: 'conflict', paths: [path] })
    expect(stateOf(repo)).toEqual(before)
  })
})

describe.each([
  ['what is staged', () => ({}), 'git add f'],
  ['paths', () => ({ paths: ['f'] }), ':'],
  ['a patch', (repo) => ({ patch: `${repo.sh('git diff')}\n` }), ':'],
])('committing %s', (_, optionsFor, stage) => {
  async function edited(setUp, openOptions?) {
    const repo = Repo.make(`seq 9 > f; ci; sed -i s/5/x/ f; ${stage}; ${setUp}`)
    const handle = await repo.open(openOptions)
    return { repo, commit: (options?) => handle.commit('m', { ...optionsFor(repo), ...options }) }
  }

  test('a hook sees just that, and its refusal changes nothing', async () => {
    needs('gitShell')
    const { repo, commit } = await edited(
      gitHook('pre-commit', 'git diff --cached --name-only; echo ${GIT_DIR-unset}; exit 3'),
    )
    const before = stateOf(repo)
    expect(await commit()).toEqual({ kind: 'rejected', by: 'hook', output: 'f\nunset' })
    expect(stateOf(repo)).toEqual(before)
  })

  test('what a hook formats and adds is committed and not left staged, and the commit is signed', async () => {
    const signer = script(String.raw`cat > /dev/null; printf '\n[GNUPG:] SIG_CREATED \n' >&2; echo signature`)
    const { repo, commit } =
      await edited(`${gitHook('pre-commit', 'sed s/x/X/ f > new; mv new f; echo 1 > stamp; git add f stamp')}
      git config commit.gpgSign true; git config gpg.program ${signer}`)
    await commit()
    expect([
      layers(repo),
      repo.sh('git status -s'),
      repo.sh('git cat-file commit HEAD').match(/.*gpgsig.*/g),
    ]).toEqual([['-5 +X +1', '', ''], '', ['gpgsig signature']])
  })

  test.each([
    ['pre-commit', 'stop', ['c']],
    ['post-commit', 'committed', ['m', 'c']],
  ])('an abort during %s gives %s, and strands no lock', async (name, expected, history) => {
    needs('posix')
    const { repo, commit } = await edited(gitHook(name, 'echo $$ > ~/pid; exec sleep 600'))
    const before = repo.sh('git status -s')
    const controller = new AbortController()
    const outcome = commit({ signal: controller.signal }).then(
      ({ kind }) => kind,
      (reason) => reason,
    )
    await pidFrom(sandbox('pid'))
    controller.abort('stop')
    expect([await outcome, subjects(repo)]).toEqual([expected, history])
    expect([repo.sh('git status -s'), locksUnder(repo.path('.git'))]).toEqual([
      expected === 'stop' ? before : '',
      [],
    ])
  })

  test('someone’s commit during a hook is kept, and this one is blocked', async () => {
    needs('gitShell')
    const { repo, commit } = await edited(
      gitHook('pre-commit', 'git update-ref HEAD $(git commit-tree -p HEAD -m theirs HEAD^{tree})'),
    )
    expect([await commit(), subjects(repo)]).toEqual([
      { kind: 'blocked', reason: 'branchMoved', paths: [] },
      ['theirs', 'c'],
    ])
  })

  test('another git’s lock blocks it', async () => {
    const { repo, commit } = await edited('touch .git/index.lock')
    expect([(await commit()).reason, subjects(repo)]).toEqual(['operationInProgress', ['c']])
  })
})

test('someone’s commit just before the branch moves is not undone', async () => {
  const repo = Repo.make('ci; echo 1 > mine')
  const { gitPath } = spyGit(
    'if [ $1 = update-ref ]; then $REAL_GIT update-ref HEAD $($REAL_GIT commit-tree -p HEAD -m theirs HEAD^{tree}); fi',
  )
  expect((await (await repo.open({ gitPath })).commit('m', { paths: ['mine'] })).reason).toBe('branchMoved')
  expect([subjects(repo), repo.sh('git status -s')]).toEqual([['theirs', 'c'], '?? mine'])
})

test('a commit that the post-commit hook adds is kept', async () => {
  needs('gitShell')
  const repo = Repo.make(
    `ci; echo 1 > f; ${gitHook('post-commit', 'test -e log || { touch log; git add log; git commit -qm log; }')}`,
  )
  expect(await (await repo.open()).commit('m', { paths: ['f'] })).toEqual({
    kind: 'committed',
    commit: repo.sh('git rev-parse HEAD~'),
  })
  expect([subjects(repo), repo.sh('git status -s')]).toEqual([['log', 'm', 'c'], ''])
})

test('a host that is killed during a hook leaves no lock, and the index as it was', async () => {
  needs('posix')
  const repo = Repo.make(
    `ci; echo 1 | tee f > g; git add g; ${gitHook('pre-commit', 'echo $$ > ~/pid; exec sleep 600')}`,
  )
  const before = stateOf(repo)
  const { child, finished } = host(
    `await (await gitkeel.open(${JSON.stringify(repo.dir)})).commit('m', { paths: ['f'] })`,
  )
  await pidFrom(sandbox('pid'))
  child.kill('SIGKILL')
  await finished
  await expect.poll(() => stateOf(repo)).toEqual(before)
})

test('a staged file whose content git has lost is an error, and not a damaged commit', async () => {
  const repo = Repo.make(`ci; git update-index --add --info-only --cacheinfo 100644,${'1'.repeat(40)},lost`)
  expect(await rejection((await repo.open()).commit('m'))).toMatchObject({ code: 'GIT_FAILED', path: 'lost' })
  expect(subjects(repo)).toEqual(['c'])
})

test('a message keeps its characters whatever encoding is configured', async () => {
  const handle = await Repo.make('git config i18n.commitEncoding latin1; touch f').open()
  await handle.commit('café', { paths: ['f'] })
  expect((await handle.log())[0].subject).toBe('café')
})

test('calls made at once take turns, in order', async () => {
  const repo = Repo.make('ci; touch a b c d')
  const handle = await repo.open()
  await Promise.all([...'abcd'].map((name) => handle.commit(name, { paths: [name] })))
  expect([subjects(repo), repo.sh('git status -s')]).toEqual([[...'dcbac'], ''])
})

describe('the commit is the one that git would make', () => {
  const DATES = { GIT_AUTHOR_DATE: '@1700000000 +0530', GIT_COMMITTER_DATE: '@1700000001 -0800' }

  test.each([
    ['the user’s name', ':', {}],
    ['a name for each role', 'git config author.name Zoë; git config committer.email c@example.invalid', {}],
    ['a name from the environment', 'git config author.name Other', { GIT_AUTHOR_NAME: 'Env' }],
    ['an empty name for a role', `git config author.name ''`, {}],
    ['a name that git trims', `git config user.name ' "A <B> Jr." '`, {}],
    ['a date in words', ':', { GIT_AUTHOR_DATE: '2020-02-03 04:05:06 +0100' }],
    ['an action for the reflog', ':', { GIT_REFLOG_ACTION: 'agent' }],
    ...itemsWhere('modes', ['a shared repository', 'git config core.sharedRepository group', {}]),
  ])('with %s', async (_, setUp, env) => {
    Object.assign(process.env, DATES, env)
    const message = '\n  subject \t\r\n\n\n# body  \n\n'
    const repo = Repo.make(`echo 1 > f; ci; echo 2 > f; ${setUp}`)
    repo.git('commit', '-qam', message)
    const last = () => repo.sh('git rev-parse HEAD; git reflog -1 --format=%gs')
    const expected = last()
    repo.sh('git reset -q HEAD~')
    await (await repo.open()).commit(message, { paths: ['f'] })
    expect(last()).toBe(expected)
  })

  test.each(['Asia/Kathmandu', 'America/St_Johns', 'UTC', 'XYZ+3', ''])(
    'in the time zone "%s"',
    async (zone) => {
      const repo = Repo.make('touch f')
      await (await repo.open({ env: { TZ: zone } })).commit('m', { paths: ['f'] })
      const [, seconds, offset] = /(\d+) (\S+)$/.exec(
        repo.sh(`export TZ=${zone}; git var GIT_COMMITTER_IDENT`),
      )
      const [made, madeOffset] = repo.sh('git log --format=%cd --date=raw').split(' ')
      expect([madeOffset, Math.abs(seconds - made) < 600]).toEqual([offset, true])
    },
  )
})

test('with no hook, staging a patch starts no git, and a commit only the one that moves the branch', async () => {
  const repo = Repo.make('seq 9 | tee a b > c; ci; echo x | tee -a a b c')
  const git = spyGit()
  const handle = await repo.open({
    gitPath: git.gitPath,
    env: { GIT_AUTHOR_DATE: '@1700000000 +0000', GIT_COMMITTER_DATE: '@1700000000 +0000' },
  })
  needs('localDisk')
  const [a, b] = await handle.diff({ patch: true })
  await expect.poll(async () => (git.reset(), await handle.status(), git.calls())).toEqual([])
  await handle.apply(a.patch, { to: 'index' })
  expect(git.calls()).toEqual([])
  for (const options of [{ patch: b.patch }, { paths: ['c'] }, {}]) await handle.commit('m', options)
  expect([git.calls(), repo.sh('git status -s')]).toEqual([Array(3).fill('update-ref'), ''])
})
