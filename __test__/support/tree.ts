// What is really on disk, to hold a restore against.
import { createHash } from 'node:crypto'
import { lstatSync, mkdirSync, readdirSync, readFileSync, readlinkSync, writeFileSync } from 'node:fs'
import { openCheckpoints } from 'gitkeel'
import { expect } from 'vitest'
import { has } from './needs'
import { portable, Repo, sandbox } from './repo'

/** Each path under `dir`, but for its own `.git`, with its kind, permissions and bytes. */
export function treeOf(dir, { directories = true } = {}) {
  const tree = {}
  const visit = (prefix) => {
    const onDisk = (path) => Buffer.concat([Buffer.from(`${dir}/`), Buffer.from(path, 'latin1')])
    for (const name of readdirSync(onDisk(prefix), 'latin1').toSorted()) {
      const path = prefix + name
      if (path === '.git') continue
      const stats = lstatSync(onDisk(path))
      const mode = modeOf(stats).toString(8)
      if (stats.isSymbolicLink()) tree[path] = `-> ${readlinkSync(onDisk(path), 'latin1')}`
      else if (stats.isFile()) tree[path] = `${mode} ${brief(readFileSync(onDisk(path)))}`
      else if (directories) tree[`${path}/`] = mode
      if (stats.isDirectory()) visit(`${path}/`)
    }
  }
  visit('')
  return tree
}

/** A file system without modes gives arbitrary ones, so the usual ones stand in. Windows still has read-only files. */
function modeOf(stats) {
  if (has.modes) return stats.mode & 0o7777
  if (stats.isDirectory()) return 0o755
  return stats.mode & 0o200 ? 0o644 : 0o444
}

function brief(bytes) {
  return bytes.length < 200 ? bytes.toString('latin1') : createHash('sha1').update(bytes).digest('hex')
}

/** Every path under `dir`, in order. No symlink is followed. */
export function pathsUnder(dir) {
  const paths = readdirSync(dir)
    .toSorted()
    .map((name) => `${dir}/${name}`)
  return paths.flatMap((path) => (lstatSync(path).isDirectory() ? [path, ...pathsUnder(path)] : [path]))
}

/** The lock files under `dir`, but for those with the names in `lasting`. */
export const locksUnder = (dir, lasting = []) =>
  pathsUnder(dir).filter((path) => path.endsWith('.lock') && !lasting.includes(path.split('/').at(-1)))

/** Overwrites each file under `dir` with as many zeros, as a crash can. */
export function zeroFilesUnder(dir) {
  for (const path of pathsUnder(dir)) {
    const stats = lstatSync(path)
    if (stats.isFile()) writeFileSync(path, Buffer.alloc(stats.size), { flag: 'r+' })
  }
}

export function bytesUnder(dir) {
  const sizes = readdirSync(dir, { recursive: true }).map((path) => lstatSync(`${dir}/${path}`))
  return sizes.reduce((total, stats) => total + (stats.isFile() ? stats.size : 0), 0)
}

export async function withStore(script, options?) {
  const repo = script instanceof Repo ? script : Repo.make(script)
  const handle = await repo.open()
  return {
    repo,
    handle,
    store: await handle.checkpoints(options),
    dir: `${portable(handle.gitDir)}/gitkeel/checkpoints`,
  }
}

export const keptOf = ({ kept }) => kept.map(({ path, reason }) => `${reason} ${path}`)

/** Undoes `damage`, and then redoes it. `start` is a script, a repository, or `{ repo, store }`. */
export async function expectRoundTrip(start, damage, options?) {
  const { repo, store } = start.store ? start : await withStore(start)
  const files = () => withoutGitDirs(treeOf(repo.dir))
  const before = files()
  const { id } = await store.create(options)
  repo.sh(damage)
  const after = files()
  expect(after).not.toEqual(before)

  const whole = treeOf(repo.dir)
  const planned = await store.restore(id, { dryRun: true })
  const diffs = await store.diff(id, { renames: false })
  expect(treeOf(repo.dir)).toEqual(whole)
  const { backup, ...result } = await store.restore(id)
  expect(files()).toEqual(before)
  expect(result).toEqual(planned)
  expect(diffs.map(({ path }) => path).toSorted()).toEqual([...result.written, ...result.deleted].toSorted())
  await store.restore(backup)
  expect(treeOf(repo.dir)).toEqual(whole)
  return { written: result.written, deleted: result.deleted, kept: result.kept }
}

export const withoutGitDirs = (tree) =>
  Object.fromEntries(Object.entries(tree).filter(([path]) => !/\/\.git(\/|$)/.test(path)))

export async function withFolder(script, options?) {
  const repo = new Repo(sandbox('folder'))
  mkdirSync(repo.dir, { recursive: true })
  repo.sh(script)
  const dir = sandbox('store')
  return { repo, dir, store: await openCheckpoints(repo.dir, { dir, ...options }) }
}

export const ids = async (store) => (await store.list()).map(({ id }) => id)
