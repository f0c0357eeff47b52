// What only Windows has.
import * as fs from 'node:fs'
import { dirname, join, normalize } from 'node:path'
import { captureState, compareStates, open, openProject, reap, run, runGit, spawn } from 'gitkeel'
import { describe, expect, onTestFinished, test } from 'vitest'
import { has } from '../support/needs'
import { rejection } from '../support/processes'
import { branches, cloned, linked } from '../support/project'
import { brief, expectAgreement, Repo, sandbox } from '../support/repo'
import { traced } from '../support/trace'
import { keptOf, withStore } from '../support/tree'

/** libuv's flag for opening a file and sharing it with nobody. */
const EXCLUSIVE = 0x1000_0000

const isWindows = process.platform === 'win32'

describe.runIf(isWindows).each([
  ['HOMEDRIVE and HOMEPATH', () => (process.env.USERPROFILE = sandbox('elsewhere'))],
  ['USERPROFILE, where the home drive is away', () => (process.env.HOMEPATH = '\\no\\such\\folder')],
])('with no HOME, the home in %s', (_, setUp) => {
  /** A repository, and a way to add to a file in the home. */
  function homeless() {
    const repo = Repo.make('ci')
    const home = new Repo(sandbox())
    setUp()
    delete process.env.HOME
    delete process.env.XDG_CONFIG_HOME
    const configure = (text) => fs.appendFileSync(home.path('.gitconfig'), text)
    return { repo, home, configure }
  }

  test.each(['.config/git/ignore', 'named-ignore'])('has the rules of ~/%s', async (file) => {
    const { repo, home, configure } = homeless()
    if (file === 'named-ignore') configure('[core]\nexcludesFile = ~/named-ignore\n')
    home.write(file, '*.secret\n')
    repo.write('a.secret')
    const handle = await repo.open()
    expect(brief(await expectAgreement(repo, handle))).toEqual([])
    expect((await handle.ignoreMatcher()).ignores('a.secret')).toBe(true)
  })

  test('is audited, with the hooks that its config names', async () => {
    const { repo, home, configure } = homeless()
    configure('[core]\nhooksPath = ~/hooks\n')
    const before = await captureState(repo.dir)
    configure('[core]\npager = x\n')
    home.write('hooks/pre-commit', '#!/bin/sh\n')
    const changes = await compareStates(before, await captureState(repo.dir))
    expect(changes.map(({ kind }) => kind).toSorted()).toEqual(['config', 'hook'])
  })
})

describe.runIf(isWindows)('paths', () => {
  test('may have backslashes and a drive in either case', async () => {
    const repo = Repo.make(
      "mkdir src; echo 1 > src/f; echo 'out/' > .gitignore; ci; echo 22 > src/f; touch new",
    )
    const handle = await repo.open()
    expect(handle.root).toBe(normalize(repo.dir))
    const absolute = join(repo.dir, 'src')
    for (const path of ['src\\f', 'src\\', absolute, absolute[0].toLowerCase() + absolute.slice(1)])
      expect(brief(await handle.status({ paths: [path] }))).toEqual(['.M src/f'])
    const matcher = await handle.ignoreMatcher()
    expect(['out\\', 'a\\out\\', 'out\\x', 'out'].map(matcher.ignores)).toEqual([true, true, true, false])
  })

  test('name one project under any spelling', async () => {
    const { dir } = Repo.make('ci')
    for (const path of [dir, dir.toLowerCase(), dir.toUpperCase()]) {
      const project = await openProject(sandbox('project'), { kind: 'link', path })
      expect(await project.tasks()).toEqual([])
    }
  })

  test('may be short names', async () => {
    const repo = Repo.make('echo 1 > f; ci; echo 22 > f', { name: 'a-rather-long-name' })
    const { stdout } = await run('cmd', ['/c', 'for %I in (.) do @echo %~sI'], { cwd: repo.dir })
    const short = stdout.toString().trim()
    const handle = await open(short)
    onTestFinished(() => handle.close())
    expect(handle.root).toBe(normalize(repo.dir))
    expect(brief(await handle.status({ paths: [join(short, 'f')] }))).toEqual(['.M f'])
  })

  test('may be a bare drive, which is the working directory there', async () => {
    const repo = Repo.make('ci')
    const earlier = process.cwd()
    process.chdir(repo.dir)
    onTestFinished(() => process.chdir(earlier))
    const drive = repo.dir.slice(0, 2)
    const handle = await open(drive)
    onTestFinished(() => handle.close())
    expect(handle.root).toBe(normalize(repo.dir))
    expect((await rejection(handle.status({ paths: [`${drive}f`] }))).code).toBe('INVALID_ARGUMENT')
  })

  test('past 260 characters get the status that git gives, and are saved all the same', async () => {
    const { repo, handle, store } = await withStore('ci')
    const path = ['d', 'e', 'f'].map((letter) => letter.repeat(100)).join('/')
    repo.write(path, 'deep')
    await expectAgreement(repo, handle)
    const { id } = await store.create()
    fs.rmSync(repo.path(path))
    await store.restore(id)
    expect(fs.readFileSync(repo.path(path), 'utf8')).toBe('deep')
  })

  test('that Windows reserves are named as kept by a restore', async () => {
    const { repo, store } = await withStore('ci')
    const { id } = await store.create()
    fs.writeFileSync(repo.path('nul'), 'x')
    expect(keptOf(await store.restore(id))).toEqual(['notCaptured nul'])
  })

  test("that Windows reserves can be a task's id and title", async () => {
    const task = await (await linked()).start('con', '', { title: 'Aux' })
    expect(task.branch).toBe('task-con/task-aux')
  })

  test('appear in a message as they are typed', async () => {
    const missing = normalize(sandbox('missing'))
    expect((await rejection(open(missing))).message).toContain(`"${missing}"`)
  })
})

describe.runIf(isWindows)('files', () => {
  test('that another program holds for itself are kept, and the rest is saved and restored', async () => {
    const { repo, store } = await withStore('echo 1 > held; echo 1 > free; ci')
    const { id } = await store.create()
    repo.sh('echo 22 > held; echo 22 > free')
    const descriptor = fs.openSync(repo.path('held'), fs.constants.O_RDWR | EXCLUSIVE)
    try {
      expect((await store.create()).skipped).toMatchObject([{ path: 'held', reason: 'unreadable' }])
      expect(await store.restore(id)).toMatchObject({ written: ['free'], kept: [{ path: 'held' }] })
    } finally {
      fs.closeSync(descriptor)
    }
    expect(await store.restore(id)).toMatchObject({ written: ['held'], kept: [] })
  })

  test.skipIf(has.symlinks)('that are symlinks get an error that names the missing privilege', async () => {
    const repo = Repo.make('ci; git config core.symlinks true')
    const patch =
      'diff --git a/l b/l\nnew file mode 120000\n--- /dev/null\n+++ b/l\n@@ -0,0 +1 @@\n+f\n\\ No newline at end of file\n'
    const error = await rejection((await repo.open()).apply(patch))
    expect(error).toMatchObject({ code: 'IO', message: expect.stringContaining('Developer Mode') })
    expect(fs.readdirSync(repo.dir)).toEqual(['.git'])
  })
})

describe.runIf(isWindows)('a watched status', () => {
  async function afterEachEdit(repo) {
    const handle = await repo.open()
    await handle.watch({ worktree: true })
    await handle.status()
    const sources = []
    for (let round = 0; round < 20; round++) {
      repo.write(`d/new-${round}`)
      const { result, source } = await traced(() => handle.status())
      expect(result.entries).toHaveLength(round + 1)
      sources.push(source)
    }
    return sources
  }

  test('looks only at what was written just before it, and leaves no cookie behind', async () => {
    const repo = Repo.make('mkdir d; echo 1 > d/a; ci')
    repo.sh('touch -t 200101010000 .git/gitkeel-cookie-abandoned')
    expect(await afterEachEdit(repo)).toContain('changedPaths')
    expect(fs.readdirSync(repo.path('.git')).filter((name) => name.includes('cookie'))).toEqual([])
  })

  test('sweeps in a linked worktree, where no cookie can be written', async () => {
    Repo.make('mkdir d; echo 1 > d/a; ci; git worktree add -q ../linked')
    expect(await afterEachEdit(new Repo(sandbox('linked')))).not.toContain('changedPaths')
  })
})

describe.runIf(isWindows)('processes', () => {
  async function workIn(cwd) {
    const child = await spawn(process.execPath, ['-e', 'console.log(); setInterval(() => {}, 1000)'], { cwd })
    onTestFinished(() => child.stop())
    await new Promise((resolve) => child.stdout.once('data', resolve))
    return child
  }

  test('keep a task whole and in use, until they have ended', async () => {
    const task = await (await linked()).start('t')
    const child = await workIn(task.dir)
    expect(await task.remove()).toEqual({ kind: 'kept', reason: 'inUse' })
    expect(task.at.sh('git status --porcelain')).toBe('')
    await child.stop()
    expect([(await task.remove()).kind, fs.existsSync(task.dir)]).toEqual(['removed', false])
  })

  test('keep the pushed branch of a task that they keep', async () => {
    const { remote, start } = await cloned()
    const task = await start('t', 'echo 1 > new')
    await task.propose({ title: 't', body: '' })
    const pushed = branches(remote)
    expect(pushed).toContain(task.branch)
    const child = await workIn(task.dir)
    expect([(await task.remove({ discard: true })).reason, branches(remote)]).toEqual(['inUse', pushed])
    await child.stop()
    expect((await task.remove({ discard: true })).kind).toBe('removed')
    expect(branches(remote)).not.toContain(task.branch)
  })

  test('get each variable under its own spelling', async () => {
    const body = 'console.log(Object.keys(process.env).filter((name) => /^mixed/i.test(name)).join())'
    process.env.MIXED_CASE = '1'
    const { stdout } = await run(process.execPath, ['-e', body], { env: { mixed_Case: '2' } })
    expect(stdout.toString().trim()).toBe('mixed_Case')
  })

  test('cannot be reaped, and the call says so', async () => {
    const { project } = await linked()
    for (const reaping of [() => reap([sandbox('project')]), () => project.sweep()])
      expect((await rejection(reaping())).code).toBe('UNSUPPORTED')
  })

  test("that are git's daemons outlive the git that started them", async () => {
    const { dir } = Repo.make('ci')
    // The daemon works in the home, which must be free to go while it is still stopping.
    const options = { cwd: dir, env: { HOME: dirname(sandbox()) } }
    const daemon = async (command) => (await runGit(['fsmonitor--daemon', command], options)).exitCode
    onTestFinished(() => daemon('stop'))
    expect([await daemon('start'), await daemon('status')]).toEqual([0, 0])
  })

  test('that a read starts find no hooks path which git-lfs could create', async () => {
    const repo = Repo.make(
      "echo 'f filter=spy' > .gitattributes; echo 1 > f; ci; echo 2 > f; touch -d 2001-01-01 f",
    )
    repo.git('config', 'filter.spy.clean', `echo "$GIT_CONFIG_PARAMETERS" > '${sandbox('settings')}'`)
    await (await repo.open({ trusted: true })).status()
    const [, hooks] = fs.readFileSync(sandbox('settings'), 'utf8').match(/'core.hooksPath'='(.*?)'/)
    expect(hooks).toMatch(/^[A-Z]:\//)
    expect(() => fs.mkdirSync(hooks)).toThrow(/ENOENT|EINVAL/)
  })
})
