import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { join, posix } from 'node:path'
import { open } from 'gitkeel'
import ignore from 'ignore'
import { compare, timed } from './measure.mjs'

/**
 * The `ignore` package knows one list, so each file's rules get one of their own, asked from the deepest up.
 * @param {[directory: string, rules: string][]} files
 * @returns {(path: string) => boolean}
 */
function nestedIgnore(files) {
  const lists = new Map(
    files.map(([directory, rules]) => [directory, ignore({ ignorecase: false }).add(rules)]),
  )
  return (path) => {
    for (let end = path.length; end > 0;) {
      end = path.lastIndexOf('/', end - 1)
      const verdict = lists.get(end < 0 ? '.' : path.slice(0, end))?.test(path.slice(end + 1))
      if (verdict?.ignored || verdict?.unignored) return verdict.ignored
    }
    return false
  }
}

/** @param {import('./fixture.mjs').Fixture} fixture */
export async function ignoring(fixture) {
  // A file's name as a build would vary it. Tracked paths alone would never be ignored.
  const paths = fixture.files.map((path, at) => (at % 2 ? path : path.replace(/\.(c|txt)$/, '.o')))
  /** @type {[string, string][]} */
  const files = fixture
    .git('ls-files', '-z', '--cached', '--others', ':(glob)**/.gitignore')
    .split('\0')
    .filter(Boolean)
    .map((path) => [posix.dirname(path), readFileSync(join(fixture.dir, path), 'utf8')])
  const repository = await open(fixture.dir)
  const matcher = await repository.ignoreMatcher()

  // Made anew each round, or the package would answer from its cache of results.
  let [nested, topOnly] = [nestedIgnore([]), ignore()]
  const peers = {
    '`ignore`, all rules': timed(
      () => paths.filter((path) => !nested(path)),
      () => (nested = nestedIgnore(files)),
    ),
    '`ignore`, top-level rules only': timed(
      () => topOnly.filter(paths),
      () => (topOnly = ignore({ ignorecase: false }).add(new Map(files).get('.') ?? '')),
    ),
  }
  await compare(
    '`filter` over every path',
    timed(() => matcher.filter(paths)),
    peers,
    { rounds: 11 },
  )
  assert.deepEqual(
    matcher.filter(paths),
    paths.filter((path) => !nested(path)),
  )
  await compare(
    '`ignoreMatcher`, to make one',
    timed(() => repository.ignoreMatcher()),
    { execFile: timed(() => fixture.shell('status', '--porcelain=v1')) },
    { rounds: 5 },
  )
  await repository.close()
}
