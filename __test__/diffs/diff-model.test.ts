// Random texts and random renames, with git as the oracle. `DIFF_SEEDS=50` runs more of them.
import { renameSync, rmSync } from 'node:fs'
import { expect, test } from 'vitest'
import { patchOf } from '../support/diffs'
import { has } from '../support/needs'
import { seeded } from '../support/random'
import { Repo } from '../support/repo'
import { traced } from '../support/trace'

const SEEDS = Array.from({ length: Number(process.env.DIFF_SEEDS ?? 2) }, (_, at) => at + 1)

const numstatOf = (files) =>
  files.map(({ path, lines }) => `${lines.added ?? '-'}\t${lines.removed ?? '-'}\t${path}`)

/** Commits the first text of each pair, and leaves the second in the work tree. */
function withEdits(pairs) {
  const repo = Repo.make()
  const write = (side) => pairs.forEach((pair, at) => repo.write(`f${1000 + at}`, pair[side]))
  write(0)
  repo.sh('ci')
  write(1)
  return repo
}

/** Ways to make a line: code with its blank lines and braces, a few distinct lines, and mostly distinct ones. */
const lineMakers = ({ below, pick }) => [
  () => pick(['', '', ' ', '\t', '  ', '    ']) + pick(['', '', '}', 'if {', 'end', `call ${below(300)}`]),
  () => pick(['cat', 'dog', 'bird']),
  () => (below(40) ? '' : 'x'),
  () => `${below(200)}`,
  () => (below(4) ? `${below(1e6)}` : pick(['', '}'])),
]

/** A text of `length` lines, and the same after `edits` replacements, repeats and moves of up to `span` lines. */
function editedText(random, line, { length, edits, span }) {
  const { below, pick } = random
  const old = Array.from({ length }, line)
  const lines = [...old]
  for (let edit = 0; edit < edits; edit++) {
    const at = below(lines.length + 1)
    pick([
      () => lines.splice(at, below(span), ...Array.from({ length: below(span) }, line)),
      () => lines.splice(at, 0, ...lines.slice(at, at + below(span))),
      () => lines.splice(below(lines.length + 1), 0, ...lines.splice(at, below(span))),
    ])()
  }
  return [old, lines].map((text) => text.join('\n') + (below(8) ? '\n' : ''))
}

async function expectGitsDiff(repo) {
  const handle = await repo.open()
  const numstat = repo.lines('git diff --numstat')
  expect(numstatOf(await handle.diff())).toEqual(numstat)
  const { result, reasons } = await traced(() => handle.status({ lineCounts: true }))
  expect(numstatOf(result.entries)).toEqual(numstat)
  expect(reasons.includes('lineCounts')).toBe(!has.localDisk)
  const patches = String(repo.git('diff', '--abbrev=7')).split(/^(?=diff --git)/m)
  // A difference in so long a text would take minutes to print.
  const differing = (await handle.diff({ patch: true })).filter(({ patch }, at) => patch !== patches[at])
  expect(differing.map(({ path }) => path)).toEqual([])
}

test.each(SEEDS)('the counts and the hunks of short edits are git’s, seed %i', async (seed) => {
  const random = seeded(seed)
  const { below, pick } = random
  const shape = () => ({ length: below(pick([8, 60, 600])), edits: 1 + below(8), span: pick([3, 12, 250]) })
  await expectGitsDiff(
    withEdits(Array.from({ length: 300 }, () => editedText(random, pick(lineMakers(random)), shape()))),
  )
})

test.each(SEEDS)('so are those of edits so long that git cuts its search short, seed %i', async (seed) => {
  const random = seeded(seed)
  const makers = lineMakers(random)
  const repo = withEdits([
    ...makers.map((line) => editedText(random, line, { length: 3000, edits: 60, span: 150 })),
    // Only in a text this long does git search far enough to stop at a run of equal lines.
    editedText(random, makers[3], { length: 40_000, edits: 500, span: 12 }),
  ])
  await expectGitsDiff(repo)
  expect(repo.lines('git diff --numstat --minimal')).not.toEqual(repo.lines('git diff --numstat'))
})

test.each(SEEDS)('ignoreWhitespace counts as git does, seed %i', async (seed) => {
  const random = seeded(seed)
  const line = () => random.several(3, () => random.pick([' ', '\t', '\r', '\f', 'a', 'b'])).join('')
  const pair = () => editedText(random, line, { length: 40, edits: 5, span: 6 }).map((text) => `${text}\n`)
  const repo = withEdits(Array.from({ length: 100 }, pair))
  const expected = repo.lines('git diff --numstat -w').filter((counts) => !counts.startsWith('0\t0'))
  expect(numstatOf(await (await repo.open()).diff({ ignoreWhitespace: true }))).toEqual(expected)
})

test.each(SEEDS)('renames are git’s in a diff, a status and its line counts, seed %i', async (seed) => {
  const { below, pick, several } = seeded(seed)
  const line = () => `${'line '.repeat(pick([1, 1, 20]))}${below(500)}${pick(['\n', '\n', '\r\n'])}`
  // Files of one family are alike or identical, so that many scores are tied.
  const families = Array.from({ length: 12 }, () => several(14, line))
  const content = () => {
    const lines = pick(families).map((kept) => (below(9) ? kept : pick([line(), 'other\n', ''])))
    return pick(['', '', '', '', '', '\0']) + lines.join('') + pick(['', '', '', 'no newline'])
  }
  const name = () => `${below(30)}/${pick(['index', `${below(60)}`, `${below(60)}.lock`])}`
  const repo = Repo.make(`echo '1*.lock -diff' > .git/info/attributes`)
  const old = [...new Set(Array.from({ length: 120 }, () => `old${name()}`))]
  for (const path of old) repo.write(path, below(20) ? content() : '')
  repo.sh('ci')
  for (const path of old.filter(() => below(6))) {
    const target = `${pick(['new', 'renamed'])}${below(2) ? name() : path}`
    repo.write(target, content())
    if (below(4)) rmSync(repo.path(path))
    else renameSync(repo.path(path), repo.path(target))
  }
  const handle = await repo.open()
  const renamesIn = (patch) => patch.match(/^(similarity index|rename from|rename to) .*/gm)
  const unstaged = renamesIn(patchOf(await handle.diff({ patch: true })))
  repo.sh('git add -A')
  expect(unstaged).toEqual(renamesIn(String(repo.git('diff', '--cached'))))

  for (const setting of ['diff.renameLimit 0', 'status.renameLimit 3', 'diff.renameLimit 3']) {
    repo.sh(`git config ${setting}`)
    expect((await handle.status({ details: true })).entries, setting).toEqual(repo.entries())
    const { result, reasons } = await traced(() => handle.status({ lineCounts: true }))
    const byGit = await repo.open({ env: { GIT_CONFIG_PARAMETERS: "'core.bigFileThreshold=512m'" } })
    expect(result, setting).toEqual(await byGit.status({ lineCounts: true }))
    // Git 2.43 changed how it scores a last line, so there such files are left to it.
    const mayAskGit = !has.localDisk || repo.sh('git version').includes(' 2.43.')
    const allowed = mayAskGit ? ['unwatched', 'objects', 'renames', 'lineCounts'] : ['unwatched']
    expect(reasons.filter((reason) => !allowed.includes(reason))).toEqual([])
  }
})
