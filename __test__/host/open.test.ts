import { GitkeelError, hasChanges, open, runGit, status, watch } from 'gitkeel'
import { describe, expect, test } from 'vitest'
import { has, needs, STRAY } from '../support/needs'
import { isAlive, pidFrom, rejection, script, spyGit } from '../support/processes'
import { ASKS_GIT, brief, gitIsAtLeast, native, Repo, sandbox } from '../support/repo'

async function expectEveryFormToFail(dir, options, code, message) {
  for (const form of [open, status, hasChanges, watch]) {
    const error = await rejection(form(dir, options))
    expect(error).toBeInstanceOf(GitkeelError)
    expect(error).toMatchObject({ name: 'GitkeelError', code, message: expect.stringMatching(message) })
  }
}

describe('discovery', () => {
  test('finds the root from a subdirectory, and both git directories of a linked worktree', async () => {
    const repo = Repo.make('ci; git worktree add -q ../linked; mkdir -p ../linked/a/b')
    expect({ ...(await new Repo(sandbox('linked/a/b')).open()) }).toEqual({
      root: native(sandbox('linked')),
      gitDir: native(repo.path('.git/worktrees/linked')),
      commonDir: native(repo.path('.git')),
    })
  })

  test('a root may hold a newline, a colon and stray bytes', async () => {
    needs('anyNames', 'nonUtf8Names')
    Repo.make().bash(`git init -q $'../a\\n:\\xe9'; touch $'../a\\n:\\xe9/f'`)
    const handle = await new Repo(sandbox('a\n:\udce9')).open()
    expect([handle.root, brief(await handle.status())]).toEqual([sandbox('a\n:\udce9'), ['?? f']])
    expect((await handle.git(['add', 'f'])).exitCode).toBe(0)
  })

  test('follows core.worktree', async () => {
    const repo = Repo.make(
      `echo 1 > a; ci; mkdir ../else; touch ../else/f; git config core.worktree ${sandbox('else')}`,
    )
    const handle = await repo.open()
    expect([handle.root, brief(await handle.status())]).toEqual([native(sandbox('else')), ['.D a', '?? f']])
    expect((await handle.git(['ls-files'])).stdout.toString()).toBe('a\n')
  })

  test('ignores variables that point at another repository or change what a path means', async () => {
    const repo = Repo.make('echo 1 > a; ci; echo 2 > a')
    const other = Repo.make('', { name: 'other' })
    Object.assign(process.env, {
      GIT_DIR: other.path('.git'),
      GIT_INDEX_FILE: sandbox('none'),
      GIT_LITERAL_PATHSPECS: '1',
    })
    expect(brief(await status(repo.dir, { paths: ['a'], env: { GIT_WORK_TREE: other.dir } }))).toEqual([
      '.M a',
    ])
  })

  test("keeps the caller's config from the environment", async () => {
    const repo = Repo.make('echo 1 > a; ci; chmod +x a')
    const env = { GIT_CONFIG_COUNT: '1', GIT_CONFIG_KEY_0: 'core.fileMode', GIT_CONFIG_VALUE_0: 'false' }
    expect([await hasChanges(repo.dir), await hasChanges(repo.dir, { env })]).toEqual([true, false])
  })
})

describe.each(['', '--object-format=sha256', ...(gitIsAtLeast(45) ? ['--ref-format=reftable'] : [])])(
  'head %s',
  (init) => {
    test('is right when unborn, loose, packed, detached and oddly named', async () => {
      const repo = Repo.make('', { init })
      const handle = await repo.open()
      const expectHead = async (expected) => {
        expect(await handle.head()).toStrictEqual(expected)
        expect((await handle.status()).head).toStrictEqual(expected)
      }
      await expectHead({ branch: 'main' })
      const commit = repo.sh('ci; git rev-parse HEAD')
      await expectHead({ branch: 'main', commit })
      repo.sh('git tag main; git pack-refs --all')
      await expectHead({ branch: 'main', commit })
      repo.sh('git switch -q --detach')
      await expectHead({ commit })
      repo.sh(`git switch -qc '(detached)'`)
      await expectHead({ branch: '(detached)', commit })
      const odd = `git switch -qc a/${STRAY.word}`
      if (has.nonUtf8Names) repo.bash(odd)
      else repo.sh(odd)
      await expectHead({ branch: `a/${STRAY.name}`, commit })
    })
  },
)

describe('failures', () => {
  test('not a repository', async () => {
    const repo = Repo.make('touch file')
    await expectEveryFormToFail(sandbox('tmp'), {}, 'NOT_A_REPOSITORY', /git init/)
    await expectEveryFormToFail(sandbox('missing'), {}, 'NOT_A_REPOSITORY', /missing or not a directory/)
    await expectEveryFormToFail(repo.path('file'), {}, 'NOT_A_REPOSITORY', /missing or not a directory/)
    await expectEveryFormToFail(repo.path('.git'), {}, 'NOT_A_REPOSITORY', /inside a git directory/)
  })

  test('a bare repository', async () => {
    await expectEveryFormToFail(Repo.make('', { init: '--bare' }).dir, {}, 'UNSUPPORTED', /bare repository/)
  })

  test("dubious ownership, whatever the user's language", async () => {
    const env = { GIT_TEST_ASSUME_DIFFERENT_OWNER: '1', LANGUAGE: 'de', LC_ALL: 'C.UTF-8' }
    await expectEveryFormToFail(Repo.make().dir, { env }, 'UNSAFE_OWNERSHIP', /safe\.directory/)
  })

  test('git is missing, is not git, or is too old', async () => {
    const { dir } = Repo.make()
    await expectEveryFormToFail(dir, { env: { PATH: sandbox('tmp') } }, 'GIT_NOT_FOUND', /Install git/)
    await expectEveryFormToFail(dir, { gitPath: sandbox('nothing') }, 'GIT_NOT_FOUND', /gitPath/)
    await expectEveryFormToFail(
      dir,
      { gitPath: script('echo hello') },
      'GIT_NOT_FOUND',
      /does not answer as git/,
    )
    const gitPath = script('echo git version 2.38.5')
    await expectEveryFormToFail(dir, { gitPath }, 'GIT_TOO_OLD', /2\.38.*2\.39/)
    await expect(runGit(['status'], { gitPath })).rejects.toMatchObject({ code: 'GIT_TOO_OLD' })
  })

  test('a wrong argument', async () => {
    for (const dir of [undefined, 5, '', 'a\0', new URL('file:///')])
      await expectEveryFormToFail(dir, {}, 'INVALID_ARGUMENT', /`dir`/)
    await expectEveryFormToFail(Repo.make().dir, { trusted: 'no' }, 'INVALID_ARGUMENT', /`trusted`/)
  })

  test.each(['echo garbage > .git/index', 'head -c 200 /dev/zero > .git/index'])(
    'a corrupt index (%s) is never clean',
    async (damage) => {
      const repo = Repo.make('echo 1 > a; ci')
      const handle = await repo.open()
      for (let round = 0; round < 3; round++) await handle.status()
      repo.sh(damage)
      for (const ask of [
        () => handle.status(),
        () => handle.hasChanges(),
        () => handle.status(),
        () => hasChanges(repo.dir),
      ]) {
        await expect(ask()).rejects.toMatchObject({
          code: 'GIT_FAILED',
          exitCode: 128,
          message: expect.stringContaining('git reset'),
        })
      }
    },
  )

  test.each(['rm -rf inner/.git', ': > inner/.git/HEAD', 'rm -rf inner'])(
    'after "%s" a handle does not answer for the parent',
    async (damage) => {
      const outer = Repo.make('git init -q inner; cd inner; ci')
      const handle = await new Repo(outer.path('inner')).open()
      outer.sh(damage)
      for (const query of ['status', 'hasChanges', 'head']) {
        await expect(handle[query]()).rejects.toMatchObject({ code: 'NOT_A_REPOSITORY' })
      }
    },
  )

  test.each([
    ['branch', ': > .git/refs/heads/main', /branch is corrupt/],
    [
      'object store',
      'git mv a b; echo x >> b; git add b; rm -f .git/objects/$(git rev-parse HEAD:a | sed "s|..|&/|")',
      /unable to read/,
    ],
  ])('a corrupt %s is GIT_FAILED', async (_, damage, message) => {
    const { dir } = Repo.make(`seq 99 > a; ci; ${damage}`)
    await expect(status(dir)).rejects.toMatchObject({
      code: 'GIT_FAILED',
      message: expect.stringMatching(message),
    })
  })

  test('a git that hangs is a TIMEOUT, and is ended', async () => {
    const { gitPath } = spyGit(`[ "$1" != status ] || { echo $$ > ${sandbox('pid')}; exec sleep 600; }`)
    await expect(status(Repo.make(ASKS_GIT).dir, { gitPath, timeoutMs: 1500 })).rejects.toMatchObject({
      code: 'TIMEOUT',
    })
    expect(isAlive(await pidFrom(sandbox('pid')))).toBe(false)
  })

  test('a git that dies, or prints half a record, is never clean', async () => {
    const { dir } = Repo.make(ASKS_GIT)
    const failing = (action) => ({ gitPath: spyGit(`[ "$1" != status ] || { ${action}; exit; }`).gitPath })
    await expect(hasChanges(dir, failing('kill -KILL $$'))).rejects.toMatchObject({ code: 'GIT_FAILED' })
    await expect(status(dir, failing(`printf '? half'`))).rejects.toMatchObject({ code: 'MALFORMED_STATUS' })
  })
})
