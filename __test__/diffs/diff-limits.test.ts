// Diffs of files that are large, repetitive or out of reach.
import { describe, expect, test } from 'vitest'
import { summary } from '../support/diffs'
import { needs } from '../support/needs'
import { opening, rejection, resultOf, spyGit, unprivileged } from '../support/processes'
import { seeded } from '../support/random'
import { Repo } from '../support/repo'

const COMMIT = 'git -c core.compression=1 add -A; git commit -qm c'

/** A file of a few distinct lines, and then another such in its place. */
function rewritten(length) {
  const { pick } = seeded(1)
  const text = () => Array.from({ length }, () => pick(['a\n', 'b\n', 'c\n'])).join('')
  const repo = Repo.make()
  repo.write('f', text())
  repo.sh(COMMIT)
  repo.write('f', text())
  return repo
}

test('a long edit starts no git', async () => {
  needs('localDisk')
  const git = spyGit()
  const handle = await rewritten(3000).open({ gitPath: git.gitPath })
  await handle.status()
  git.reset()
  expect(await handle.diff({ patch: true })).toHaveLength(1)
  expect(git.calls()).toEqual([])
})

test('two edits in a long file of few distinct lines are two hunks', async () => {
  const lines = Array.from(
    { length: 400_000 },
    (_, at) => ['cat\n', 'dog\n', 'bird\n'][((at * at) >>> 3) % 3],
  )
  const repo = Repo.make()
  repo.write('f', lines.join(''))
  repo.sh(COMMIT)
  repo.write('f', lines.with(5, 'fish\n').with(-5, 'fish\n').join(''))
  const [{ patch, hunks }] = await (await repo.open()).diff({ patch: true, hunks: true })
  expect([patch, hunks.length]).toEqual([String(repo.git('diff')), 2])
})

test('a timeout and closing stop a comparison', async () => {
  const handle = await rewritten(2_000_000).open()
  expect((await rejection(handle.diff({ timeoutMs: 200 }))).code).toBe('TIMEOUT')
  const closed = rejection(handle.status({ lineCounts: true }))
  await handle.close()
  expect((await closed).code).toBe('CLOSED')
})

test('a file with too many lines has counts and no patch, or fails the diff if too many differ', async () => {
  const repo = Repo.make()
  const lines = '\n'.repeat(2 ** 24 + 1)
  repo.write('f', lines)
  repo.sh(`${COMMIT}; echo 1 >> f`)
  const handle = await repo.open()
  expect(await handle.diff({ patch: true })).toEqual([
    { path: 'f', event: 'change', lines: { added: 1, removed: 0 }, tooLarge: true },
  ])
  repo.write('f', `1${lines}1`)
  expect(await rejection(handle.diff())).toMatchObject({ code: 'OUTPUT_LIMIT', path: 'f' })
})

test.each([
  ['many short lines', 1, () => '0\n'.repeat(15e6), { hunks: true, ignoreWhitespace: true }],
  ['one huge line', 1, () => '\x01'.repeat(60e6), { patch: true, maxPatchBytes: 1e9 }],
  ['many large files', 12, (at) => `${'x'.repeat(999)}${at}\n`.repeat(25e3), { patch: true }],
])(
  'the host outlives a diff of %s with little memory',
  { timeout: 120_000 },
  async (_, count, text, options) => {
    needs('linux')
    const repo = Repo.make()
    const write = (edit) => Array.from({ length: count }, (__, at) => repo.write(`f${at}`, edit(text(at))))
    write((old) => old)
    repo.sh(COMMIT)
    write((old) => `1${old}1`)
    const body = `return ${opening(repo.dir)}.diff(${JSON.stringify(options)}).then((all) => all.length, String)`
    const outcome = await resultOf(body, ['bash', '-c', 'ulimit -c 0 -d 600000; exec "$@"', '-'])
    expect(String(outcome)).toMatch(new RegExp(`^${count}$|memory`))
  },
)

test('a renamed file is paired though eight larger deleted files have its lines too', async () => {
  const repo =
    Repo.make(`for n in $(seq 8); do { seq 20; seq -f "$n %g" 300; } > big$n; done; seq 20 > small; ci
    rm big*; mv small tiny; echo 21 >> tiny`)
  expect(summary(await (await repo.open()).diff())).toContain('change small -> tiny +1 -0')
})

describe('what cannot be read', () => {
  const START = `mkdir s; echo 1 | tee a s/a > a.up; echo '*.up filter=up' > .gitattributes
    git config --global filter.up.clean 'tr a-z A-Z'; ci`
  const outcomes = (repo, locked, diff) =>
    unprivileged(`const repo = ${opening(repo.dir)}, store = await repo.checkpoints(), { id } = await store.create()
      process.chdir(${JSON.stringify(repo.dir)})
      for (const file of ['a', 'a.up', 's/a', 'new']) fs.appendFileSync(file, 'more')
      fs.chmodSync('${locked}', 0)
      const outcome = (options) => ${diff}.then((all) => all.length, ({ code, path }) => [code, path])
      try { return [await outcome({}), await outcome({ paths: ['a'] })] } finally { fs.chmodSync('${locked}', 0o755) }`)

  test.each(
    ['repo.diff(options)', 'store.diff(id, options)'].flatMap((diff) =>
      ['s', 's/a', 'a.up', 'new'].map((locked) => [diff, locked]),
    ),
  )('fails %s and is named, unless it is not selected: %s', async (diff, locked) => {
    const repo = Repo.make(START)
    expect(await outcomes(repo, locked, diff)).toEqual([
      ['IO', expect.stringContaining(repo.path(locked))],
      1,
    ])
  })

  test('does not fail the diff of a checkpoint that left it out too', async () => {
    const repo = Repo.make(`${START}; mkdir locked; touch locked/f; chmod 0 locked`)
    expect(await outcomes(repo, 'locked', 'store.diff(id, options)')).toEqual([4, 1])
  })
})
