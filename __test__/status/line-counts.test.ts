import { existsSync } from 'node:fs'
import { status } from 'gitkeel'
import { describe, expect, test } from 'vitest'
import { patchOf } from '../support/diffs'
import { enableLfs, TRACK_LFS } from '../support/faults'
import { has, needs, where } from '../support/needs'
import { opening, script, spyGit, unprivileged } from '../support/processes'
import { seeded } from '../support/random'
import { CONFLICTS, DIVERGED, Repo, sandbox, withSubmodule } from '../support/repo'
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
    `printf '*.lock -diff\\n*.x filter=head' > .gitattributes; git config --global filter.head.clean 'head -2'; ci; seq 5 | tee a.lock a.x`,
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

/** Expects git's counts and entries, and returns why git was asked for either. */
async function expectGitsCounts(repo, options = {}) {
  const handle = await repo.open(options)
  const { result, reasons } = await traced(() => handle.status({ lineCounts: true, details: true }))
  expect(result.entries.map((entry) => ({ ...entry, lines: undefined }))).toEqual(repo.entries())
  const theirs = numstat(repo)
  const ours = result.entries.map(({ path, lines }) => [path, lines])
  expect(ours).toEqual(ours.map(([path]) => [path, theirs.get(path) ?? NONE]))
  return reasons.filter((reason) => ['lineCounts', 'renames', 'conversion'].includes(reason))
}

describe.runIf(has.localDisk)('in process', () => {
  test.each([
    ['a staged move', 'git mv a moved'],
    ['a staged move of a binary file', 'git mv binary moved'],
    ['a staged move with edits', 'git mv a moved; echo 1 >> moved; git add moved; echo 2 >> moved'],
    ['a deletion beside an addition', 'git rm -q a; echo other > new; git add new'],
    ['a deletion that pairs with a staged copy', 'cp a copy; git add copy; git rm -q a'],
    [
      'an addition that was deleted again',
      'echo 1 | tee new > intended; git add new; git add -N intended; rm new intended',
    ],
    ['a deletion that is marked for adding again', 'git rm -q --cached a; echo 1 >> a; git add -N a'],
    ['a change of type', where('symlinks', 'rm a; ln -s binary a')],
    ['a binary file with a new mode', where('modes', 'chmod +x binary')],
    ['a long edit', 'seq 2000 > long; ci; { seq 1001 2000; seq 1000; } > long'],
    ['a conflict', `${DIVERGED}; git merge other || true`],
  ])('%s is counted with no git', async (_, recipe) => {
    const repo = Repo.make(`seq 100 130 > a; printf '\\0old' > binary; ci; ${recipe}`)
    const git = spyGit()
    const handle = await repo.open({ gitPath: git.gitPath })
    await handle.hasChanges()
    git.reset()
    await handle.status({ lineCounts: true })
    expect(git.calls()).toEqual([])
    expect(await expectGitsCounts(repo)).toEqual([])
  })

  test.each([
    ['moved', 'cd sub; ci', []],
    ['edited', 'echo 2 > sub/f', []],
    ['moved and staged', '(cd sub; ci); git add sub; echo 2 > sub/f', []],
    ['moved twice', '(cd sub; ci); git add sub; cd sub; ci', []],
    ['renamed', 'git mv sub other', []],
    ['removed', 'git rm -q sub', []],
    ['moved back', '(cd sub; ci); git add sub; cd sub; git checkout -q HEAD~; echo 2 > f', ['lineCounts']],
    [
      'hidden',
      '(cd sub; ci); git add sub; git config -f .gitmodules submodule.sub.ignore all',
      ['lineCounts'],
    ],
  ])('a submodule that is %s', async (_, recipe, reasons) => {
    expect(await expectGitsCounts(withSubmodule(recipe))).toEqual(reasons)
  })

  test.runIf(has.lfs).each([
    ['edited', 'seq 9999 > a.bin', []],
    ['edited within its size', 'sed -i s/1/2/ a.bin; touch -d 2020-01-01 a.bin', []],
    ['touched', 'touch -d 2020-01-01 a.bin', []],
    ['new, blank or empty', 'seq 5 > b.bin; echo > blank.bin; : > a.bin', []],
    ['moved', 'git mv a.bin b.bin', []],
    ['a pointer', 'git show :a.bin > b.bin', []],
    ['an unusual pointer', '{ git show :a.bin; echo; } > b.bin', ['lineCounts']],
    [
      'under another program',
      'git config filter.lfs.process "env git-lfs filter-process"; seq 5 > a.bin',
      ['lineCounts'],
    ],
  ])('an LFS file that is %s', async (_, recipe, reasons) => {
    enableLfs()
    const repo = Repo.make(`${TRACK_LFS}; seq 999 > a.bin; ci; ${recipe}`)
    const git = spyGit()
    const diffs = await (await repo.open({ gitPath: git.gitPath })).diff({ patch: true })
    expect(git.count('diff-index')).toBe(reasons.length)
    expect(
      (await expectGitsCounts(repo)).filter((reason) => reasons.length === 0 || reason === 'lineCounts'),
    ).toEqual(reasons)
    expect(patchOf(diffs).trim()).toBe(repo.sh('git diff HEAD'))
  })

  test.runIf(has.lfs)('an LFS filter that is not trusted makes no pointer', async () => {
    const repo = Repo.make(`git lfs install --local; ${TRACK_LFS}; ci; seq 9 > a.bin`)
    expect(await counted(repo)).toEqual([['a.bin', { added: 3, removed: 0 }]])
    expect(await counted(repo, { trusted: false })).toEqual([['a.bin', { added: 9, removed: 0 }]])
  })

  test('counts are remembered, except for a fresh status', async () => {
    const repo = Repo.make('seq 30 > a; ci; git mv a b; echo x >> b')
    const handle = await repo.open()
    const filesRead = async (fresh) =>
      (await traced(() => handle.status({ lineCounts: true, fresh }))).filesRead
    await expect.poll(() => filesRead(false)).toBe(0)
    expect(await filesRead(true)).toBeGreaterThan(0)
  })
})

test('covers a staged change in a collapsed directory of a sparse index', async () => {
  const repo =
    Repo.make(`mkdir in out; echo 1 > in/a; seq 20 | tee out/a > out/b; ci; git rm -q out/a; seq 50 60 > out/n
    echo 21 >> out/b; ci; git sparse-checkout set --sparse-index in; git reset -q --soft HEAD~`)
  expect(await counted(repo)).toEqual([
    ['out/a', { added: 0, removed: 20 }],
    ['out/b', { added: 1, removed: 0 }],
    ['out/n', { added: 11, removed: 0 }],
  ])
})

test.each([
  ['in process', 2, ''],
  ['by git', 2, 'git config diff.algorithm patience'],
  ['by git, past its command line', 1100, 'git config diff.algorithm patience'],
])('an unreadable file has no lines, and the others are counted %s', async (_, count, setting) => {
  const repo =
    Repo.make(`touch a $(seq -f f%g ${count}); ci; for f in a f* new; do echo x > $f; done; chmod 0 a new
    ${setting}`)
  const { entries, lines } = await unprivileged(`return ${opening(repo.dir)}.status({ lineCounts: true })`)
  expect(entries.filter((entry) => !entry.lines).map(({ path }) => path)).toEqual(['a', 'new'])
  expect(lines).toEqual({ added: count, removed: 0 })
})

test('a renamed binary file that now holds the text of another counts the lines of that text', async () => {
  const repo = Repo.make(`printf '\\0' > old; seq 20 > t; ci; git mv old new; git rm -q t; seq 25 > new`)
  expect((await status(repo.dir, { lineCounts: true })).lines).toEqual({ added: 5, removed: 0 })
})

test('a new file is filtered by attributes that only the index still has', async () => {
  const repo =
    Repo.make(`git config --global filter.head.clean 'head -2'; mkdir d; echo '*.x filter=head' > d/.gitattributes
    ci; rm d/.gitattributes; seq 5 > d/new.x`)
  const handle = await repo.open()
  const counts = ({ path, lines }) => [path, lines]
  const [listed, diffs] = [(await handle.status({ lineCounts: true })).entries, await handle.diff()]
  const expected = [...numstat(repo)]
  expect([listed.map(counts), diffs.map(counts)]).toEqual([expected, expected])
})

test('a move counts no lines if git takes the file for unchanged', async () => {
  const old = 'touch -t 200101010000 new'
  const repo = Repo.make(`git config core.trustCtime false; seq 3 > old; ci; mv old new; ${old}
    git add new; seq 4 6 > new; ${old}`)
  expect((await status(repo.dir, { lineCounts: true })).lines).toEqual(numstat(repo).get('new'))
})
