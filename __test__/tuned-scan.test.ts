import { readdirSync, writeFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { host, lines, pidFrom, rejection, spyGit } from './support/processes'
import { brief, expectAgreement, Repo, sandbox, temporaryFiles, withSubmodule } from './support/repo'

const AGE = 'touch -t 200101010000'

describe('the private index', () => {
  test.each([
    ['a plain repository', () => Repo.make()],
    ['one with a submodule', () => withSubmodule()],
    ['one with a split index', () => Repo.make('git config core.splitIndex true')],
  ])('reads touched files only once in %s', async (_, make) => {
    const repo = make()
    repo.sh(`echo 1 | tee a.x b.x; ci; echo '*.x filter=spy' > .git/info/attributes
      git config filter.spy.clean 'echo read >> ${sandbox('reads')}; cat'; ${AGE} *.x`)
    const handle = await repo.open()
    await handle.status()
    await handle.status()
    const reads = lines(sandbox('reads')).length
    expect(reads).toBeGreaterThan(0)
    expect(brief(await handle.status())).toEqual([])
    expect(lines(sandbox('reads'))).toHaveLength(reads)
  })

  test('takes one git status per query, and lets git skip unchanged directories', async () => {
    const repo = Repo.make(`mkdir d; echo 1 > d/a; ci; ${AGE} . d`)
    const git = spyGit()
    const handle = await repo.open({ gitPath: git.gitPath, env: { GIT_TRACE2_PERF: sandbox('trace') } })
    const directoriesListed = () => lines(sandbox('trace')).findLast((line) => line.includes('opendir:'))
    await expect.poll(() => handle.status().then(directoriesListed)).toMatch(/opendir:0$/)
    const before = git.count('status')
    await handle.status()
    expect(git.count('status')).toBe(before + 1)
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
    ['new config', `echo '* filter=up' > .git/info/attributes`, 'git config filter.up.clean "tr 1 2"'],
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
    ['its files being cleaned away', 'touch u', 'rm -rf "$TMPDIR"/*'],
  ])('is not stale after %s', async (_, before, change) => {
    const repo = Repo.make(`mkdir d; printf '1\\r\\n1' > d/a; ci; ${before}\n${AGE} . * d/*`)
    const handle = await repo.open()
    await expectAgreement(repo, handle)
    repo.sh(change)
    await expectAgreement(repo, handle)
  })

  test('sees an edit of the same size made in the same second as the commit', async () => {
    const repo = Repo.make(
      `echo aaa > f; ${AGE} f; git config core.trustCtime false; ci; echo bbb > f; ${AGE} f .git/index`,
    )
    expect(brief(await expectAgreement(repo, await repo.open()))).toEqual(['.M f'])
  })

  test('sees an edit made just after git looked, though git saved the index a second later', async () => {
    const repo = Repo.make('echo aaa > f; ci')
    const slowSave = `if [ "$1" = status ] && [ -e ../edit ]; then
      rm ../edit; echo aaa > f; $REAL_GIT "$@"; echo bbb > f; touch -t 203701010000 "$GIT_INDEX_FILE"; exit; fi`
    const handle = await repo.open({ gitPath: spyGit(slowSave).gitPath })
    await handle.status()
    writeFileSync(sandbox('edit'), '')
    await handle.status()
    expect(brief(await handle.status())).toEqual(['.M f'])
  })

  test('misses no new file after a query that cannot use the untracked cache has saved the index', async () => {
    const repo = Repo.make('mkdir d; echo 1 | tee a d/t; ci')
    const handle = await repo.open()
    await expectAgreement(repo, handle)
    const second = Math.floor(Date.now() / 1000)
    repo.write('d/new')
    await expect.poll(() => Date.now()).toBeGreaterThan((second + 1.1) * 1000)
    repo.sh(`${AGE} a`)
    await handle.status({ paths: ['a'] })
    expect(brief(await handle.status())).toEqual(['?? d/new'])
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

  test('keeps no lock file of a git that was stopped before it could remove it', async () => {
    const repo = Repo.make('echo 1 > a; ci')
    const git = spyGit(`if [ "$1" = status ] && [ -e ../stall ]; then
      touch "$GIT_INDEX_FILE.lock"; echo $$ > ../pid; exec sleep 600; fi`)
    const handle = await repo.open({ gitPath: git.gitPath })
    await expectAgreement(repo, handle)
    writeFileSync(sandbox('stall'), '')
    const controller = new AbortController()
    const aborted = rejection(handle.status({ signal: controller.signal }))
    await pidFrom(sandbox('pid'))
    const locks = () =>
      readdirSync(process.env.TMPDIR, { recursive: true }).filter((name) => name.endsWith('.lock'))
    expect(locks()).toHaveLength(1)
    controller.abort()
    await aborted
    await expect.poll(locks).toEqual([])
  })

  test('is removed on close and on exit, and after a kill by the next process', async () => {
    const repo = Repo.make('echo 1 > a; ci')
    const askTwice = `const repo = await gitkeel.open(${JSON.stringify(repo.dir)}); await repo.status(); await repo.status()
      globalThis.kept = repo; console.log(fs.readdirSync(process.env.TMPDIR).some((name) => name.startsWith('gitkeel')) + '');`
    for (const ending of ['', 'process.exit(0)']) {
      expect([(await host(askTwice + ending).finished).stdout, temporaryFiles()]).toEqual(['true\n', []])
    }
    await host(`${askTwice} process.kill(process.pid, 'SIGKILL')`).finished
    const [abandoned] = temporaryFiles()
    expect(abandoned).toBeDefined()

    const handles = [await repo.open(), await repo.open()]
    for (const handle of handles) await expectAgreement(repo, handle)
    expect(temporaryFiles()).toHaveLength(2)
    expect(temporaryFiles()).not.toContain(abandoned)
    for (const handle of handles) await handle.close()
    expect(temporaryFiles()).toEqual([])
  })
})

describe('concurrent callers', () => {
  /** The first status scans, and then waits for the file "go" before it exits. */
  const slowGit = () =>
    spyGit(`if [ "$1" = status ] && [ ! -e ../pid ]; then
      $REAL_GIT "$@"; echo $$ > ../pid; until [ -e ../go ]; do sleep 0.01; done; exit; fi`)

  test('share a scan, but never one that began before they asked', async () => {
    const [repo, git] = [Repo.make('ci'), slowGit()]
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
    const handle = await Repo.make('touch new').open({ gitPath: slowGit().gitPath })
    const controller = new AbortController()
    const aborted = rejection(handle.status({ signal: controller.signal }))
    await pidFrom(sandbox('pid'))
    const other = handle.status()
    controller.abort('stop')
    expect([await aborted, brief(await other)]).toEqual(['stop', ['?? new']])
  })
})
