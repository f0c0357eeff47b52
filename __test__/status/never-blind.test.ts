// Changes that give no event where they happen, and changes that must end an answer which was standing.
import { realpathSync } from 'node:fs'
import { status } from 'gitkeel'
import { describe, expect, test } from 'vitest'
import { record } from '../support/events'
import { has, needs } from '../support/needs'
import { injecting, opening, rejection, resultOf, start, withMounts } from '../support/processes'
import { brief, DIVERGED, expectAgreement, Repo, sandbox, withSubmodule } from '../support/repo'
import { traced } from '../support/trace'

const BASE = 'mkdir d; echo 1 | tee a d/b; echo out > .gitignore; ci'

/** Asks often enough for the answer to stand. */
async function settled(repo, options?) {
  const handle = await repo.open()
  const watcher = await handle.watch({ worktree: true })
  const seen = record(watcher, ['filesUpdated'])
  for (let round = 0; round < 4; round++) await handle.status(options)
  return { handle, watcher, seen }
}

/** Code for a host, in which `after(script)` gives what a watched status and a watched checkpoint say after it. */
const watching = (repo) => `
  process.chdir('${repo.dir}')
  const handle = ${opening(repo.dir)}, store = await handle.checkpoints(), watcher = await handle.watch({ worktree: true })
  watcher.unref()
  const { id } = await store.create()
  const after = async (script) => {
    for (let round = 0; round < 4; round++) await handle.status()
    require('node:child_process').execSync(script)
    const paths = (list) => list.map(({ path }) => path).join()
    return [paths((await handle.status()).entries), paths(await store.diff(id))]
  }`

describe.runIf(has.linux && has.localDisk)('a watched read', () => {
  test('sees a committed file that has since been untracked and ignored', async () => {
    const repo = Repo.make(BASE)
    const store = await (await settled(repo)).handle.checkpoints()
    const { id } = await store.create()
    repo.sh('git rm -qr --cached d; echo d > .gitignore')
    await store.create()
    repo.sh('rm d/b')
    expect((await store.restore(id)).written).toContain('d/b')
  })

  test('sees a write through a new link outside once a status has been fresh', async () => {
    const repo = Repo.make(BASE)
    const { handle } = await settled(repo)
    const store = await handle.checkpoints()
    await store.create()
    repo.sh('ln a ../a; echo 2 > ../a')
    await handle.status({ fresh: true })
    expect(String(await store.read((await store.create()).id, 'a'))).toBe('2\n')
  })

  test('emits the status after a submodule’s own ignore rules change', async () => {
    const repo = withSubmodule(`${BASE}; touch sub/new`)
    const seen = record((await settled(repo)).watcher, ['statusUpdated'])
    repo.write('a', '2')
    await expect.poll(() => seen.statusUpdated.map(brief).at(-1)).toEqual(['.M a', '.M sub'])
    repo.sh('echo new > .git/modules/sub/info/exclude')
    await expect.poll(() => seen.statusUpdated.map(brief).at(-1)).toEqual(['.M a'])
  })

  test.each([
    ['an ignored folder', 'mkdir out; ln d/b out/b', 'echo 2 > out/b'],
    ['a folder outside', 'ln d/b ../b', 'echo 2 > ../b'],
  ])('sees a write through a link in %s', async (_, link, write) => {
    const repo = Repo.make(`${BASE}; ${link}`)
    const { handle, watcher, seen } = await settled(repo)
    const store = await handle.checkpoints()
    const { id } = await store.create()
    repo.sh(write)
    expect(brief(await handle.status())).toEqual(['.M d/b'])
    expect(String(await store.read((await store.create()).id, 'd/b'))).toBe('2\n')
    await watcher.flush()
    expect(seen.filesUpdated.flat()).toEqual([{ path: 'd/b', event: 'change' }])
    expect((await store.restore(id)).written).toEqual(['d/b'])
  })

  test('follows a link that was made from outside, once a fresh status has found it', async () => {
    const repo = Repo.make(BASE)
    const { handle } = await settled(repo)
    repo.sh('ln a ../a')
    await handle.status({ fresh: true })
    await handle.status()
    repo.sh('echo 22 > ../a')
    expect(brief(await handle.status())).toEqual(['.M a'])
  })

  test('restores a named path whatever the watcher says', async () => {
    const repo = Repo.make(BASE)
    const store = await (await settled(repo)).handle.checkpoints()
    const { id } = await store.create()
    repo.sh('ln a ../a; echo 22 > ../a')
    expect((await store.restore(id, { paths: ['a'] })).written).toEqual(['a'])
  })

  test.each([
    ['a file', 'cp d/b ../b; mount --bind ../b d/b', 'echo 22 > ../b', 'd/b', 'umount d/b'],
    ['a folder', 'cp -a d ../d; mount --bind ../d d', 'touch d/new', 'd/new', 'umount d'],
  ])('follows %s that is mounted and unmounted', async (_, mount, write, path, unmount) => {
    const body = `${watching(Repo.make(BASE))}
      return [await after('${mount}'), await after('${write}'), await after('${unmount}')]`
    expect(await resultOf(body, withMounts('true'))).toEqual([
      ['', ''],
      [path, path],
      ['', ''],
    ])
  })

  test('follows a mounted file whose folder has moved, and a mount over the root', async () => {
    const repo = Repo.make(BASE)
    const body = `${watching(repo)}
      await after('cp -a . ../copy; cp d/b ../b; mount --bind ../b d/b; git mv d e; git commit -qm c')
      return [(await after('echo 22 > ../b'))[0], (await after('touch ../copy/new; cp -a .git/gitkeel ../copy/.git; mount --bind ../copy ${repo.dir}'))[0]]`
    expect(await resultOf(body, withMounts('true'))).toEqual(['e/b', 'new'])
  })

  test('looks into a folder whose watch was refused', async () => {
    needs('strace')
    const repo = Repo.make(BASE)
    const body = `${watching(repo)}; return after('touch d/new')`
    const refusing = injecting(['inotify_add_watch:error=EACCES', '-P', repo.path('d')])
    expect(await resultOf(body, refusing)).toEqual(['d/new', 'd/new'])
  })

  test('follows a root that was deleted and made again', async () => {
    const repo = Repo.make(`${BASE}; cp -a . ../next`)
    const { handle, watcher } = await settled(repo)
    for (const step of ['mv .git ../old', 'cd ..; rm -r repo']) {
      repo.sh(step)
      await watcher.mark().catch(() => {})
    }
    new Repo(sandbox()).sh('mv next repo')
    await expectAgreement(repo, handle)
    repo.write('new')
    expect(brief(await expectAgreement(repo, handle))).toEqual(['?? new'])
  })

  test.each([
    ['the index', '', 'git rm -q --cached a'],
    ['HEAD', '', 'git switch -qc other'],
    [
      'a packed branch',
      'git pack-refs --all',
      'git update-ref refs/heads/main $(git commit-tree -m c HEAD:d)',
    ],
    [
      'the upstream',
      'git branch -q up; git branch -qu up',
      'git branch -f up $(git commit-tree -p up -m c up:)',
    ],
    ['a tag that shadows the upstream', 'git branch -q up; git branch -qu up', 'git tag up'],
    ['a replaced commit', '', 'git replace HEAD $(git commit-tree -m c HEAD:d)'],
    ['info/exclude', 'touch new', 'echo new >> .git/info/exclude'],
    [
      'a global file in a new folder',
      'touch new',
      'mkdir -p ../.config/git; echo new > ../.config/git/ignore',
    ],
    ['the global config', 'touch new; echo new > ../rules', 'git config --global core.excludesFile ../rules'],
    [
      'a symlink on the way to a rules file',
      'touch new; mkdir ../x ../y; touch ../x/r; echo new > ../y/r; ln -s x ../l; git config core.excludesFile ../l/r',
      'rm ../l; ln -s y ../l',
    ],
    ['a rules file under another name', 'touch new; ln .git/info/exclude ../other', 'echo new >> ../other'],
    [
      'an included config',
      'chmod +x a; git config include.path ../../more',
      'git config -f ../more core.fileMode false',
    ],
    ['a nested repository', 'git init -q n; touch n/f', 'rm -r n/.git/objects'],
    ['the root’s parent', 'cp -a . ../copy; touch ../copy/new', 'cd ..; mv repo old; mv copy repo'],
  ])('does not outlast a change to %s', async (_, before, change) => {
    const repo = Repo.make(`${BASE}\n${before}`)
    const { handle } = await settled(repo)
    const earlier = await handle.status()
    repo.sh(change)
    expect(await expectAgreement(repo, handle)).not.toEqual(earlier)
  })

  test('does not outlast the start of an operation, or a commit in a submodule', async () => {
    const repo = withSubmodule(DIVERGED)
    const { handle } = await settled(repo)
    repo.sh('git rev-parse other > .git/MERGE_HEAD')
    expect((await expectAgreement(repo, handle)).operation).toBe('merge')
    repo.sh('cd sub; git update-ref HEAD $(git commit-tree -p HEAD -m c HEAD:)')
    expect(brief(await handle.status())).toEqual(['.M sub'])
  })

  test('with nothing changed touches no file', async () => {
    needs('strace')
    const repo = withSubmodule(BASE)
    const log = sandbox('calls')
    const body = `${watching(repo)}
      await after('true')
      await watcher.flush()
      for (let round = 0; round < 1000; round++) await handle.status()
      return require('node:fs').readFileSync('${log}', 'utf8').split('/.git/index').length`
    expect(await resultOf(body, ['strace', '-f', '-e', 'trace=%file', '-o', log])).toBeLessThan(500)
  })
})

describe('a handle', () => {
  test.runIf(has.linux)(
    'sees an edit that was finished through mmap when it asks for a fresh status',
    async () => {
      const repo = Repo.make('echo hello > a; touch -t 200101010000 a; ci')
      const mapping = `open my $f, '+<', 'a'; $| = 1; my $at = syscall(${process.arch === 'x64' ? 9 : 222}, 0, 6, 3, 1, fileno $f, 0);
      syscall(${process.arch === 'x64' ? 0 : 63}, 0, $at, 1), print "wrote $_\\n" for 1, 2`
      const writer = start('perl', ['-e', mapping], { cwd: repo.dir })
      const handle = await repo.open()
      writer.child.stdin.write('h')
      await writer.printed('wrote 1')
      await expect
        .poll(async () => (await traced(() => handle.status())).filesRead)
        .toBe(has.localDisk ? 0 : 1)
      writer.child.stdin.write('j')
      await writer.printed('wrote 2')
      expect(brief(await handle.status({ fresh: true }))).toEqual(['.M a'])
      expect(brief(await handle.status())).toEqual(['.M a'])
    },
  )

  test('obeys a conditional include that names its repository through a symlink, as git does', async () => {
    needs('symlinks', 'posix')
    const repo = Repo.make(`${BASE}; touch secret; ln -s repo ../link; echo secret > ../rules
      git config -f ../more core.excludesFile ../rules; git config -f ../more user.name Included
      git config --global includeIf.gitdir:${sandbox('link')}/.path ${sandbox('more')}`)
    process.env.PWD = sandbox('link')
    const handle = await new Repo(sandbox('link')).open()
    repo.sh('git config a.b c')
    expect(brief(await expectAgreement(repo, handle))).toEqual([])
    repo.write('a', '22\n')
    await handle.commit('c', { paths: ['a'] })
    expect(repo.sh('git log -1 --format=%an')).toBe('Included')
    expect(brief(await status(realpathSync(repo.dir), { env: { PWD: repo.dir } }))).toEqual(['?? secret'])
  })

  test('refuses a repository that has gone to another user, until safe.directory allows it', async () => {
    needs('root', 'modes', 'linux')
    const repo = Repo.make(BASE)
    const { handle } = await settled(repo)
    const store = await handle.checkpoints()
    const calls = [
      () => handle.status(),
      () => status(repo.dir),
      () => handle.head(),
      () => handle.log(),
      () => handle.files(),
      () => store.create(),
      () => handle.commit('c'),
    ]
    const expectRefused = async () => {
      for (const call of calls) expect((await rejection(call())).code, String(call)).toBe('UNSAFE_OWNERSHIP')
    }
    repo.bash('chown -R 12345 .')
    await expectRefused()
    repo.sh(`git config --global safe.directory ${repo.dir}`)
    await expectAgreement(repo, handle)
    repo.sh('git config --global --unset safe.directory')
    await expectRefused()
  })
})
