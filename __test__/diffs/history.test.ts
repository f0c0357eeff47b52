// log, read, branches, defaultBranch, remotes and worktrees.
import { existsSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { has, STRAY } from '../support/needs'
import { rejection, script } from '../support/processes'
import { withRemote } from '../support/project'
import { DIVERGED, native, Repo, sandbox, withSubmodule } from '../support/repo'

const subjects = async (handle, options?) => (await handle.log(options)).map(({ subject }) => subject)

describe('log', () => {
  const WILDCARD = has.anyNames ? '*' : '[ab]'
  const at = (time) => `export GIT_AUTHOR_DATE='@${time} +0530' GIT_COMMITTER_DATE='@${time} +0000'`
  const HISTORY = String.raw`${at(1000)}; seq 9 > a; git add -A; git commit -qm 'first (a.*)'; git switch -qc side
    ${at(2000)}; echo 1 > '${WILDCARD}'; git add -A; git commit -qm side --author 'Zoë <z@example.invalid>'; git switch -q main
    ${at(3000)}; git mv a b; git commit -qm $'--moved\n\nWhy:\n  because\x1e'
    ${at(4000)}; git merge -q side -m merge`

  test('gives each commit’s fields, newest first, whatever the config says', async () => {
    const repo = Repo.make(`${HISTORY}; git notes add -m note`)
    const settings = `log.showSignature=true log.follow=true i18n.logOutputEncoding=UTF-16 color.ui=always log.mailmap=true
      grep.patternType=perl format.pretty=oneline log.date=relative gpg.program=${script('touch ~/ran')}`
    for (const setting of settings.split(/\s+/)) repo.git('config', ...setting.split('='))
    const handle = await repo.open()
    const [merge, moved, side, first] = await handle.log()
    expect([merge.id, merge.parents, first.parents]).toEqual([
      repo.sh('git rev-parse HEAD'),
      [moved.id, side.id],
      [],
    ])
    expect([moved.subject, moved.body]).toEqual(['--moved', 'Why:\n  because\x1e'])
    expect(side).toEqual({
      id: repo.sh('git rev-parse side'),
      parents: [first.id],
      subject: 'side',
      body: '',
      author: { name: 'Zoë', email: 'z@example.invalid' },
      authoredAt: new Date(2_000_000).toISOString(),
    })
    expect(await subjects(handle, { paths: ['b'] })).toEqual(['--moved'])
    expect(existsSync(sandbox('ran'))).toBe(false)
  })

  test('selects by range, path, text and number', async () => {
    const handle = await Repo.make(HISTORY).open()
    const many = Array.from({ length: 2000 }, (_, nth) => `no\n${nth}`.slice(nth % 500 ? 3 : 0))
    for (const [options, expected] of [
      [{ from: 'side' }, ['merge', '--moved']],
      [{ from: 'main~', to: ':/^side' }, ['side']],
      [{ paths: [WILDCARD] }, ['side']],
      [{ paths: [WILDCARD, ...many] }, ['side']],
      [{ paths: [] }, []],
      [{ search: '(a.*)' }, ['first (a.*)']],
      [{ search: 's.de' }, []],
      [{ search: '--moved' }, ['--moved']],
      [{ search: 'Why:\n  because' }, ['--moved']],
      [{ search: 'side\nmerge' }, []],
      [{ limit: 1 }, ['merge']],
      [{ limit: 0 }, []],
    ])
      expect(await subjects(handle, options), JSON.stringify(options).slice(0, 50)).toEqual(expected)
  })

  test('is empty before the first commit, and stops at 100 unless told otherwise', async () => {
    const repo = Repo.make()
    const handle = await repo.open()
    expect(await handle.log()).toEqual([])
    repo.pipe(
      'commit refs/heads/main\ncommitter T <t@example.invalid> 1 +0000\ndata 1\nm\n'.repeat(1200),
      'fast-import',
    )
    expect([(await handle.log()).length, (await handle.log({ limit: Infinity })).length]).toEqual([100, 1200])
  })

  test('a message in another encoding is converted', async () => {
    const repo = Repo.make(
      String.raw`printf 'caf\xe9' | git -c i18n.commitEncoding=ISO-8859-1 commit -q --allow-empty -F -`,
    )
    expect(await subjects(await repo.open())).toEqual(['café'])
  })
})

test('read gives stored bytes or a symlink’s target, and nothing for any other path', async () => {
  const repo =
    withSubmodule(String.raw`git config core.autocrlf true; mkdir d; printf 'a\r\n' > d/crlf; ln -s d link
    printf '\0\xff' | tee $'\xe9\n' > ':(top)*'; ci; git rm -q top; ci`)
  const handle = await repo.open()
  const read = async (path) => (await handle.read('HEAD', path))?.toString('latin1')
  expect(await Promise.all([repo.path('d/crlf'), 'link', '\udce9\n', ':(top)*'].map(read))).toEqual([
    'a\n',
    'd',
    '\0\xff',
    '\0\xff',
  ])
  const others = ['top', 'd', '', 'sub', 'sub/f', 'link/crlf', '*']
  expect(await Promise.all(others.map(read))).toEqual(others.map(() => undefined))
  expect(String(await handle.read('HEAD~', 'top'))).toBe('1\n')
})

test('a revision is one commit or not found, and never a flag or a range', async () => {
  const repo = Repo.make(`${DIVERGED}; git update-ref refs/heads/--flag other`)
  const handle = await repo.open()
  const reads = [
    (from) => handle.diff({ from }),
    (to) => handle.diff({ to, mergeBase: true }),
    (from) => handle.log({ from }),
    (to) => handle.log({ to }),
    (revision) => handle.read(revision, 'f'),
  ]
  const odd = [
    'nope',
    '',
    'f',
    '--all',
    '--output=out',
    '--',
    'main..other',
    '^main',
    'HEAD^@',
    'HEAD^!',
    'HEAD:f',
  ]
  for (const revision of [...odd, '@{u}', 'HEAD@{99}', 'HEAD~9', '1'.repeat(40), 'main\nother']) {
    for (const error of await Promise.all(reads.map((read) => rejection(read(revision))))) {
      expect(error).toMatchObject({
        code: 'REVISION_NOT_FOUND',
        message: expect.stringContaining(JSON.stringify(revision)),
      })
    }
  }
  expect([String(await handle.read('--flag', 'f')), repo.sh('ls')]).toEqual(['other\n', 'f'])
})

test('branches have their upstreams and work trees', async () => {
  const { person } = withRemote()
  person.sh(`git branch -qu origin/main; git remote set-head origin main; git tag main
    git worktree add -q -b a/b "../two words"; git config branch.sort -refname`)
  const track = `git branch -q --track caf${STRAY.word} heads/main`
  if (has.nonUtf8Names) person.bash(track)
  else person.sh(track)
  const handle = await person.open()
  const commit = person.sh('git rev-parse HEAD')
  const committedAt = new Date(person.sh('git log -1 --format=%cI')).toISOString()
  expect(await handle.branches()).toEqual([
    { name: 'a/b', commit, committedAt, worktree: native(sandbox('two words')) },
    { name: `caf${STRAY.name}`, commit, committedAt, upstream: 'main' },
    { name: 'main', commit, committedAt, upstream: 'origin/main', worktree: native(person.dir) },
  ])
  expect(await handle.branches({ remote: true })).toEqual([{ name: 'origin/main', commit, committedAt }])
})

const remote = (name, branch) =>
  `git remote add ${name} ~/nowhere; git update-ref refs/remotes/${name}/${branch} HEAD`
const RENAMED = 'git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main'

test.each([
  ['', undefined],
  ['ci; git switch -qc topic', ['main', 'main']],
  ['ci; git branch -m master; git switch -qc topic', ['master', 'master']],
  ['ci; git branch dev; git config init.defaultBranch dev', ['dev', 'dev']],
  ['ci; git branch -m work', ['work', 'work']],
  ['ci; git branch a/b; git branch -m work; git switch -q --detach', ['work', 'work']],
  ['ci; git tag main', ['main', 'heads/main']],
  [`ci; ${remote('origin', 'main')}`, ['main', 'origin/main']],
  [`ci; ${remote('origin', 'other')}`, ['main', 'main']],
  [
    `ci; ${remote('origin', 'dev')}; git remote set-head origin dev; ${remote('fork', 'main')}`,
    ['dev', 'origin/dev'],
  ],
  [`ci; ${remote('only', 'r/1')}; git remote set-head only r/1`, ['r/1', 'only/r/1']],
  [
    `ci; ${remote('origin', 'main')}; git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/gone`,
    ['main', 'origin/main'],
  ],
  [`ci; ${remote('origin', 'live')}; ${RENAMED}`, ['live', 'origin/live']],
  [`ci; ${remote('origin', 'live')}; ${RENAMED}; git update-ref refs/remotes/origin/topic HEAD`, undefined],
])('the default branch after “%s” is %j', async (setUp, expected) => {
  const repo = Repo.make(setUp)
  expect(await (await repo.open()).defaultBranch()).toEqual(
    expected && { name: expected[0], revision: expected[1] },
  )
})

test('remotes have the URLs that git would use, without secrets', async () => {
  const repo =
    Repo.make(`git remote add origin https://user:secret@example.invalid/a.git; git remote add short s:b
    git remote set-url --push origin git@example.invalid:a.git; git config url.https://secret@example.invalid/.insteadOf s:`)
  expect(await (await repo.open()).remotes()).toEqual([
    { name: 'origin', url: 'https://example.invalid/a.git', pushUrl: 'git@example.invalid:a.git' },
    { name: 'short', url: 'https://example.invalid/b', pushUrl: 'https://example.invalid/b' },
  ])
})

describe('worktrees', () => {
  test('are listed alike from each of them, the main one first', async () => {
    const name = has.anyNames ? 'b\nc' : 'b c'
    const repo =
      Repo.make(String.raw`ci; git worktree add -q --lock --reason $'a\nb' -b side ../a; git worktree add -q --detach '../${name}'
      git switch -q --orphan unborn`)
    const commit = repo.sh('git rev-parse main')
    for (const from of [repo, new Repo(sandbox('a'))]) {
      expect(await (await from.open()).worktrees()).toEqual([
        { dir: native(repo.dir), head: { branch: 'unborn' }, main: true, locked: false },
        { dir: native(sandbox('a')), head: { branch: 'side', commit }, main: false, locked: true },
        { dir: native(sandbox(name)), head: { commit }, main: false, locked: false },
      ])
    }
  })

  test('are missing once their folders are gone', async () => {
    const repo = Repo.make(`ci; git worktree add -q ../gone; git worktree add -q ../here
      git worktree add -q --lock ../locked; rm -r ../gone ../locked`)
    const listed = await (await repo.open()).worktrees()
    expect(listed.map(({ missing }) => missing)).toEqual([undefined, true, undefined, true])
  })

  test('of a submodule and of a bare repository are folders of files', async () => {
    const repo = withSubmodule(
      'git -C sub worktree add -q ~/linked; git clone -q --bare . ~/bare; git -C ~/bare worktree add -q ~/solo',
    )
    const dirsFrom = async (dir) =>
      (await (await new Repo(dir).open()).worktrees()).map((worktree) => [worktree.dir, worktree.main])
    for (const dir of [repo.path('sub'), sandbox('linked')]) {
      expect(await dirsFrom(dir)).toEqual([
        [native(repo.path('sub')), true],
        [native(sandbox('linked')), false],
      ])
    }
    expect(await dirsFrom(sandbox('solo'))).toEqual([[native(sandbox('solo')), false]])
  })
})
