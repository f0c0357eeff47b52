import { readFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { record } from '../support/events'
import { has } from '../support/needs'
import { host, pidFrom, rejection, spyGit, unprivileged } from '../support/processes'
import {
  ASKS_GIT,
  brief,
  DIVERGED,
  expectAgreement,
  gitIsAtLeast,
  Repo,
  sandbox,
  withSubmodule,
} from '../support/repo'
import { route, traced } from '../support/trace'

const BASE = 'mkdir d; echo 1 | tee a d/b; printf "out/\\n*.o" > .gitignore; ci'

async function watched(repo, options = {}) {
  const git = spyGit()
  const handle = await repo.open({ gitPath: git.gitPath })
  const watcher = await handle.watch({ worktree: true, ...options })
  const seen = record(watcher)
  await handle.status()
  await watcher.flush()
  git.reset()
  return { git, handle, watcher, seen }
}

describe.runIf(has.linux && has.localDisk)('while the work tree is watched', () => {
  test.each([
    ['a plain repository', () => Repo.make(BASE)],
    ['one with no commit and no index', () => Repo.make('echo "*.o" > .gitignore; echo out/ >> .gitignore')],
    ['one with a submodule', () => withSubmodule(BASE)],
    [
      'a linked worktree',
      () => (Repo.make(`${BASE}; git worktree add -q ../linked`), new Repo(sandbox('linked'))),
    ],
    ...(gitIsAtLeast(45) ? [['reftable', () => Repo.make(BASE, { init: '--ref-format=reftable' })]] : []),
  ])(
    'reads of %s start no process, an edit takes no scan, and ignored files cost nothing',
    async (_, make) => {
      const repo = make()
      const { git, handle } = await watched(repo)
      repo.sh('mkdir out; echo new > new')
      expect(brief(await expectAgreement(repo, handle))).toContain('?? new')
      expect(git.count('status')).toBe(0)

      git.reset()
      repo.sh('touch x.o out/x')
      await Promise.all([
        handle.status(),
        handle.hasChanges(),
        handle.captureSnapshot(),
        handle.status({ untracked: 'normal' }),
      ])
      expect(git.calls()).toEqual([])
    },
  )

  test.each([
    [{ fresh: true }, 'sweep fresh'],
    [{ ignored: true }, 'sweep options'],
    [{ ignored: true, paths: ['d'] }, 'git options'],
    [{ renames: 'copies', ignoreSubmodules: 'none', untracked: 'normal', paths: ['d'] }, 'memory'],
  ])('%j is answered by: %s', async (options, expected) => {
    const { handle } = await watched(Repo.make(BASE))
    expect(await route(() => handle.status(options))).toBe(expected)
  })

  describe.each(['core.ignoreCase false', 'core.ignoreCase true', 'core.autocrlf input'])(
    'with %s',
    (setting) => {
      test.each([
        ['an edit', 'echo 22 > a'],
        ['an edit of the same size', 'echo 2 > a'],
        ['git add', 'echo 22 > a; mkdir e; touch e/new; git add -A'],
        ['a commit', 'echo 22 > a; git commit -qam c'],
        ['a refresh of the index', 'touch -t 200101010000 a; git status'],
        ['a stash', 'echo 22 > a; git stash -q'],
        [
          'a conflict',
          'git switch -qc other; echo o > a; ci; git switch -q main; echo m > a; ci; git merge other || true',
        ],
      ])('only the changed paths are looked at after %s, and git compares nothing', async (_, change) => {
        const repo = Repo.make(`git config ${setting}; ${BASE}`)
        const { git, handle } = await watched(repo)
        repo.sh(change)
        expect(await route(() => handle.status())).toBe('changedPaths')
        await expectAgreement(repo, handle)
        // The watcher asks for the upstream of each branch that it sees.
        expect(git.calls().filter((call) => call !== 'for-each-ref')).toEqual([])
      })
    },
  )

  test('a change in a submodule starts no git, and takes no sweep', async () => {
    const repo = withSubmodule(BASE)
    const { git, handle } = await watched(repo)
    for (const change of ['echo 2 > sub/f', 'cd sub; ci', 'cd sub; git reset -q --soft HEAD~']) {
      repo.sh(change)
      expect(await route(() => handle.status())).toBe('changedPaths')
      await expectAgreement(repo, handle)
      await expect.poll(() => route(() => handle.status())).toBe('memory')
    }
    expect(git.calls()).toEqual([])
  })

  test('a filtered file that is as new as the index is not given to git again and again', async () => {
    const repo = Repo.make(`${BASE}; git config core.trustCtime false; echo 'a ident' > .git/info/attributes
      touch -d '2001-01-01 00:00:00.1' a; git add a; touch -d '2001-01-01 00:00:00.9' .git/index`)
    const { handle } = await watched(repo)
    await expect.poll(() => route(() => handle.status())).toBe('memory')
    await expectAgreement(repo, handle)
  })

  test('the watcher notices when a parent of its root is replaced', async () => {
    const repo = Repo.make(BASE, { name: 'parent/repo' })
    const { handle, watcher } = await watched(repo)
    const seen = record(watcher, ['filesUpdated'])
    repo.sh('cd ../..; cp -a parent copy; echo 22 > copy/repo/a; mv parent old; mv copy parent')
    await expect.poll(() => seen.filesUpdated.flat()).toContainEqual({ path: 'a', event: 'change' })
    await expectAgreement(repo, handle)
  })

  test('hasChanges waits for no slow status, and remembers a clean tree', async () => {
    const repo = Repo.make(`${BASE}; ${ASKS_GIT}; echo 22 > a`)
    const git = spyGit(`[ "$1" != status ] || { echo $$ > ../pid; exec sleep 600; }`)
    const handle = await repo.open({ gitPath: git.gitPath })
    record(await handle.watch({ worktree: true }))
    const slow = rejection(handle.status({ timeoutMs: Infinity }))
    await pidFrom(sandbox('pid'))
    expect(await handle.hasChanges()).toBe(true)
    repo.sh('git checkout a; rm -r odd')
    expect(await handle.hasChanges()).toBe(false)
    expect(await route(() => handle.hasChanges())).toBe('memory')
    await handle.close()
    expect((await slow).code).toBe('CLOSED')
  })

  test('a polling watcher, and a closed one, leave the handle sweeping', async () => {
    const repo = Repo.make(BASE)
    const [polling, closed] = [await watched(repo, { pollMs: 3_600_000 }), await watched(repo)]
    await closed.watcher.close()
    repo.write('new')
    for (const { handle } of [polling, closed]) {
      const { result, source } = await traced(() => handle.status())
      expect([brief(result), source]).toEqual([['?? new'], 'sweep'])
    }
  })

  test('config that only git can locate leaves the handle sweeping, and the watcher at rest', async () => {
    const repo = Repo.make(`${BASE}; git config include.path '%(prefix)/no-such-file'`)
    const { git, handle, watcher } = await watched(repo)
    await watcher.flush()
    expect(git.calls()).toEqual([])
    repo.write('new')
    const { result, source } = await traced(() => handle.status())
    expect([brief(result), source]).toEqual([['?? new'], 'sweep'])
  })

  test('the ignore option never changes a status', async () => {
    const repo = Repo.make(BASE)
    const { handle } = await watched(repo, { ignore: { folders: ['d'] } })
    repo.sh('echo 2 | tee d/b d/new')
    expect(brief(await handle.status())).toEqual(['.M d/b', '?? d/new'])
  })

  test.each([
    [
      'an edit to a tracked file in an ignored directory',
      'mkdir -p out/deep; echo 1 > out/deep/t; git add -f out',
      'echo 2 > out/deep/t',
    ],
    [
      'an edit to a file in a directory that is no longer ignored',
      'mkdir out; echo > .gitignore',
      'touch out/new',
    ],
    ['an edit through another hard link', 'ln a d/link; ci', 'echo 2 > d/link'],
    ['an edit through a hard link in a new directory', '', 'mkdir copy; ln d/b copy; echo 2 > copy/b'],
    ["a tag with the upstream's name", 'git branch base; git branch -qu base', 'git tag base'],
    ['a repository finished inside its .git', 'mkdir -p kid/.git; touch kid/f', 'git init -q kid'],
    ['a commit in a repository that stands where a file was', 'rm a; git init -q a', 'cd a; ci'],
    ['a new file beside tracked ones in a directory that holds a .git', 'git init -q d', 'touch d/new'],
    [
      'a deletion that resembles a conflicted file',
      `${DIVERGED}; git merge other || true; echo 1 > f`,
      'rm a',
    ],
    [
      'a deleted .gitignore that git reads from the index',
      `echo new > .git/info/exclude; echo '!new' > .gitignore; ci; git update-index --skip-worktree .gitignore; rm .gitignore`,
      'touch new',
    ],
    [
      'an upstream that is given by its short name moves',
      `${DIVERGED}; git config branch.main.remote .; git config branch.main.merge other`,
      'git branch -f other main',
    ],
    [
      'a .gitignore is written through another hard link',
      'mkdir out; ln .gitignore rules; : > rules',
      'touch out/new',
    ],
    [
      'a .git comes to point elsewhere',
      'mkdir kid; touch kid/f; git init -q ../other; echo "gitdir: ../../other/.git" > kid/.git',
      'echo "gitdir: ../.git" > kid/.git',
    ],
    ['a moved upstream', `${DIVERGED}; git branch -qu other`, 'git branch -f other main'],
    [
      'a branch behind a symbolic ref',
      'git branch x; git symbolic-ref refs/heads/link refs/heads/main; git symbolic-ref HEAD refs/heads/link',
      'git symbolic-ref refs/heads/link refs/heads/x',
    ],
    ['a replaced commit', 'echo 2 > a; ci', 'git replace HEAD $(git commit-tree -m x HEAD~^{tree})'],
    [
      'an included config file',
      'chmod +x a; git config --unset core.fileMode; git config include.path ../../more',
      'git config -f ../more core.fileMode false',
    ],
    [
      'a file outside a sparse index',
      'git sparse-checkout set --sparse-index none',
      'mkdir d; echo 22 > d/b',
    ],
    ['the work tree being swapped for a copy', 'cd ..; mv repo old; cp -a old repo', 'echo 2 > a'],
    ['a tracked file in a nested repository leaving the index', 'git init -q d', 'git rm -q --cached d/b'],
    [
      'staged attributes coming to apply',
      `echo '* ident' > .gitattributes; echo '$Id: x $' > a; touch -t 200101010000 a; ci`,
      'git rm -q --cached .gitattributes; rm .gitattributes; touch a',
    ],
    [
      'a file under another case leaving the index',
      'git config core.ignoreCase true; touch A',
      'git rm -q --cached a',
    ],
    ['thousands of new files', '', 'cd d; touch $(seq 3000)'],
  ])('the status is not stale after %s', async (_, before, change) => {
    const repo = Repo.make(BASE)
    const { handle } = await watched(repo)
    for (const script of [before, change]) {
      repo.sh(script)
      await expectAgreement(repo, handle)
    }
  })

  test('the operation in progress is followed', async () => {
    const repo = Repo.make(BASE)
    const { handle } = await watched(repo)
    repo.sh('git bisect start')
    expect((await handle.status()).operation).toBe('bisect')
  })

  test('each of many concurrent callers sees its own write, whoever else aborts', async () => {
    const repo = Repo.make(BASE)
    const { handle } = await watched(repo)
    const caller = async (_, number) => {
      for (let round = 0; round < 5; round++) {
        repo.write(`${number}/${round}/f`)
        await handle.status({ signal: AbortSignal.timeout(number % 4) }).catch(() => {})
        expect(brief(await handle.status())).toContain(`?? ${number}/${round}/f`)
      }
    }
    await Promise.all(Array.from({ length: 20 }, caller))
    await expectAgreement(repo, handle)
  })

  test('a directory that becomes unreadable gives warnings, and is followed again once it is readable', async () => {
    const { dir } = Repo.make(`${BASE}; mkdir -m 0 shut`)
    const answers = await unprivileged(`
      process.chdir(${JSON.stringify(dir)})
      const repo = await gitkeel.open('.'), answers = []
      const watcher = await repo.watch({ worktree: true })
      for (const change of [
        () => {},
        () => fs.chmodSync('shut', 0o755),
        () => fs.writeFileSync('shut/new', ''),
        () => fs.chmodSync('d', 0),
        () => fs.chmodSync('d', 0o755),
        () => fs.writeFileSync('d/b', '2'),
      ]) {
        change()
        const { entries, warnings } = await repo.status()
        answers.push([entries.map(({ path }) => path).join(), warnings.length > 0])
      }
      await repo.close()
      return [watcher.mode, ...answers]`)
    expect(answers).toEqual([
      'native',
      ['', true],
      ['', false],
      ['shut/new', false],
      ['shut/new', true],
      ['shut/new', false],
      ['d/b,shut/new', false],
    ])
  })

  test('after an overflow the status is right, marks are incomplete, and new directories are watched', async () => {
    const repo = Repo.make(BASE)
    const { child, printed, finished } = host(`
      const repo = await gitkeel.open(${JSON.stringify(repo.dir)})
      const watcher = await repo.watch({ worktree: true }), log = []
      watcher.on('rescan', () => log.push('rescan'))
      const paths = async () => (await repo.status()).entries.map(({ path }) => path)
      const mark = await watcher.mark()
      await paths(); console.log('ready')
      await new Promise((resolve) => process.stdin.resume().once('end', resolve))
      log.push(await paths(), await watcher.changedSince(mark))
      fs.writeFileSync(repo.root + '/late/second', '')
      log.push(await paths())
      await watcher.flush(); await repo.close()
      console.error(JSON.stringify(log))`)
    await printed('ready')
    child.kill('SIGSTOP')
    const capacity = Number(readFileSync('/proc/sys/fs/inotify/max_queued_events', 'utf8'))
    for (let event = 0; event < capacity; event++) repo.write(`${event % 2}.o`, '')
    repo.sh('echo 2 > a; mkdir late; touch late/first')
    child.stdin.end()
    child.kill('SIGCONT')
    const log = JSON.parse((await finished).stderr)
    expect(log).toContain('rescan')
    expect(log.filter((entry) => entry !== 'rescan')).toEqual([
      ['a', 'late/first'],
      { paths: expect.arrayContaining(['a', 'late/first']), complete: false },
      ['a', 'late/first', 'late/second'],
    ])
  })
})
