// INDEX_SEEDS=120 makes this 12,000 steps. INDEX_FIRST_SEED picks where to start.
import { spawnSync } from 'node:child_process'
import { cpSync, lstatSync, readFileSync, realpathSync, rmSync, statSync, utimesSync } from 'node:fs'
import { dirname, normalize } from 'node:path'
import { expect, test } from 'vitest'
import { changesTo, SHORT } from '../support/model'
import { needs } from '../support/needs'
import { makeRepo, PROFILES, set } from '../support/profiles'
import { seeded } from '../support/random'
import { Repo, sandbox } from '../support/repo'

const VARIANTS = [
  ...PROFILES,
  { name: 'an untracked cache', before: set('core.untrackedCache true'), after: 'git status' },
]
const STEPS = process.env.INDEX_SEEDS ? 100 : SHORT ? 6 : 30
const RUNS = Array.from({ length: Number(process.env.INDEX_SEEDS ?? VARIANTS.length) }, (_, at) => {
  const seed = Number(process.env.INDEX_FIRST_SEED ?? 0) + at
  return { seed, ...VARIANTS[seed % VARIANTS.length] }
})

/** Git in the work tree of `repo`, with the git directory `gitDir`. A failure gives null. */
const gitWith =
  (repo, gitDir) =>
  (args, input = '', variables = {}) => {
    const env = {
      ...process.env,
      ...variables,
      GIT_DIR: gitDir,
      GIT_WORK_TREE: repo.dir,
      GIT_TEST_CHECK_CACHE_TREE: '1',
    }
    const flags = ['--no-optional-locks', '--literal-pathspecs']
    const { status, stdout } = spawnSync('git', [...flags, ...args], { cwd: repo.dir, env, input })
    return status === 0 ? String(stdout) : null
  }

/** Copies the git directory. The index keeps its time, which decides what is racy. */
function twinOf(repo) {
  const twin = sandbox('twin')
  rmSync(twin, { recursive: true, force: true })
  cpSync(repo.path('.git'), twin, { recursive: true, filter: (path) => !path.endsWith('hooks') })
  const { mtimeMs } = statSync(repo.path('.git/index'))
  utimesSync(`${twin}/index`, mtimeMs / 1000, mtimeMs / 1000)
  return twin
}

/**
 * A file whose very bytes are its blob's counts as unchanged. Once a conversion is turned on, git calls it modified
 * only if its entry happens to be racy.
 */
function statusOf(git) {
  const lines = git(['status', '--porcelain=v2', '--no-renames', '--ignore-submodules=dirty']).split('\n')
  const withoutConversion = (line) => {
    const [, id, path] = /^1 .M N... \d+ (?:100644 100644|100755 100755) \w+ (\w+) (.*)/.exec(line) ?? []
    const isBlob = path && git(['hash-object', '--no-filters', '--', path])?.trim() === id
    return isBlob ? `${line.slice(0, 3)}.${line.slice(4)}` : line
  }
  return lines.map(withoutConversion).filter((line) => !line.startsWith('1 .. '))
}

/** All that git shows of an index. `write-tree` trusts the cache-tree, and a status the stat data and the other caches. */
const seenBy = (git) => ({
  entriesAndResolved: git(['ls-files', '--stage', '-v', '--resolve-undo']),
  status: statusOf(git),
  committed: git(['rev-parse', 'HEAD^{tree}']),
  staged: git(['write-tree']),
})

/** Commits one path as `git add` stages it. `git commit -- path` would convert and spell it again, going by HEAD. */
function commitAsAdded(git, path, isOnDisk) {
  git(isOnDisk ? ['add', '--force', '--sparse', '--', path] : ['update-index', '--force-remove', '--', path])
  const entries = git(['ls-files', '--stage', '-z']).split('\0')
  const named = (fold) => entries.find((entry) => fold(entry).endsWith(fold(`\t${path}`)))
  const entry = named(String) ?? (isOnDisk ? named((text) => text.toLowerCase()) : undefined)
  const inPrivate = (args, input?) => git(args, input, { GIT_INDEX_FILE: sandbox('twin/private') })
  inPrivate(['-c', 'index.sparse=false', 'read-tree', 'HEAD'])
  if (entry) inPrivate(['-c', 'index.sparse=false', 'update-index', '-z', '--index-info'], `${entry}\0`)
  else inPrivate(['update-index', '--force-remove', '--', path])
  git(['update-ref', 'HEAD', git(['commit-tree', '-p', 'HEAD', inPrivate(['write-tree']).trim()]).trim()])
}

/** Undefined for a path that is missing, or lies behind a symlink. */
function statsOf(path) {
  try {
    return realpathSync(dirname(path)) === normalize(dirname(path)) ? lstatSync(path) : undefined
  } catch {
    return undefined
  }
}

function formatOf(gitDir) {
  const bytes = readFileSync(`${gitDir}/index`)
  return [bytes[7] === 4, ...['link', 'sdir', 'UNTR'].map((signature) => bytes.includes(`${signature}\0\0`))]
}

test.each(RUNS.filter(({ isInShortRun }) => isInShortRun || !SHORT))(
  `an edit leaves the index that git's own would, over ${STEPS} random steps, seed $seed, with $name`,
  { timeout: 300_000 },
  async (profile) => {
    if (profile.need) needs(profile.need)
    const repo = makeRepo(profile)
    const random = seeded(profile.seed)
    const change = changesTo(repo, random, profile)
    const handle = await repo.open()
    const git = gitWith(repo, repo.path('.git'))
    const listed = (...flags) =>
      git(['ls-files', '-z', ...flags])
        ?.split('\0')
        .slice(0, -1) ?? []

    let path
    /** Each gives git's way to make its edit, unless it has made none. */
    const edits = {
      async stage(step) {
        path = random.pick([...listed(), 'fresh', 'a/fresh', 'b/a/fresh', 'out/deep/fresh'])
        const [flag] = git(['ls-files', '-v', '--', path]) ?? ''
        const old = git(['cat-file', 'blob', `:${path}`])
        const isNew =
          !old &&
          git(['diff', '--cached', '--name-only', '--', path]) === '' &&
          !git(['ls-tree', 'HEAD', '--', path])
        const isDeleted = old && random.below(3) === 0
        const lines = isDeleted ? old.split(/(?<=\n)/) : []
        const [from, to] = [isNew ? '/dev/null' : `a/${path}\t`, isDeleted ? '/dev/null' : `b/${path}\t`]
        const hunk = isDeleted
          ? `@@ -1,${lines.length} +0,0 @@\n${lines.map((line) => `-${line}`).join('')}`
          : `@@ -0,0 +1 @@\n+${step}\n`
        if (isDeleted && !old.endsWith('\n')) return
        const { kind } = await handle.apply(`--- ${from}\n+++ ${to}\n${hunk}`, { to: 'index' })
        if (kind !== 'applied') return
        return (twin) => {
          if (isDeleted) return twin(['update-index', '--force-remove', '--', path])
          const id = twin(['hash-object', '-w', '--stdin', '--no-filters'], `${step}\n${old ?? ''}`).trim()
          const mode = (!isNew && twin(['ls-files', '--stage', '--', path]).slice(0, 6)) || '100644'
          // In a sparse index, git itself can put a new entry out of order.
          twin(['-c', 'index.sparse=false', 'update-index', '--add', '--cacheinfo', `${mode},${id},${path}`])
          if (/[Ss]/.test(flag ?? '')) twin(['update-index', '--skip-worktree', '--', path])
          if (/[hs]/.test(flag ?? '')) twin(['update-index', '--assume-unchanged', '--', path])
        }
      },
      async commitFile() {
        path = random.pick(listed('--modified', '--others', '--exclude-standard'))
        if (!path || !/^(H |$)/.test(git(['ls-files', '-v', '--', path]))) return

        const stats = statsOf(repo.path(path))
        if (stats?.isDirectory() || (!stats && git(['ls-tree', 'HEAD', '--', `${path}/`]))) return
        const { kind } = await handle.commit('m', { paths: [path] }).catch((error) => {
          if (error.code !== 'INVALID_ARGUMENT') throw error
          return error
        })
        if (kind !== 'committed') return
        return (twin) => commitAsAdded(twin, path, Boolean(stats))
      },
      async commitStaged() {
        if ((await handle.commit('m')).kind === 'committed') return (twin) => twin(['commit', '-m', 'm'])
      },
    }

    let made = 0
    for (let step = 0; step < STEPS; step++) {
      const changes = random.several(5, change)
      if (git(['status', '--porcelain']) === null) continue
      const [twin, format] = [twinOf(repo), formatOf(repo.path('.git'))]
      const name = random.pick(['stage', 'stage', 'commitFile', 'commitFile', 'commitStaged'])
      const repeat = await edits[name](step)
      if (!repeat) continue
      const context = `${name} of ${path} at step ${step}, after ${changes.join(', ')}`
      expect(formatOf(repo.path('.git')), context).toEqual(format)
      repeat(gitWith(repo, twin))
      expect(seenBy(git), context).toEqual(seenBy(gitWith(repo, twin)))
      made++
    }
    expect(made).toBeGreaterThan(0)
    repo.sh('git fsck --no-dangling --connectivity-only')
  },
)

test('the monitor’s token stays, and git looks again at just the entry that changed', async () => {
  needs('gitShell')
  const repo = Repo.make(String.raw`echo 1 | tee a b > c; touch -d 2020-01-01 a b c; ci
    git config core.fsmonitor 'printf "token\\0" #'; git status; git status`)
  await (
    await repo.open()
  ).apply('--- a/b\n+++ b/b\n@@ -1 +1 @@\n-1\n+2\n--- /dev/null\n+++ b/aa\n@@ -0,0 +1 @@\n+1\n', {
    to: 'index',
  })
  expect(repo.lines('git ls-files -f; git status -s')).toEqual(['h a', 'H aa', 'H b', 'h c', 'AD aa', 'MM b'])
})

test('an edit that only a racy entry’s time gave away still shows afterwards', async () => {
  const repo = Repo.make(`git config core.trustCtime false; echo 1 > racy; touch -d 2020-01-01 racy; ci
    echo 2 > racy; touch -d 2020-01-01 racy .git/index`)
  await (await repo.open()).apply('--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+1\n', { to: 'index' })
  expect(repo.lines('git status -s')).toEqual(['AD new', ' M racy'])
})
