// Reads leave the repository as it is, and run nothing that it names.
import { existsSync, readFileSync, statSync } from 'node:fs'
import { status } from 'gitkeel'
import { describe, expect, test } from 'vitest'
import { needs } from '../support/needs'
import { rejection, script } from '../support/processes'
import { brief, gitIsAtLeast, Repo, sandbox, withSubmodule } from '../support/repo'
import { pathsUnder } from '../support/tree'

const ran = () => existsSync(sandbox('ran'))
const marker = (rest = '') => script(`touch ${sandbox('ran')}; ${rest}`)

async function readEveryWay(repo, options?) {
  const handle = await repo.open(options)
  await handle.hasChanges()
  for (let round = 0; round < 3; round++) await handle.status()
  await Promise.all([
    handle.head(),
    handle.hasChanges(),
    handle.status({ paths: ['top'] }),
    handle.watch(),
    handle.status({ lineCounts: true }),
    handle.captureSnapshot({ forceInclude: ['top'] }),
    handle.files({ untracked: true }),
    handle.ignoreMatcher(),
    handle.diff({ patch: true, only: 'unstaged' }),
    handle.log({ paths: ['top'] }),
    handle.read('HEAD', 'missing'),
    handle.branches(),
    handle.defaultBranch(),
    handle.remotes(),
    handle.worktrees(),
  ])
  return handle.status()
}

test.each([
  ['a submodule', () => withSubmodule('touch -t 200101010000 top sub/f; echo new > new')],
  [
    'a split index',
    () => Repo.make('git config core.splitIndex true; echo 1 > top; ci; touch -t 200101010000 top'),
  ],
  [
    'a sparse index',
    () =>
      Repo.make(
        'mkdir a b; echo 1 | tee top a/f b/f; ci; git sparse-checkout set --sparse-index a; echo 22 | tee a/f a/new',
      ),
  ],
])('nothing in the git directory changes with %s', async (_, make) => {
  const repo = make()
  const snapshot = () =>
    pathsUnder(repo.path('.git'))
      .filter((path) => statSync(path).isFile())
      .map((path) => [path, statSync(path).ino, readFileSync(path, 'latin1')])
  const before = snapshot()
  await readEveryWay(repo)
  expect(snapshot()).toEqual(before)
})

test.each([
  ['an fsmonitor command', () => `git config core.fsmonitor ${marker('exit 1')}`],
  ["a submodule's fsmonitor command", () => `git -C sub config core.fsmonitor ${marker('exit 1')}`],
  ['a hook', () => `mkdir -p .git/hooks; cp ${marker()} .git/hooks/post-index-change`],
  ...(gitIsAtLeast(54)
    ? [
        [
          'a hook in config',
          () => `git config hook.x.event post-index-change; git config hook.x.command ${marker()}`,
        ],
      ]
    : []),
])('%s does not run', async (_, arm) => {
  const repo = withSubmodule(`touch -t 200101010000 top sub/f; ${arm()}`)
  await readEveryWay(repo)
  expect(ran()).toBe(false)
  repo.sh('git status')
  expect(ran()).toBe(true)
})

test('an fsmonitor command inherited from a parent git does not run', async () => {
  const repo = Repo.make('echo 1 > top; ci')
  await readEveryWay(repo, { env: { GIT_CONFIG_PARAMETERS: `'core.fsmonitor'='${marker('exit 1')}'` } })
  expect(ran()).toBe(false)
})

test('a partial clone is not fetched into; renames give way, with a warning', async () => {
  const source = Repo.make(
    'git config uploadpack.allowFilter true; seq 99 > top; ci; git mv top b; echo x >> b; ci',
    { name: 'source' },
  )
  source.sh(
    `git clone -q --filter=blob:none file://${source.dir} ../clone; git -C ../clone reset -q --soft HEAD~`,
  )
  const clone = new Repo(sandbox('clone'))
  const before = clone.sh('ls .git/objects/pack')
  const status = await readEveryWay(clone)
  expect([brief(status), status.warnings]).toEqual([
    ['A. b', 'D. top'],
    [expect.stringContaining('Renames were not detected')],
  ])
  const handle = await clone.open()
  for (const read of [() => handle.diff(), () => handle.read('HEAD', 'top')])
    expect(await rejection(read())).toMatchObject({
      path: 'top',
      message: expect.stringContaining('partial clone'),
    })
  expect(clone.sh('ls .git/objects/pack')).toBe(before)
})

describe.each([undefined, false])('with `trusted` %s, a read', (trusted) => {
  const arm = (driver, file, config = 'git config', program = 'clean') =>
    `echo "${file} filter=${driver}" > "$(git rev-parse --git-path info/attributes)"; touch -t 200101010000 ${file}
    ${config} "filter.${driver}.${program}" ${marker(program === 'clean' ? 'cat' : 'exit 1')}`
  const inDoubt = (status) => [
    brief(status),
    status.warnings.filter((line) => /filter.*trusted: true/.test(line)).length,
  ]
  /** Every route to git: a path that it is asked about, and a whole status. */
  const ROUTES = [
    {},
    { lineCounts: true },
    { paths: ['.'], untracked: 'no' },
    { paths: ['top', 'sub'], ignored: true },
  ]

  test.each([
    ['a required filter', () => `${arm('x', 'top')}; git config filter.x.required true`],
    ['a filter process', () => arm('x', 'top', 'git config', 'process')],
    ['a filter with "=", "." and a quote in its name', () => arm("P=q.r's", 'top')],
    [
      'a filter in an included file',
      () => `git config include.path ../../more; ${arm('x', 'top', 'git config -f ~/more')}`,
    ],
    [
      'a filter in worktree config',
      () => `git config extensions.worktreeConfig true; ${arm('x', 'top', 'git config --worktree')}`,
    ],
    ["a submodule's filter", () => `cd sub; ${arm('x', 'f')}`, 'sub'],
  ])('does not run %s, and lists its file as changed', async (_, recipe, path = 'top') => {
    const repo = withSubmodule(recipe())
    await readEveryWay(repo, { trusted })
    for (const route of ROUTES)
      expect(inDoubt(await status(repo.dir, { trusted, ...route })), JSON.stringify(route)).toEqual([
        [`.M ${path}`],
        1,
      ])
    expect(ran()).toBe(false)
    await status(repo.dir, { trusted: true }).catch(() => {})
    expect(ran()).toBe(true)
  })

  test('does not run a filter that is configured while it watches', async () => {
    const repo = Repo.make('echo 1 > top; ci')
    const watcher = await (await repo.open({ trusted })).watch({ worktree: true })
    const seen = []
    watcher.on('statusUpdated', (latest) => seen.push(latest))
    repo.sh(arm('x', 'top'))
    await watcher.flush()
    expect([inDoubt(seen.at(-1)), ran()]).toEqual([[['.M top'], 1], false])
  })

  test("still runs the user's own filter, even where the repository overrides it", async () => {
    const repo = Repo.make(
      `git config --global filter.x.clean 'tr a b'; echo 'top filter=x' > .git/info/attributes; echo a > top; ci; ${arm('x', 'top')}`,
    )
    expect([brief(await readEveryWay(repo, { trusted })), ran()]).toEqual([[], false])
  })

  test('gives no patch of a file whose filter it may not run, nor tries one', async () => {
    const repo = Repo.make(`echo 1 > top; ci; ${arm('x', 'top')}; echo 22 > top`)
    const handle = await repo.open({ trusted })
    expect(await handle.diff({ patch: true })).toEqual([
      { path: 'top', event: 'change', lines: { added: 1, removed: 1 }, withheld: true },
    ])
    const tried = handle.apply('--- a/top\n+++ b/top\n@@ -1 +1 @@\n-22\n+3\n', { dryRun: true })
    expect([(await rejection(tried)).code, ran()]).toEqual(['UNSUPPORTED', false])
  })
})

describe('by default', () => {
  test("a write runs the repository's own filter", async () => {
    const repo = Repo.make(
      `git config filter.x.clean 'tr a b'; echo 'top filter=x' > .gitattributes; ci; echo a > top`,
    )
    const result = await (await repo.open()).commit('m', { paths: ['top'] })
    expect([result, repo.sh('git show HEAD:top')]).toEqual([
      { kind: 'committed', commit: expect.any(String) },
      'b',
    ])
  })

  describe.each([
    ['git-crypt', 'gitCrypt', 'git crypt init -k two', 'git-crypt-two', 'clean'],
    ['git-lfs', 'lfs', 'git lfs install --local', 'lfs', 'process'],
  ])('the standard line of %s', (program, need, install, driver, key) => {
    const touched = () => {
      needs(need)
      return Repo.make(
        `${install}; echo 'top filter=${driver}' > .gitattributes; echo 1 > top; ci; touch -t 200101010000 top`,
      )
    }
    const byGit = { paths: ['top'], ignored: true }

    test('runs, but never as a program from the work tree', async () => {
      const repo = touched()
      repo.sh(`mkdir .git/bin; cp ${marker()} .git/bin/${program}; cp ${marker()} ${program}`)
      const env = { PATH: `.:${repo.path('.git/bin')}::${process.env.PATH}` }
      for (const route of [{ paths: ['top'] }, byGit])
        expect(await status(repo.dir, { env, ...route })).toMatchObject({ entries: [], warnings: [] })
      expect(ran()).toBe(false)
    })

    test('is matched whole', async () => {
      const repo = touched()
      repo.sh(`git config filter.${driver}.${key} "$(git config filter.${driver}.${key}); ${marker()}"`)
      expect([brief(await status(repo.dir, byGit)), ran()]).toEqual([['.M top'], false])
    })
  })
})
