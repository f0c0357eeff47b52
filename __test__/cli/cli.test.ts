import { spawnSync } from 'node:child_process'
import { captureSnapshot, status } from 'gitkeel'
import { describe, expect, test } from 'vitest'
import manifest from '../../package.json'
import { CLI, gitkeel } from '../support/cli'
import { has, where } from '../support/needs'
import { start } from '../support/processes'
import { CONFLICTS, Repo, sandbox, withSubmodule } from '../support/repo'

describe('status', () => {
  const MESSY = `seq 100 140 > 'old name'; echo 1 > edited; echo '*.o' > .gitignore; ${CONFLICTS}
    git branch -qu other; git mv 'old name' né; echo 2 > edited; mkdir -p d/e; touch d/e/u d/x.o x.o
    ${where('anyNames', `touch $'\\e[31m'`)}`

  test('--porcelain=v1 prints the bytes that git prints', () => {
    const repo = Repo.make(MESSY)
    const variants = [
      '',
      '-z',
      '-b',
      '-u',
      '-uno',
      '-bzunormal',
      '--untracked-files=all',
      '--ignored',
      '--ignored -u',
      '--ignored=matching',
    ]
    for (const flags of variants) {
      const args = ['status', '--porcelain=v1', ...flags.split(' ').filter(Boolean)]
      expect({ flags, ...gitkeel(repo.path('d'), ...args) }).toEqual({
        flags,
        status: 0,
        stdout: repo.git(...args).toString('latin1'),
        stderr: '',
      })
    }
  })

  test.each([
    'core.quotePath off',
    'status.showUntrackedFiles no',
    'status.showUntrackedFiles all',
    'status.renames false',
    'status.renames false; git config status.renames true',
    'diff.renames false; git config diff.renames true',
    'status.branch true',
  ])("--porcelain follows the user's %s as git does", (setting) => {
    const repo = withSubmodule(
      `git config --global ${setting}; touch sub/u; git mv top é; mkdir d; touch d/u`,
    )
    expect(gitkeel(sandbox(), 'status', '--porcelain', repo.dir).stdout).toBe(
      repo.git('status', '--porcelain').toString('latin1'),
    )
  })

  test.each(['', 'git config status.branch true', 'git config status.relativePaths false'])(
    'the short format is what git prints from any folder, after "%s"',
    (setting) => {
      const repo = withSubmodule(`${MESSY}; mkdir d/new; touch d/new/u sub/u; ${setting}`)
      const variants = [['-s'], ['-sb'], ['--short', '-uno'], ['-su'], ['-sz']]
      for (const [at, flags] of variants.entries()) {
        const folder = new Repo(repo.path(['d/new', '.', 'd'][at % 3]))
        expect(gitkeel(folder.dir, 'status', ...flags).stdout, `${flags}`).toBe(
          folder.git('status', ...flags).toString('latin1'),
        )
        if (at === 2) repo.sh('echo 2 > sub/f')
      }
    },
  )

  test('GITKEEL_TRACE=1 says on stderr how the answer was found', () => {
    const repo = Repo.make('touch new')
    process.env.GITKEEL_TRACE = '1'
    expect(gitkeel(repo.dir, 'status', '-s')).toMatchObject({
      stdout: '?? new\n',
      stderr: expect.stringMatching(
        /^gitkeel: status in ".*repo": sweep \(unwatched\), 0 files read, 0 paths to git, 0 gits, [\d.]+ ms\n$/,
      ),
    })
  })

  test("--json prints the library's status", async () => {
    const repo = Repo.make(MESSY)
    const printed = Buffer.from(gitkeel(repo.dir, 'status', '--json').stdout, 'latin1').toString()
    expect(JSON.parse(printed)).toEqual(await status(repo.dir))
  })

  test('is readable, and lets no name act on the terminal', () => {
    const repo = Repo.make(`seq 30 > old; echo 1 > a; ci; git mv old new; echo 2 > a; touch $'\\e[31m'`)
    expect(gitkeel(repo.dir, 'status').stdout).toBe(
      [
        `On main ${repo.sh('git rev-parse --short=7 HEAD')}\n`,
        'Staged (1)\n  renamed         old -> new\n',
        'Not staged (1)\n  modified        a\n',
        'Untracked (1)\n  \\u001b[31m\n',
      ].join('\n'),
    )
  })

  test.runIf(has.linux)('is coloured on a terminal, unless NO_COLOR is set', () => {
    const { dir } = Repo.make('touch u')
    const onTerminal = (env) =>
      spawnSync('script', ['-qec', `'${process.execPath}' '${CLI}' status`, '/dev/null'], {
        cwd: dir,
        env: { ...process.env, TERM: 'xterm', CI: undefined, ...env },
      }).stdout.toString()
    expect(onTerminal({})).toContain('\x1b[36mu\x1b[0m')
    expect(onTerminal({ NO_COLOR: '1' })).not.toContain('\x1b[36m')
  })
})

test('snapshot shows what is kept, and what is skipped and why', async () => {
  const repo = Repo.make('echo 1 > a; ci; echo 2 > a; mkdir dist; touch new dist/x; truncate -s 11M big')
  expect(gitkeel(repo.dir, 'snapshot').stdout).toContain(
    'Tracked (1)\n  a\n\nUntracked (1)\n  new\n\nSkipped (2)\n  big  (large file, 11,534,336 bytes)\n  dist/  (ignored name)\n',
  )
  expect(JSON.parse(gitkeel(repo.dir, 'snapshot', '--json').stdout)).toEqual(await captureSnapshot(repo.dir))
})

test('watch prints changes until the repository is deleted', async () => {
  const repo = Repo.make('ci')
  const { printed, finished } = start(process.execPath, [CLI, 'watch', repo.dir])
  await printed('watching')
  repo.sh('git switch -qc next; touch a; git add a')
  await printed('main -> next')
  await printed('1 staged')
  repo.sh('rm -rf .git')
  expect(await finished).toMatchObject({ code: 1, stderr: expect.stringContaining('NOT_A_REPOSITORY') })
})

test('watch --worktree --json prints file events and the status', async () => {
  const repo = Repo.make('ci')
  const { printed, output } = start(process.execPath, [CLI, 'watch', '--worktree', '--json', repo.dir])
  await printed('ready')
  repo.write('new')
  await printed('statusUpdated')
  expect(
    output.stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line)),
  ).toContainEqual({ event: 'filesUpdated', data: [{ path: 'new', event: 'add' }] })
})

test('--help and --version', () => {
  expect(gitkeel(sandbox(), '--help')).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('Usage: gitkeel'),
  })
  expect(gitkeel(sandbox(), '--version')).toMatchObject({ status: 0, stdout: `${manifest.version}\n` })
})

test.each([
  [2, 'Name a command', []],
  [2, 'Unknown command', ['constructor']],
  [2, '--nope', ['status', '--nope']],
  [2, 'takes v1', ['status', '--porcelain=v2']],
  [2, 'takes all, normal, no', ['status', '-usome']],
  [2, 'cannot be combined', ['status', '-z', '--json']],
  [2, 'one directory', ['watch', 'a', 'b']],
  [1, 'NOT_A_REPOSITORY', ['status']],
])('exits with %i and says "%s" for %j', (status, message, args) => {
  expect(gitkeel(sandbox('tmp'), ...args)).toEqual({
    status,
    stdout: '',
    stderr: expect.stringContaining(message),
  })
})
