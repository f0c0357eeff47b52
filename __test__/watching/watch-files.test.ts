import { spawnSync } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { renameSync, rmSync, statSync } from 'node:fs'
import { watch } from 'gitkeel'
import { describe, expect, test, vi } from 'vitest'
import { record } from '../support/events'
import { has, itemsWhere, needs, STRAY, where } from '../support/needs'
import { host, injecting, inotifyInstances } from '../support/processes'
import { brief, Repo, withSubmodule } from '../support/repo'

const BASE =
  'mkdir -p d/e other; echo 1 | tee a d/b d/e/c other/b other/z; printf "out/\\n*.o\\n" > .gitignore; ci'
const named = (batches) => batches.flat().map(({ event, path }) => `${event} ${path}`)

async function watching(repo, options = {}) {
  const watcher = await watch(repo.dir, { worktree: true, ...options })
  return { watcher, seen: record(watcher, ['filesUpdated']) }
}

/** What the events come to: the first for each path, unless it went again. */
function net(batches) {
  const events = new Map()
  for (const { path, event } of batches.flat()) {
    const first = events.get(path)
    if (event === 'unlink' && first === 'add') events.delete(path)
    else events.set(path, first === 'unlink' ? 'change' : event === 'unlink' ? event : (first ?? event))
  }
  return Array.from(events, ([path, event]) => `${event} ${path}`).sort()
}

describe.each([
  ['with events', {}],
  ['when polling', { pollMs: 10 }],
])('filesUpdated %s', (_, options) => {
  test.each([
    [
      `echo 2 > a; ${where('modes', 'chmod +x d/b')}; rm d/e/c; ${where('symlinks', 'ln -s a link')}; touch ${STRAY.word}`,
      [
        ...itemsWhere('symlinks', 'add link'),
        `add ${STRAY.name}`,
        'change a',
        ...itemsWhere('modes', 'change d/b'),
        'unlink d/e/c',
      ],
    ],
    ['mkdir -p n/e/w empty; touch n/e/w/f', ['add n/e/w/f']],
    ['mv d moved', ['add moved/b', 'add moved/e/c', 'unlink d/b', 'unlink d/e/c']],
    ['mv d ..; mv other d', ['add d/z', 'change d/b', 'unlink d/e/c', 'unlink other/b', 'unlink other/z']],
    [
      'rm a; mkdir a; touch a/f; rm -r other; touch other',
      ['add a/f', 'add other', 'unlink a', 'unlink other/b', 'unlink other/z'],
    ],
    ['mkdir out; touch out/f x.o seen; git status', ['add seen']],
  ])('reports "%s"', async (script, expected) => {
    const repo = Repo.make(BASE)
    const { seen } = await watching(repo, options)
    repo.sh(script)
    await expect.poll(() => net(seen.filesUpdated)).toEqual(expected)
  })

  test('a moved directory is followed under its new name', async () => {
    const repo = Repo.make(BASE)
    const { watcher, seen } = await watching(repo, options)
    repo.sh('mv d moved')
    await watcher.flush()
    seen.filesUpdated.length = 0
    repo.sh('echo 22 > moved/e/c')
    await watcher.flush()
    expect(net(seen.filesUpdated)).toEqual(['change moved/e/c'])
  })

  test('files that stop being ignored are not new, but their later edits are seen', async () => {
    // With whole seconds, a file from just before the watcher started counts as new.
    needs('changeTimes')
    const repo = Repo.make(`${BASE}; mkdir out; touch out/old`)
    const { watcher, seen } = await watching(repo, options)
    for (const script of ['echo > .gitignore', 'echo 2 > out/old']) {
      repo.sh(script)
      await watcher.flush()
    }
    expect(net(seen.filesUpdated)).toEqual(['change .gitignore', 'change out/old'])
  })

  test('an ignored file that is written as soon as the watcher is open is new once it matters', async () => {
    const repo = Repo.make(`${BASE}; mkdir out`)
    const handle = await repo.open()
    for (let round = 0; round < 10; round++) {
      repo.sh('git checkout -q .gitignore')
      const watcher = await handle.watch({ worktree: true, ...options })
      const mark = await watcher.mark()
      repo.sh(`touch out/${round}; echo > .gitignore`)
      expect((await watcher.changedSince(mark)).paths).toContain(`out/${round}`)
      await watcher.close()
    }
  })

  test('a command that also changes the index or the rules has all its files reported', async () => {
    // With whole seconds, a file from just before the watcher started counts as new.
    needs('changeTimes')
    const repo =
      Repo.make(`${BASE}; mkdir out; touch out/junk; git switch -qc more; echo > .gitignore; touch out/k k.o
      git add .gitignore out/k k.o; git commit -qm more; git switch -q main`)
    const { watcher } = await watching(repo, options)
    for (const branch of ['more', 'main']) {
      const mark = await watcher.mark()
      repo.sh(`git switch -q ${branch}`)
      expect(await watcher.changedSince(mark)).toEqual({
        paths: ['.gitignore', 'k.o', 'out/k'],
        complete: true,
      })
    }
  })

  test('opening a file, or making and removing one again and again, changes nothing', async () => {
    const repo = Repo.make(BASE)
    const { watcher } = await watching(repo, options)
    await watcher.mark()
    repo.sh('echo 22 > a; rm d/b')
    const mark = await watcher.mark()
    for (const script of [': >> a; touch d/b', 'rm d/b']) {
      repo.sh(script)
      await watcher.flush()
    }
    expect((await watcher.changedSince(mark)).paths).toEqual([])
  })

  test('statusUpdated follows an edit and its undoing', async () => {
    const repo = Repo.make(BASE)
    const seen = record(await watch(repo.dir, { worktree: true, ...options }), ['statusUpdated'])
    repo.write('a', '22\n')
    await expect.poll(() => seen.statusUpdated.map(brief).at(-1)).toEqual(['.M a'])
    repo.write('a', '1\n')
    await expect.poll(() => seen.statusUpdated.map(brief).at(-1)).toEqual([])
  })

  test('with lineCounts, statusUpdated follows edits to a file that is modified already', async () => {
    const repo = Repo.make(BASE)
    const watcher = await watch(repo.dir, { worktree: true, lineCounts: true, ...options })
    const seen = record(watcher, ['statusUpdated'])
    for (const added of [1, 2, 3]) {
      repo.sh('echo more >> a')
      await watcher.flush()
      expect(seen.statusUpdated.at(-1).lines).toEqual({ added, removed: 0 })
    }
  })

  test('changedSince names what was touched after each mark, less what is ignored or quieted', async () => {
    const repo = Repo.make(BASE)
    const { watcher } = await watching(repo, { ...options, ignore: { patterns: ['*.log'] } })
    repo.sh('echo 22 > a')
    const first = await watcher.mark()
    repo.sh('echo 22 > d/b; touch new temporary x.o quiet.log')
    const second = await watcher.mark()
    repo.sh('rm temporary other/z')
    expect(await watcher.changedSince(first)).toEqual({ paths: ['d/b', 'new', 'other/z'], complete: true })
    expect(await watcher.changedSince(second)).toEqual({ paths: ['other/z', 'temporary'], complete: true })
  })
})

test.each([
  [
    'a temporary file renamed over it',
    (repo) => (repo.write('a.tmp', '2'), renameSync(repo.path('a.tmp'), repo.path('a'))),
  ],
  [
    'moving the original aside',
    (repo) => (renameSync(repo.path('a'), repo.path('a~')), repo.write('a', '2'), rmSync(repo.path('a~'))),
  ],
])('a save by %s is one change', async (_, save) => {
  // A busy machine can pause this process within a save, which then really is several changes.
  const { watcher, seen } = await vi.waitUntil(async () => {
    const repo = Repo.make(BASE, { name: randomUUID() })
    const [watched, start] = [await watching(repo), performance.now()]
    save(repo)
    return performance.now() - start < 10 && watched
  }, 30_000)
  await expect.poll(() => seen.filesUpdated.length).toBe(1)
  await watcher.flush()
  expect(named(seen.filesUpdated)).toEqual(['change a'])
})

test('while the event loop is blocked, events merge instead of piling up', async () => {
  const repo = Repo.make(BASE)
  const { watcher, seen } = await watching(repo)
  repo.sh('for round in $(seq 400); do echo $round | tee a d/b; touch t$round; rm t$round; done')
  await watcher.flush()
  expect(seen.filesUpdated.length).toBeLessThanOrEqual(3)
  expect(net(seen.filesUpdated)).toEqual(['change a', 'change d/b'])
})

test("a submodule's files go by its own rules", async () => {
  const repo = withSubmodule(`echo '*.top' > .gitignore; echo '*.inner' > sub/.gitignore`)
  const { watcher, seen } = await watching(repo)
  repo.sh('touch x.top x.inner sub/x.top sub/x.inner')
  await watcher.flush()
  expect(net(seen.filesUpdated)).toEqual(['add sub/x.top', 'add x.inner'])
})

test('statusUpdated follows a commit in a submodule, a repository made slowly, and on flush the global rules', async () => {
  const repo = withSubmodule('echo 2 > sub/f; mkdir kid; touch kid/f')
  const watcher = await watch(repo.dir, { worktree: true })
  const seen = record(watcher, ['statusUpdated'])
  repo.sh('mkdir kid/.git; touch new')
  await expect.poll(() => seen.statusUpdated.map(brief).at(-1)).toEqual(['.M sub', '?? kid/f', '?? new'])
  repo.sh('git init -q kid')
  await expect.poll(() => seen.statusUpdated.map(brief).at(-1)).toContain('?? kid/')
  repo.sh('git -C sub commit -qam edit')
  await expect
    .poll(() => seen.statusUpdated.at(-1).entries[0].submodule)
    .toMatchObject({ commitChanged: true, modified: false })
  repo.sh('mkdir -p ~/.config/git; echo new > ~/.config/git/ignore')
  await watcher.flush()
  expect(brief(seen.statusUpdated.at(-1))).toEqual(['.M sub', '?? kid/'])
})

test('marks need the work tree watched, and belong to one watcher', async () => {
  const repo = Repo.make(BASE)
  const [one, other, gitOnly] = [
    await watching(repo),
    await watching(repo),
    await watching(repo, { worktree: false }),
  ].map(({ watcher }) => watcher)
  await expect(gitOnly.mark()).rejects.toMatchObject({ code: 'UNSUPPORTED' })
  await other.mark()
  for (const mark of [await one.mark(), 'nonsense', undefined])
    await expect(other.changedSince(mark)).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' })
  await one.close()
  await expect(one.mark()).rejects.toMatchObject({ code: 'CLOSED' })
})

describe.runIf(has.linux && has.localDisk)('watches', () => {
  /** Which of these directories this process watches. */
  function watchedAmong(repo, directories) {
    const watches = inotifyInstances().join('')
    return directories.filter((directory) =>
      watches.includes(` ino:${statSync(repo.path(directory)).ino.toString(16)} `),
    )
  }

  test('go on ignored directories only where they hold tracked files, and follow the rules and the index', async () => {
    const repo = Repo.make(
      `${BASE}; mkdir -p out/kept out/junk free; touch out/kept/t out/junk/u; git add -f out/kept`,
    )
    const { watcher } = await watching(repo)
    const directories = ['free', 'out', 'out/junk', 'out/kept']
    for (const [script, expected] of [
      ['', ['free', 'out', 'out/kept']],
      ['git rm -qr --cached out', ['free']],
      ['echo free > .git/info/exclude', []],
      ['echo > .gitignore', ['out', 'out/junk', 'out/kept']],
      ['echo junk > out/.gitignore', ['out', 'out/kept']],
    ]) {
      repo.sh(script)
      await expect.poll(() => watchedAmong(repo, directories)).toEqual(expected)
    }
    await watcher.close()
    await expect.poll(() => watchedAmong(repo, directories)).toEqual([])
  })

  const printUntilEdit = (repo) => `
    const repo = await gitkeel.open(${JSON.stringify(repo.dir)})
    const watcher = await repo.watch({ worktree: true })
    watcher.on('degraded', ({ reason }) => console.log('degraded', watcher.mode, reason))
    watcher.on('filesUpdated', async (files) => {
      if (files.every(({ path }) => path !== 'a')) return
      console.log('status', (await repo.status()).entries.map(({ path }) => path).join())
      await repo.close()
    })
    console.log('ready', watcher.mode)`

  async function expectPolling(repo, { printed, finished }, remedy) {
    await printed('degraded polling')
    repo.write('a', '22')
    const { stdout } = await finished
    expect(stdout).toMatch(new RegExp(`${remedy}.*\nstatus a\n`))
    expect(stdout.match(/degraded/g)).toHaveLength(1)
  }

  // A user namespace has a limit of its own, so the machine's is left alone.
  const withLimit = (limit) => [
    'unshare',
    '-Ur',
    'sh',
    '-c',
    `echo ${limit} > /proc/sys/user/max_inotify_watches && exec "$@"`,
    'sh',
  ]
  const canLimit = has.linux && spawnSync('unshare', [...withLimit(100).slice(1), 'true']).status === 0

  test.runIf(canLimit)(
    'never take more than half of the limit, however late the directories come',
    async () => {
      const repo = Repo.make(BASE)
      const running = host(printUntilEdit(repo), withLimit(200))
      await running.printed('ready native')
      repo.sh('mkdir {1..100}')
      await expectPolling(repo, running, 'half of the 200 .*max_user_watches')
    },
  )

  test.runIf(has.strace).each([
    ['with no instances left', 'inotify_init1:error=EMFILE', 'max_user_instances'],
    ['on a network mount', 'statfs:poke_exit=@arg2=6969000000000000', 'NFS .*local disk'],
  ])('give way to polling %s, with one degraded', async (_, fault, remedy) => {
    const repo = Repo.make(BASE)
    await expectPolling(repo, host(printUntilEdit(repo), injecting(fault)), remedy)
  })
})
