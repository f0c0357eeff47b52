import { existsSync } from 'node:fs'
import { status } from 'gitkeel'
import { expect, test } from 'vitest'
import { needs, where } from '../support/needs'
import { script, spyGit } from '../support/processes'
import { seeded } from '../support/random'
import { CONFLICTS, Repo, sandbox, withSubmodule } from '../support/repo'
import { traced } from '../support/trace'

const NONE = { added: 0, removed: 0 }

async function counted(repo, options = {}) {
  const { entries } = await status(repo.dir, { lineCounts: true, ...options })
  return entries.map(({ path, lines }) => [path, lines])
}

/** Git's counts once the untracked files are marked for adding. Changes the index. */
function numstat(repo, ...flags) {
  const untracked = repo.git('ls-files', '-z', '-o', '--exclude-standard').toString().split('\0').slice(0, -1)
  if (untracked.length > 0) repo.git('--literal-pathspecs', 'add', '-N', '--', ...untracked)
  const base = repo.sh('git rev-parse -q --verify HEAD || git hash-object -t tree --stdin')
  const records = repo
    .git('diff', '--numstat', '-z', ...flags, base)
    .toString()
    .matchAll(/(\S+)\t(\S+)\t(?:\0[^\0]+\0)?([^\0]+)\0/g)
  return new Map(
    Array.from(records, ([, added, removed, path]) => [
      path,
      added === '-' ? 'binary' : { added: +added, removed: +removed },
    ]),
  )
}

test.each([
  [
    'edits, staged and not',
    `seq 9 | tee a b c gone; ci; seq 3 12 > a; git add a; seq 5 20 > a; echo x >> b; ${where('modes', 'chmod +x c')}; rm gone`,
  ],
  ['a staged edit that was undone', 'echo 1 > a; ci; echo 2 > a; git add a; echo 1 > a'],
  ['a rename with an edit', 'seq 30 > old; ci; git mv old new; echo x >> new'],
  ['conflicts', CONFLICTS],
  ['an unborn HEAD', 'seq 3 > staged; git add staged; seq 5 > staged; seq 2 > new'],
  [
    'files as users save them',
    `ci; printf 'a\\r\\nb' > crlf; printf '\\xef\\xbb\\xbfa\\n' > bom; printf 'a\\rb\\r' > cr; : > empty
    ${where('anyNames', `seq 2 > $'t\\tab\\n'`)}`,
  ],
  [
    'binary files and symlinks',
    `printf 'a\\0' > old; ci; printf 'b\\0' > old; printf 'c\\0c' > new; ${where('symlinks', 'ln -s nowhere link')}`,
  ],
  [
    'attributes and filters',
    `printf '*.lock -diff\\n*.x filter=head' > .gitattributes; git config filter.head.clean 'head -2'; ci; seq 5 | tee a.lock a.x`,
  ],
  [
    'converted line endings',
    `printf 'a\\r\\nb\\r\\n' | tee had-crlf > had-lf; git add had-crlf; git config core.autocrlf true; ci
    printf 'c\\r\\n' | tee -a had-crlf had-lf new`,
  ],
  [
    'more files than a command line holds',
    'touch $(seq -f f%g 1100); ci; for f in f*; do echo x > $f; done; seq 2 > new',
  ],
])('agrees with git diff --numstat HEAD on %s', async (_, recipe) => {
  const repo = Repo.make(recipe)
  const ours = await counted(repo)
  const theirs = numstat(repo)
  expect(ours).toEqual(ours.map(([path]) => [path, theirs.get(path) ?? NONE]))
  expect(ours.map(([path]) => path)).toEqual(expect.arrayContaining([...theirs.keys()]))
})

test('a rename that was then rewritten counts both files', async () => {
  const repo = Repo.make('seq 30 > old; ci; git mv old new; echo other > new')
  expect(await counted(repo)).toEqual([['new', { added: 1, removed: 30 }]])
})

test('obeys renames, paths and limit, and gives directories and ignored files none', async () => {
  const repo = Repo.make(
    'seq 30 > old; ci; git mv old new; git init -q kid; mkdir d; seq 2 | tee d/u x; echo x > .git/info/exclude',
  )
  const [added, removed] = [
    { added: 30, removed: 0 },
    { added: 0, removed: 30 },
  ]
  expect(await counted(repo, { renames: false, limit: 2 })).toEqual([
    ['new', added],
    ['old', removed],
  ])
  expect(await counted(repo, { paths: ['new'] })).toEqual([['new', added]])
  expect(await counted(repo, { untracked: 'normal', ignored: true })).toEqual([
    ['new', NONE],
    ['d/', undefined],
    ['kid/', undefined],
    ['x', undefined],
  ])
})

test('the total is of the text files that are listed', async () => {
  const repo = Repo.make(`seq 5 > a; ci; seq 3 7 > a; printf '\\0' > binary; seq 4 > new`)
  const total = async (options) => (await status(repo.dir, options)).lines
  expect(await total({ lineCounts: true })).toEqual({ added: 6, removed: 2 })
  expect(await total({ lineCounts: true, limit: 2 })).toEqual({ added: 2, removed: 2 })
  expect(await total({ lineCounts: true, paths: ['none'] })).toEqual(NONE)
  expect(await total({})).toBeUndefined()
})

test('counts a submodule as git does, in a SHA-256 repository too', async () => {
  process.env.GIT_DEFAULT_HASH = 'sha256'
  const repo = withSubmodule('seq 2 > new; cd sub; ci')
  expect(await counted(repo)).toEqual([...numstat(repo)].reverse())
})

test.each([
  ['no process of its own', '', []],
  ['two processes for what is left to git', 'git config diff.algorithm patience', ['diff', 'diff']],
])(
  'takes %s however many files there are, and runs no textconv or external diff',
  async (_, setting, diffs) => {
    needs('localDisk')
    const marker = script(`touch ${sandbox('ran')}`)
    const repo = Repo.make(`touch $(seq -f t%g 40); ci; for n in $(seq 40); do echo x | tee t$n u$n; done
    echo '* diff=x' > .git/info/attributes; for key in diff.x.textconv diff.x.command diff.external; do git config $key ${marker}; done
    ${setting}`)
    const git = spyGit()
    expect((await counted(repo, { gitPath: git.gitPath })).map(([, lines]) => lines)).toEqual(
      Array.from({ length: 80 }, () => ({ added: 1, removed: 0 })),
    )
    expect([git.calls().toSorted(), existsSync(sandbox('ran'))]).toEqual([
      ['--version', 'config', ...diffs, 'rev-parse'],
      false,
    ])
  },
)

test('counts rewritten code as git does, where its diff is not the shortest too', async () => {
  needs('localDisk')
  const { below, pick, several } = seeded(1)
  const line = () => (below(3) ? `statement ${below(pick([40, 1e6]))}` : pick(['', '', '}', 'return']))
  const rewritten = (lines) =>
    lines.flatMap((kept) => (below(pick([15, 60])) ? [kept] : several(30, line).slice(1)))
  const files = Array.from({ length: 300 }, () => several(400, line))
  const repo = Repo.make()
  files.forEach((lines, at) => repo.write(`f${at}`, lines.join('\n')))
  repo.sh('ci')
  files.forEach((lines, at) =>
    repo.write(`f${at}`, rewritten(lines.toSpliced(below(200), below(60))).join('\n')),
  )
  const { result, reasons } = await traced(() => counted(repo))
  expect(reasons).not.toContain('lineCounts')
  expect(new Map(result)).toEqual(numstat(repo))
  expect(numstat(repo, '--patience')).not.toEqual(numstat(repo))
})
