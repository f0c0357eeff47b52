import { posix } from 'node:path'
import { captureState, compareStates, judge } from 'gitkeel'
import { where } from './needs'
import { Repo } from './repo'

export const BASE = 'echo 1 | tee a b; ci; git branch old; echo 2 > a; ci'
export const hook = (path) =>
  `mkdir -p ${posix.dirname(path)}; printf '#!/bin/sh\\n' > ${path}; ${where('modes', `chmod +x ${path}`)}`

/** What `change` does to a repository. The states go through JSON, as a host would keep them. */
export async function audit(start, change) {
  const repo = start instanceof Repo ? start : Repo.make(start)
  const before = JSON.stringify(await captureState(repo.dir))
  repo.sh(change)
  const after = JSON.stringify(await captureState(repo.dir))
  const changes = await compareStates(JSON.parse(before), JSON.parse(after))
  return { repo, changes, lines: changes.map(lineOf), judgement: judge(changes), states: before + after }
}

/** A change without its ids and counts. */
export function lineOf({ repository, kind, name, move, key, file, path, edit }) {
  return [repository && `${repository}:`, kind, name, move, key, file, path, edit].filter(Boolean).join(' ')
}
