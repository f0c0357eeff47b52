import { spawnSync } from 'node:child_process'
import { appendFileSync, chmodSync, readFileSync, writeFileSync } from 'node:fs'
import { status } from 'gitkeel'
import { describe, expect, onTestFinished, test } from 'vitest'
import { has, needs } from '../support/needs'
import { host, lines, pidFrom, rejection, spyGit, spyGitIfPossible } from '../support/processes'
import {
  ASKS_GIT,
  brief,
  CONFLICTS,
  DIVERGED,
  expectAgreement,
  native,
  Repo,
  sandbox,
  temporaryFiles,
  withSubmodule,
} from '../support/repo'
import { route, traced } from '../support/trace'
import { pathsUnder } from '../support/tree'

const AGE = 'touch -t 200101010000'
const BASE = 'mkdir d; echo 1 | tee a d/b; ci'
const TWO_RENAMES = `seq 50 > a; seq 100 150 > b; ci; git mv a c; git mv b d; echo | tee -a c d; git add -A`

describe('a status', () => {
  test.each([
    ['edits, deletions and new files', 'echo 22 > a; rm d/b; touch d/new'],
    ['staged changes', 'echo 22 > a; touch d/new; git add -A'],
    ['packed objects and refs', 'echo 22 > a; git add a; git gc -q'],
    [
      'an index with no cache-tree',
      'git ls-files -s > ../list; rm .git/index; git update-index --index-info < ../list',
    ],
    ['conflicts', CONFLICTS],
    ['a conflict beside a deleted file', `${DIVERGED}; echo x > gone; ci; git merge other || true; rm gone`],

    ['intent to add', 'touch new; git add -N new'],
    ['a nested repository', 'git init -q kid'],
    [
      'a submodule that is not checked out',
      'mkdir sub; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub',
    ],
    ['a split index', 'git update-index --split-index; echo 22 > a; git add a; git rm -q d/b'],
    ['a version 4 index', 'git update-index --index-version 4; echo 22 > a'],
    ['a sparse index', 'git sparse-checkout set --sparse-index none; echo 22 > a; git add a'],
    ['core.ignoreCase', 'git config core.ignoreCase true; mkdir -p D; touch A D/B D/new'],
    ['core.autocrlf', `git config core.autocrlf true; rm a; git checkout -q a; ${AGE} a`],
    ['core.fileMode=false', 'git config core.fileMode false; chmod +x a'],
    [
      'core.symlinks=false',
      `ln -s a link; ci; git config core.symlinks false; rm link; git checkout -q link; ${AGE} link`,
    ],
    ['a quoted pattern in attributes', `echo '"b" text' > d/.gitattributes; ${AGE} d/b`],
    ['a filter with no driver', `echo '* filter=absent' > .gitattributes; ${AGE} a`],
  ])('is worked out in process with %s', async (_, recipe) => {
    needs('localDisk')
    const repo = Repo.make(`${BASE}; ${recipe}`)
    const git = spyGitIfPossible()
    const { result, ...trace } = await traced(() =>
      status(repo.dir, { gitPath: git?.gitPath, details: true }),
    )
    expect(result.entries).toEqual(repo.entries())
    expect(trace).toMatchObject({
      call: 'status',
      root: native(repo.dir),
      source: 'sweep',
      reasons: ['unwatched'],
    })
    expect(git?.calls().toSorted()).toEqual(git && ['--version', 'config', 'rev-parse'])
  })

  test.each([
    ['conversion', `echo 'a ident' > .git/info/attributes; ${AGE} a`],
    ['attributes', `echo '"b text' > d/.gitattributes; ${AGE} d/b`],
    ['nestedRepository', `${ASKS_GIT}; touch odd/f`],
    ['sparseCheckout', 'git sparse-checkout set none; mkdir d; echo 22 > d/b'],
    ['specialFile', 'mv d e; ln -s d d'],
    ['decomposedName', `git config core.precomposeUnicode true; touch $'d/e\\xcc\\x81'`],
    ['unreadable', 'ln -s nowhere d/.gitignore'],
  ])('asks git about one path for the reason %s', async (reason, recipe) => {
    needs('localDisk')
    const repo = Repo.make(`${BASE}; touch new; ${recipe}`)
    const { result, ...trace } = await traced(() => status(repo.dir, { details: true }))
    expect(result.entries).toEqual(repo.entries())
    expect(trace).toMatchObject({ source: 'sweep', reasons: ['unwatched', reason], gitPaths: 1 })
  })

  test.each([
    ['sweep unwatched', 'git mv a b'],
    ['sweep unwatched renames', 'git mv a b; echo 2 >> b; git add b; git config core.trustCtime false'],
    ['sweep unwatched objects', 'echo 2 > a; ci; git replace HEAD $(git commit-tree -m x HEAD~^{tree})'],
    ['git unwatched renames', 'mv a b; git add -N b'],
    ['git config', 'git config core.fileMode 1k'],
    [
      'git unwatched conversion manyPaths',
      `touch $(seq 1001); ci; echo '* ident' > .git/info/attributes; ${AGE} *`,
    ],
  ])('is answered by: %s', async (expected, recipe) => {
    needs('localDisk')
    const repo = Repo.make(`${BASE}; ${recipe}`)
    const handle = await repo.open()
    expect(await route(() => handle.status())).toBe(expected)
    await expectAgreement(repo, handle)
  })

  test.each([
    ['diff.renameLimit set twice', 'git config --global diff.renameLimit 1; git config diff.renameLimit 9'],
    [
      'a nested repository whose HEAD is a symlink',
      'git init -q kid; touch kid/f; ln -sf refs/heads/x kid/.git/HEAD',
    ],
    [
      'a HEAD that is a symlink to no ref',
      'git init -q kid; touch kid/f; cd kid/.git; mv HEAD H; ln -s H HEAD',
    ],
  ])('agrees with git given %s', async (_, recipe) => {
    const repo = Repo.make(`${TWO_RENAMES}; ${recipe}`)
    await expectAgreement(repo, await repo.open())
  })

  test('finds a relative XDG_CONFIG_HOME from the work tree, as git does', async () => {
    const repo = Repo.make('mkdir -p config/git; echo "*" > config/git/ignore; touch new')
    expect(brief(await status(repo.dir, { env: { XDG_CONFIG_HOME: 'config' } }))).toEqual([])
  })

  test('goes to git with an index extension that is not known', async () => {
    const repo = Repo.make(`${BASE}; echo 22 > a`)
    const index = readFileSync(repo.path('.git/index'))
    writeFileSync(repo.path('.git/index'), index.subarray(0, -20))
    appendFileSync(repo.path('.git/index'), Buffer.concat([Buffer.from('NEWS\0\0\0\0'), index.subarray(-20)]))
    const { result, source, reasons } = await traced(() => status(repo.dir))
    expect([brief(result), source, reasons]).toEqual([['.M a'], 'git', ['index']])
  })

  test('fails as git does when a pack is damaged', async () => {
    const repo = Repo.make(`${BASE}; git gc -q`)
    const handle = await repo.open()
    await expectAgreement(repo, handle)
    repo.sh('echo 22 > a; git add a')
    for (const path of pathsUnder(repo.path('.git/objects/pack'))) chmodSync(path, 0o644)
    repo.sh('truncate -s 40 .git/objects/pack/*.pack')
    expect((await rejection(handle.status())).code).toBe('GIT_FAILED')
  })

  test('makes no temporary file', async () => {
    const repo = withSubmodule(`${AGE} top; touch new`)
    await expectAgreement(repo, await repo.open(), { lineCounts: true })
    expect(temporaryFiles()).toEqual([])
  })
})

describe('a handle', () => {
  test('reads a touched file once, and again when asked for a fresh status', async () => {
    needs('localDisk')
    const repo = Repo.make(`${BASE}; echo 'd/b ident' > .git/info/attributes; ${AGE} a d/b`)
    const handle = await repo.open()
    const work = (options?) =>
      traced(() => handle.status(options)).then(({ filesRead, gitPaths }) => [filesRead, gitPaths])
    expect(await work()).toEqual([1, 1])
    await expect.poll(work).toEqual([0, 0])
    expect(await work({ fresh: true })).toEqual([1, 1])
  })

  test('lists the staged files of a directory that a sparse index has collapsed', async () => {
    const repo = Repo.make(`mkdir -p in out/deep; echo 1 | tee in/f out/f out/deep/f; ci
      mkdir -p new/deep; echo 2 | tee out/deep/f new/deep/f; git add -A; git sparse-checkout set --sparse-index in`)
    expect((await expectAgreement(repo, await repo.open())).entries).toHaveLength(2)
  })

  test('names each new file beside the tracked ones that a sparse index hides', async () => {
    const repo = Repo.make(`mkdir -p in out/deep; echo 1 | tee in/a out/deep/f; ci
      git sparse-checkout set --sparse-index in; mkdir -p out/deep; touch out/deep/new`)
    const found = await expectAgreement(repo, await repo.open(), { untracked: 'normal' }, ['-unormal'])
    expect(brief(found)).toEqual(['?? out/deep/new'])
  })

  test('gives the ids of an edited file in a directory that a sparse index has collapsed', async () => {
    const repo = Repo.make(`mkdir in out; echo 1 | tee in/f out/f; ci
      git sparse-checkout set --sparse-index in; mkdir out; echo 2 > out/f`)
    const { entries } = await (await repo.open()).status({ details: true })
    expect([entries.length, entries]).toEqual([1, repo.entries()])
  })

  test('does not answer for a worktree that another has replaced', async () => {
    const main = Repo.make(`${BASE}; git worktree add -q ../linked -b old`)
    const handle = await new Repo(sandbox('linked')).open()
    const store = await handle.checkpoints()
    const { id } = await store.create()
    main.sh('git worktree move ../linked ../parked; git worktree add -q ../linked -b new')
    const calls = ['status', 'hasChanges', 'head', 'files', 'captureSnapshot', 'ignoreMatcher'].map((name) =>
      handle[name](),
    )
    for (const error of await Promise.all(
      [...calls, handle.git(['status']), store.restore(id)].map(rejection),
    ))
      expect(error.code).toBe('NOT_A_REPOSITORY')
  })

  test.each([
    ['a plain repository', () => Repo.make()],
    ['one with a submodule', () => withSubmodule()],
    ['one with a split index', () => Repo.make('git config core.splitIndex true')],
  ])('runs a filter on touched files only until it remembers the outcome, in %s', async (_, make) => {
    needs('localDisk', 'gitShell')
    const repo = make()
    repo.sh(`echo 1 | tee a.x b.x; ci; echo '*.x filter=spy' > .git/info/attributes
      git config --global filter.spy.clean 'echo read >> ${sandbox('reads')}; cat'; ${AGE} *.x`)
    const handle = await repo.open()
    await expect
      .poll(() => traced(() => handle.status({ paths: ['a.x', 'b.x'] })))
      .toMatchObject({ gitPaths: 0 })
    const reads = lines(sandbox('reads')).length
    expect(reads).toBeGreaterThan(0)
    expect(brief(await handle.status())).toEqual([])
    expect(lines(sandbox('reads'))).toHaveLength(reads)
  })

  test.each([
    ['git init in an empty directory', 'mkdir -p d/kid', 'git init -q d/kid'],
    ['git init in a listed directory', 'mkdir kid; touch kid/f', 'git init -q kid'],
    ['a nested repository losing its .git', 'git init -q kid; touch kid/f', 'rm -rf kid/.git'],
    ['a new ignore rule', 'touch u d/.gitignore d/u', 'echo u > d/.gitignore'],
    ['a new global ignore rule', 'touch u', 'mkdir -p ~/.config/git; echo u > ~/.config/git/ignore'],
    ['new attributes', '', `echo '* text' > d/.gitattributes`],
    [
      'new attributes in the git directory',
      '',
      `echo '* working-tree-encoding=UTF-16LE' > .git/info/attributes`,
    ],
    [
      'new config',
      `echo '* filter=up' > .git/info/attributes`,
      'git config --global filter.up.clean "tr 1 2"',
    ],
    [
      'an included config file appearing',
      `echo '* filter=up' > .git/info/attributes; git config include.path ../../more`,
      'git config -f ~/more filter.up.clean "tr 1 2"',
    ],
    [
      'a new file in a directory whose time is put back',
      'git config core.trustCtime false',
      `touch d/new; ${AGE} d`,
    ],
    ['staging', 'touch u', 'git add u'],
    ['a commit', 'touch u; git add u', 'git commit -qm u'],
  ])('is not stale after %s', async (_, before, change) => {
    const repo = Repo.make(`mkdir d; printf '1\\r\\n1' > d/a; ci; ${before}\n${AGE} . * d/*`)
    const handle = await repo.open()
    await expect
      .poll(() => traced(() => handle.status()))
      .toMatchObject(has.localDisk ? { filesRead: 0 } : {})
    await expectAgreement(repo, handle)
    repo.sh(change)
    await expectAgreement(repo, handle)
  })

  test.each([
    ['the rename limit changes', 'git config status.renameLimit 1'],
    ['a file comes to count as binary', `echo '* -diff' > .gitattributes`],
  ])('pairs renames anew when %s', async (_, change) => {
    const repo = Repo.make(`${TWO_RENAMES}; sed -i 's/$/\\r/' c; git add c`)
    const handle = await repo.open()
    const before = repo.entries()
    await expectAgreement(repo, handle)
    repo.sh(change)
    expect(repo.entries().filter(({ kind }) => kind !== 'untracked')).not.toEqual(before)
    await expectAgreement(repo, handle)
  })

  test('sees an edit of the same size made in the same second as the commit', async () => {
    const repo = Repo.make(
      `echo aaa > f; ${AGE} f; git config core.trustCtime false; ci; echo bbb > f; ${AGE} f .git/index`,
    )
    expect(brief(await expectAgreement(repo, await repo.open()))).toEqual(['.M f'])
  })

  test('does not remember a file as clean if it was edited just after git looked', async () => {
    const repo = Repo.make(`echo aaa > f; ci; echo 'f ident' > .git/info/attributes; ${AGE} f`)
    const editAfter = `if [ "$1" = status ] && [ ! -e ../edited ]; then $REAL_GIT "$@"; echo bbb > f; ${AGE} f ../edited; exit; fi`
    const handle = await repo.open({ gitPath: spyGit(editAfter).gitPath })
    expect([brief(await handle.status()), brief(await handle.status())]).toEqual([[], ['.M f']])
  })

  test('forgets a file that came and went outside a sparse checkout', async () => {
    const repo = Repo.make(
      'mkdir in out; echo 1 | tee in/a out/b; ci; git sparse-checkout set in; mkdir out; echo 1 > out/b',
    )
    const handle = await repo.open()
    await expectAgreement(repo, handle)
    repo.sh('rm -r out')
    expect(brief(await expectAgreement(repo, handle))).toEqual([])
  })

  test('stays out of the status when the temporary directory is in the work tree, or missing', async () => {
    const repo = Repo.make('mkdir tmp; echo 1 > a; ci; echo 22 > a')
    for (const TMPDIR of [repo.path('tmp'), sandbox('missing')]) {
      const handle = await repo.open({ env: { TMPDIR } })
      expect([brief(await expectAgreement(repo, handle)), await handle.hasChanges()]).toEqual([
        ['.M a'],
        true,
      ])
    }
  })

  test('leaves no temporary index behind when it is stopped, and after a kill the next process removes it', async () => {
    const repo = Repo.make(`${BASE}; git config diff.algorithm patience; touch new`)
    const { gitPath } = spyGit(
      `[ "$1" != diff ] || { touch "$GIT_INDEX_FILE.lock"; echo $$ > ../pid; exec sleep 600; }`,
    )
    const controller = new AbortController()
    const aborted = rejection(status(repo.dir, { gitPath, lineCounts: true, signal: controller.signal }))
    await pidFrom(sandbox('pid'))
    expect(temporaryFiles()).toHaveLength(1)
    controller.abort()
    await aborted
    await expect.poll(temporaryFiles).toEqual([])

    repo.sh('rm ../pid')
    const { child, finished } = host(
      `await gitkeel.status(...${JSON.stringify([repo.dir, { gitPath, lineCounts: true }])})`,
    )
    await pidFrom(sandbox('pid'))
    child.kill('SIGKILL')
    await finished
    expect(temporaryFiles()).toHaveLength(1)
    await status(repo.dir, { lineCounts: true })
    expect(temporaryFiles()).toEqual([])
  })
})

const hasMonitor = spawnSync('git', ['version', '--build-options']).stdout.includes('fsmonitor--daemon')

describe.runIf(hasMonitor)("git's built-in monitor", () => {
  test('is never started', async () => {
    const repo = Repo.make(`${BASE}; git config core.fsmonitor true`)
    expect(await route(() => status(repo.dir))).toBe('sweep unwatched')
    expect(repo.pipe('', 'fsmonitor--daemon', 'status').status).not.toBe(0)
  })

  test('narrows the reads of a handle while it runs, and changes no answer', async () => {
    const repo = Repo.make(
      `${BASE}; git config core.fsmonitor true; git fsmonitor--daemon start; git status; git status`,
    )
    onTestFinished(() => void repo.pipe('', 'fsmonitor--daemon', 'stop'))
    const handle = await repo.open()
    await handle.status()
    for (const change of [
      'echo 2 > a',
      'git add a',
      'touch d/u; git status',
      'echo u > d/.gitignore',
      'mv d e',
      'git init -q e',
    ]) {
      repo.sh(change)
      const { result, source } = await traced(() => handle.status({ details: true }))
      const expected = repo.entries()
      expect([change, result.entries, source]).toEqual([change, expected, 'changedPaths'])
      expect((await status(repo.dir, { details: true })).entries).toEqual(expected)
    }
    repo.sh('git fsmonitor--daemon stop; git config core.fsmonitor false; echo 33 > a')
    await expectAgreement(repo, handle)
  })

  test('does not hide that a nested worktree has lost its git directory', async () => {
    const repo = Repo.make(
      `${BASE}; git worktree add -q inner; git config core.fsmonitor true; git fsmonitor--daemon start; git status`,
    )
    onTestFinished(() => void repo.pipe('', 'fsmonitor--daemon', 'stop'))
    const handle = await repo.open()
    for (let round = 0; round < 2; round++) expect(brief(await handle.status())).toEqual(['?? inner/'])
    repo.sh('rm -rf .git/worktrees')
    expect(brief(await handle.status())).toEqual(['?? inner/a', '?? inner/d/b'])
  })
})

describe('concurrent callers', () => {
  /** The first `git status` runs, and then waits for the file "go" before it exits. */
  const slowGit = () =>
    spyGit(`if [ "$1" = status ] && [ ! -e ../pid ]; then
      $REAL_GIT "$@"; echo $$ > ../pid; until [ -e ../go ]; do sleep 0.01; done; exit; fi`)

  test('share a read, but never one that began before they asked', async () => {
    const [repo, git] = [Repo.make(`ci; ${ASKS_GIT}`), slowGit()]
    const handle = await repo.open({ gitPath: git.gitPath })
    const early = handle.status()
    await pidFrom(sandbox('pid'))
    repo.write('new')
    const late = Array.from({ length: 50 }, () => handle.status())
    await handle.head()
    writeFileSync(sandbox('go'), '')
    expect(brief(await early)).toEqual([])
    expect((await Promise.all(late)).map(brief)).toEqual(Array(50).fill(['?? new']))
    expect(git.count('status')).toBeLessThan(10)
  })

  test("are untouched by another caller's abort", async () => {
    const handle = await Repo.make(`touch new; ${ASKS_GIT}`).open({ gitPath: slowGit().gitPath })
    const controller = new AbortController()
    const aborted = rejection(handle.status({ signal: controller.signal }))
    await pidFrom(sandbox('pid'))
    const other = handle.status()
    controller.abort('stop')
    expect([await aborted, brief(await other)]).toEqual(['stop', ['?? new']])
  })
})
