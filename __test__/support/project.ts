// Projects on local bare remotes.
import { mkdtempSync } from 'node:fs'
import { openProject } from 'gitkeel'
import { onTestFinished } from 'vitest'
import { where } from './needs'
import { portable, Repo, sandbox } from './repo'
import { treeOf } from './tree'

export const SEED = 'seq 20 > f; echo 1 > g; ci'

/** A bare remote, and a person's clone of it in which `script` has run. */
export function withRemote(script = SEED, init = '') {
  const remote = Repo.make('', { name: 'remote.git', init: `--bare ${init}` })
  const person = Repo.make(`git remote add origin ${remote.dir}\n${script}\ngit push -q origin --all || :`, {
    name: 'person',
    init,
  })
  /** The person's change, on top of whatever has landed. */
  const advance = (change) =>
    person.sh(`git pull -q --rebase origin main; ${change}; ci; git push -q origin main; git rev-parse HEAD`)
  return { remote, person, advance }
}

export async function projectOf(source, name = 'project', options?) {
  const project = await openProject(sandbox(name), source, options)
  /** A task, with `at` to act in its worktree. `change` is committed there. */
  const start = async (id, change = '', startOptions = {}) => {
    const task = await project.startTask(id, startOptions)
    onTestFinished(() => task.close())
    const at = new Repo(portable(task.dir))
    if (change) at.sh(`${change}; git add -A; git commit -qm '${id}'`)
    return Object.assign(task, { at })
  }
  return { project, start }
}

export async function cloned(script?, init?) {
  const setUp = withRemote(script, init)
  return { ...setUp, ...(await projectOf({ kind: 'clone', url: setUp.remote.dir })) }
}

export async function linked(script = SEED) {
  const user = Repo.make(script, { name: 'user' })
  return { user, ...(await projectOf({ kind: 'link', path: user.dir })) }
}

/** What git writes for HEAD of the worktree `at`, into an empty folder. */
export function freshCheckout(at) {
  const dir = portable(mkdtempSync(sandbox('fresh-')))
  const gitDir = at.sh('git rev-parse --absolute-git-dir')
  at.sh(`mkdir ${dir}/files; cd ${dir}/files; export GIT_DIR=${gitDir} GIT_WORK_TREE=${dir}/files GIT_INDEX_FILE=${dir}/index
    git read-tree --reset -u HEAD`)
  return treeOf(`${dir}/files`)
}

export const installHook = (path, body) =>
  `printf '#!/bin/sh\\n%s\\n' '${body}' > ${path}; ${where('modes', `chmod +x ${path}`)}`
export const subjects = (repo, range = 'main') =>
  repo.sh(`git log --topo-order --format=%s ${range}`).split('\n')
export const branches = (repo) =>
  repo.sh(`git for-each-ref --format='%(refname:strip=2) %(objectname)' refs/heads`)
export const gitHook = (name, body) => installHook(`.git/hooks/${name}`, body)
