// What a new task has besides its tracked files, and what it may be called.
import { existsSync } from 'node:fs'
import { captureState, open, openCheckpoints, openProject, reap, run } from 'gitkeel'
import { describe, expect, test } from 'vitest'
import { enableLfs, faultyGit, hostedProject, TRACK_LFS } from '../support/faults'
import { has, needs, where } from '../support/needs'
import { pidFrom, rejection } from '../support/processes'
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
import { portable, Repo, sandbox } from '../support/repo'
import { treeOf } from '../support/tree'

describe('submodules', () => {
  /** A script that adds `lib`, which has a submodule of its own. */
  function addingLibrary() {
    const inner = Repo.make('echo inner > f; ci', { name: 'inner' })
    const lib = Repo.make(`echo 1 > f; git submodule -q add ${inner.dir} inner; ci; git tag v1`, {
      name: 'lib',
    })
    return `${SEED}; git submodule -q add --name odd/name ${lib.dir} lib; git submodule -q update --init --recursive; ci`
  }
  const BUMP = `(cd lib; git checkout -q main; echo 2 > f; (cd inner; git checkout -q main; echo 2 > f; ci); ci)`
  const PUBLISH = `git -C lib/inner push -q origin HEAD:refs/heads/new; git -C lib push -q origin HEAD:refs/heads/new`

  test('come from the linked folder, unpushed commits too, and follow each sync', async () => {
    const { user, start } = await linked(
      `${addingLibrary()}; git -C lib commit -q --allow-empty -m unpushed; ci; rm -rf ~/lib ~/inner`,
    )
    const before = treeOf(user.path('.git/modules'))
    const config = user.sh('cat .git/config')
    const task = await start('t')
    expect([
      task.started,
      task.at.sh('cat lib/f lib/inner/f; git status -s; git -C lib tag; git -C lib remote get-url origin'),
    ]).toEqual([{ resumed: false, sync: { kind: 'current' } }, `1\ninner\nv1\n${sandbox('lib')}`])
    expect([treeOf(user.path('.git/modules')), user.sh('cat .git/config')]).toEqual([before, config])
    user.sh(`${BUMP}; ci`)
    expect((await task.sync()).kind).toBe('updated')
    expect(task.at.sh('cat lib/f lib/inner/f; git status -s')).toBe('2\n2')
    expect(await task.remove()).toEqual({ kind: 'removed' })
  })

  test('of a clone come from their remotes, and come and go with the base', async () => {
    const { advance, start } = await cloned()
    const task = await start('t')
    advance(addingLibrary())
    await task.sync()
    const current = task.at.lines('git submodule status --recursive').filter((line) => line.startsWith(' '))
    expect([task.at.sh('cat lib/inner/f'), current.length]).toEqual(['inner', 2])
    advance(`${BUMP}; ${PUBLISH}`)
    await task.sync()
    expect(task.at.sh('cat lib/f lib/inner/f')).toBe('2\n2')
    advance(`git submodule -q add ${sandbox('inner')} small`)
    await task.sync()
    advance('git rm -q small')
    await task.sync()
    expect([task.at.sh('ls; git status -s'), await task.remove()]).toEqual(['f\ng\nlib', { kind: 'removed' }])
  })

  test.each([
    ['a commit', 'cd lib; echo mine > f; git commit -qam mine'],
    ['an edit', 'echo mine > lib/f'],
  ])('keep %s of the task’s through a sync', async (_, work) => {
    const { user, start } = await linked(addingLibrary())
    const task = await start('t')
    task.at.sh(work)
    user.sh(`${BUMP}; ci`)
    await task.sync()
    expect([task.at.sh('cat lib/f'), await task.remove()]).toEqual([
      'mine',
      { kind: 'kept', reason: 'dirty' },
    ])
  })

  test.each([
    ['renames', 'git mv lib moved', 'cat moved/inner/f', 'inner'],
    ['replaces with files', 'git rm -q lib; mkdir lib; echo plain > lib/f', 'cat lib/f', 'plain'],
  ])('that the base %s follow too', async (_, change, read, expected) => {
    const { user, start } = await linked(addingLibrary())
    const task = await start('t')
    user.sh(`${change}; ci`)
    expect((await task.sync()).kind).toBe('updated')
    expect([task.at.sh(`${read}; git status -s`), await task.remove()]).toEqual([
      expected,
      { kind: 'removed' },
    ])
  })

  test.each([':', 'git submodule -q update --init'])(
    'keep their edits through a rename and %s',
    async (byHand) => {
      const { user, start } = await linked(addingLibrary())
      const task = await start('t')
      task.at.sh('echo mine > lib/f')
      user.sh('git mv lib moved; ci')
      await task.sync()
      task.at.sh(byHand)
      expect([(await task.commit('m')).kind, (await task.remove()).reason]).toEqual(['blocked', 'dirty'])
      const { backup } = await task.remove({ discard: true })
      expect(user.sh(`git show ${backup}:lib/f`)).toBe('mine')
    },
  )

  test('that git’s protocol rules forbid are a warning, and the next start tries again', async () => {
    const { person, start } = await cloned(addingLibrary())
    person.sh('git config --global protocol.file.allow user')
    const task = await start('t')
    expect([task.started.warnings, task.at.sh('ls lib')]).toEqual([
      [expect.stringMatching(/"lib"[^]*not allowed/)],
      '',
    ])
    await task.close()
    person.sh('git config --global protocol.file.allow always')
    expect([(await start('t')).started.warnings, task.at.sh('cat lib/f')]).toEqual([undefined, '1'])
  })

  test('stay out if the caller or the config says so', async () => {
    const { user, start } = await linked(addingLibrary())
    const without = await start('without', '', { submodules: false })
    await without.sync()
    user.sh('git config submodule.odd/name.update none')
    const optedOut = await start('opted-out')
    expect([without.at.sh('ls lib'), optedOut.at.sh('ls lib'), optedOut.started.warnings]).toEqual([
      '',
      '',
      undefined,
    ])
  })
})

describe('ignored files', () => {
  const FILES = `${SEED}; printf '.env*\nsecrets/\nnode_modules/\nlink\n' > .gitignore; ci; mkdir secrets node_modules
    echo K=1 | tee .env .env.local secrets/key node_modules/x > draft
    ${where('modes', 'chmod 700 secrets node_modules; chmod 600 .env; chmod 751 secrets/key')}
    ${where('symlinks', 'ln -s ~/outside link')}`

  test('that .worktreeinclude names are copied with their modes, and a symlink is not followed', async () => {
    const { user, start } = await linked(String.raw`${FILES}; echo mine > f
      printf '\xef\xbb\xbf.env*\r\n# note\r\n!.env.local\r\nsecrets/\r\ndraft\r\nf\r\nlink' > .worktreeinclude`)
    const task = await start('t')
    const tracked = expect.not.stringContaining('mine')
    expect(treeOf(task.dir)).toEqual({
      '.gitignore': tracked,
      f: tracked,
      g: tracked,
      '.env': `${has.modes ? 600 : 644} K=1\n`,
      'secrets/': has.modes ? '700' : '755',
      'secrets/key': `${has.modes ? 751 : 644} K=1\n`,
      ...(has.symlinks && { link: `-> ${sandbox('outside')}` }),
    })
    expect(task.started.warnings).toBeUndefined()

    task.at.write('.env', 'own\n')
    user.sh('rm -r secrets')
    await task.close()
    expect((await start('t')).at.sh('cat .env secrets/key')).toBe('own\nK=1')
  })

  test('`copy` takes its place, and a file that the task would commit stays out', async () => {
    const { start } = await linked(`${FILES}; echo '*' > .worktreeinclude; echo draft >> .gitignore`)
    expect((await start('none', '', { copy: [] })).at.sh('ls -A')).toBe('.git\n.gitignore\nf\ng')
    const task = await start('t', '', { copy: ['/.env', 'draft'] })
    expect([task.at.sh('ls -A'), task.started.warnings]).toEqual([
      '.env\n.git\n.gitignore\nf\ng',
      [expect.stringMatching(/"draft".*does not ignore/)],
    ])
  })

  test('of a project inside the linked folder are not copied into its own tasks', async () => {
    const user = Repo.make(FILES, { name: 'user' })
    const { start } = await projectOf({ kind: 'link', path: user.dir }, 'user/workspaces')
    await start('first')
    expect((await start('t', '', { copy: ['*.json', '.env'] })).at.sh('git status -s --ignored')).toBe(
      '!! .env',
    )
  })
})

describe('hooks', () => {
  const HUSKY = `git config core.hooksPath .husky/_; mkdir -p .husky/_; echo '*' > .husky/_/.gitignore`

  test.each([
    ['.git/hooks', ':'],
    ['.husky/_', HUSKY],
  ])('post-checkout in %s runs as for git worktree add, once the files are there', async (folder, setUp) => {
    needs('gitShell')
    const report = `echo "$@" $(${has.posix ? 'pwd' : 'pwd -W'}) $(cat .env g) >> ~/ran`
    const { user, start } =
      await linked(`${SEED}; echo .env | tee .gitignore .worktreeinclude > .env; ci; ${setUp}
      ${installHook(`${folder}/post-checkout`, `${report}; echo no; exit 1`)}`)
    const task = await start('t')
    expect(task.started.warnings).toEqual(['warning: the post-checkout hook failed: no'])
    await task.close()
    await start('t')
    expect(user.sh('cat ~/ran')).toBe(
      `${'0'.repeat(40)} ${user.sh('git rev-parse HEAD')} 1 ${portable(task.dir)} .env 1`,
    )
  })

  test('that a commit in a clone misses are a warning, until they are installed', async () => {
    const install = `${HUSKY}; ${installHook('.husky/_/pre-commit', 'exit 0')}`
    const { start } = await cloned()
    const [other, task] = [await start('other'), await start('t')]
    other.at.sh(install)
    task.at.write('new')
    expect((await task.commit('m')).warnings).toEqual([
      expect.stringMatching(/hooks did not run.*\.husky\/_/),
    ])
    task.at.sh(`${install}; echo more > new`)
    expect(await task.commit('m')).toEqual({ kind: 'committed', commit: expect.any(String) })
  })
})

describe('filters', () => {
  test.runIf(has.gitCrypt)('an unlocked git-crypt repository starts, syncs and lands', async () => {
    const { user, start } = await linked(
      `git crypt init; echo 'secret* filter=git-crypt' > .gitattributes; echo 1 > secret; ci`,
    )
    const task = await start('t')
    user.sh('echo 2 > secret; ci')
    task.at.write('secret-too', 'mine\n')
    await task.commit('m')
    await task.sync()
    expect(task.at.sh('cat secret')).toBe('2')
    await task.land({ checkedOut: 'update' })
    expect([user.sh('cat secret-too'), user.sh('git show main:secret-too'), await task.remove()]).toEqual([
      'mine',
      expect.stringContaining('GITCRYPT'),
      { kind: 'removed' },
    ])
  })

  test.runIf(has.lfs)('an LFS file has its content, in a clone and in a link', async () => {
    enableLfs()
    const { remote, person } = withRemote(`git lfs install --local; ${TRACK_LFS}; seq 99 > a.bin; ci`)
    for (const source of [
      { kind: 'clone', url: `file://${remote.dir}` },
      { kind: 'link', path: person.dir },
    ]) {
      const task = await (await projectOf(source, source.kind)).start('t')
      expect(task.at.sh('cat a.bin; git status -s')).toBe(task.at.sh('seq 99'))
    }
  })
})

describe('a start that fails', () => {
  const leftOf = async (user, project) => [
    await project.tasks(),
    ...['git worktree list', 'git for-each-ref', 'ls ~/project/tasks'].map(
      (script) => user.lines(script).length,
    ),
  ]

  test('leaves nothing, and names the cause', async () => {
    const { user, project } = await linked(`${SEED}; echo 'f filter=no' > .gitattributes; ci
      git config filter.no.smudge 'echo no key >&2; false'; git config filter.no.required true`)
    expect((await rejection(project.startTask('t'))).message).toContain('no key')
    expect(await leftOf(user, project)).toEqual([[], 1, 1, 0])
  })

  test.each(['update-ref*', 'worktree*', 'symbolic-ref\\ -m*'])('at git %s leaves nothing', async (calls) => {
    const user = Repo.make(SEED, { name: 'user' })
    const git = faultyGit()
    const { project } = await projectOf({ kind: 'link', path: user.dir }, 'project', { gitPath: git.gitPath })
    git.arm('error', 1, calls)
    await rejection(project.startTask('t'))
    expect([git.disarm(), ...(await leftOf(user, project))]).toEqual([true, [], 1, 1, 0])
  })

  test('by an abort during the hook leaves nothing', async () => {
    needs('posix')
    const { user, project } = await linked(
      `${SEED}; ${installHook('.git/hooks/post-checkout', 'echo $$ > ~/pid; exec sleep 600')}`,
    )
    const controller = new AbortController()
    const started = rejection(project.startTask('t', { signal: controller.signal }))
    await pidFrom(sandbox('pid'))
    controller.abort('stop')
    expect([await started, ...(await leftOf(user, project))]).toEqual(['stop', [], 1, 1, 0])
  })

  test('by a kill before the hook is finished by the next one', async () => {
    const user = Repo.make(`${SEED}; ${installHook('.git/hooks/post-checkout', 'touch ~/ran')}`, {
      name: 'user',
    })
    const git = faultyGit()
    const source = { kind: 'link', path: user.dir }
    git.arm('hostKilledBefore', 1, 'hook*')
    expect(
      await hostedProject(sandbox('project'), source, { gitPath: git.gitPath }).call('t', 'start'),
    ).toEqual({ kind: 'killed' })
    await (await projectOf(source)).start('t')
    expect(existsSync(sandbox('ran'))).toBe(true)
  })
})

describe('names', () => {
  test('any id starts, lands, and resumes under its own spelling', async () => {
    const { user, project, start } = await linked(`${SEED}; git branch PROJ-1; git switch -q --detach`)
    const ids = [
      '#123',
      '123',
      'PROJ 12',
      'feat/x',
      'PROJ-1',
      'main',
      'Case',
      'case',
      '../up',
      '-x',
      '.git',
      'ü 日本',
      '*',
    ]
    const tasks = []
    for (const [at, id] of ids.entries())
      tasks.push(await start(id, '', { title: at % 2 ? 'Fix it' : undefined }))
    expect(tasks.slice(0, 8).map(({ branch }) => branch)).toEqual([
      '123/task',
      '123/fix-it',
      'PROJ-12/task',
      'feat-x/fix-it',
      'PROJ-1-2/task',
      'main-2/fix-it',
      'Case/task',
      'case-2/fix-it',
    ])
    expect(new Set(user.sh('ls ~/project/tasks').toLowerCase().split('\n')).size).toBe(ids.length)
    expect((await project.tasks()).map(({ id }) => id).toSorted()).toEqual(ids.toSorted())
    for (const [at, first] of tasks.entries()) {
      await first.close()
      const again = await start(first.id, `echo ${at} > g`)
      expect([again.id, again.dir, again.branch, again.started.resumed]).toEqual([
        ids[at],
        first.dir,
        first.branch,
        true,
      ])
      expect([(await again.land()).kind, (await again.remove()).kind]).toEqual(['landed', 'removed'])
    }
  })

  test('`branch` names it outright, and never takes one over', async () => {
    const { user, project, start } = await linked(`${SEED}; git branch mine/own`)
    const task = await start('t', '', { branch: 'Fix-#1' })
    expect([task.branch, task.at.sh('git branch --show-current')]).toEqual(['Fix-#1', 'Fix-#1'])
    const before = branches(user)
    for (const branch of ['Fix-#1', 'main', 'MAIN', 'mine', 'mine/own/more', '--x', 'a..b', ''])
      expect((await rejection(project.startTask('other', { branch }))).message).toContain('Invalid `branch`')
    await task.close()
    expect((await rejection(project.startTask('t', { branch: 'else' }))).message).toContain(
      'exists, on the branch "Fix-#1"',
    )
    expect([branches(user), (await project.tasks()).length]).toEqual([before, 1])
  })

  test('of two tasks that want one branch at once, one gets it', async () => {
    const { start } = await linked()
    const outcomes = await Promise.allSettled(['a', 'b'].map((id) => start(id, '', { branch: 'same' })))
    expect(outcomes.map(({ status }) => status).toSorted()).toEqual(['fulfilled', 'rejected'])
  })

  test('a base may name its remote, whose commit the task starts from and lands on', async () => {
    const { remote, person } = withRemote()
    person.sh(
      `git clone -q --bare . ~/upstream.git; git remote add upstream ~/upstream.git; echo unpushed > g; ci`,
    )
    const { project, start } = await projectOf({ kind: 'link', path: person.dir })
    const task = await start('t', 'echo 1 > new', { base: 'upstream/main' })
    expect([task.base, task.at.sh('cat g'), await task.sync()]).toEqual(['main', '1', { kind: 'current' }])
    await task.land({ push: true, strategy: 'rebase' })
    expect([subjects(new Repo(sandbox('upstream.git'))), subjects(remote)]).toEqual([['t', 'c'], ['c']])
    await task.close()
    expect((await rejection(project.startTask('t', { base: 'origin/main' }))).message).toContain('exists')
    expect((await start('t', '', { base: 'upstream/main' })).started.resumed).toBe(true)
    expect((await rejection(project.startTask('other', { base: 'origin/nope' }))).message).toContain(
      'no branch "nope"',
    )
  })

  test('a directory that starts with ~ is refused by every call', async () => {
    const repo = Repo.make()
    const handle = await repo.open()
    for (const call of [
      () => open('~/repo'),
      () => captureState('~'),
      () => openProject('~/work', { kind: 'init' }),
      () => openProject(sandbox('p'), { kind: 'link', path: '~/repo' }),
      () => openProject(sandbox('p'), { kind: 'clone', url: '~/repo' }),
      () => openCheckpoints('~/repo', { dir: sandbox('store') }),
      () => handle.checkpoints({ dir: '~user/store' }),
      () => handle.git(['status'], { cwd: '~' }),
      () => run('true', [], { cwd: '~' }),
      () => reap(['~/none'], { dryRun: true }),
    ]) {
      expect(await rejection(call())).toMatchObject({
        code: 'INVALID_ARGUMENT',
        message: expect.stringContaining('Expand it'),
      })
    }
  })
})
