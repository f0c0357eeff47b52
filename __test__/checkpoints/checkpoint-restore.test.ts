import { chownSync, existsSync, readFileSync, statSync } from 'node:fs'
import { describe, expect, onTestFinished, test } from 'vitest'
import { has, itemsWhere, needs, possibleNames, STRAY, where } from '../support/needs'
import { pausedAt, rejection, unprivileged } from '../support/processes'
import { CONFLICTS, gitIsAtLeast, longNames, Repo, sandbox } from '../support/repo'
import { expectRoundTrip, keptOf, treeOf, withStore } from '../support/tree'

describe('what was captured comes back exactly', () => {
  const ROT13 = `git config filter.r.clean 'tr a-z n-za-m'; git config filter.r.smudge 'tr a-z n-za-m'
    echo 'f filter=r' > .gitattributes`

  test.each([
    ['a clean file', 'echo 1 > f; ci'],
    ['a modified file', 'echo 1 > f; ci; echo 2 > f'],
    ['a staged file, edited again', 'ci; echo 1 > f; git add f; echo 2 > f'],
    ['an untracked file, with no commits', 'echo 1 > f'],
    ['an empty file', ': > f; ci'],
    [
      'clean CRLF under text=auto',
      String.raw`echo '* text=auto' > .gitattributes; printf 'a\r\nb\n' > f; ci`,
    ],
    ['clean LF that a checkout would make CRLF', 'echo a > f; ci; git config core.autocrlf true'],
    ['a clean file whose filter keeps its size', `${ROT13}; echo hello > f; ci`],
    [
      'the same after the filter is gone',
      `${ROT13}; echo hello > f; touch -d 2001-01-01 f; ci; : > .gitattributes`,
    ],
    [
      'the same after its driver is gone',
      `${ROT13}; echo hello > f; ci; git config --remove-section filter.r`,
    ],
    [
      'a file that a filter only smudges',
      `${ROT13}; git config --unset filter.r.clean; echo hello > f; ci; rm f; git checkout -q f`,
    ],
    ['an expanded ident', `echo 'f ident' > .gitattributes; echo '$Id$' > f; ci; rm f; git checkout -q f`],
    ['a clean file of mode 600', 'echo 1 > f; chmod 600 f; ci'],
    ['an executable that git does not see', 'echo 1 > f; ci; git config core.fileMode false; chmod 750 f'],
    ['an edit under assume-unchanged', 'echo 1 > f; ci; git update-index --assume-unchanged f; echo 2 > f'],
    ['an edit under skip-worktree', 'echo 1 > f; ci; git update-index --skip-worktree f; echo 2 > f'],
    ['a clean file under skip-worktree', 'echo 1 > f; ci; git update-index --skip-worktree f'],
    ['a file marked with add -N', 'ci; echo 1 > f; git add -N f'],
    ['a tracked file that is ignored', 'echo 1 > f; ci; echo f > .gitignore'],
    ['a broken symlink', 'ln -s /no/where f'],
    ['a tracked symlink', 'ln -s target f; ci'],
    [
      'a file under a replace ref',
      'echo 1 > f; ci; git replace $(git rev-parse HEAD:f) $(echo 2 | git hash-object -w --stdin)',
    ],
    ...itemsWhere('changeTimes', [
      'an edit that keeps size and time',
      'git config core.trustctime false; echo 1 > f; touch -d 2001-01-01 f; ci; echo 2 > f; touch -d 2001-01-01 f',
    ]),
  ])('%s', async (_, script) => {
    // An index that is newer than the file lets a checkpoint go by its stat, where that is sound.
    const settled = `${script}; ${where('changeTimes', `touch -c -d '+5 seconds' .git/index`)}`
    expect(await expectRoundTrip(settled, 'rm f; echo 3 > f')).toMatchObject({ written: ['f'], deleted: [] })
  })

  test('files of any name', async () => {
    const names = possibleNames([
      'a\udce9',
      'a\udce8',
      'aé',
      'x\n? y',
      'Icon\r',
      'q"\\z',
      '[1d].ts',
      '1.ts',
      '-n',
      ':x',
      '*',
    ])
    const repo = Repo.make()
    for (const name of names) repo.write(name, 'old\n')
    repo.sh(`git add './a*' ./1.ts; git commit -qm c`)
    const result = await expectRoundTrip(
      repo,
      `for name in *; do echo new > "$name"; done; echo new > b${STRAY.word}`,
    )
    expect(result.written.toSorted()).toEqual(names.toSorted())
    expect(result.deleted).toEqual([`b${STRAY.name}`])
  })

  test('directories, empty and private ones too', async () => {
    await expectRoundTrip(
      `mkdir -p src/deep empty stays keys; ${where('modes', 'chmod 700 keys')}; echo 1 | tee src/deep/f keys/k; ci`,
      `mv src lib; rm -r keys empty; mkdir -p new/er; echo 1 > stays/f; ${where('modes', 'chmod 700 stays')}`,
    )
  })

  test('a file, a symlink and a directory in each other’s place', async () => {
    await expectRoundTrip(
      `mkdir a b; echo 1 | tee a/f b/f c d; ${where('symlinks', 'ln -s a e; ln -s c g')}; ci`,
      `rm -rf a b c d e g; echo 2 | tee a g; mkdir -p c/in e; echo 2 | tee c/in/f e/f
      ${where('symlinks', 'ln -s c b; ln -s a d')}`,
    )
  })

  test('a tree checked out under another umask', async () => {
    needs('modes')
    const repo = Repo.make()
    const usual = process.umask(0o077)
    try {
      repo.sh('mkdir d; echo 1 | tee d/a d/b c; ci')
    } finally {
      process.umask(usual)
    }
    await expectRoundTrip(repo, 'chmod 755 d; chmod 644 d/a d/b c')
  })

  test('files that the agent has committed, or lost by switching branches', async () => {
    const result = await expectRoundTrip(
      'echo 1 | tee a b; ci; echo u > u',
      'git switch -qc other; git rm -q a; echo 2 | tee b c; ci',
    )
    expect(result).toEqual({ written: ['a', 'b'], deleted: ['c'], kept: [] })
  })

  test('a file too large to read in one go', async () => {
    await expectRoundTrip('head -c 17M /dev/zero | tee a > b; ci; echo >> b', 'echo 1 | tee a b')
  })

  test('a large file with converted line endings', async () => {
    const script = 'seq 999 > f; ci; git config core.autocrlf true; rm f; git checkout -q f'
    await expectRoundTrip(script, 'rm f', { largeFileBytes: 1000 })
  })

  test('an ignored file that was forced in', async () => {
    await expectRoundTrip('echo .env > .gitignore; ci; echo 1 > .env', 'echo 2 > .env', {
      forceInclude: ['.env'],
    })
  })

  test('in a SHA-256 repository', async () => {
    await expectRoundTrip(
      Repo.make('echo 1 | tee a b; ci; echo 2 > b', { init: '--object-format=sha256' }),
      'rm a b',
    )
  })

  test('more paths than a command line holds', async () => {
    const { script, count } = longNames(has.posix ? 2_160_000 : 36_000)
    const result = await expectRoundTrip(`${script}; ci`, 'rm -r d')
    expect(result.written).toHaveLength(count)
  })

  test('a second edit of the same size, however soon', async () => {
    const { repo, store } = await withStore('echo 0 > f; ci')
    for (let round = 1; round < 10; round++) {
      repo.write('f', `${round}\n`)
      expect(String(await store.read((await store.create()).id, 'f'))).toBe(`${round}\n`)
    }
  })

  test.runIf(has.root && has.modes)('a file keeps its owner', async () => {
    const { repo, store } = await withStore('mkdir d; echo 1 | tee f d/g; ci')
    for (const path of ['f', 'd', 'd/g']) chownSync(repo.path(path), 65534, 65534)
    const { id } = await store.create()
    repo.sh('echo 2 > f; rm d/g')
    await store.restore(id)
    expect(['f', 'd/g'].map((path) => statSync(repo.path(path)).uid)).toEqual([65534, 65534])
  })
})

describe('what is not captured is kept and reported', () => {
  test.each([
    ['ignored now, by a rule that the restore removes', 'ci', 'echo key > .gitignore; echo K > key', 'key'],
    ['ignored then', 'echo key > .gitignore; echo K > key', ': > .gitignore', 'key'],
    ['ignored then, and since committed', 'echo key > .gitignore; echo K > key', 'git add -f key; ci', 'key'],
    [
      'ignored then by info/exclude',
      'echo key > .git/info/exclude; echo K > key',
      'rm .git/info/exclude',
      'key',
    ],
    [
      'ignored then by CRLF rules with a BOM',
      String.raw`printf '\xef\xbb\xbfkey\r\n' > .gitignore; echo K > key`,
      'rm .gitignore',
      'key',
    ],
    [
      'ignored then by a file that ignores itself',
      `mkdir v; echo '*' > v/.gitignore; echo K > v/key`,
      'rm v/.gitignore',
      'v/.gitignore v/key',
    ],
    ['ignored then and now', 'echo key > .gitignore; echo 1 > key', 'echo K > key', 'key'],
    [
      'untracked and ignored, though HEAD has it',
      'echo 1 > key; ci; git rm -q --cached key; echo key > .gitignore',
      'echo K > key',
      'key',
    ],
    [
      'ignored, where a tracked directory was',
      'mkdir key; touch key/f; ci; rm -r key; echo key > .gitignore; echo 1 > key',
      'echo K > key',
      'key',
    ],
    [
      'ignored by rules that only the index has',
      'echo key > .gitignore; ci; git update-index --skip-worktree .gitignore; rm .gitignore',
      'echo K > key',
      'key',
    ],
    ['in a bare repository', 'git init -q --bare b.git', 'echo K > b.git/key', 'b.git/'],
    [
      'the same when git is asked',
      'git config core.ignoreCase true; git init -q --bare b.git',
      'echo K > b.git/key',
      'b.git/',
    ],
    ['in a git directory of another name', 'git init -q --separate-git-dir=.gd', 'echo K > .gd/key', '.gd/'],
    ['too large then', 'seq 999 > key', 'echo K > key', 'key'],
    [
      'in a dependency folder',
      'mkdir __pycache__; touch __pycache__/key',
      'echo K > __pycache__/key',
      '__pycache__/',
    ],
    ['in a large directory then', 'mkdir d; touch d/{1..5} d/key', 'rm d/[1-5]', 'd/ d/key'],
    ['in a worktree of the same repository', 'ci; git worktree add -q w', 'echo K > w/key', 'w/'],
    ['in a new one', 'ci', 'git worktree add -q w; echo K > w/key', 'w/'],
    ['a FIFO in a file’s place', 'echo 1 > key; ci', 'rm key; mkfifo key', 'key'],
  ])('%s', async (_, script, change, paths) => {
    const { repo, store } = await withStore(script)
    const { id } = await store.create({ largeFileBytes: 1000, largeDirectoryFiles: 5 })
    repo.sh(change)
    const precious = () => Object.entries(treeOf(repo.dir)).filter(([name]) => name.includes('key'))
    const before = precious()
    expect(keptOf(await store.restore(id))).toEqual(paths.split(' ').map((path) => `notCaptured ${path}`))
    expect(precious()).toEqual(before)
    expect(before).toHaveLength(1)
  })

  test('a directory in a file’s place stays if it holds an ignored file', async () => {
    const { repo, store } = await withStore(`echo 1 > out; ci; echo '*.db' > .git/info/exclude`)
    const { id } = await store.create()
    repo.sh('rm out; mkdir out; echo precious > out/x.db; echo n > out/notes')
    const result = await store.restore(id)
    expect(keptOf(result)).toEqual(['blocked out', 'notCaptured out/x.db'])
    expect(treeOf(repo.dir, { directories: false })).toEqual({ 'out/x.db': '644 precious\n' })
    expect(String(await store.read(result.backup, 'out/notes'))).toBe('n\n')
  })

  test('a skipped file that has gone is reported', async () => {
    const { repo, store } = await withStore('seq 999 > big')
    const { id } = await store.create({ largeFileBytes: 1000 })
    repo.sh('rm big')
    expect(keptOf(await store.restore(id))).toEqual(['notCaptured big'])
  })

  test.runIf(has.linux)('a path too long for the system does not stop an undo', async () => {
    const { repo, store } = await withStore('echo 1 > f; ci')
    const { id } = await store.create()
    // Node cannot remove what lies that deep.
    onTestFinished(() => void repo.bash('rm -rf 0*'))
    repo.bash(
      'echo 2 > f; for n in $(seq 25); do mkdir $(printf %0200d $n); cd $(printf %0200d $n); done; touch deep',
    )
    expect((await store.restore(id)).written).toEqual(['f'])
  })

  test('a large file whose blob is a pointer is skipped', async () => {
    const { store } =
      await withStore(`git config filter.p.clean 'git hash-object --stdin'; echo 'big filter=p' > .gitattributes
      seq 999 | tee big > plain; touch -d 2001-01-01 big; ci`)
    const { id, skipped } = await store.create({ largeFileBytes: 1000 })
    expect(skipped).toEqual([{ path: 'big', reason: 'largeFile', size: 3888 }])
    expect([await store.read(id, 'big'), (await store.read(id, 'plain')).length]).toEqual([undefined, 3888])
  })

  test.each([
    ['outside the work tree', '../outside'],
    ['into the git directory', '.git/hooks'],
  ])('nothing is written through a symlink that leads %s', async (_, target) => {
    const { repo, store } = await withStore('mkdir d ../outside; echo 1 > d/f; ci')
    const { id } = await store.create()
    repo.sh(`rm -r d; ln -s ${target} d; echo mine > d/f`)
    expect(keptOf(await store.restore(id, { paths: ['d/f'] }))).toEqual(['blocked d/f'])
    expect(await store.restore(id)).toMatchObject({ written: ['d/f'], deleted: ['d'] })
    expect([repo.sh('cat d/f'), repo.sh(`cat ${target}/f`)]).toEqual(['1', 'mine'])
  })

  test('a commit that names .git cannot write there', async () => {
    const { repo, store } =
      await withStore(`hook=$(printf '100644 blob %s\\tplanted' $(echo 1 | git hash-object -w --stdin) | git mktree)
      git update-ref HEAD $(git commit-tree -m c $(printf '040000 tree %s\\t.git' $hook | git mktree)); echo 1 > .git/planted`)
    const { id } = await store.create()
    repo.sh('rm .git/planted')
    expect((await store.restore(id)).written).toEqual([])
    expect(existsSync(repo.path('.git/planted'))).toBe(false)
  })

  test('a hard link is replaced, not written through', async () => {
    const { repo, store } = await withStore('echo 1 > f; ci')
    const { id } = await store.create()
    repo.sh('echo 2 > f; ln f ../other')
    await store.restore(id)
    expect(repo.sh('cat f ../other')).toBe('1\n2')
  })

  test('unreadable files are skipped, and read-only directories block', async () => {
    const repo = Repo.make('mkdir dark fixed; echo 1 | tee dark/t fixed/f secret; ci; echo 1 > locked')
    const result = await unprivileged(`
      process.chdir(${JSON.stringify(repo.dir)})
      const store = await (await gitkeel.open('.')).checkpoints()
      const closed = ['dark', 'secret', 'locked']
      for (const path of closed) fs.chmodSync(path, 0)
      fs.chmodSync('fixed', 0o555)
      const { id, skipped } = await store.create()
      for (const path of closed) fs.chmodSync(path, 0o700)
      for (const path of ['dark/t', 'fixed/f', 'secret', 'locked']) fs.writeFileSync(path, '2')
      const restored = await store.restore(id)
      for (const path of ['dark', 'fixed']) fs.chmodSync(path, 0o700)
      return { skipped, ...restored }`)
    expect(result.skipped).toEqual(
      ['dark/', 'locked', 'secret'].map((path) => ({ path, reason: 'unreadable' })),
    )
    expect(keptOf(result)).toEqual([
      'notCaptured dark/',
      'notCaptured dark/t',
      'blocked fixed/f',
      'notCaptured locked',
      'notCaptured secret',
    ])
    expect(repo.sh('cat dark/t fixed/f secret locked')).toBe('2222')
  })

  test('a file that is edited while the restore runs is kept', async () => {
    const { repo, store } = await withStore('echo 1 | tee a b; ci')
    const { id } = await store.create()
    repo.sh('echo 2 | tee a b')
    const { result } = await pausedAt(
      ['/^rename', '-P', repo.path('.git/gitkeel/move/journal.json.new')],
      `return (await (await gitkeel.open(${JSON.stringify(repo.dir)})).checkpoints()).restore('${id}')`,
      () => repo.write('a', 'late\n'),
    )
    expect(result).toMatchObject({
      written: ['b'],
      kept: [{ path: 'a', reason: 'changedSince' }],
    })
    expect(repo.sh('cat a b')).toBe('late\n1')
  })
})

describe('parts', () => {
  test('`paths` limits a restore, and is literal', async () => {
    const { repo, store } = await withStore(`mkdir -p d/e; echo old | tee '[1d].ts' 1.ts d/e/f; ci`)
    const { id } = await store.create()
    repo.sh(`echo new | tee '[1d].ts' 1.ts new; rm -r d`)
    expect(await store.restore(id, { paths: [] })).toMatchObject({ written: [], deleted: [] })
    expect((await store.restore(id, { paths: ['[1d].ts', repo.path('d/e/f')] })).written).toEqual([
      '[1d].ts',
      'd/e/f',
    ])
    expect(repo.sh('cat 1.ts new')).toBe('new\nnew')
    expect((await rejection(store.restore(id, { paths: ['../x'] }))).code).toBe('INVALID_ARGUMENT')
  })

  test('a checkpoint of some paths says nothing of the rest', async () => {
    const { repo, store } = await withStore('mkdir d; echo 1 | tee a d/f; ci; echo 1 > u')
    const { id } = await store.create({ paths: ['d/'] })
    repo.sh('echo 2 | tee a u v d/f d/g')
    expect(await store.restore(id)).toMatchObject({ written: ['d/f'], deleted: ['d/g'], kept: [] })
    expect(repo.sh('cat a u v')).toBe('2\n2\n2')
  })

  test('a redo leaves alone what the undo did not touch', async () => {
    const { repo, store } = await withStore('echo 1 | tee a b; ci')
    const { id } = await store.create()
    repo.write('a', '2\n')
    const { backup } = await store.restore(id)
    repo.sh('echo user | tee b c')
    expect(await store.restore(backup)).toMatchObject({ written: ['a'], deleted: [], kept: [] })
    expect(repo.sh('cat a b c')).toBe('2\nuser\nuser')
  })

  test('revert brings back a file that was deleted and then ignored', async () => {
    const { repo, store } = await withStore('echo 1 > f; ci')
    const from = await store.create()
    repo.sh('rm f; echo f > .gitignore; ci')
    expect((await store.revert(from.id, (await store.create()).id)).written).toEqual(['f'])
  })

  test('revert undoes the agent’s paths only, and keeps what was edited since', async () => {
    const { repo, store } = await withStore('mkdir d; echo 1 | tee edited twice d/gone users back; ci')
    const from = await store.create({ largeFileBytes: 1000 })
    repo.sh('mkdir n; echo agent | tee edited twice back n/new new-twice; rm -r d; seq 999 > big')
    const to = await store.create({ largeFileBytes: 1000 })
    repo.sh('echo user | tee twice users new-twice users-new; echo 1 > back')
    const before = treeOf(repo.dir)

    const planned = await store.revert(from.id, to.id, { dryRun: true })
    expect([treeOf(repo.dir), await store.list()]).toEqual([before, [from, to]])
    const { backup, ...result } = await store.revert(from.id, to.id)
    expect(result).toEqual(planned)
    expect(result).toMatchObject({ written: ['d/gone', 'edited'], deleted: ['n/new'] })
    expect(keptOf(result)).toEqual(['notCaptured big', 'changedSince new-twice', 'changedSince twice'])
    expect(repo.sh('cat edited d/gone twice users users-new')).toBe('1\n1\nuser\nuser\nuser')
    expect(existsSync(repo.path('n'))).toBe(false)
    await store.restore(backup)
    expect(treeOf(repo.dir)).toEqual(before)
  })
})

describe('the repository stays as it is', () => {
  const HOOKS = `for hook in reference-transaction post-index-change post-checkout; do
    printf '#!/bin/sh\\ntouch ~/ran' > .git/hooks/$hook; ${where('modes', 'chmod +x .git/hooks/$hook')}; done
    git config hook.x.command 'touch ~/ran'; git config hook.x.event reference-transaction
    git config core.fsmonitor 'touch ~/ran'`

  test.each([
    ['with a stash and hooks', `echo 1 > f; ci; echo 2 > f; git stash -q; echo 3 > f; git add f; ${HOOKS}`],
    ['with no commits', 'echo 1 > f; git add f'],
    ['in the middle of a merge', CONFLICTS],
    ['while index.lock is held', 'echo 1 > f; ci; touch .git/index.lock'],
    ['with a split index', 'echo 1 > f; ci; git config core.splitIndex true; git update-index --split-index'],
  ])('%s', async (_, script) => {
    const { repo, store } = await withStore(`${script}; echo secret > untracked`)
    const gitFiles = () =>
      Object.entries(treeOf(repo.path('.git'))).filter(([path]) => !/^(refs\/)?gitkeel\//.test(path))
    const [git, files] = [gitFiles(), treeOf(repo.dir)]
    const { id } = await store.create()
    repo.sh('rm *; echo new > new')
    await store.diff(id, { patch: true })
    await store.remove([id, (await store.restore(id)).backup])
    expect([gitFiles(), treeOf(repo.dir)]).toEqual([git, files])
    expect(existsSync(sandbox('ran'))).toBe(false)
  })

  test.each(['--sparse-index', '--no-sparse-index'])('in a sparse checkout with %s', async (flag) => {
    const script = `mkdir in out; echo 1 | tee in/a out/b; ci; git sparse-checkout set ${flag} in`
    const result = await expectRoundTrip(script, 'echo 2 > in/a; echo n > new')
    expect(result).toEqual({ written: ['in/a'], deleted: ['new'], kept: [] })
  })

  test('when a sparse checkout has been widened or narrowed since', async () => {
    const { repo, store } = await withStore(
      'mkdir in out; echo 1 | tee in/a out/b; ci; git sparse-checkout set in',
    )
    const { id } = await store.create()
    repo.sh('git sparse-checkout set out')
    expect(await store.diff(id)).toEqual([])
    expect(keptOf(await store.restore(id))).toEqual(['notCaptured in/a', 'notCaptured out/b'])
    expect(repo.sh('git status --short; ls')).toBe('out')
  })

  test.each(gitIsAtLeast(45) ? ['', '--ref-format=reftable'] : [''])(
    'a linked worktree’s checkpoint survives rewritten history and gc %s',
    async (init) => {
      const main = Repo.make('echo 0 > f; ci; git worktree add -q ../linked', { init })
      const { repo, store } = await withStore(new Repo(sandbox('linked')))
      repo.sh('echo only here > f; ci')
      const { id } = await store.create()
      repo.sh('git reset -q --hard HEAD~; git reset -q --hard')
      main.sh('git reflog expire --all --expire=now; git gc -q --prune=now')
      await (await (await repo.open()).checkpoints()).restore(id)
      expect(readFileSync(repo.path('f'), 'utf8')).toBe('only here\n')
      expect(await (await (await main.open()).checkpoints()).list()).toEqual([])
    },
  )

  test('an inherited GIT_INDEX_FILE or GIT_DIR is not followed', async () => {
    const repo = Repo.make('echo 1 > f; ci; git init -q ../other')
    const env = { GIT_INDEX_FILE: sandbox('index'), GIT_DIR: sandbox('other/.git') }
    const store = await (await repo.open({ env })).checkpoints()
    expect(String(await store.read((await store.create()).id, 'f'))).toBe('1\n')
    expect(existsSync(env.GIT_INDEX_FILE)).toBe(false)
  })

  test('a restore is refused in another work tree, but follows a moved one', async () => {
    const { repo, store, dir } = await withStore('echo 1 > f; ci; mkdir ../else; echo x > ../else/f')
    const { id } = await store.create()
    const other = await withStore(Repo.make('echo x > f', { name: 'other' }), { dir })
    expect((await rejection(other.store.restore(id))).code).toBe('INVALID_ARGUMENT')
    repo.sh('git config core.worktree ~/else')
    const redirected = await (await repo.open()).checkpoints()
    expect((await rejection(redirected.restore(id))).message).toContain('is of the work tree')

    repo.sh('git config --unset core.worktree; echo 2 > f; mv ~/repo ~/moved')
    expect((await rejection(store.create())).code).toBe('NOT_A_REPOSITORY')
    expect(existsSync(repo.dir)).toBe(false)
    expect((await (await withStore(new Repo(sandbox('moved')))).store.restore(id)).written).toEqual(['f'])
  })
})
