import { readFileSync } from 'node:fs'
import { pathBytes, status } from 'gitkeel'
import { describe, expect, test } from 'vitest'
import { has, possibleNames, where } from '../support/needs'
import { unprivileged } from '../support/processes'
import { seeded } from '../support/random'
import {
  brief,
  CONFLICTS,
  DIVERGED,
  expectAgreement,
  gitIsAtLeast,
  longNames,
  Repo,
  sandbox,
  withSubmodule,
} from '../support/repo'

describe('entries', () => {
  test('have exactly the declared fields, and survive JSON', async () => {
    const repo = Repo.make(
      `seq 30 > old; echo 1 > a; echo '*.o' > .gitignore; ci; git mv old new; echo 2 > a; touch u x.o`,
    )
    const result = await status(repo.dir, { ignored: true })
    expect(result).toStrictEqual({
      head: { branch: 'main', commit: repo.sh('git rev-parse HEAD') },
      entries: [
        { kind: 'changed', path: 'a', index: '.', worktree: 'M' },
        { kind: 'renamed', path: 'new', originalPath: 'old', score: 100, index: 'R', worktree: '.' },
        { kind: 'untracked', path: 'u' },
        { kind: 'ignored', path: 'x.o' },
      ],
      truncated: false,
      warnings: [],
    })
    expect(JSON.parse(JSON.stringify(result))).toStrictEqual(result)
  })

  test('details are the modes and object ids', async () => {
    const repo = Repo.make(`echo 1 > a; ci; echo 2 > a; git add a; ${where('modes', 'chmod +x a')}`)
    const [{ modes, objects }] = (await status(repo.dir, { details: true })).entries
    expect([modes, objects]).toEqual([
      ['100644', '100644', has.modes ? '100755' : '100644'],
      repo.sh('git rev-parse HEAD:a :a').split('\n'),
    ])
  })

  test('any name comes back as the same bytes, and can be passed in again', async () => {
    const names = possibleNames([
      'a\udce8',
      'a\udce9',
      'x\n? y',
      'Icon\r',
      'q"\\z',
      ' lead',
      '-n',
      ':x',
      '[1d].ts',
      '1.ts',
      '*',
      'é😀',
    ])
    const repo = Repo.make()
    for (const [at, name] of names.entries()) repo.write(name, String(at))
    const handle = await repo.open()
    expect((await expectAgreement(repo, handle)).entries).toHaveLength(names.length)
    for (const [at, name] of names.entries()) {
      expect((await handle.status({ paths: [name] })).entries).toEqual([{ kind: 'untracked', path: name }])
      expect(readFileSync(pathBytes(repo.path(name)), 'utf8')).toBe(String(at))
    }
  })

  const RENAMED_ON_DISK = 'seq 30 > old; ci; mv old new; git add -N new; echo hi > fresh; git add -N fresh'
  const SPARSE = 'mkdir in out; echo 1 > in/a; echo 1 > out/b; ci; git sparse-checkout set --sparse-index in'

  test.each([
    ['intent to add', RENAMED_ON_DISK, ['.A fresh', '.R old -> new']],
    [
      'a rename of a rename',
      `${RENAMED_ON_DISK}; git add -A; mv new third; git add -N third`,
      ['A. fresh', 'R. old -> new', '.R new -> third'],
    ],
    [
      'every conflict',
      `${CONFLICTS}; touch m; git add m`,
      ['A. m', 'AA aa', 'DU du', 'DD r', 'AU r1', 'UA r2', 'UD ud', 'UU uu'],
    ],
    ['one path twice', 'echo 1 > a; ci; git rm -q --cached a', ['D. a', '?? a']],
    ['a type change', 'echo 1 > a; ci; ln -sf b a', ['.T a']],
    ['a nested repository', 'git init -q kid; touch kid/f', ['?? kid/']],
    ['a sparse index', `${SPARSE}; echo 2 > in/a; mkdir out; touch out/new`, ['.M in/a', '?? out/new']],
    [
      'a split index',
      'echo 1 > a; ci; git config core.splitIndex true; git update-index --split-index; echo 22 > a',
      ['.M a'],
    ],
    ['index version 4', 'echo 1 > a; ci; git update-index --index-version 4; echo 22 > a', ['.M a']],
    ['a held index.lock', 'echo 1 > a; ci; echo 2 > a; touch .git/index.lock', ['.M a']],
    [
      'hidden edits',
      'echo 1 | tee a b; ci; git update-index --assume-unchanged a; git update-index --skip-worktree b; echo 22 | tee a b',
      [],
    ],
    [
      'a stash and forced colour',
      'echo 1 > a; ci; echo 2 > a; git stash -q; git config color.ui always; git config status.showStash true',
      [],
    ],
    [
      'config that hides untracked files',
      'ci; touch new; git config status.showUntrackedFiles no',
      ['?? new'],
    ],
  ])('agree with git on %s', async (_, recipe, expected) => {
    const repo = Repo.make(recipe)
    const handle = await repo.open()
    expect(await handle.hasChanges()).toBe(expected.length > 0)
    const result = await expectAgreement(repo, handle)
    expect([brief(result), result.warnings]).toEqual([expected, []])
  })

  test('are all there when the output passes a megabyte', async () => {
    const { script, count } = longNames(1_080_000)
    const repo = Repo.make(script)
    expect((await expectAgreement(repo, await repo.open())).entries).toHaveLength(count)
  })

  test.each(['d/t', 'top'])(
    'an unreadable directory gives warnings, and is never called clean, with %s tracked',
    async (tracked) => {
      const repo = Repo.make(
        `mkdir d; echo 1 > ${tracked}; ci; echo 2 > d/t; touch -t 200101010000 . d; chmod 0 d`,
      )
      const [warnings, code] = await unprivileged(`
      const repo = await gitkeel.open(${JSON.stringify(repo.dir)})
      const warnings = []
      for (let round = 0; round < 3; round++) warnings.push((await repo.status()).warnings)
      return [warnings, await repo.hasChanges().catch((error) => error.code)]`)
      repo.sh('chmod 755 d')
      expect(warnings).toEqual(
        Array(3).fill(expect.arrayContaining([expect.stringMatching(/'d\/': Permission denied/)])),
      )
      expect(code).toBe('IO')
    },
  )
})

describe('options', () => {
  const MIXED = `echo 1 > t; printf 'out/\\n*.o' > .gitignore; ci; echo 2 > t; mkdir -p d/e out; touch d/e/1 d/2 d/x.o out/1`

  test.each([
    [{ untracked: 'normal' }, ['-unormal']],
    [{ untracked: 'no' }, ['-uno']],
    [{ ignored: true }, ['--ignored']],
    [{ ignored: true, untracked: 'normal' }, ['--ignored', '-unormal']],
    [{ ignored: 'matching' }, ['--ignored=matching']],
    [{ paths: ['d/e', 't'] }, ['d/e', 't']],
    [{ paths: ['d/'], untracked: 'normal' }, ['-unormal', 'd']],
    [{ paths: ['.'] }, []],
  ])('%j is git status %j, before and after other queries', async (options, flags) => {
    const repo = Repo.make(MIXED)
    const handle = await repo.open()
    await expectAgreement(repo, handle, options, flags)
    await expectAgreement(repo, handle)
    await expectAgreement(repo, handle, options, flags)
  })

  test.each(['status.renames false', 'diff.renames copies'])(
    'renames is not swayed by %s',
    async (setting) => {
      const repo = Repo.make(
        `seq 30 > a; seq 50 80 > m; ci; cp a b; echo x >> a; git mv m n; git add -A; git config ${setting}`,
      )
      const listed = async (renames) => brief(await status(repo.dir, { renames }))
      expect(await listed(undefined)).toEqual(['M. a', 'A. b', 'R. m -> n'])
      expect(await listed('copies')).toEqual(['M. a', 'C. a -> b', 'R. m -> n'])
      expect(await listed(false)).toEqual(['M. a', 'A. b', 'D. m', 'A. n'])
    },
  )

  test('limit says whether there were more', async () => {
    const { dir } = Repo.make('touch a b')
    const limited = (limit) =>
      status(dir, { limit }).then(({ entries, truncated }) => [entries.length, truncated])
    expect(await Promise.all([0, 1, 2, Infinity].map(limited))).toEqual([
      [0, true],
      [1, true],
      [2, false],
      [2, false],
    ])
  })

  test('paths may be absolute, also through a symlink to the root; an empty list selects nothing', async () => {
    const repo = Repo.make(`touch a b c; ${where('symlinks', 'ln -s repo ../alias')}`)
    expect(
      brief(
        await status(repo.dir, { paths: [repo.path('a'), sandbox(has.symlinks ? 'alias/b' : 'repo/b')] }),
      ),
    ).toEqual(['?? a', '?? b'])
    expect(await status(repo.dir, { paths: [] })).toMatchObject({ head: { branch: 'main' }, entries: [] })
  })

  test('more paths than a command line holds give what git gives for the few that matter', async () => {
    const repo = Repo.make(`mkdir d e; seq 30 > d/old; seq 40 70 > d/was; seq 80 99 > src; echo 1 > e/m; ci
      git mv d/old e/new; echo more >> e/new; mv d/was e/is; git add -N e/is; cp src e/copy; echo x >> src; git add src e/copy
      echo 2 > e/m; touch d/u u`)
    const handle = await repo.open()
    const padding = Array.from({ length: 30_000 }, (_, number) => `${'absent/'.repeat(20)}${number}`)
    const random = seeded(1)
    for (let round = 0; round < 12; round++) {
      const paths = random.several(3, () =>
        random.pick(['d', 'e', 'd/old', 'e/new', 'd/was', 'e/is', 'src', 'e/copy', 'u']),
      )
      const { entries } = await handle.status({
        paths: [...padding, ...paths],
        details: true,
        renames: 'copies',
      })
      process.env.GIT_CONFIG_PARAMETERS = "'status.renames=copies'"
      expect({ paths, entries }).toEqual({ paths, entries: repo.entries(...paths) })
    }
    await expect(handle.status({ paths: padding, untracked: 'normal' })).rejects.toMatchObject({
      code: 'INVALID_ARGUMENT',
    })
  })

  test.each([
    [{ paths: ['../x'] }, /outside the work tree/],
    [{ paths: ['/'] }, /outside the work tree/],
    [{ paths: 'a' }, /`paths`/],
    [{ untracked: true }, /`untracked`/],
    [{ untracked: 'some' }, /`untracked`.*"all", "normal", "no"/],
    [{ renames: 'yes' }, /`renames`.*"copies"/],
    [{ ignoreSubmodules: '--help' }, /`ignoreSubmodules`/],
    [{ path: ['a'] }, /no option named "path"/],
    [{ limit: -1 }, /`limit`/],
    [{ ignored: 'matching', untracked: 'no' }, /cannot be combined/],
  ])('%j is INVALID_ARGUMENT', async (options, message) => {
    await expect(status(Repo.make().dir, options)).rejects.toMatchObject({
      code: 'INVALID_ARGUMENT',
      message: expect.stringMatching(message),
    })
  })
})

describe('submodules', () => {
  test('report their flags', async () => {
    const repo = withSubmodule('cd sub; ci; echo 2 > f; touch u')
    const { entries } = await expectAgreement(repo, await repo.open())
    expect(entries.map(({ submodule }) => submodule)).toEqual([
      { commitChanged: true, modified: true, untracked: true },
    ])
  })

  test("follow the repository's config until told otherwise", async () => {
    const handle = await withSubmodule(
      'touch sub/u; git config submodule.sub.ignore all; git config --global status.showUntrackedFiles no',
    ).open()
    expect([brief(await handle.status()), await handle.hasChanges()]).toEqual([[], false])
    expect(brief(await handle.status({ ignoreSubmodules: 'none' }))).toEqual(['.M sub'])
    expect(await handle.hasChanges({ ignoreSubmodules: 'none' })).toBe(true)
  })
})

test('upstream counts commits, and has no counts when the branch is gone', async () => {
  const repo = Repo.make(`${DIVERGED}; ci; git branch -qu other`)
  const handle = await repo.open()
  expect((await expectAgreement(repo, handle)).upstream).toStrictEqual({ name: 'other', ahead: 2, behind: 1 })
  repo.sh('git branch -qD other')
  expect((await expectAgreement(repo, handle)).upstream).toStrictEqual({ name: 'other' })
})

describe.each(['', ...(gitIsAtLeast(45) ? ['--ref-format=reftable'] : [])])('operation %s', (init) => {
  test.each([
    ['merge', 'git merge other'],
    ['rebase', 'git rebase other'],
    ['rebase', 'git rebase --apply other'],
    ['cherry-pick', 'git cherry-pick other'],
    ['cherry-pick', 'git cherry-pick other main~1; ci'],
    ['revert', 'git revert --no-edit other'],
    ['am', 'git format-patch -1 --stdout other | git am'],
    ['bisect', 'git bisect start'],
    [undefined, 'git merge other; git merge --abort'],
  ])('is %s after %s', async (operation, command) => {
    const repo = Repo.make(`${DIVERGED}; ${command.replaceAll(';', ' || :;')} || :`, { init })
    expect((await expectAgreement(repo, await repo.open())).operation).toBe(operation)
  })
})
