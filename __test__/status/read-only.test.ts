// Reads leave the repository as it is, and run nothing that it names.
import { existsSync, readFileSync, statSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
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

describe('trusted: false', () => {
  const arm = (driver, file, config = 'git config', program = 'clean') =>
    `echo "${file} filter=${driver}" > "$(git rev-parse --git-path info/attributes)"; touch -t 200101010000 ${file}
    ${config} "filter.${driver}.${program}" ${marker(program === 'clean' ? 'cat' : 'exit 1')}`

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
    ["a submodule's filter", () => `cd sub; ${arm('x', 'f')}`],
  ])('does not run %s', async (_, recipe) => {
    const repo = withSubmodule(recipe())
    expect([brief(await readEveryWay(repo, { trusted: false })), ran()]).toEqual([[], false])
    repo.sh('git status || true')
    expect(ran()).toBe(true)
  })

  test('does not run a filter added after opening', async () => {
    const repo = Repo.make('echo 1 > top; ci')
    const handle = await repo.open({ trusted: false })
    for (let round = 0; round < 3; round++) await handle.status()
    repo.sh(arm('x', 'top'))
    expect([brief(await handle.status()), ran()]).toEqual([[], false])
  })

  test("still runs the user's own filter, even where the repository overrides it", async () => {
    const repo = Repo.make(
      `git config --global filter.x.clean 'tr a b'; echo 'top filter=x' > .git/info/attributes; echo a > top; ci; ${arm('x', 'top')}`,
    )
    expect([brief(await readEveryWay(repo, { trusted: false })), ran()]).toEqual([[], false])
  })
})
