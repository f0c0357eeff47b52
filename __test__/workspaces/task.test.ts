import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs'
import { openProject, spawn } from 'gitkeel'
import { describe, expect, onTestFinished, test } from 'vitest'
import { has, needs } from '../support/needs'
import { host, isAlive, rejection, script } from '../support/processes'
import {
  branches,
  cloned,
  installHook,
  linked,
  projectOf,
  SEED,
  subjects,
  withRemote,
} from '../support/project'
import { gitIsAtLeast, native, Repo, sandbox } from '../support/repo'
import { treeOf } from '../support/tree'

const codeOf = async (promise) => (await rejection(promise)).code

describe('openProject', () => {
  test.each([
    [
      'the remote’s HEAD',
      `${SEED}; git branch develop; git -C ../remote.git symbolic-ref HEAD refs/heads/develop`,
      'develop',
    ],
    ['the only branch, when HEAD names none', `${SEED}; git branch -m release`, 'release'],
    ['what an empty remote’s HEAD names', 'git -C ../remote.git symbolic-ref HEAD refs/heads/trunk', 'trunk'],
  ])('a clone’s base is %s', async (_, setUp, base) => {
    expect((await (await cloned(setUp)).start('t')).base).toBe(base)
  })

  test.each([
    [`${SEED}; git branch -m master; git switch -qc feature`, 'master'],
    [`${SEED}; git branch -m only`, 'only'],
    ['git symbolic-ref HEAD refs/heads/unborn', 'unborn'],
  ])('after %s a linked folder’s base is %s', async (setUp, base) => {
    expect((await (await linked(setUp)).start('t')).base).toBe(base)
  })

  test.each(['merge', 'squash', 'rebase'])(
    'a new repository takes the first commits of two tasks by %s',
    async (strategy) => {
      const { start } = await projectOf({ kind: 'init' })
      const [one, two, idle] = [await start('one'), await start('two'), await start('idle')]
      expect([await one.commit('m'), await one.land(), await one.sync()]).toEqual([
        { kind: 'clean' },
        { kind: 'empty' },
        { kind: 'current' },
      ])
      for (const task of [one, two]) {
        task.at.write(task.id)
        await task.commit(task.id)
        expect([(await task.land({ strategy })).kind, (await task.land()).kind]).toEqual([
          'landed',
          'alreadyLanded',
        ])
      }
      expect(await idle.sync()).toEqual({ kind: 'updated', from: '', to: one.at.sh('git rev-parse main') })
      expect(idle.at.sh('ls; git status --short')).toBe('one\ntwo')
      expect(await codeOf(one.land({ push: true }))).toBe('INVALID_ARGUMENT')
    },
  )

  test('an empty remote gets its first branch from a task', async () => {
    const { remote, start } = await cloned('')
    expect((await (await start('t', 'echo 1 > f')).land()).kind).toBe('landed')
    expect(subjects(remote)).toEqual(['t'])
  })

  test('wrong sources and directories are refused', async () => {
    const { remote } = await cloned()
    const open = (dir, source, options?) => codeOf(openProject(sandbox(dir), source, options))
    expect(await open('project', { kind: 'init' })).toBe('INVALID_ARGUMENT')
    expect(await open('person', { kind: 'init' })).toBe('INVALID_ARGUMENT')
    expect(await open('p', { kind: 'clone' })).toBe('INVALID_ARGUMENT')
    expect(await open('p', { kind: 'init' }, { trusted: false })).toBe('INVALID_ARGUMENT')
    expect(await open('p', { kind: 'link', path: sandbox('tmp') })).toBe('NOT_A_REPOSITORY')
    expect(await open('p', { kind: 'clone', url: `--upload-pack=touch ${sandbox('ran')}` })).toBe(
      'GIT_FAILED',
    )
    expect(existsSync(sandbox('ran'))).toBe(false)
    await projectOf({ kind: 'clone', url: remote.dir }, 'p')
  })

  test('a project can lie in the folder that it links', async () => {
    const user = Repo.make(SEED)
    await (await projectOf({ kind: 'link', path: user.dir }, 'repo/.agents')).start('t')
    expect(user.sh('git status --short')).toBe('')
  })

  test.each([
    [1, '../fixtures/project-v1/project/records'],
    [2, '../fixtures/task-v2'],
  ])('a project with a task of version %i opens whole, and a newer one is refused', async (_, records) => {
    const fixture = `${import.meta.dirname}/../fixtures/project-v1`
    cpSync(`${fixture}/project`, sandbox('project'), { recursive: true })
    cpSync(`${import.meta.dirname}/${records}/kept.json`, sandbox('project/records/kept.json'))
    Repo.make(`git fetch -q '${fixture}/repository.bundle' 'refs/heads/*:refs/heads/*'`, {
      name: 'project/repository.git',
      init: '--bare',
    })
    const { project, start } = await projectOf({ kind: 'init' })
    expect(await project.tasks()).toEqual([
      { id: 'kept', branch: 'kept/old-title', dir: native(sandbox('project/tasks/kept')), held: false },
    ])
    const task = await start('kept')
    expect(task.started).toMatchObject({ resumed: true, sync: { kind: 'updated' } })
    expect(subjects(task.at, 'main..')).toEqual(['not landed'])
    writeFileSync(sandbox('project/project.json'), '{"version":2}')
    expect(await codeOf(projectOf({ kind: 'init' }))).toBe('UNSUPPORTED')
  })
})

describe('startTask', () => {
  test('a base whose name is not UTF-8 is found, recorded and landed on', async () => {
    needs('nonUtf8Names')
    const { user, project, start } = await linked()
    user.bash(String.raw`git branch -m $'caf\xe9'`)
    const task = await start('t', 'echo 2 > g')
    expect(task.base).toBe('caf\udce9')
    await task.close()

    const resumed = await project.startTask('t', { base: 'caf\udce9' })
    onTestFinished(() => resumed.close())
    expect(await resumed.land({ checkedOut: 'update' })).toMatchObject({ kind: 'landed' })
    expect(user.sh('git show HEAD:g; git status --short')).toBe('2')
  })

  test('gives a worktree of its own on the newest base, and leaves a linked folder alone', async () => {
    const { remote, advance } = withRemote()
    const user = Repo.make(`git remote add origin ${remote.dir}; git pull -q origin main; echo mine > g`, {
      name: 'user',
    })
    const [newest, state] = [
      advance('echo 2 > h'),
      () => [treeOf(user.dir), user.sh('git rev-parse main origin/main; cat .git/config')],
    ]
    const before = state()
    const task = await (
      await projectOf({ kind: 'link', path: user.dir })
    ).start('T-1', '', { title: 'Fix the Login bug!' })
    expect(task).toMatchObject({
      id: 'T-1',
      branch: 'T-1/fix-the-login-bug',
      base: 'main',
      started: { resumed: false, sync: { kind: 'current' } },
    })
    expect(task.at.sh('git rev-parse HEAD; git branch --show-current; git status --short; cat g')).toBe(
      `${newest}\n${task.branch}\n1`,
    )
    expect(state()).toEqual(before)
  })

  test('any title makes a branch, and an id that is no text is refused', async () => {
    const { project, start } = await linked(`${SEED}; git branch taken/task`)
    const titles = {
      '--force': 'force',
      '../../x.lock': 'x-lock',
      '@{-1} $(id)\n': '1-id',
      '🎉': 'task',
      'Größe 修正': 'größe-修正',
      ['a'.repeat(999)]: 'a'.repeat(50),
    }
    for (const [at, [title, slug]] of Object.entries(titles).entries())
      expect((await start(`t${at}`, '', { title })).branch).toBe(`t${at}/${slug}`)
    expect((await start('taken')).branch).toBe('taken/task-2')
    for (const id of ['', ' ', 'a\0', 'x'.repeat(1001), 7]) {
      expect(await codeOf(project.startTask(id))).toBe('INVALID_ARGUMENT')
    }
    for (const base of ['--all', 'a..b', 'nowhere'])
      expect(await codeOf(project.startTask('x', { base }))).toBe('INVALID_ARGUMENT')
    expect(await project.tasks()).toHaveLength(7)
  })

  test('starts without the remote, and says so', async () => {
    const { remote, start } = await cloned()
    remote.sh('mv ~/remote.git ~/away')
    const task = await start('t', 'echo 2 > g')
    const unavailable = {
      kind: 'unavailable',
      reason: 'network',
      output: expect.stringContaining('remote.git'),
    }
    expect([task.started.sync, await task.sync(), await task.land()]).toEqual([
      unavailable,
      unavailable,
      unavailable,
    ])
    expect(subjects(task.at, 'HEAD')).toEqual(['t', 'c'])
  })

  test('is held until it is closed or its process dies, and then resumes on the newest base', async () => {
    const { remote, advance, project, start } = await cloned()
    const holder =
      host(`const project = await gitkeel.openProject('${sandbox('project')}', { kind: 'clone', url: '${remote.dir}' })
      const task = await project.startTask('t', { title: 'first' })
      fs.writeFileSync(task.dir + '/new', ''); await task.commit('work'); console.log('held'); setInterval(() => {}, 1000)`)
    await holder.printed('held')
    expect([await codeOf(start('t')), (await project.tasks())[0].held]).toEqual(['LOCKED', true])
    holder.child.kill('SIGKILL')
    await holder.finished
    advance('echo 2 > g')
    remote.sh('touch ~/project/repository.git/worktrees/t/index.lock')

    const task = await start('t', '', { title: 'second' })
    expect(task).toMatchObject({ branch: 't/first', started: { resumed: true, sync: { kind: 'updated' } } })
    expect([subjects(task.at, 'HEAD'), task.at.sh('cat g; git status --short')]).toEqual([
      ['work', 'c', 'c'],
      '2',
    ])
    expect(await codeOf(start('t'))).toBe('LOCKED')
    await task.close()
    expect([await codeOf(task.sync()), (await project.tasks())[0].held]).toEqual(['CLOSED', false])
  })

  test('reports a conflict on resuming, and brings back a deleted worktree', async () => {
    const { advance, start } = await cloned()
    const first = await start('t', 'echo task > g')
    const [tip, onto] = [first.at.sh('git rev-parse HEAD; rm -r $PWD'), advance('echo person > g')]
    await first.close()
    const task = await start('t')
    expect(task.started).toEqual({ resumed: true, sync: { kind: 'conflict', paths: ['g'], onto } })
    expect(task.at.sh('git rev-parse HEAD; git status --short; cat g')).toBe(`${tip}\ntask`)
  })

  test('parallel opens and starts do not collide', async () => {
    const { remote } = withRemote()
    const starts = Array.from({ length: 12 }, async (_, at) =>
      (await projectOf({ kind: 'clone', url: remote.dir })).start(`t${at}`),
    )
    for (const task of await Promise.all(starts))
      expect([task.started.sync.kind, task.at.sh('git status --short; cat g')]).toEqual(['current', '1'])
  })

  test.runIf(gitIsAtLeast(45))('works with reftable and SHA-256', async () => {
    const user = Repo.make(`${SEED}; git switch -q --detach`, {
      init: '--ref-format=reftable --object-format=sha256',
    })
    const task = await (await projectOf({ kind: 'link', path: user.dir })).start('t', 'echo 2 > g')
    expect([(await task.land()).kind, (await task.remove()).kind]).toEqual(['landed', 'removed'])
  })
})

describe('commit', () => {
  test('stages everything but what is excluded, and commits only if that is something', async () => {
    const task = await (await linked(`echo '*.log' > .gitignore; ${SEED}`)).start('t')
    task.at.sh(`rm g; echo 1 | tee new '[n]ew' staged a.log; git add staged`)
    const exclude = ['[n]ew', task.at.path('staged'), 'a.log', 'absent']
    expect(await task.commit('--amend\n\n# kept', { exclude })).toEqual({
      kind: 'committed',
      commit: task.at.sh('git rev-parse HEAD'),
    })
    expect(task.at.sh('git show --format=%B --name-status --no-renames')).toBe(
      '--amend\n\n# kept\n\n\nD\tg\nA\tnew',
    )
    expect([await task.commit('again', { exclude }), await codeOf(task.commit(' '))]).toEqual([
      { kind: 'clean' },
      'INVALID_ARGUMENT',
    ])
  })

  test('the user’s hooks and signing apply', async () => {
    const signer = script(
      `cat > /dev/null; printf '\\n[GNUPG:] SIG_CREATED ' >&2; printf -- '-----BEGIN PGP SIGNATURE-----\\nx\\n-----END PGP SIGNATURE-----\\n'`,
    )
    const { user, start } = await linked(
      `${SEED}; git switch -q --detach; ${installHook('.git/hooks/pre-commit', 'echo not yet; test -e ok')}`,
    )
    user.sh(`git config commit.gpgSign true; git config gpg.program ${signer}`)
    const task = await start('t')
    task.at.write('new')
    expect(await task.commit('m')).toEqual({ kind: 'rejected', by: 'hook', output: 'not yet' })
    task.at.write('ok')
    await task.commit('m')
    await task.land()
    expect(user.sh('git cat-file commit main; git cat-file commit main^2').match(/^gpgsig/gm)).toHaveLength(2)
  })

  test.each([
    ['git merge -q main || :', 'operationInProgress', ['g']],
    ['git switch -qc elsewhere', 'branchMoved', []],
  ])('after %s it is blocked, as are sync and land', async (change, reason, paths) => {
    const { user, start } = await linked()
    const task = await start('t', 'echo task > g')
    user.sh('echo user > g; ci')
    task.at.sh(change)
    for (const call of [task.commit('m'), task.sync(), task.land()])
      expect(await call).toEqual({ kind: 'blocked', reason, paths })
  })
})

describe('sync', () => {
  test('gives what git rebase gives, authors and messages included', async () => {
    const { user, start } = await linked()
    const task = await start('t', `sed -i '1s/$/x/' f`)
    task.at
      .sh(`git commit -q --allow-empty -m empty; git mv f moved; echo same > g; git commit -qa --author='A <a@example.invalid>' --date=2001-01-01T00:00+0530 -m $'two\\n\\nlines'
      echo > dropped; ci; git branch twin; touch g untracked`)
    user.sh(
      `sed -i '20s/$/y/' f; echo > dropped; ci; git switch -q twin; git rebase -q main; git switch -q main`,
    )
    const from = task.at.sh('git rev-parse HEAD')
    expect(await task.sync()).toEqual({ kind: 'updated', from, to: task.at.sh('git rev-parse HEAD') })
    const history = (branch) => user.sh(`git log --format='%T %an %ae %ai %B' ${branch}`)
    expect([history(task.branch), task.at.sh('git status --short')]).toEqual([
      history('twin'),
      '?? untracked',
    ])
    expect(await task.sync()).toEqual({ kind: 'current' })
  })

  test.each([
    ['echo edit >> f', ['f']],
    ['echo mine > new', ['new']],
    ['echo new > ~/user/.git/info/exclude; mkdir new; echo mine > new/ignored', ['new/ignored']],
    ['git update-index --assume-unchanged g; echo hidden > g', ['g']],
  ])('changes nothing after %s', async (change, paths) => {
    const { user, start } = await linked()
    const task = await start('t')
    user.sh('echo 2 | tee g new; ci')
    task.at.sh(change)
    const before = [treeOf(task.dir), branches(user)]
    expect(await task.sync()).toEqual({ kind: 'blocked', reason: 'localChanges', paths })
    expect([treeOf(task.dir), branches(user)]).toEqual(before)
  })

  test('keeps a conflict that a merge has resolved', async () => {
    const { user, start } = await linked()
    const task = await start('t', 'echo task > g')
    user.sh('echo user > g; ci')
    task.at.sh('git merge -q main || :; echo both > g; ci')
    user.sh('echo 1 > more; ci')
    expect([(await task.sync()).kind, task.at.sh('cat g more')]).toEqual(['updated', 'both\n1'])
  })
})

describe('remove', () => {
  async function workingIn(dir) {
    const child = await spawn('sleep', ['600'], { cwd: dir })
    onTestFinished(() => child.stop())
    return child.pid
  }

  /** On Windows a process inside cannot be found, and keeps the task as `inUse`. */
  const endableIn = async (dir) => (has.posix ? [await workingIn(dir)] : [])

  test('ends its processes, and leaves nothing of a landed task', async () => {
    const { user, project, start } = await linked(
      `${SEED}; git switch -q --detach; git worktree add -q --detach ../gone; rm -r ../gone`,
    )
    const task = await start('t', 'echo 2 > g')
    const handle = await task.at.open()
    await (await handle.checkpoints()).create()
    await task.land({ strategy: 'squash' })
    const pids = await endableIn(task.dir)
    expect(await task.remove()).toEqual({ kind: 'removed' })
    expect([pids.some(isAlive), existsSync(task.dir), await project.tasks()]).toEqual([false, false, []])
    expect(user.sh(`git for-each-ref --format='%(refname)'; ls .git/worktrees`)).toBe('refs/heads/main\ngone')
    expect(user.sh('ls ../project/trash')).toBe('')
    expect([await codeOf(task.sync()), (await start('t')).started.resumed]).toEqual(['CLOSED', false])
  })

  test.each([
    ['echo work > new; ci', 'unlanded', 'new'],
    ['git switch -q --detach; echo work > new; ci', 'unlanded', 'new'],
    ['git config status.showUntrackedFiles no; echo work > new', 'dirty', 'new'],
    ['git update-index --assume-unchanged g; echo work > g', 'dirty', 'g'],
    ['git update-index --skip-worktree g; echo work > g', 'dirty', 'g'],
    ['git init -q kid; echo work > new', 'dirty', 'new'],
  ])('after %s it is kept as %s, or else backed up', async (change, reason, path) => {
    const { user, start } = await linked()
    const task = await start('t')
    task.at.sh(change)
    const pids = await endableIn(task.dir)
    expect([await task.remove(), pids.every(isAlive)]).toEqual([{ kind: 'kept', reason }, true])
    const { backup } = await task.remove({ discard: true })
    expect([user.sh(`git gc -q --prune=now; git show ${backup}:${path}`), existsSync(task.dir)]).toEqual([
      'work',
      false,
    ])
  })

  test('a backup holds what was only staged', async () => {
    const { user, start } = await linked()
    const task = await start('t')
    task.at.sh('echo staged > g; git add g; echo later > g')
    const { backup } = await task.remove({ discard: true })
    expect(user.sh(`git show ${backup}:g ${backup}^2:g`)).toBe('later\nstaged')
  })

  test('a worktree that the host itself works in is kept', async () => {
    const { stdout } =
      await host(`const task = await (await gitkeel.openProject('${sandbox('project')}', { kind: 'init' })).startTask('t')
      process.chdir(task.dir); console.log((await task.remove({ discard: true })).reason)`).finished
    expect(stdout).toBe('inUse\n')
  })

  test('sweep spares held tasks and young processes', async () => {
    needs('posix')
    const { project, start } = await linked()
    const [held, left] = [await start('held'), await start('left')]
    const pids = [await workingIn(held.dir), await workingIn(left.dir)]
    await left.close()
    expect(await project.sweep()).toEqual({ ended: [], spared: [{ pid: pids[1], reason: 'young' }] })
    await project.sweep({ minAgeMs: 0 })
    expect([pids.map(isAlive), readFileSync(left.at.path('g'), 'utf8')]).toEqual([[true, false], '1\n'])
  })
})
