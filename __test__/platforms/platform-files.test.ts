// Files and gits in states that each system treats in its own way.
import {
  chmodSync,
  closeSync,
  existsSync,
  openSync,
  readFileSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs'
import { captureState, compareStates, spawn } from 'gitkeel'
import { expect, onTestFinished, test } from 'vitest'
import { needs } from '../support/needs'
import { isAlive, pidFrom, program, rejection, spyGit } from '../support/processes'
import { linked } from '../support/project'
import { brief, Repo, sandbox } from '../support/repo'
import { withStore } from '../support/tree'

const read = (repo, path) => readFileSync(repo.path(path), 'utf8')
const PATCH = '--- a/f\n+++ b/f\n@@ -1 +1 @@\n-1\n+2\n'

test('a checkpoint sees an edit that keeps the size and the modification time', async () => {
  needs('changeTimes')
  const { repo, store } = await withStore('echo 1 > tracked; ci')
  const write = (content) =>
    ['tracked', 'new'].forEach((path) => {
      repo.write(path, content)
      utimesSync(repo.path(path), 1e9, 1e9)
    })
  write('one')
  // A file's id is remembered only once its times are past.
  await expect.poll(() => Date.now() - statSync(repo.path('new')).ctimeMs).toBeGreaterThan(50)
  await store.create()
  write('two')
  const { id } = await store.create()
  expect([String(await store.read(id, 'tracked')), String(await store.read(id, 'new'))]).toEqual([
    'two',
    'two',
  ])
})

test('a restore replaces and deletes read-only files, and its backup has them', async () => {
  const { repo, store } = await withStore('echo 1 > f; ci')
  const { id } = await store.create()
  for (const path of ['f', 'new']) {
    repo.write(path, 'read-only')
    chmodSync(repo.path(path), 0o444)
  }
  const { backup, kept } = await store.restore(id)
  expect([read(repo, 'f'), existsSync(repo.path('new')), kept]).toEqual(['1\n', false, []])
  await store.restore(backup)
  expect([read(repo, 'f'), read(repo, 'new')]).toEqual(['read-only', 'read-only'])
})

test('a patch and a sync replace a read-only file', async () => {
  const { user, start } = await linked('echo 1 > f; ci')
  const task = await start('t')
  for (const repo of [user, task.at]) chmodSync(repo.path('f'), 0o444)
  expect(await (await user.open()).apply(PATCH)).toMatchObject({ kind: 'applied' })
  user.sh('ci')
  expect(await task.sync()).toMatchObject({ kind: 'updated' })
  expect(read(task.at, 'f')).toBe('2\n')
})

test('a restore replaces a file that an editor has open, and leaves nothing beside it', async () => {
  // FUSE itself keeps a replaced file that is open, under a hidden name.
  needs('localDisk')
  const { repo, handle, store } = await withStore('echo 1 > f; ci')
  const { id } = await store.create()
  repo.write('f', 'edited')
  const descriptor = openSync(repo.path('f'))
  onTestFinished(() => closeSync(descriptor))
  expect(await store.restore(id)).toMatchObject({ written: ['f'], kept: [] })
  expect([read(repo, 'f'), brief(await handle.status())]).toEqual(['1\n', []])
})

test('a git that is stopped removes its lock', async () => {
  const repo = Repo.make('ci')
  const git = await spawn('git', ['update-index', '--stdin'], { cwd: repo.dir, stdin: 'pipe' })
  onTestFinished(() => git.stop())
  await expect.poll(() => existsSync(repo.path('.git/index.lock'))).toBe(true)
  await git.stop()
  expect(existsSync(repo.path('.git/index.lock'))).toBe(false)
})

test('an abort during a filter leaves neither the lock nor the filter', async () => {
  const repo = Repo.make("echo 'f filter=slow' > .gitattributes; ci; echo 1 > f")
  const filter = program(
    `fs.writeFileSync('${sandbox('pid')}', process.pid + '\\n'); setInterval(() => {}, 1000)`,
  )
  repo.git('config', 'filter.slow.clean', `exec '${process.execPath}' '${filter}'`)
  const controller = new AbortController()
  const adding = rejection((await repo.open()).git(['add', 'f'], { signal: controller.signal }))
  const pid = await pidFrom(sandbox('pid'))
  expect(existsSync(repo.path('.git/index.lock'))).toBe(true)
  controller.abort()
  expect((await adding).name).toBe('AbortError')
  expect([existsSync(repo.path('.git/index.lock')), isAlive(pid)]).toEqual([false, false])
})

test("an audit follows a system config that only git itself can name, as Apple's git has", async () => {
  const file = sandbox('vendor-gitconfig')
  writeFileSync(file, '[init]\ndefaultBranch = main\n')
  const { gitPath } = spyGit(`export GIT_CONFIG_SYSTEM=${file}`)
  delete process.env.GIT_CONFIG_NOSYSTEM
  const { dir } = Repo.make('ci')
  const before = await captureState(dir, { gitPath })
  writeFileSync(file, '[core]\npager = x\n', { flag: 'a' })
  const changes = await compareStates(before, await captureState(dir, { gitPath }))
  expect(changes).toMatchObject([{ kind: 'config', key: 'core.pager', file }])
})
