// What a task neither publishes nor loses.
import { chmodSync, cpSync, readFileSync, rmSync, statSync } from 'node:fs'
import { createServer } from 'node:http'
import { captureSnapshot, openProject } from 'gitkeel'
import { describe, expect, onTestFinished, test } from 'vitest'
import { has } from '../support/needs'
import { rejection } from '../support/processes'
import { cloned, installHook, linked, projectOf, SEED, subjects, withRemote } from '../support/project'
import { portable, Repo, sandbox } from '../support/repo'

const COPIED = `printf '.env\\nlocal.yml\\n' | tee .gitignore .worktreeinclude; ${SEED}
  echo secret1 > .env; echo secret2 > local.yml`
const DIRTY = { kind: 'kept', reason: 'dirty' }
const PROPOSAL = { title: 't', body: 'b' }
const files = (repo, revision = 'HEAD') => repo.lines(`git ls-tree -r --name-only ${revision}`)
const allObjects = (repo) => repo.sh('git rev-list --all --objects --no-object-names | git cat-file --batch')

describe('secret files and dependency folders', () => {
  test('do not land, and a dependency folder does not keep the task', async () => {
    const { remote, start } = await cloned()
    const task = await start('t')
    task.at.sh('mkdir -p node_modules/x; echo 2 | tee g node_modules/x/i.js; echo secret > .env')
    expect(await task.commit('m')).toMatchObject({ leftOut: ['.env', 'node_modules/'] })
    await task.land()
    expect([files(remote), await task.remove()]).toEqual([['f', 'g'], DIRTY])
    task.at.sh('rm .env')
    expect(await task.remove()).toEqual({ kind: 'removed' })
  })

  test('source beside a virtual environment keeps the task', async () => {
    const task = await (await cloned()).start('t')
    task.at.sh('mkdir -p api/lib; echo 1 | tee api/pyvenv.cfg api/lib/x api/main.py')
    expect(await task.remove()).toEqual(DIRTY)
    task.at.sh('rm api/main.py')
    expect(await task.remove()).toEqual({ kind: 'removed' })
  })

  test('a copy stays secret once it is not ignored, and under another name', async () => {
    const task = await (await linked(COPIED)).start('t')
    task.at.sh('echo other > .gitignore; cp .env .env.example')
    expect(await task.commit('m')).toMatchObject({ leftOut: ['.env', '.env.example', 'local.yml'] })
    task.at.sh('mv local.yml config.yml')
    const handle = await task.at.open()
    expect(await handle.commit('m', { paths: ['.'] })).toMatchObject({ kind: 'clean' })
    expect((await captureSnapshot(task.dir)).untrackedFiles).toEqual([])
  })

  test.each(['is missing', 'has version 1'])(
    'a task whose record of copies %s still knows them',
    async (how) => {
      const { start } = await linked(COPIED)
      const first = await start('t')
      const record = `${first.at.sh('git rev-parse --absolute-git-dir')}/gitkeel/copies.json`
      await first.close()
      rmSync(record)
      if (how !== 'is missing') cpSync(new URL('../fixtures/copies-v1/copies.json', import.meta.url), record)
      const task = await start('t')
      task.at.sh('echo other > .gitignore')
      expect(await task.commit('m')).toMatchObject({ leftOut: ['.env', 'local.yml'] })
      await task.land({ checkedOut: 'update' })
      expect(await task.remove()).toEqual({ kind: 'removed' })
    },
  )

  test.each([
    ['an edited copy', 'echo secret3 >> local.yml', 'local.yml'],
    ['a new one', 'echo secret3 > .env.local', '.env.local'],
    ['a new ignored one', 'mkdir api; echo secret3 > api/.env', 'api/.env'],
    ['one in a nested repository', 'git init -q app; echo secret3 > app/.env', 'app/.env'],
  ])('%s keeps the task, and a discard saves it where no ref leads', async (_, script, path) => {
    const { user, start } = await linked(COPIED)
    const task = await start('t')
    task.at.sh(script)
    expect(await task.remove()).toEqual(DIRTY)
    const { backup, leftovers } = await task.remove({ discard: true })
    expect(readFileSync(`${leftovers}/${path}`, 'utf8')).toContain('secret3')
    expect(user.sh(`git log -1 ${backup}`)).toContain(portable(leftovers).split('/').at(-1))
    expect(allObjects(user)).not.toMatch(/secret\d/)
  })

  test('a copy that is unchanged, or made of a tracked example, is no work', async () => {
    const { user, start } = await linked(`echo blank > .env.example; ${COPIED}`)
    const task = await start('t')
    user.sh('echo rotated > .env')
    task.at.sh('mkdir api; cp .env.example api/.env')
    expect(await task.remove()).toEqual({ kind: 'removed' })
  })

  test.runIf(has.symlinks)('a copied symlink leads to its file', async () => {
    const { start } = await linked(`printf 'link*\\ncopied\\n' > .worktreeinclude
      printf 'link*\\ncopied\\nleft\\n' > .gitignore; ${SEED}; echo 1 | tee ../outside copied left
      ln -s ../outside link1; ln -s left link2; ln -s copied link3; ln -s g link4`)
    const task = await start('t')
    task.at.sh('echo 2 | tee copied g')
    expect(task.at.lines('cat link1 link2 link3 link4')).toEqual(['1', '1', '2', '2'])
  })
})

describe('an ignored repository', () => {
  test.each([
    ['with its own commits', 'git init -q vendor/a/b; cd vendor/a/b; echo work > f; ci', 'vendor/a/b'],
    [
      'among dependencies',
      'git init -q node_modules/b; cd node_modules/b; echo work > f; ci',
      'node_modules/b',
    ],
    [
      'that is bare',
      'git init -q ~/w; (cd ~/w; echo work > f; ci); git clone -q --bare ~/w vendor/b; rm -rf ~/w',
      'vendor/b',
    ],
  ])('%s keeps the task, and a discard keeps it whole', async (_, script, path) => {
    const task = await (await cloned(`printf 'vendor\\nnode_modules\\n' > .gitignore; ${SEED}`)).start('t')
    task.at.sh(script)
    expect(await task.remove()).toEqual(DIRTY)
    const { leftovers } = await task.remove({ discard: true })
    expect(new Repo(portable(`${leftovers}/${path}`)).sh('git show HEAD:f')).toBe('work')
  })

  test('keeps the task only while it has something that its remote lacks', async () => {
    const { remote, start } = await cloned(`echo vendor > .gitignore; ${SEED}`)
    const task = await start('t')
    task.at.sh(
      `git clone -q ${remote.dir} vendor/b; mkdir vendor/cache; touch vendor/cache/.git; echo 2 > vendor/b/g`,
    )
    expect(await task.remove()).toEqual(DIRTY)
    task.at.sh('git -C vendor/b checkout -q g')
    expect(await task.remove()).toEqual({ kind: 'removed' })
  })
})

test('a link to nowhere is neither committed, landed nor proposed', async () => {
  const { remote, start } = await cloned()
  const task = await start('t')
  const blocked = { kind: 'blocked', reason: 'nestedRepository', paths: ['app'] }
  task.at.sh('echo 2 > g; git init -q app; cd app; echo 1 > f; ci')
  expect(await task.commit('m')).toEqual(blocked)
  expect(await task.commit('m', { exclude: ['app'] })).toMatchObject({ kind: 'committed' })
  task.at.sh('ci')
  expect([await task.land(), await task.propose(PROPOSAL)]).toEqual([blocked, blocked])
  expect(remote.sh('git log --all --format=%H -- app')).toBe('')
})

test.runIf(has.lfs)('a backup keeps its LFS content through a prune', async () => {
  const { user, start } = await linked(`git lfs install --local; git lfs track '*.bin'; ${SEED}`)
  process.env.GIT_COMMITTER_DATE = '@1000000000 +0000'
  const task = await (
    await projectOf({ kind: 'link', path: user.dir }, 'old')
  ).start('t', 'echo first > m.bin')
  task.at.sh('echo second > m.bin')
  const { backup } = await task.remove({ discard: true })
  user.sh('git lfs prune')
  expect(user.sh(`git cat-file --filters ${backup}:m.bin`)).toBe('second')
  user.sh('rm -rf .git/lfs')
  expect(allObjects(user)).toMatch(/first[^]*second|second[^]*first/)
  await start('unaffected')
})

describe("the user's unpushed commits", () => {
  async function ahead(script = 'echo private > notes; git add -A; git commit -qm private') {
    const { remote, person } = withRemote()
    person.sh(script)
    return { remote, person, ...(await projectOf({ kind: 'link', path: person.dir })) }
  }

  test('stay out of a proposal, whose commits keep their ids from one push to the next', async () => {
    const { remote, start } = await ahead()
    const task = await start('t', 'echo 2 > g')
    await task.propose(PROPOSAL)
    const first = remote.sh(`git rev-parse ${task.branch}`)
    task.at.sh('echo 3 > g; git commit -qam more')
    await task.propose(PROPOSAL)
    await task.propose(PROPOSAL)
    expect(remote.sh(`git rev-parse ${task.branch}~`)).toBe(first)
    expect(subjects(remote, `main..${task.branch}`)).toEqual(['more', 't'])
    expect(files(remote, task.branch)).toEqual(['f', 'g'])
    await task.remove({ discard: true })
    expect(remote.sh('git branch')).toBe('* main')
  })

  test('block a proposal that cannot do without them', async () => {
    const { remote, start } = await ahead()
    const task = await start('t', 'echo more >> notes')
    expect(await task.propose(PROPOSAL)).toEqual({
      kind: 'blocked',
      reason: 'localChanges',
      paths: ['notes'],
    })
    expect(remote.sh('git branch')).toBe('* main')
  })

  test.each([
    ['merged', 'echo 2 > g; git commit -qam t; git merge -q --no-edit main'],
    ['rebased onto', 'echo 2 > g; git commit -qam t; git rebase -q main'],
    ['fast-forwarded to', 'git merge -q main; echo 2 > g; git commit -qam t'],
  ])('are not pushed after the task has %s them by hand', async (_, script) => {
    const { remote, person, start } = await ahead(':')
    const [proposed, landed] = [await start('a'), await start('b')]
    person.sh('echo private > notes; ci')
    for (const task of [proposed, landed]) task.at.sh(script)
    await proposed.propose(PROPOSAL)
    expect(await landed.land({ push: true })).toMatchObject({ kind: 'landed' })
    expect(remote.lines(`git show main:g ${proposed.branch}:g`)).toEqual(['2', '2'])
    expect(remote.sh('git log --all --format=%H -- notes')).toBe('')
  })

  test.each([
    ['merged', 'echo 2 > g; git commit -qam t; git merge -q --no-edit idea'],
    ['fast-forwarded to', 'git merge -q idea; echo 2 > g; git commit -qam t'],
  ])(
    'block each push once the task has %s another branch of theirs, until that is pushed',
    async (_, script) => {
      const { remote, person, start } = await ahead(
        'git switch -qc idea; echo private > notes; ci; git switch -q main',
      )
      const task = await start('t')
      task.at.sh(script)
      const blocked = { kind: 'blocked', reason: 'localChanges', paths: [] }
      expect([await task.propose(PROPOSAL), await task.land({ push: true })]).toEqual([blocked, blocked])
      expect(remote.sh('git log --all --format=%H -- notes')).toBe('')
      person.sh('git push -q origin idea')
      expect(await task.land({ push: true })).toMatchObject({ kind: 'landed' })
      expect(files(remote, 'main')).toEqual(['f', 'g', 'notes'])
    },
  )

  test("are not the task's own, even synced ones, that the user has made a branch of", async () => {
    const { remote, person, start } = await ahead(':')
    const task = await start('t', 'echo 2 > g')
    task.at.sh('echo 3 > g; git commit -qam more')
    person.sh('echo 1 > new; ci; git push -q origin main')
    expect(await task.sync()).toMatchObject({ kind: 'updated' })
    person.sh(`git branch review ${task.branch}`)
    expect(await task.land({ push: true })).toMatchObject({ kind: 'landed' })
    expect(remote.sh('git show main:g')).toBe('3')
  })
})

describe('a token in a URL', () => {
  test.each(['tok3n@HOST/r.git', 'u:tok3n@HOST/r.git', 'HOST/r.git?key=tok3n'])(
    'as in %s is in no result or error',
    async (form) => {
      const server = createServer((_, reply) => reply.writeHead(401, { 'www-authenticate': 'Basic' }).end())
      await new Promise((ready) => server.listen(0, '127.0.0.1', ready))
      onTestFinished(() => void server.close())
      process.env.no_proxy = '127.0.0.1'
      const url = `http://${form.replace('HOST', `127.0.0.1:${server.address().port}`)}`
      const task = await (await cloned()).start('t', 'echo 2 > g')
      task.at.sh(`git config remote.origin.url '${url}'`)
      const results = [await task.sync(), await task.land(), await task.propose(PROPOSAL)]
      expect(results.map(({ kind }) => kind)).toEqual(['unavailable', 'unavailable', 'unavailable'])
      const { message, stderr } = await rejection(openProject(sandbox('other'), { kind: 'clone', url }))
      const record = readFileSync(sandbox('other/project.json'))
      expect(`${JSON.stringify(results)}${message}${stderr}${record}`).not.toContain('tok3n')
    },
  )

  test.runIf(has.modes)(
    "is in a folder that only its owner can enter, an existing project's too",
    async () => {
      const { remote } = await cloned()
      const mode = () => statSync(sandbox('project')).mode & 0o777
      expect(mode()).toBe(0o700)
      chmodSync(sandbox('project'), 0o755)
      await projectOf({ kind: 'clone', url: remote.dir })
      expect(mode()).toBe(0o700)
    },
  )
})

test.runIf(has.gitShell).each([
  ['husky 9', '.husky/_', "echo '*' > .husky/_/.gitignore"],
  ['the git directory', '.git/hooks', ':'],
])("a task runs the user's hooks in %s", async (_, folder, ignore) => {
  const { remote, person } = withRemote()
  person.sh(`mkdir -p ${folder}; ${ignore}; git config core.hooksPath ${folder}
    ${installHook(`${folder}/pre-commit`, 'test ! -f bad')}; ${installHook(`${folder}/pre-push`, 'exit 1')}`)
  const task = await (await projectOf({ kind: 'link', path: person.dir })).start('t')
  task.at.sh('echo 2 | tee g bad')
  expect(await task.commit('m')).toMatchObject({ kind: 'rejected', by: 'hook' })
  task.at.sh('rm bad')
  expect(await task.commit('m')).toEqual({ kind: 'committed', commit: expect.any(String) })
  expect(await task.land({ push: true })).toMatchObject({ kind: 'rejected', by: 'hook' })
  expect(remote.sh('git show main:g')).toBe('1')
})

describe('roundabout ways', () => {
  test('`git add -N` does not make a secret tracked', async () => {
    const task = await (await cloned()).start('t')
    task.at.sh('mkdir node_modules; echo 2 | tee g node_modules/x .env; git add -N .')
    expect((await captureSnapshot(task.dir)).trackedPaths).toEqual(['g'])
    expect(await task.commit('m')).toMatchObject({ leftOut: ['.env', 'node_modules/'] })
    expect(files(task.at)).toEqual(['f', 'g'])
  })

  test('an example that is renamed and filled in is not committed by a patch', async () => {
    const repo = Repo.make('seq 1 30 > .env.example; ci; mv .env.example .env; echo secret >> .env')
    const handle = await repo.open()
    const patch = (await handle.diff({ patch: true })).map(({ patch }) => patch).join('')
    expect(await handle.commit('m', { patch })).toMatchObject({ leftOut: ['.env'] })
    expect(allObjects(repo)).not.toContain('secret')
  })

  test.each([
    'git switch -qc feat; echo 2 > f; ci; git switch -q -; git pull -q . feat',
    'git clone -q --bare . ../b.git; git remote add origin ../b.git; git fetch -q',
  ])('a source that goes with the task does not save a nested repository: %s', async (script) => {
    const task = await (await cloned()).start('t')
    task.at.sh(`mkdir v; echo '*' > v/.gitignore; git init -q v/l; cd v/l; echo 1 > f; ci; ${script}`)
    expect(await task.remove()).toEqual(DIRTY)
  })
})
