import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { runGit } from 'gitkeel'
import { describe, expect, test } from 'vitest'
import { needs } from '../support/needs'
import { isAlive, lines, pidFrom, rejection, script } from '../support/processes'
import { Repo, sandbox } from '../support/repo'

const shell = (command) => ['-c', `alias.x=!${command}`, 'x']
const text = async (result) => (await result).stdout.toString().trim()

describe('runGit', () => {
  test('takes no optional lock', async () => {
    const repo = Repo.make('echo 1 > a; ci; touch -t 200101010000 a')
    const before = readFileSync(repo.path('.git/index'))
    expect((await runGit(['status'], { cwd: repo.dir })).exitCode).toBe(0)
    expect(readFileSync(repo.path('.git/index'))).toEqual(before)
  })

  test("drops an inherited GIT_DIR, but obeys the call's own variables", async () => {
    const repo = Repo.make('echo 1 > a; ci')
    process.env.GIT_DIR = Repo.make('', { name: 'other', init: '-b other' }).path('.git')
    expect(await text(runGit(['branch', '--show-current'], { cwd: repo.dir }))).toBe('main')
    expect(
      await text(runGit(['ls-files'], { cwd: repo.dir, env: { GIT_INDEX_FILE: sandbox('none') } })),
    ).toBe('')
  })

  test('asks nobody for a password, unless the call names a helper', async () => {
    const askpass = script(`touch ${sandbox('asked')}; echo secret`)
    Object.assign(process.env, { GIT_ASKPASS: askpass, SSH_ASKPASS: askpass })
    const fill = (env?) =>
      runGit(['credential', 'fill'], {
        cwd: sandbox(),
        env,
        input: 'protocol=https\nhost=example.invalid\n\n',
      })
    expect([(await fill()).exitCode, existsSync(sandbox('asked'))]).toEqual([128, false])
    expect(await text(fill({ GIT_ASKPASS: askpass }))).toContain('password=secret')
  })

  test('opens no editor', async () => {
    const repo = Repo.make('echo 1 > a; git add a')
    process.env.GIT_EDITOR = `touch ${sandbox('edited')}`
    expect([(await runGit(['commit'], { cwd: repo.dir })).exitCode, existsSync(sandbox('edited'))]).toEqual([
      1,
      false,
    ])
  })

  test('opens no sequence editor', async () => {
    const repo = Repo.make(`ci; ci; git config sequence.editor 'touch ${sandbox('edited')}'`)
    expect([
      (await runGit(['rebase', '-i', 'HEAD~'], { cwd: repo.dir })).exitCode,
      existsSync(sandbox('edited')),
    ]).toEqual([0, false])
  })

  test('an aborted write leaves no lock behind', async () => {
    needs('posix')
    const repo = Repo.make(`echo 1 > a; echo 'a filter=slow' > .git/info/attributes
      git config filter.slow.clean 'echo $$ > ${sandbox('pid')}; exec sleep 600'`)
    const controller = new AbortController()
    const outcome = rejection(runGit(['add', 'a'], { cwd: repo.dir, signal: controller.signal }))
    await pidFrom(sandbox('pid'))
    expect(existsSync(repo.path('.git/index.lock'))).toBe(true)
    controller.abort()
    expect((await outcome).name).toBe('AbortError')
    expect(existsSync(repo.path('.git/index.lock'))).toBe(false)
  })
})

describe('repo.git', () => {
  /** Holds the queue until the returned function is called. */
  async function hold(handle) {
    needs('posix')
    const held = handle.git(
      shell(`echo $$ > ${sandbox('pid')}; until [ -e ${sandbox('go')} ]; do sleep 0.01; done`),
    )
    await pidFrom(sandbox('pid'))
    return () => (writeFileSync(sandbox('go'), ''), held)
  }

  test('runs at the root, or in a cwd relative to it, with the current environment', async () => {
    const repo = Repo.make('mkdir d')
    const handle = await new Repo(repo.path('d')).open({ env: { OPENED: 'opened' } })
    process.env.LATER = 'later'
    expect(await text(handle.git(shell('echo $OPENED $LATER $OWN'), { env: { OWN: 'own' } }))).toBe(
      'opened later own',
    )
    expect(await text(handle.git(['rev-parse', '--show-prefix']))).toBe('')
    expect(await text(handle.git(['rev-parse', '--show-prefix'], { cwd: 'd' }))).toBe('d/')
  })

  test('calls run one at a time and in order, across handles', async () => {
    const repo = Repo.make()
    const handles = [await repo.open(), await repo.open()]
    const numbers = Array.from({ length: 30 }, (_, number) => String(number))
    const results = await Promise.all(
      numbers.map((number, at) => handles[at % 2].git(['commit', '--allow-empty', '-m', number])),
    )
    expect(results.filter(({ exitCode }) => exitCode !== 0)).toEqual([])
    expect(repo.sh('git log --reverse --format=%s').split('\n')).toEqual(numbers)
  })

  test('readOnly calls and reads pass the queue', async () => {
    const handle = await Repo.make().open()
    const release = await hold(handle)
    expect(await text(handle.git(['branch', '--show-current'], { readOnly: true }))).toBe('main')
    expect(await handle.hasChanges()).toBe(false)
    await release()
  })

  test('a call that is stopped while it waits never runs, and lets nobody jump ahead', async () => {
    const handle = await Repo.make().open()
    const release = await hold(handle)
    const note = (word, options?) =>
      handle.git(shell(`ls ${sandbox('go')} && echo ${word} >> ${sandbox('ran')}`), options)
    const [timedOut, last] = [rejection(note('timed out', { timeoutMs: 20 })), note('last')]
    expect((await timedOut).code).toBe('TIMEOUT')
    await Promise.all([release(), last])
    expect(lines(sandbox('ran'))).toEqual(['last'])
  })

  test('never acts on the parent of a damaged repository', async () => {
    const outer = Repo.make('echo 1 > a; ci; echo unsaved > a; git init -q inner')
    const handle = await new Repo(outer.path('inner')).open()
    outer.sh(': > inner/.git/HEAD')
    expect((await handle.git(['reset', '--hard'])).exitCode).toBe(128)
    expect(outer.sh('cat a')).toBe('unsaved')
  })

  test('close stops running and waiting calls, and refuses later ones', async () => {
    needs('posix')
    const handle = await Repo.make().open()
    const running = rejection(handle.git(shell(`echo $$ > ${sandbox('pid')}; exec sleep 600`)))
    const waiting = rejection(handle.git(['status']))
    const pid = await pidFrom(sandbox('pid'))
    await handle[Symbol.asyncDispose]()
    expect(isAlive(pid)).toBe(false)
    const later = [
      handle.git(['status']),
      handle.status(),
      handle.head(),
      handle.hasChanges(),
      handle.watch(),
    ]
    for (const error of await Promise.all([running, waiting, ...later.map(rejection)]))
      expect(error.code).toBe('CLOSED')
  })
})
