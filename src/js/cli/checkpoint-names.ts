// Turns the checkpoints and the paths that a person types into those that a store takes.
import { lstatSync, realpathSync } from 'node:fs'
import { isAbsolute, relative, resolve, sep } from 'node:path'
import type { CheckpointStore } from '../../../index.js'
import { NO_LIMIT, UsageError } from './arguments.js'
import { printable } from './terminal.js'

/** An id comes before a label, and a label before "latest". Any other name is left for the store to refuse. */
export async function idsOf(store: CheckpointStore, names: string[]): Promise<string[]> {
  const all = await store.list(NO_LIMIT)
  const find = (name: string) =>
    all.find(({ id }) => id === name) ??
    all.findLast(({ label }) => label === name) ??
    all.findLast(({ backup }) => name === 'latest' && !backup)
  return names.map((name) => find(name)?.id ?? name)
}

/** `undefined` if `path` is not in `root`. */
function fromRoot(root: string, path: string): string | undefined {
  const inside = relative(realpathSync.native(root), path)
  return isAbsolute(inside) || inside.split(sep)[0] === '..' ? undefined : inside.replaceAll(sep, '/') || '.'
}

/** The folder that a restore must stay in, unless `dir` is the root. */
export function subfolder(root: string, dir: string): string[] | undefined {
  const folder = fromRoot(root, realpathSync.native(dir)) ?? '.'
  if (folder === '.') return undefined
  console.error(
    `Only ${printable(folder)}/ is restored. For all of the work tree, add its root: ${printable(root)}`,
  )
  return [folder]
}

/**
 * Paths start at the working directory, or at `dir` if that is outside the work tree. `known` lists the files that the
 * command knows of at paths which are not on disk.
 */
export async function pathsFromRoot(
  root: string,
  dir: string,
  typed: string[] | undefined,
  known: (paths: string[]) => Promise<string[]>,
): Promise<string[] | undefined> {
  if (!typed) return undefined
  const here = realpathSync.native('.')
  const start = fromRoot(root, here) === undefined ? realpathSync.native(dir) : here
  const paths = typed.map((path) => fromRoot(root, resolve(start, path)) ?? resolve(start, path))
  const absent = paths.filter((path) => !isOnDisk(resolve(root, path)))
  const files = absent.length > 0 ? await known(absent) : []
  const unmatched = absent.find((path) => !files.some((file) => `${file}/`.startsWith(`${path}/`)))
  if (unmatched === undefined && !typed.includes('')) return paths
  throw new UsageError(`--path '${printable(typed[paths.indexOf(unmatched ?? '')] ?? '')}' matches nothing.`)
}

function isOnDisk(path: string): boolean {
  try {
    return Boolean(lstatSync(path))
  } catch {
    return false
  }
}
