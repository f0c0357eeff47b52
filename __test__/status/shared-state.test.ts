// One state for each work tree and process, whoever reads it.
import { readdirSync, readlinkSync, realpathSync, renameSync } from 'node:fs'
import { hasChanges, open, status } from 'gitkeel'
import { describe, expect, test } from 'vitest'
import { record } from '../support/events'
import { has, needs } from '../support/needs'
import { inotifyInstances, rejection, resultOf, spyGit } from '../support/processes'
import { brief, expectAgreement, Repo, sandbox, withSubmodule } from '../support/repo'
import { route, traced } from '../support/trace'

const BASE = 'mkdir d; echo 1 | tee a d/b; ci'

describe('opening again', () => {
  test('starts no git, from the root or from below it, and the trace counts those of the first time', async () => {
    const repo = Repo.make(BASE)
    const { gitPath, calls, reset } = spyGit()
    const { gitProcesses } = await traced(() => status(repo.dir, { gitPath }))
    expect([gitProcesses, calls().toSorted()]).toEqual([3, ['--version', 'config', 'rev-parse']])
    reset()
    repo.sh('echo 22 > a')
    expect(await traced(() => hasChanges(repo.path('d'), { gitPath }))).toMatchObject({
      result: true,
      gitProcesses: 0,
    })
    await expectAgreement(repo, await repo.open({ gitPath }))
    expect(calls()).toEqual([])
  })

  test.each([
    ['a new repository in the folder', 'git init -q d', 'd'],
    ['a bare repository in the folder', 'git init -q --bare d', 'd'],
    ['a damaged HEAD', 'echo junk > .git/HEAD', '.'],
    ['a work tree that the config has moved', 'mkdir ../away; git config core.worktree ../../away', '.'],
    ['a repository that has become bare', 'git config core.bare true', '.'],
    ['a git directory that has moved', 'git init -q --separate-git-dir ../moved', '.'],
    ['another object format', 'rm -rf .git; git init -q --object-format=sha256; ci', '.'],
    ['a format that git refuses', 'git config core.repositoryFormatVersion 9', '.'],
  ])('finds what git finds after %s', async (_, change, folder) => {
    const repo = Repo.make(BASE)
    await repo.open()
    await status(repo.path(folder))
    repo.sh(change)
    const places = ['--show-toplevel', '--absolute-git-dir']
    const asked = new Repo(repo.path(folder)).pipe('', 'rev-parse', ...places)
    const found = await open(repo.path(folder)).catch(() => undefined)
    const expected = asked.status === 0 ? String(asked.stdout).trim().split('\n') : undefined
    const real = (paths) => paths?.map((path) => realpathSync.native(path))
    expect(real(found && [found.root, found.gitDir])).toEqual(real(expected))
    if (found) await expectAgreement(new Repo(repo.path(folder)), found).finally(() => found.close())
  })

  test('stops at a ceiling inside the work tree', async () => {
    const repo = Repo.make(BASE)
    const env = { GIT_CEILING_DIRECTORIES: repo.dir }
    await status(repo.dir, { env })
    expect((await rejection(status(repo.path('d'), { env }))).code).toBe('NOT_A_REPOSITORY')
  })
})

describe('options', () => {
  test('of one caller do not reach another, whichever of them watches', async () => {
    const repo = Repo.make(`${BASE}; mkdir out; echo out > ../rules; touch out/x`)
    const env = { GIT_CONFIG_PARAMETERS: `'core.excludesFile=${sandbox('rules')}'` }
    const [plain, ignoring] = [await repo.open(), await repo.open({ env })]
    record(await ignoring.watch({ worktree: true }))
    const listed = async () => [brief(await ignoring.status()), brief(await plain.status())]
    expect(await listed()).toEqual([[], ['?? out/x']])
    repo.write('out/y')
    expect(await listed()).toEqual([[], ['?? out/x', '?? out/y']])
  })

  test('that give only a submodule other rules are followed too', async () => {
    const repo = withSubmodule(
      `${BASE}; git config core.excludesFile ../none; touch sub/new; mkdir -p ../other/git`,
    )
    record(await (await repo.open()).watch({ worktree: true }))
    const handle = await repo.open({ env: { XDG_CONFIG_HOME: sandbox('other') } })
    for (let round = 0; round < 5; round++) expect(brief(await handle.status())).toEqual(['.M sub'])
    repo.sh('echo new > ../other/git/ignore')
    expect(brief(await handle.status())).toEqual([])
  })

  test('a filter that one caller trusts is neither run nor believed for another', async () => {
    needs('gitShell')
    const repo = Repo.make(`git config filter.f.clean 'echo ran >> ../log; tr a-z A-Z'
      echo 'a filter=f' > .gitattributes; echo x > a; ci; touch -t 200101010000 a`)
    const trusting = await repo.open({ trusted: true })
    record(await trusting.watch({ worktree: true }))
    await expect.poll(async () => (await traced(() => trusting.status())).gitProcesses).toBe(0)
    repo.sh('rm ../log')
    expect(brief(await status(repo.dir, { trusted: false }))).toEqual(['.M a'])
    expect(brief(await trusting.status())).toEqual([])
    expect(readdirSync(sandbox())).not.toContain('log')
  })
})

async function usedAndClosed() {
  const repo = withSubmodule(BASE)

  const handle = await open(repo.dir)
  await handle.watch({ worktree: true })
  for (let round = 0; round < 4; round++) await handle.status({ lineCounts: true })
  await (await handle.checkpoints()).create()
  await handle.close()
  return repo
}

test.runIf(has.linux)('a work tree that no handle holds keeps no descriptor', async () => {
  const repo = await usedAndClosed()
  const targets = readdirSync('/proc/self/fd').map((fd) => realpathOf(`/proc/self/fd/${fd}`))
  expect(targets.filter((path) => path.startsWith(repo.dir))).toEqual([])
  await expect.poll(inotifyInstances).toEqual([])
})

test('a work tree that no handle holds can be moved', async () => {
  const repo = await usedAndClosed()
  renameSync(repo.dir, sandbox('moved'))
  expect((await rejection(status(repo.dir))).code).toBe('NOT_A_REPOSITORY')
})

function realpathOf(link) {
  try {
    return readlinkSync(link)
  } catch {
    // The listing's own descriptor is closed by now.
    return ''
  }
}

test('a status does not read the files whose times differ only below the second, unless git would', async () => {
  needs('linux', 'localDisk')
  const repo = Repo.make(`git config core.trustCtime false; touch $(seq -f f%g 200); echo 1 > f1
    touch -d '2020-01-01 00:00:00.25' f*; ci; echo 2 > f1; touch -d '2020-01-01 00:00:00.5' f*`)
  const gitReadsThem = repo.git('diff-files', '--name-only').length > 0
  const handle = await repo.open()
  expect((await traced(() => handle.status())).filesRead).toBe(gitReadsThem ? 200 : 0)
  await expectAgreement(repo, handle)
})

test.runIf(has.linux)(
  '2,000 one-shot calls at once all succeed, on a bounded number of threads',
  async () => {
    const dirs = ['one', 'two', 'three', 'four'].map((name) => Repo.make(`${BASE}; touch new`, { name }).dir)
    const { answers, mostThreads } = await resultOf(`
    const dirs = ${JSON.stringify(dirs)}, threads = () => fs.readdirSync('/proc/self/task').length, before = threads()
    const calls = [
      (dir) => gitkeel.status(dir).then(({ entries }) => entries[0].path),
      (dir) => gitkeel.status(dir, { paths: ['new'] }).then(({ entries }) => entries[0].path),
      (dir) => gitkeel.captureSnapshot(dir).then(({ untrackedFiles }) => untrackedFiles[0]),
      (dir) => gitkeel.hasChanges(dir, { timeoutMs: Infinity }).then((found) => found && 'new'),
    ]
    let mostThreads = 0
    const note = (answer) => ((mostThreads = Math.max(mostThreads, threads() - before)), answer)
    const answers = await Promise.all(Array.from({ length: 2000 }, (_, at) => calls[at % 4](dirs[(at >> 2) % 4]).then(note)))
    return { answers: [...new Set(answers)], mostThreads }`)
    expect(answers).toEqual(['new'])
    expect(mostThreads).toBeLessThan(300)
  },
)

test.runIf(has.linux)('1,000 watchers start at once on a bounded number of threads', async () => {
  const mostThreads = await resultOf(`
    const threads = () => fs.readdirSync('/proc/self/task').length, before = threads()
    let most = 0
    const note = (watcher) => ((most = Math.max(most, threads() - before)), watcher)
    const start = () => gitkeel.watch('${Repo.make(BASE).dir}', { worktree: true, timeoutMs: Infinity }).then(note)
    for (const watcher of await Promise.all(Array.from({ length: 1000 }, start))) await watcher.close()
    return most`)
  expect(mostThreads).toBeLessThan(300)
})

describe.runIf(has.linux && has.localDisk)('one watcher', () => {
  async function watched(repo) {
    const handle = await repo.open()
    const watcher = await handle.watch({ worktree: true })
    const seen = record(watcher, ['filesUpdated'])
    await handle.status()
    return { handle, watcher, seen }
  }

  test('serves other handles, one-shot calls and a submodule’s own handle', async () => {
    const repo = withSubmodule(BASE)
    const { handle } = await watched(repo)
    const [other, inner] = [await repo.open({ env: { OTHER: '1' } }), await new Repo(repo.path('sub')).open()]
    await other.status()
    repo.sh('echo 22 > a; git add a; echo 22 > sub/f')
    for (const read of [() => inner.status(), () => other.status(), () => status(repo.dir)])
      expect(await route(read)).toBe('changedPaths')
    await expectAgreement(repo, handle)
    await expectAgreement(new Repo(repo.path('sub')), inner)
  })

  test.each([
    ['git add', 'echo 22 > a; touch d/new; git add -A'],
    ['git rm', 'git rm -q d/b; git rm -q --cached a'],
    ['a commit', 'echo 22 > a; git mv d e; git commit -qam c'],
  ])('spares a checkpoint the sweep after %s, on any handle', async (_, change) => {
    const repo = Repo.make(BASE)
    await (await (await watched(repo)).handle.checkpoints()).create()
    repo.sh(change)
    const store = await (await repo.open()).checkpoints()
    const { result, source } = await traced(() => store.create())
    const swept = await (await repo.open({ env: { GIT_CONFIG_PARAMETERS: "'a.b=c'" } })).checkpoints()
    expect([source, (await swept.create({ ifChanged: true })).id]).toEqual(['changedPaths', result.id])
  })

  test('gives each of its listeners their own events, and outlives the first', async () => {
    const repo = Repo.make(BASE)
    const first = await watched(repo)
    repo.write('early')
    const handle = await repo.open()
    const watcher = await handle.watch({ worktree: true, ignore: { patterns: ['muted'] } })
    const seen = record(watcher, ['filesUpdated'])
    repo.sh('touch muted')
    await first.watcher.flush()
    await first.handle.close()
    repo.write('late')
    await watcher.flush()
    const paths = ({ filesUpdated }) => filesUpdated.flat().map(({ path }) => path)
    expect([[...new Set(paths(first.seen))], paths(seen)]).toEqual([['early', 'muted'], ['late']])
    expect(await route(() => handle.status())).toBe('changedPaths')
  })

  test('of forty worktrees takes one inotify instance', async () => {
    const repo = Repo.make(BASE)
    const worktrees = Array.from({ length: 40 }, (_, at) => new Repo(sandbox(`w${at}`)))
    for (const { dir } of worktrees) repo.git('worktree', 'add', '-q', '--detach', dir)
    const all = await Promise.all(worktrees.map(watched))
    await expect.poll(() => inotifyInstances().length).toBe(1)
    worktrees[7].write('new')
    const counts = await Promise.all(all.map(async ({ handle }) => (await handle.status()).entries.length))
    expect(counts).toEqual(worktrees.map((_, at) => Number(at === 7)))
  })
})
