// CHECKPOINT_SEEDS runs more seeds. CHECKPOINT_FIRST_SEED picks where to start.
// GITKEEL_SHORT_MODELS=1 runs a few rounds of two seeds.
import { openCheckpoints } from 'gitkeel'
import { expect, test } from 'vitest'
import { record } from '../support/events'
import { enableLfs, TRACK_LFS } from '../support/faults'
import { changesTo, SHORT, START } from '../support/model'
import { has, where } from '../support/needs'
import { spyGit } from '../support/processes'
import { seeded } from '../support/random'
import { Repo, sandbox, withSubmodule } from '../support/repo'
import { treeOf, withoutGitDirs, withStore } from '../support/tree'

const ROUNDS = SHORT ? 4 : 30
const FIRST_SEED = Number(process.env.CHECKPOINT_FIRST_SEED ?? (SHORT ? 3 : 1))
const SEEDS = Array.from(
  { length: Number(process.env.CHECKPOINT_SEEDS ?? (SHORT ? 2 : 4)) },
  (_, at) => FIRST_SEED + at,
)
const PROFILES = [
  { name: 'a folder by itself', isFolder: true },
  { name: 'the default options' },
  {
    name: 'tight limits',
    filter: { largeFileBytes: 50, largeDirectoryFiles: 3, maxFiles: 12 },
    wantsLfs: true,
  },
  { name: 'the index and `ignore`', index: true, ignore: { patterns: ['i.txt', '/c/a/'] } },
]

/** Steps that the filter once kept from being undone. */
const BULK_CHANGES = [
  'mkdir -p $dir/env $dir/build; echo $digit | tee $dir/env/f $dir/build/g',
  'mkdir -p $dir/node_modules/p; echo $digit > $dir/node_modules/p/f',
  'mkdir -p $dir/env; echo $digit > $dir/env/pyvenv.cfg',
  'mkdir -p $dir; for n in {1..200}; do echo $digit > $dir/many$n; done',
  'rm -f $dir/many*',
  'mv $dir dist',
  'mkdir -p $dir; seq $digit 999 > $dir/f',
  'mkdir -p $dir; echo $digit > $dir/.env',
  'mkdir -p $dir; seq $digit 999 > $dir/data.bin; git add -f $dir/data.bin; git commit -qm c',
  'git init -q --template= $dir; cd $dir; ci',
]

const covers = (paths, path) => paths.some((entry) => `${path}/`.startsWith(entry.replace(/\/?$/, '/')))

test.each(SEEDS.map((seed) => ({ seed, ...PROFILES[seed % PROFILES.length] })))(
  `undo and redo hold over ${ROUNDS} rounds of random changes, seed $seed, with $name`,
  { timeout: 300_000 },
  async ({ seed, isFolder, wantsLfs, filter, index = false, ignore }) => {
    const usesLfs = wantsLfs && has.lfs
    if (usesLfs) enableLfs()
    const start = `${usesLfs ? `${TRACK_LFS}; mv .gitattributes .git/info/attributes` : ''}\n${START}`
    const repo = has.gitScripts ? withSubmodule(start) : Repo.make(start)
    const open = async () =>
      isFolder
        ? { store: await openCheckpoints(repo.dir, { dir: sandbox('store') }) }
        : withStore(repo, { ignore })
    const { handle, store } = await open()
    const unwatched = (await open()).store
    if (handle) record(await handle.watch({ worktree: true }))

    const random = seeded(seed)
    const smallChange = changesTo(repo, random)
    const change = () => {
      if (random.below(6)) return smallChange()
      const operands = `dir=${random.pick(['a', 'b/c', 'c', 'sub/a', 'out'])}; digit=${random.below(9)}`
      const script = `${operands}; (${random.pick(BULK_CHANGES)}) || :`
      repo.sh(script)
      return script
    }
    const files = () => withoutGitDirs(treeOf(repo.dir, { directories: false }))
    const gitDirs = () => Object.entries(treeOf(repo.dir)).filter(([path]) => /\/\.git(\/|$)/.test(path))
    const staged = () => repo.sh('git ls-files -s')
    const listed = (...flags) => String(repo.git('ls-files', '-z', ...flags)).split('\0')
    const isReadable = () => repo.pipe('', '--no-optional-locks', 'status').status === 0

    let restored = 0
    for (let round = 0; round < ROUNDS; round++) {
      const history = random.several(3, change)
      // Some changes leave a state that git itself cannot read.
      if (!isReadable()) continue
      const { id, skipped } = await store.create(filter)
      const before = { files: files(), staged: staged() }
      const visible = isFolder || ignore ? [] : listed('--cached', '--others', '--exclude-standard')
      const ignored = isFolder ? [] : listed('--others', '--ignored', '--exclude-standard')
      const scanned = await unwatched.create({ ...filter, ifChanged: true })
      expect(scanned.id, history.join('\n')).toBe(id)

      history.push('checkpoint', ...random.several(8, change))
      if (!isReadable()) continue
      const after = {
        files: files(),
        staged: staged(),
        gitDirs: gitDirs(),
        commit: (await handle?.head())?.commit,
      }
      const context = `round ${round}:\n${history.join('\n')}\n`
      const planned = await unwatched.restore(id, { dryRun: true, index })
      const { backup, ...result } = await store.restore(id, { index })
      expect(result, context).toEqual(planned)

      const now = files()
      const kept = result.kept.map(({ path }) => path)
      const paths = Object.keys({ ...before.files, ...after.files, ...now })
      const unnamed = paths.filter((path) => now[path] !== before.files[path] && !covers(kept, path))
      expect(unnamed, context).toEqual([])
      const touched = paths.filter((path) => now[path] !== after.files[path])
      expect([...result.written, ...result.deleted].toSorted(), context).toEqual(touched.toSorted())
      expect(
        touched.filter((path) => ignored.includes(path) && !path.endsWith('.env')),
        context,
      ).toEqual([])
      // Naming every path would be right too, and must not pass.
      const blocked = result.kept.filter(({ reason }) => reason === 'blocked').map(({ path }) => path)
      const mayStay = [...skipped.map(({ path }) => path), ...blocked]
      const held = visible.filter((path) => before.files[path] && !covers(mayStay, path))
      expect(
        held.filter((path) => now[path] !== before.files[path]),
        context,
      ).toEqual([])
      expect(gitDirs(), context).toEqual(after.gitDirs)
      const isIndexKnown = index || (!result.ended && result.head.commit === after.commit)
      expect(isIndexKnown && staged(), context).toBe(isIndexKnown && (index ? before : after).staged)
      restored += touched.length

      if (backup) await store.restore(backup, { index: index || undefined })
      expect([files(), staged()], context).toEqual([after.files, after.staged])
    }
    expect(restored).toBeGreaterThan(ROUNDS)
  },
)

test('with the work tree watched, a checkpoint sees what git does not, and scans nothing', async () => {
  const [repo, git] = [
    Repo.make('mkdir d; echo 1 | tee a b d/c; ci; git update-index --assume-unchanged a'),
    spyGit(),
  ]
  const handle = await repo.open({ gitPath: git.gitPath })
  record(await handle.watch({ worktree: true }))
  const store = await handle.checkpoints()
  await store.create()
  git.reset()
  repo.sh(`echo 2 > a; ${where('modes', 'chmod 600 b; chmod 700 d')}; mkdir empty`)
  const [wanted, { id }] = [treeOf(repo.dir), await store.create()]
  expect(git.count('status')).toBe(0)
  repo.sh('rm -r *')
  await store.restore(id)
  expect(treeOf(repo.dir)).toEqual(wanted)
})
