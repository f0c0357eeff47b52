import { createIgnoreMatcher, DEFAULT_IGNORED_FOLDERS, DEFAULT_IGNORED_PATTERNS, pathBytes } from 'gitkeel'
import { describe, expect, test } from 'vitest'
import { where } from '../support/needs'
import { seeded } from '../support/random'
import { native, Repo, sandbox, withSubmodule } from '../support/repo'

const invalidArgument = expect.objectContaining({ code: 'INVALID_ARGUMENT' })

describe('createIgnoreMatcher', () => {
  const { ignores } = createIgnoreMatcher()

  test('ignores each default folder at any depth', () => {
    expect([DEFAULT_IGNORED_FOLDERS.length, DEFAULT_IGNORED_PATTERNS.length]).toEqual([29, 13])
    const paths = DEFAULT_IGNORED_FOLDERS.map((name) => name.replace('*', 'pkg')).flatMap((name) => [
      name,
      `${name}/`,
      `a/${name}/b/c`,
    ])
    expect(createIgnoreMatcher().filter(paths)).toEqual([])
  })

  test.each(
    'a.swp d/a.swo a.pyc d/.DS_Store Thumbs.db a.log a.pid a.seed logs/a d/coverage/e/f tmp/a d/temp/a .nyc_output/a'.split(
      ' ',
    ),
  )('ignores %s by default', (path) =>
    expect([ignores(path), createIgnoreMatcher({ defaults: false }).ignores(path)]).toEqual([true, false]),
  )

  test.each(['src/a.ts', 'builder/a', 'a.logs', 'logs', 'src/tmp.ts', 'Build/a', '.', 'dist/../a'])(
    'keeps %s',
    (path) => {
      expect(ignores(path)).toBe(false)
    },
  )

  test('checks the whitelist, then folders, then patterns', () => {
    const matcher = createIgnoreMatcher({
      whitelist: ['dist/keep/', '*.env'],
      folders: ['gen'],
      patterns: ['*.bak', '!ok.log', '!gen/x', 'cache/'],
    })
    expect(
      [
        'dist/keep/a.log',
        'node_modules/a.env',
        'dist/a.bak',
        'gen/x',
        'a.bak',
        'ok.log',
        'cache/',
        'cache',
      ].map(matcher.explain),
    ).toStrictEqual([
      { ignored: false, pattern: 'dist/keep/', source: 'whitelist' },
      { ignored: false, pattern: '*.env', source: 'whitelist' },
      { ignored: true, pattern: 'dist', source: 'folders' },
      { ignored: true, pattern: 'gen', source: 'folders' },
      { ignored: true, pattern: '*.bak', source: 'patterns' },
      { ignored: false, pattern: '!ok.log', source: 'patterns' },
      { ignored: true, pattern: 'cache/', source: 'patterns' },
      undefined,
    ])
  })

  test('filter returns the paths as they were given', () => {
    expect(createIgnoreMatcher().filter(['./b', 'a.log', 'a\udce9', './b'])).toEqual([
      './b',
      'a\udce9',
      './b',
    ])
  })

  test.each([
    () => ignores('/absolute'),
    () => ignores('../up'),
    () => ignores(undefined),
    () => createIgnoreMatcher().filter('a'),
    () => createIgnoreMatcher().filter(['a', 5]),
    () => createIgnoreMatcher().filter(['a\0b']),
    () => createIgnoreMatcher().filter(['a', '/b']),
    () => createIgnoreMatcher({ patterns: '*.o' }),
    () => createIgnoreMatcher({ folders: ['a/b'] }),
  ])('%s is INVALID_ARGUMENT', (call) => {
    expect(call).toThrow(invalidArgument)
  })
})

describe('repo.ignoreMatcher', () => {
  const matcherOf = async (repo, options?) => (await repo.open()).ignoreMatcher(options)

  /** Compares verdict, file, line and pattern with `git check-ignore`. Returns how many paths git ignores. */
  async function expectGitsVerdicts(repo, paths) {
    const input = Buffer.concat(paths.flatMap((path) => [pathBytes(path), Buffer.of(0)]))
    const fields = repo
      .pipe(input, 'check-ignore', '-z', '-v', '-n', '--stdin')
      .stdout.toString('latin1')
      .split('\0')
    const theirs = paths.map((path, at) => {
      const [source, line, pattern] = fields.slice(at * 4)
      return [path, source, line, pattern, pattern !== '' && !pattern.startsWith('!')]
    })
    const matcher = await matcherOf(repo)
    const ours = paths.map((path) => {
      const { source = '', line = '', pattern = '' } = matcher.explain(path) ?? {}
      return [
        path,
        ...[source, String(line), pattern].map((text) => pathBytes(text).toString('latin1')),
        matcher.ignores(path),
      ]
    })
    expect(ours).toEqual(theirs)
    const kept = theirs.filter((row) => !row[4]).map(([path]) => path)
    expect(matcher.filter(paths)).toEqual(kept)
    return paths.length - kept.length
  }

  test('agrees with git on the known traps', async () => {
    const repo =
      Repo.make(`mkdir -p bin/www tools .jj built link; echo '/*' > .jj/.gitignore; echo '*' > all; ${where('symlinks', 'ln -s ../all link/.gitignore')}
      printf '%s\\n' 'bin/*' '!bin/www/*' '*.log' '!keep.log' '*.{js,ts}' cache/ built/ 'tools**/x' > .gitignore
      ${where('symlinks', 'ln -s tools cache')}; touch t.log; git add -f t.log`)
    const paths = 'bin/www/i.html .jj/s x.log keep.log t.log a.js cache built link/a toolsx tools/a/x'.split(
      ' ',
    )
    expect(await expectGitsVerdicts(repo, paths)).toBeGreaterThanOrEqual(4)
  })

  test.each([
    ['CRLF', 'a\r\nb/\r\n!c\r\nd\r'],
    ['a BOM', '\ufeffa\nd'],
    ['trailing spaces', 'a  \nd\\ \n\t\nb\\\\ '],
    ['Latin-1', Buffer.from('\xe9\n#\xff\na', 'latin1')],
    ['UTF-16', Buffer.from('\ufeffa\r\nd\r\n', 'utf16le')],
    ['CR alone', 'a\rd\r'],
  ])('reads a file with %s as git does', async (_, content) => {
    const repo = Repo.make()
    repo.write('.gitignore', content)
    await expectGitsVerdicts(repo, [
      'a',
      'a ',
      'b/x',
      'b\\',
      'c',
      'd',
      'd ',
      '\t',
      '\udce9',
      '\udcff\udcfea',
      'a\rd',
    ])
  })

  test('reads the rules that a sparse checkout leaves out', async () => {
    const repo = Repo.make(
      `mkdir in out; touch in/a; echo '*.o' > out/.gitignore; ci; git sparse-checkout set in`,
    )
    expect(await expectGitsVerdicts(repo, ['out/a.o', 'in/a.o'])).toBe(1)
  })

  const NAMES = [
    'a',
    'b',
    'A',
    'ab',
    'aB',
    'a.o',
    'b.O',
    '1',
    ' ',
    'a ',
    '!a',
    '#a',
    '-',
    ']',
    '^',
    'é',
    '\udce9',
    '{a}',
    '\t',
  ]
  const PIECES = [
    ...NAMES,
    ...NAMES.slice(0, 5),
    ...String.raw`/ / / * * * ** **/ /** ? \a \A \! \# \/ \ [ab] [!a] [^b] [a-c] [A-Z] [A] [b-a] []a] [a-] [\]-a] [[:upper:]] [[:digit:][:space:]] [[:no:]] [[:a] [é] [ *.o`.split(
      ' ',
    ),
    '\\ ',
  ]

  test.each(Array.from({ length: Number(process.env.IGNORE_SEEDS ?? 60) }, (_, seed) => seed + 1))(
    'agrees with git on random rules, seed %i',
    async (seed) => {
      const { below, pick, several } = seeded(seed)
      const repo = Repo.make(
        `git config core.ignoreCase ${seed % 3 === 0}; git config core.excludesFile '~/global'`,
      )
      const directories = several(8, () => several(3, () => pick(NAMES.slice(0, 5))).join('/'))
      const rule = () =>
        pick(['', '', '!']) +
        several(below(3) ? 2 : 5, () => pick(PIECES)).join('') +
        pick(['', '', '', '/', ' '])
      for (const file of [
        '.gitignore',
        '.git/info/exclude',
        '../global',
        ...directories.map((directory) => `${directory}/.gitignore`),
      ]) {
        repo.write(file, pathBytes(pick(['', '\ufeff']) + several(10, rule).join(pick(['\n', '\r\n']))))
      }
      const tracked = several(3, () => `${pick(directories)}/${pick(['a.o', '1'])}`)
      for (const path of tracked) repo.write(path)
      repo.git('add', '-f', '--', ...tracked)
      const randomPath = () => pick(['', `${pick(directories)}/`]) + several(3, () => pick(NAMES)).join('/')
      await expectGitsVerdicts(repo, [...tracked, ...directories, ...Array.from({ length: 250 }, randomPath)])
    },
  )

  test("options add to git's rules, the whitelist overrides them, and a tracked file is never ignored", async () => {
    const repo = Repo.make(`mkdir dist; touch dist/tracked.log; ci; printf '*.o\\n!kept.md' > .gitignore`)
    const paths = ['a.o', 'wanted.o', 'kept.md', 'dist/', 'dist/new', 'dist/tracked.log', 'a.log']
    expect((await matcherOf(repo)).filter(paths)).toEqual(paths.slice(2))
    const matcher = await matcherOf(repo, { defaults: true, whitelist: ['wanted.o'], patterns: ['*.md'] })
    expect(matcher.filter(paths)).toEqual(['wanted.o', 'dist/', 'dist/tracked.log'])
  })

  test('keeps the rules that it was made with', async () => {
    const repo = Repo.make('echo a > .gitignore')
    const handle = await repo.open()
    const earlier = await handle.ignoreMatcher()
    repo.write('.gitignore', 'b')
    expect([earlier, await handle.ignoreMatcher()].map((matcher) => matcher.filter(['a', 'b']))).toEqual([
      ['b'],
      ['a'],
    ])
  })

  test("applies none of git's rules inside a submodule", async () => {
    expect((await matcherOf(withSubmodule('echo f > .gitignore'))).filter(['f', 'sub/f'])).toEqual(['sub/f'])
  })

  test('takes absolute paths inside the root only', async () => {
    const repo = Repo.make('echo a > .gitignore')
    const matcher = await matcherOf(repo)
    expect([matcher.ignores(repo.path('a')), matcher.ignores(repo.dir)]).toEqual([true, false])
    for (const path of [sandbox('a'), '../a']) expect(() => matcher.ignores(path)).toThrow(invalidArgument)
  })

  test('is not hung by a FIFO, and refuses a huge file', async () => {
    const repo = Repo.make('mkdir d; mkfifo d/.gitignore; rm -f .git/info/exclude; mkfifo .git/info/exclude')
    expect((await matcherOf(repo)).ignores('d/a')).toBe(false)
    repo.sh('truncate -s 17M .gitignore')
    await expect(matcherOf(repo)).rejects.toMatchObject({
      code: 'OUTPUT_LIMIT',
      path: native(repo.path('.gitignore')),
    })
  })
})
