// Random histories, and git as the oracle for the calls that read them.
import { expect } from 'vitest'
import { gitIsAtLeast } from './repo'

/** A script that moves a new repository's refs into another folder, kept in `format`. */
const refsElsewhere = (format) =>
  `rm -rf .git; mkdir ~/refs; (export GIT_REFERENCE_BACKEND=${format}://$HOME/refs; git init -q)`

/** The ways in which this git can keep refs. */
export const REF_STORAGES = [
  { storage: 'files', init: '', before: '' },
  ...(gitIsAtLeast(45) ? [{ storage: 'reftable', init: '--ref-format=reftable', before: '' }] : []),
  ...(gitIsAtLeast(54) && process.platform !== 'win32' ? ['files', 'reftable'] : []).map((format) => ({
    storage: `${format} in another folder`,
    init: '',
    before: refsElsewhere(format),
  })),
]

export function fastImport(repo, stream) {
  const { status, stderr } = repo.pipe(Buffer.from(stream, 'latin1'), 'fast-import', '--quiet', '--force')
  expect(status, String(stderr)).toBe(0)
}

const data = (text) => `data ${text.length}\n${text}\n`

/** `count` commits in a line on `branch`, after `from` if that is given. */
export const straightLine = (branch, count, from = '') =>
  Array.from({ length: count }, (_, nth) => {
    const start = `commit refs/heads/${branch}\ncommitter T <t@example.invalid> ${2e9 + nth} +0000\n`
    return `${start}${data(`${branch} ${nth}`)}${from && nth === 0 ? `from ${from}\n` : ''}`
  }).join('')

export const CLOCKS = {
  steady: (nth) => 1000 + nth,
  coarse: (nth) => 1000 + (nth >> 3),
  stopped: () => 1000,
  'sometimes wrong': (nth, random) => 1000 + nth + (random.below(12) ? 0 : random.below(200) - 100),
  'wrong for a while': (nth) => (nth % 25 < 15 ? 1000 : 100) + nth,
  random: (_, random) => 1000 + random.below(50),
}

const AUTHORS = [
  'Ann <ann@x.invalid>',
  'ANN <Ann@X.invalid>',
  'Bo B. <bo@x.invalid>',
  'Zo\xc3\xab <>',
  '<c@x.invalid>',
]
const LINES = [
  'fix',
  'fix it  ',
  '',
  '',
  ' \t',
  '  indented',
  'a.*b',
  'caf\xc3\xa9',
  'crlf\r',
  '\f',
  'author x',
]
export const PATHS = ['a', 'a.b', 'a/b', 'a/b/c', 'a0', 'd/e', 'd/f', 'g']

/** A stream for fast-import in which commit `nth` is the tip of the branch `c<nth>`. */
export function randomHistory(random, count, clock) {
  const change = () => {
    const path = random.pick(PATHS)
    const mode = random.pick(['100644', '100644', '100755', '120000', ''])
    return mode ? `M ${mode} inline ${path}\n${data(`${random.below(3)}`)}` : `D ${path}\n`
  }
  const commit = (_, nth) => {
    const parentCount = nth === 0 ? 0 : random.pick([random.below(4), 1, 1, 1, 1, 1, 2, 2])
    const parents = new Set(Array.from({ length: parentCount }, () => nth - random.below(Math.min(nth, 6))))
    return [
      `commit refs/heads/c${nth}\nmark :${nth + 1}\n`,
      `author ${random.pick(AUTHORS)} ${nth} -0730\n`,
      `committer C <c@x.invalid> ${clock(nth, random)} +0100\n`,
      random.below(10) ? '' : 'encoding ISO-8859-1\n',
      data(random.several(6, () => random.pick(LINES)).join('\n')),
      ...Array.from(parents, (mark, at) => `${at ? 'merge' : 'from'} :${mark}\n`),
      ...random.several(3, change),
    ].join('')
  }
  return Array.from({ length: count }, commit).join('')
}

/** Git's output without its last newline, or undefined if git fails. */
export function answerOf(repo, ...args) {
  const { status, stdout } = repo.pipe('', ...args)
  return status === 0 ? String(stdout).replace(/\n$/, '') : undefined
}

/** The entries that `log` must give for these arguments of `git log`. */
export function logOf(repo, ...args) {
  const output = repo.git('log', '-z', '--format=%H%x01%P%x01%s%x01%b%x01%aN%x01%aE%x01%at', ...args, '--')
  return String(output)
    .split('\0')
    .slice(0, -1)
    .map((record) => {
      const [id, parents, subject, body, name, email, seconds] = record.split('\x01')
      const authoredAt = new Date(seconds * 1000).toISOString()
      return {
        id,
        parents: parents.match(/\w+/g) ?? [],
        subject,
        body: body.trimEnd(),
        author: { name, email },
        authoredAt,
      }
    })
}

export function branchesOf(repo, kind) {
  const format =
    '--format=%(refname:lstrip=2) %(objectname) %(upstream:lstrip=2) %(symref) %(committerdate:unix)'
  return answerOf(repo, 'for-each-ref', format, `refs/${kind}/`)
    .split('\n')
    .map((line) => line.split(' '))
    .filter(([name, , , target]) => name && !(target && kind === 'remotes'))
    .map(([name, commit, upstream, , seconds]) => ({
      name,
      commit,
      committedAt: new Date(seconds * 1000).toISOString(),
      ...(upstream && { upstream }),
    }))
}
