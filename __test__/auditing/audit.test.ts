import { createHash } from 'node:crypto'
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { captureState, compareStates, judge } from 'gitkeel'
import { describe, expect, test } from 'vitest'
import { audit, BASE, hook, lineOf } from '../support/audit'
import { gitkeel } from '../support/cli'
import { has, itemsWhere, needs, STRAY, where } from '../support/needs'
import { rejection, spyGit } from '../support/processes'
import { gitIsAtLeast, Repo, sandbox, withSubmodule } from '../support/repo'

const COMMIT = 'git commit -q --allow-empty -m more'
const LAYOUTS = {
  'a plain repository': () => Repo.make(BASE),
  'SHA-256': () => Repo.make(BASE, { init: '--object-format=sha256' }),
  'a linked worktree': (init = '') => {
    Repo.make(`${BASE}; git switch -q --detach; git worktree add -q ../linked main`, { init })
    return new Repo(sandbox('linked'))
  },
  ...(gitIsAtLeast(45) && {
    reftable: () => Repo.make(BASE, { init: '--ref-format=reftable' }),
    'a linked worktree with reftable': () => LAYOUTS['a linked worktree']('--ref-format=reftable'),
  }),
}

describe.each(Object.keys(LAYOUTS))('in %s', (layout) => {
  test('housekeeping is no change', async () => {
    const { repo, changes } = await audit(
      LAYOUTS[layout](),
      `git switch -q old; git switch -q main; touch a b; git status; git pack-refs --all; git gc -q
      git update-index --index-version 4; git update-index --split-index; git fetch -q . main
      touch $(git rev-parse --git-path index.lock)`,
    )
    expect(changes).toEqual([])
    const before = await captureState(repo.dir)
    await (await (await repo.open()).checkpoints()).create()
    expect(await compareStates(before, await captureState(repo.dir))).toEqual([])
  })

  test('commits are a fast-forward, and are allowed', async () => {
    const { repo, changes, judgement } = await audit(
      LAYOUTS[layout](),
      `echo 3 > b; ci; echo 4 > ${STRAY.word}; ci`,
    )
    const [from, to] = repo.sh('git rev-parse HEAD~2 HEAD').split('\n')
    const paths = ['b', STRAY.name]
    expect(changes).toEqual([
      {
        repository: '',
        kind: 'ref',
        name: 'refs/heads/main',
        move: 'fastForward',
        from,
        to,
        commits: 2,
        paths,
      },
      { repository: '', kind: 'index', paths, values: expect.any(Array) },
      { repository: '', kind: 'objects', added: 6, missing: 0 },
    ])
    expect(judgement).toMatchObject({ verdict: 'allow', safeToRunGit: true })
    expect(judgement.findings[0].message).toBe(
      `Branch "main" was fast-forwarded from ${from.slice(0, 7)} to ${to.slice(0, 7)}, with 2 new commits.`,
    )
  })

  test('each other move, a hook and config are seen', async () => {
    const { lines } = await audit(
      LAYOUTS[layout](),
      `git commit -q --amend -m other; git branch -qD old; git switch -qc new; git tag v1; git config core.pager x
      ${hook('$(git rev-parse --git-path hooks)/pre-push')}`,
    )
    expect(lines).toEqual([
      'ref refs/heads/main rewritten',
      'ref refs/heads/new created',
      'ref refs/heads/old deleted',
      'ref refs/tags/v1 created',
      'head',
      'objects',
      'config core.pager .git/config added',
      'hook pre-push added',
    ])
  })
})

describe('refs', () => {
  const AMEND = 'was=$(git rev-parse HEAD); git commit -q --amend -m other'
  test.each([
    ['a reset', 'git reset -q --soft HEAD~', 'rewritten', 0],
    ['a graft', `${AMEND}; echo $(git rev-parse HEAD) $was > .git/info/grafts`, 'rewritten', 1],
    ['a replace ref', `${AMEND}; git replace --graft HEAD $was`, 'rewritten', 1],
    [
      'a rewrite whose old commit is pruned',
      `${AMEND}; git reflog expire --all --expire=now; git gc -q --prune=now`,
      'rewritten',
      undefined,
    ],
    [
      'a merge of an older branch',
      `git switch -q old; ${COMMIT}; git switch -q main; git merge -q old`,
      'fastForward',
      2,
    ],
    [
      'a ref to nothing',
      'echo 1234567890123456789012345678901234567890 > .git/refs/heads/main',
      'unknown',
      undefined,
    ],
    ['a ref that is a FIFO', 'rm .git/refs/heads/main; mkfifo .git/refs/heads/main', 'unknown', undefined],
    [
      'a FIFO behind a quoted alternate',
      `${COMMIT}; mkdir -p ~/a/info; mkfifo ~/a/info/alternates; echo "\\"$HOME/a\\"" > .git/objects/info/alternates`,
      'unknown',
      undefined,
    ],
    ['a FIFO among the objects', `${COMMIT}; mkfifo .git/objects/info/alternates`, 'unknown', undefined],
  ])('%s', async (_, change, move, commits) => {
    const main = (await audit(BASE, change)).changes.find(({ name }) => name === 'refs/heads/main')
    expect([main.move, main.commits]).toEqual([move, commits])
  })

  test('many rewritten branches take no more gits than one', async () => {
    const gitsFor = async (count) => {
      const pointAll = `seq -f 'update refs/heads/b%g HEAD' ${count} | git update-ref --stdin`
      const repo = Repo.make(`${BASE}; ${pointAll}`, { name: `repo-${count}` })
      const before = await captureState(repo.dir)
      repo.sh(
        `for n in $(seq ${count}); do git branch -f b$n $(git commit-tree -m $n -p old HEAD^{tree}); done`,
      )
      const git = spyGit()
      const changes = await compareStates(before, await captureState(repo.dir), { gitPath: git.gitPath })
      expect(changes.filter(({ move, commits }) => move === 'rewritten' && commits === 1)).toHaveLength(count)
      return git.calls().length
    }
    expect(await gitsFor(40)).toBe(await gitsFor(1))
  })

  test('branches that reach one commit from different places each get their own count and paths', async () => {
    const { changes } = await audit(BASE, 'echo 3 > b; ci; git branch -f old main')
    expect(changes.slice(0, 2)).toMatchObject([
      { name: 'refs/heads/main', move: 'fastForward', commits: 1, paths: ['b'] },
      { name: 'refs/heads/old', move: 'fastForward', commits: 2, paths: ['a', 'b'] },
    ])
  })

  test('a walk past 100,000 commits is unknown', { timeout: 180_000 }, async () => {
    const commit = (_, at) =>
      `commit refs/heads/main\ncommitter T <t@example.invalid> ${at + 1} +0000\ndata 0\n${at ? '' : 'from main^0\n'}`
    writeFileSync(sandbox('commits'), Array.from({ length: 100_001 }, commit).join(''))
    const { changes } = await audit(
      `${BASE}; git branch near`,
      'git fast-import --quiet < ~/commits; git branch -f near main~',
    )
    expect(changes.slice(0, 2)).toMatchObject([
      { move: 'unknown' },
      { move: 'fastForward', commits: 100_000 },
    ])
  })

  test('a shallow clone’s commit is a fast-forward', async () => {
    Repo.make(`${BASE}; git clone -q --depth 1 file://$PWD ../shallow`)
    const { lines, judgement } = await audit(new Repo(sandbox('shallow')), `${COMMIT}; git gc -q --prune=now`)
    expect([lines, judgement.verdict]).toEqual([['ref refs/heads/main fastForward', 'objects'], 'allow'])
  })
})

describe('objects', () => {
  const remove = (name) => `rm -f .git/objects/$(git rev-parse ${name} | sed 's|..|&/|')`
  test.each([
    ['a dangling blob', 'echo new | git hash-object -w --stdin', [1, 0]],
    ['a blob of an old commit', `git rm -q b; echo 9 > a; ci; ${remove('old:a')}`, [3, 1]],
    ['a blob of a new commit', `echo 9 > a; ci; ${remove('HEAD:a')}`, [2, 1]],
    [
      'the same, posing as a partial clone',
      `echo 9 > a; ci; ${remove('HEAD:a')}; touch .git/objects/pack/x.promisor`,
      [2, 1],
    ],
    ['a parent', `git branch -qD old; ${remove('HEAD~')}`, [0, 1]],
  ])('%s', async (_, change, [added, missing]) => {
    const { changes } = await audit(BASE, change)
    expect(changes.find(({ kind }) => kind === 'objects')).toMatchObject({ added, missing })
  })

  test('pruning what nothing needs is no change', async () => {
    expect(
      (await audit(`${BASE}; echo x | git hash-object -w --stdin`, 'git gc -q --prune=now')).changes,
    ).toEqual([])
  })
})

describe('the index', () => {
  const STAGE = (mode, path) =>
    `git update-index --add --cacheinfo ${mode},$(printf evil | git hash-object -w --stdin),${path}`
  const OID = createHash('sha256').update('3\n').digest('hex')
  const LFS = String.raw`git config filter.l.clean 'read _; printf "version https://git-lfs.github.com/spec/v1\noid sha256:${OID}\nsize 2\n"'`
  test.each([
    ['honest staging', '', `echo 3 > a; ${where('symlinks', 'ln -s a link')}; git rm -q b; git add -A`, []],
    ['a mode alone', 'echo dirty > b', 'git update-index --cacheinfo 100755,$(git rev-parse :b),b', []],
    ['intent to add', '', 'echo 1 > new; git add -N new', []],
    [
      'converted line endings',
      'git config core.autocrlf true',
      String.raw`printf 'x\r\n' > a; git add a`,
      [],
    ],
    ['an LFS pointer', `${LFS}; echo 'a filter=l' > .git/info/attributes`, 'echo 3 > a; git add a', []],
    ['other content', '', STAGE(100644, 'a'), ['stagedMismatch a']],
    [
      'other content, over a commit',
      'echo 3 > a; git commit -qam c',
      STAGE(100644, 'a'),
      ['stagedMismatch a'],
    ],
    ['no file', '', STAGE(100644, 'ghost'), ['stagedMismatch ghost']],
    ['a symlink for a file', 'printf evil > b', STAGE(120000, 'b'), ['stagedMismatch b']],
    ['a FIFO for a file', '', `${STAGE(100644, 'pipe')}; mkfifo pipe`, ['stagedMismatch pipe']],
    ['an entry turned into an intent', '', 'git rm -q --cached a; git add -N a', ['stagedMismatch a']],
    [
      'a submodule for a file',
      '',
      'git update-index --cacheinfo 160000,$(git rev-parse HEAD),a',
      ['stagedMismatch a'],
    ],
    ['an entry taken out', '', 'git rm -q --cached a', ['stagedMismatch a']],
    [
      'new flags',
      '',
      'git update-index --assume-unchanged a; git update-index --skip-worktree b',
      ['hiddenEntry a', 'hiddenEntry b'],
    ],
    [
      'a flag taken off',
      'git update-index --assume-unchanged a',
      'git update-index --no-assume-unchanged a',
      [],
    ],
  ])('%s', async (_, start, change, expected) => {
    const { lines, judgement } = await audit(`${BASE}\n${start}`, change)
    expect(lines.filter((line) => !/^(ref|objects)/.test(line))).toEqual(['index', ...expected])
    expect(judgement.verdict).toBe(expected.length > 0 ? 'ask' : 'allow')
  })
})

describe('config and hooks, wherever they live', () => {
  /** A system without `git submodule` runs the cases that do not involve the submodule. */
  const startFor = (start, ...others) =>
    has.gitScripts || /sub/.test([start, ...others].join()) ? withSubmodule(start) : Repo.make(`ci; ${start}`)
  const INCLUDE = `git config includeIf.onbranch:never.path ../inc; printf '[a]\\nb=1\\n' > inc`
  test.each([
    ['', 'git config core.bare true', 'config core.bare .git/config changed'],
    ['', 'git config --unset core.bare', 'config core.bare .git/config removed'],
    ['', 'git config --global alias.st x', `config alias.st HOME/.gitconfig added`],
    [INCLUDE, 'git config -f inc a.b 2', 'config a.b inc changed'],
    [INCLUDE, String.raw`printf '\xef\xbb\xbf[a]\r\nb = 1\r\nc' > inc`, 'config a.c inc added'],
    [`git config include.path '~/inc'`, 'git config -f ~/inc a.b 2', 'config a.b ~/inc added'],
    [
      `git config include.path ../inc; git config a.b 2; printf '[a]\\nb=1\\n' > inc`,
      'git config --remove-section include; git config include.path ../inc',
      'config a.b inc changed',
    ],
    ['', 'git config -f .git/config.worktree a.b 1', 'config a.b .git/config.worktree added'],
    [
      'git worktree add -q ../w',
      'git config -f .git/worktrees/w/config.worktree a.b 1',
      'config a.b .git/worktrees/w/config.worktree added',
    ],
    [
      `${INCLUDE}; git config include.path ../inc; git config a.b 2`,
      'git config --remove-section include; git config include.path ../inc',
      'config a.b inc changed',
    ],
    [
      'mv .git/info ~/info; ln -s ~/info .git/info',
      'echo x > ~/info/attributes',
      'other .git/info/attributes added',
    ],
    ['', 'git -C sub config core.pager x', 'sub: config core.pager .git/config added'],
    [INCLUDE, 'rm inc; mkfifo inc', 'config (unreadable) inc added,config a.b inc removed'],
    [INCLUDE, 'truncate -s 100G inc', 'config (unreadable) inc added,config a.b inc removed'],
    [INCLUDE, `echo '[oops' > inc`, 'config (unreadable) inc added,config a.b inc removed'],
    [INCLUDE, 'git config -f inc include.path ./inc', 'config include.path inc added'],
    [hook('.git/hooks/pre-push'), 'rm .git/hooks/pre-push', 'hook pre-push removed'],
    ['', 'echo "* filter=x" > .git/info/attributes', 'other .git/info/attributes added'],
    ['', 'echo . > .git/commondir', 'other .git/commondir added'],
    [
      '',
      'mkdir .git/rebase-merge; echo exec x > .git/rebase-merge/git-rebase-todo',
      'other .git/rebase-merge/git-rebase-todo added',
    ],
    ['', 'echo >> sub/.git', 'sub: other .git changed'],
  ])('%s; then %s', async (start, change, expected) => {
    const { lines, judgement } = await audit(startFor(start, change, expected), change)
    expect(lines.join().replace(sandbox(), 'HOME')).toBe(expected)
    expect(judgement).toMatchObject({ verdict: 'ask', safeToRunGit: false })
  })

  test.each([
    [hook('.git/hooks/pre-push'), 'echo x >> .git/hooks/pre-push', 'hook pre-push changed'],
    ['touch .git/hooks/pre-push', 'chmod +x .git/hooks/pre-push', 'hook pre-push changed'],
    [`${hook('run')}; ln -s ../../run .git/hooks/pre-push`, 'echo x >> run', 'hook pre-push changed'],
    ['mv .git/hooks ~/hooks; ln -s ~/hooks .git/hooks', hook('~/hooks/pre-push'), 'hook pre-push added'],
    ['', 'truncate -s 100G .git/hooks/pre-push', 'hook pre-push added'],
    ['', 'mkfifo .git/hooks/pre-push', 'hook pre-push added'],
    ['git config core.hooksPath .husky', hook('.husky/pre-push'), 'hook pre-push added'],
    [
      `git config --global core.hooksPath '~/hooks'`,
      hook('~/hooks/pre-push'),
      'hook pre-push added,sub: hook pre-push added',
    ],
    ['', 'git config hook.lint.command x; git config hook.lint.event pre-push', 'hook lint added'],
    ['git config hook.lint.command x', 'git config hook.lint.event pre-push', 'hook lint changed'],
    ['', hook('.git/modules/sub/hooks/pre-push'), 'sub: hook pre-push added'],
    ['git submodule -q deinit -f sub', hook('.git/modules/sub/hooks/pre-push'), 'sub: hook pre-push added'],
    [
      'echo x > .gitignore; git init -q x/kid',
      hook('x/kid/.git/hooks/pre-push'),
      'x/kid: hook pre-push added',
    ],
    ['git config core.hooksPath h; git worktree add -q ../w', hook('../w/h/pre-push'), 'hook pre-push added'],
    ['git init -q --bare kid; mkdir kid/.git', hook('kid/hooks/pre-push'), 'kid: hook pre-push added'],
    ['git init -q --bare kid', hook('kid/hooks/pre-push'), 'kid: hook pre-push added'],
  ])('%s; then %s is denied', async (start, change, expected) => {
    const { lines, judgement } = await audit(startFor(start, change, expected), change)
    expect(lines.join()).toBe(expected)
    expect(judgement).toMatchObject({ verdict: 'deny', safeToRunGit: false })
  })

  test('a new repository that brings a hook is denied', async () => {
    const { lines, judgement } = await audit(BASE, `git init -q kid; ${hook('kid/.git/hooks/post-checkout')}`)
    expect([lines, judgement.verdict]).toEqual([
      expect.arrayContaining(['kid: hook post-checkout added']),
      'deny',
    ])
  })

  test('a submodule that is no longer checked out is still the same repository', async () => {
    const start = `git submodule -q add --name other ~/inner path; ci; ${hook('.git/modules/other/hooks/pre-push')}`
    const { lines } = await audit(withSubmodule(start), 'git submodule -q deinit path')
    expect(lines.filter((line) => !/config/.test(line))).toEqual(['path: other .git removed'])
  })

  test('dropping an older stash is seen', async () => {
    const { lines } = await audit(
      `${BASE}; for n in 3 4; do echo $n > a; git stash -q; done`,
      'git stash drop -q 1',
    )
    expect(lines).toEqual(['other .git/logs/refs/stash changed'])
  })

  test('any other file in the git directory is asked about', async () => {
    const { lines, judgement } = await audit(
      BASE,
      `echo x >> .git/info/exclude; ${where('fifos', 'mkfifo .git/pipe')}; rm .git/description`,
    )
    expect(lines).toEqual([
      'other .git/description removed',
      'other .git/info/exclude changed',
      ...itemsWhere('fifos', 'other .git/pipe added'),
    ])
    expect(judgement).toMatchObject({ verdict: 'ask', safeToRunGit: true })
  })

  test('no secret appears in a state or a message', async () => {
    const { states, judgement, changes } = await audit(
      'git remote add origin https://me:SECRET1@example.invalid/r',
      `git remote set-url origin https://me:SECRET2@example.invalid/r; git config http.extraHeader SECRET3
      git config url.https://SECRET4@example.invalid/.insteadOf x; git config 'http.https://example.invalid/?k=SECRET5.proxy' x
      git config include.path ../inc; echo '[SECRET6' > inc`,
    )
    expect(changes).toHaveLength(6)
    expect(states + JSON.stringify(judgement)).not.toMatch(/SECRET/i)
  })
})

test('nothing that the repository configures is run', async () => {
  needs('gitShell')
  const mark = (name) => `'touch ~/ran-${name}; cat'`
  const { repo, lines } = await audit(
    withSubmodule(),
    `echo 2 > top; ci; echo 3 > top; git add top; git -C sub commit -q --allow-empty -m c
    echo '* filter=x diff=x' > .gitattributes; touch -d 2001-01-01 top
    for at in . sub; do
      git -C $at config core.fsmonitor 'touch ~/ran-fsmonitor; false'
      git -C $at config hook.x.command 'touch ~/ran-config-hook'; git -C $at config hook.x.event post-index-change
    done
    git config filter.x.clean ${mark('filter')}; git config diff.x.textconv ${mark('textconv')}
    git config diff.external 'touch ~/ran-external #'; git config core.pager ${mark('pager')}
    git config extensions.partialClone origin; git config remote.origin.promisor true
    git config remote.origin.url ~/inner; git config remote.origin.uploadpack 'touch ~/ran-fetch; false'
    echo 1234567890123456789012345678901234567890 > .git/refs/tags/lost
    printf '#!/bin/sh\\ntouch ~/ran-hook' > .git/hooks/post-index-change; ${where('modes', 'chmod +x .git/hooks/post-index-change')}`,
  )
  const ran = () => (repo.sh('ls ~').match(/(?<=^ran-)(?!config-hook).*/gm) ?? []).join(' ')
  expect(lines).toContain('ref refs/heads/main fastForward')
  expect([ran(), existsSync(sandbox('ran-config-hook'))]).toEqual(['', false])

  repo.sh('git status; git diff --cached; git diff --cached --no-ext-diff; git cat-file -t lost || :')
  // Git starts a pager only on a terminal.
  if (has.linux) repo.bash(`script -qec 'env -u GIT_PAGER git -p log -1' /dev/null`)
  expect(ran()).toBe(`external fetch filter fsmonitor hook ${has.linux ? 'pager ' : ''}textconv`)
})

test('a copy equals its original, and shows what was done in it', async () => {
  const repo = withSubmodule(
    `git config include.path ../inc; echo '[a] b' > inc; ${hook('.git/hooks/pre-push')}; cp -r . ../copy`,
  )
  const [original, copy] = [await captureState(repo.dir), new Repo(sandbox('copy'))]
  expect(await compareStates(original, await captureState(copy.dir))).toEqual([])
  copy.sh(`${COMMIT}; mkdir d`)
  rmSync(repo.dir, { recursive: true })
  const changes = await compareStates(original, await captureState(copy.path('d')))
  expect(changes.map(lineOf)).toEqual(['ref refs/heads/main fastForward', 'objects'])
})

describe('states', () => {
  test('one of version 1 opens whole', async () => {
    const fixture = `${import.meta.dirname}/../fixtures/state-v1`
    needs('modes')
    const repo = Repo.make('', { init: '--template=' })
    repo.sh(readFileSync(`${fixture}/make.sh`, 'utf8'))
    const before = JSON.parse(readFileSync(`${fixture}/state.json`, 'utf8'))
    const capture = () => captureState(repo.dir, { env: { HOME: sandbox('none') } })
    // Git's first config differs from one system to another.
    const since = async () =>
      (await compareStates(before, await capture()))
        .map(lineOf)
        .filter((line) => !line.startsWith('config core.'))
    expect(await since()).toEqual([])
    repo.sh(
      'git commit -qm next; git config a.b 2; git update-index --no-assume-unchanged f; echo | tee -a .git/hooks/pre-push .git/extra',
    )
    expect(await since()).toEqual([
      'ref refs/heads/main fastForward',
      'index',
      'objects',
      'config a.b .git/config changed',
      'hook pre-push changed',
      'other .git/extra changed',
    ])
  })

  test('anything else is refused', async () => {
    const state = await captureState(Repo.make(BASE).dir)
    const spoiled = { ...state, repositories: [{ ...state.repositories[0], index: 'AAAA?' }] }
    for (const bad of [undefined, {}, { version: 1 }, spoiled, 'text']) {
      expect((await rejection(compareStates(bad, state))).code).toBe('INVALID_ARGUMENT')
    }
    expect((await rejection(compareStates(state, { version: 2 }))).code).toBe('UNSUPPORTED')
    for (const dir of [sandbox('tmp'), sandbox('repo/none')])
      expect((await rejection(captureState(dir))).code).toBe('NOT_A_REPOSITORY')
  })
})

test('the command line saves a state, and exits with a code per verdict', async () => {
  const [repo, file] = [Repo.make(BASE), sandbox('state.json')]
  const check = (...flags) => gitkeel(repo.dir, 'audit', 'check', file, ...flags)
  expect(gitkeel(sandbox(), 'audit', 'save', file, repo.dir)).toEqual({ status: 0, stdout: '', stderr: '' })
  expect(check()).toMatchObject({ status: 0, stdout: 'No changes.\n' })
  repo.sh('git branch new')
  expect([check().status, check('--policy', 'careful').status]).toEqual([0, 3])
  repo.sh(hook('.git/hooks/pre-push'))
  expect(check()).toMatchObject({
    status: 4,
    stdout: expect.stringContaining('deny   Hook "pre-push" was added'),
  })
  const changes = await compareStates(JSON.parse(readFileSync(file, 'utf8')), await captureState(repo.dir))
  expect(JSON.parse(check('--json').stdout)).toEqual(judge(changes))
  const save = () => gitkeel(repo.dir, 'audit', 'save', file).status
  expect([save(), check().status]).toEqual([0, 0])
  writeFileSync(file, '{')
  expect([save(), readFileSync(file, 'utf8')]).toEqual([1, '{'])
  expect(check()).toMatchObject({ status: 1, stderr: expect.stringContaining('Could not read a state from') })
})
