import { execFile } from 'node:child_process'
import { appendFileSync, cpSync, rmSync } from 'node:fs'
import { basename, join } from 'node:path'
import { promisify } from 'node:util'
import { openCheckpoints } from 'gitkeel'
import { compare, timed } from './measure.mjs'

/**
 * Checkpoints of the fixture's files as a plain folder, beside a shadow repository.
 * @param {import('./fixture.mjs').Fixture} fixture
 */
export async function plainFolder(fixture) {
  const folder = `${fixture.dir}-plain`
  const dir = `${fixture.dir}-store`
  const shadow = `${fixture.dir}-shadow`
  cpSync(fixture.dir, folder, {
    recursive: true,
    verbatimSymlinks: true,
    filter: (path) => basename(path) !== '.git',
  })
  const files = fixture.spread(4)
  const edit = () => files.forEach((file) => appendFileSync(join(folder, file), 'edit\n'))
  /** @param {string} path */
  const remove = (path) => rmSync(path, { recursive: true, force: true })
  const env = { ...process.env, GIT_DIR: shadow, GIT_WORK_TREE: folder }
  // A gc in the background would slow both contenders.
  const config = ['user.name=bench', 'user.email=bench@example.invalid', 'gc.auto=0'].flatMap((key) => [
    '-c',
    key,
  ])
  /** @param {string[]} args */
  const git = (...args) => promisify(execFile)('git', [...config, ...args], { cwd: folder, env })
  const createOnce = async () => (await openCheckpoints(folder, { dir })).create({ timeoutMs: Infinity })
  const addAll = () => git('add', '-A')
  await fixture.settle()

  await compare(
    'The first `create` of a plain folder',
    timed(createOnce, () => remove(dir)),
    {
      '`git init`, `add -A`': timed(
        () => git('init', '-q').then(addAll),
        () => remove(shadow),
      ),
    },
    { rounds: 5, warmUps: 0, target: fixture.target(1, 2) },
  )
  const recipe = {
    '`add -A`, `commit`': timed(() => addAll().then(() => git('commit', '-qm', 'checkpoint')), edit),
  }
  const store = await openCheckpoints(folder, { dir })
  await compare(
    'A later one',
    timed(() => store.create({ timeoutMs: Infinity }), edit),
    recipe,
    {
      rounds: 15,
      target: fixture.target(1, 5),
    },
  )
  await compare('A later one on a new handle', timed(createOnce, edit), recipe, { rounds: 5 })
  for (const path of [folder, dir, shadow]) remove(path)
}
