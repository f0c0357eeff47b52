// What the one transaction gives each call that writes files: beside a racing write, after a kill, and on odd disks.
import {
  appendFileSync,
  closeSync,
  cpSync,
  openSync,
  readFileSync,
  statSync,
  writeFileSync,
  writeSync,
} from 'node:fs'
import { describe, expect, test } from 'vitest'
import { patchOf } from '../support/diffs'
import { has, needs } from '../support/needs'
import { host, injecting, opening, pausedAt, resultOf, unprivileged, withMounts } from '../support/processes'
import { Repo, sandbox } from '../support/repo'
import { locksUnder, treeOf, withStore } from '../support/tree'

const NAMES = ['a', 'gone', 'new', 'z']
const creating = (path) => `--- /dev/null\n+++ b/${path}\n@@ -0,0 +1 @@\n+x\n`

/** A repository after a turn, and code that undoes the turn by `method`. */
async function afterTurn(method, name) {
  const { repo, store, handle } = await withStore(Repo.make('seq 9 | tee a gone > z; ci', { name }))
  const [before, { id }] = [treeOf(repo.dir), await store.create()]
  repo.sh('sed -i s/5/x/ a z; rm gone; echo 1 > new; git add -A')
  const patch = JSON.stringify(patchOf(await store.diff(id, { patch: true })))
  const call = {
    apply: `apply(${patch}, { reverse: true })`,
    restore: `checkpoints().then((store) => store.restore('${id}', { index: true }))`,
    revert: `checkpoints().then((store) => store.revert('${id}', '${(await store.create()).id}'))`,
  }[method]
  return { repo, handle, before, after: treeOf(repo.dir), undo: `return ${opening(repo.dir)}.${call}` }
}

describe.runIf(has.strace).each(['apply', 'restore', 'revert'])('%s', { timeout: 180_000 }, (method) => {
  test('keeps what is written to any of its files between two renames', async () => {
    let nth = 1
    for (; ; nth++) {
      const { repo, undo } = await afterTurn(method, `repo-${nth}`)
      const edit = () => NAMES.forEach((name) => appendFileSync(repo.path(name), `mine in ${name}\n`))
      if (!(await pausedAt(`renameat2:when=${nth}`, undo, edit)).hasPaused) break
      expect(NAMES.map((name) => repo.lines(`cat ${name}`).at(-1))).toEqual(
        NAMES.map((name) => `mine in ${name}`),
      )
      expect(repo.lines('ls -A')).toEqual(['.git', ...NAMES])
    }
    expect(nth).toBeGreaterThan(NAMES.length)
  })

  test('keeps a write through a descriptor that was opened before the file was moved', async () => {
    needs('localDisk')
    const { repo, undo } = await afterTurn(method, 'repo')
    const descriptor = openSync(repo.path('a'), 'a')
    await pausedAt('renameat2:when=3', undo, () => (writeSync(descriptor, 'mine\n'), closeSync(descriptor)))
    expect(repo.lines('cat a').slice(4)).toEqual(['x', '6', '7', '8', '9', 'mine'])
  })

  test('is whole or undone after a kill at any rename, once the next write has run', async () => {
    const outcomes = new Set()
    for (let nth = 1; ; nth++) {
      const { repo, handle, before, after, undo } = await afterTurn(method, `repo-${nth}`)
      const under = [...injecting(`renameat2:signal=KILL:when=${nth}`), '-b', 'execve']
      if (!(await host(undo, under).finished).signal) break
      outcomes.add(JSON.stringify(treeOf(repo.dir)))
      await handle.commit('m', { paths: [] })
      expect([before, after]).toContainEqual(treeOf(repo.dir))
      expect([repo.sh('git diff --name-only'), locksUnder(repo.path('.git'))]).toEqual(['', []])
    }
    expect(outcomes.size).toBeGreaterThanOrEqual(NAMES.length)
  })
})

test.runIf(has.strace)(
  'a restore that is killed before its index is in place is finished if the user has built on it',
  async () => {
    const { repo, handle, undo } = await afterTurn('restore', 'repo')
    await host(undo, injecting(['/^rename:signal=KILL', '-P', repo.path('.git/gitkeel-index.lock')])).finished
    repo.sh('echo mine >> a')
    await handle.commit('m', { paths: [] })
    expect([repo.sh('git status -s'), repo.sh('cat a')]).toEqual(['M a', repo.sh('seq 9; echo mine')])
  },
)

// Which rename is the second depends on the file system's being able to exchange two files.
describe.runIf(has.strace && has.localDisk)(
  'after a kill with one file of three patched, the next write',
  () => {
    test.each([
      ['git stash -q', '0 0 0', ''],
      ['git stash -q; git switch -q other', 'other 0 0', ''],
      ['git reset -q --hard', '0 0 0', ''],
      ['git add a', '1 1 1', 'M  a| M b| M c'],
      ['echo mine > a; git add a', 'mine 1 1', 'M  a| M b| M c'],
      ['git commit -qam half', '1 1 1', 'M b| M c'],
      ['echo mine > c', '0 0 mine', 'M c'],
    ])('respects %s', async (action, files, status) => {
      const repo = Repo.make(
        'echo 0 | tee a b > c; ci; git switch -qc other; echo other > a; ci; git switch -q main',
      )
      const patch = [...'abc'].map((name) => `--- a/${name}\n+++ b/${name}\n@@ -1 +1 @@\n-0\n+1\n`).join('')
      await host(
        `await ${opening(repo.dir)}.apply(${JSON.stringify(patch)})`,
        injecting('renameat2:signal=KILL:when=2'),
      ).finished
      repo.sh(action)
      await (await repo.open()).commit('m', { paths: [] })
      expect([repo.lines('cat a b c').join(' '), repo.lines('git status -s').join('|').trim()]).toEqual([
        files,
        status,
      ])
    })
  },
)

test('a file keeps its own ACL, and gets none from the git directory', async () => {
  needs('acls')
  const repo = Repo.make('mkdir d; echo 0 | tee d/own > d/plain')
  repo.bash('chmod 600 d/*; setfacl -m u:1234:rw d/own; setfacl -dm u:4321:rwx .git; touch d/model')
  const aclOf = (name) => repo.bash(`getfacl -c d/${name}`)
  const expected = ['own', 'plain', 'model'].map(aclOf)
  const editing = (name) => `--- a/d/${name}\n+++ b/d/${name}\n@@ -1 +1 @@\n-0\n+1\n`
  await (await repo.open()).apply(editing('own') + editing('plain') + creating('d/new'))
  expect(['own', 'plain', 'new'].map(aclOf)).toEqual(expected)
})

test('a patch applies once the git directory has been made read-only', async () => {
  const repo = Repo.make('ci')
  await (await repo.open()).apply(creating('first'))
  repo.sh('chmod 555 .git .git/gitkeel')
  const { kind } = await unprivileged(
    `return ${opening(repo.dir)}.apply(${JSON.stringify(creating('second'))})`,
  )
  repo.sh('chmod 755 .git .git/gitkeel')
  expect([kind, repo.lines('ls')]).toEqual(['applied', ['first', 'second']])
})

test('a patch of version 2 that a kill cut short is put back', async () => {
  needs('modes')
  const repo = Repo.make(`git switch -qc master; seq 9 | tee a gone > z; git add -A; rm gone
    sed -i s/5/x/ a; echo 1 > new; chmod 644 a z new`)
  cpSync(`${import.meta.dirname}/../fixtures/move-v2`, repo.path('.git/gitkeel/move'), { recursive: true })
  repo.sh('chmod 644 .git/gitkeel/move/*')
  const journal = repo.path('.git/gitkeel/move/journal.json')
  writeFileSync(journal, readFileSync(journal, 'utf8').replace('WORK_TREE', repo.dir))
  await (await repo.open()).commit('m', { paths: [] })
  const old = `644 ${repo.sh('seq 9')}\n`
  expect(treeOf(repo.dir)).toEqual({ a: old, gone: old, z: old })
})

test('a new file gets the group of its setgid directory', async () => {
  needs('root', 'modes')
  const repo = Repo.make('mkdir shared')
  repo.bash('chgrp 50 shared; chmod 2775 shared')
  await (await repo.open()).apply(creating('shared/new') + creating('shared/deep/new'))
  expect(['new', 'deep', 'deep/new'].map((path) => statSync(repo.path('shared', path)).gid)).toEqual([
    50, 50, 50,
  ])
})

describe('with mounts', () => {
  test('a patch applies while .git is read-only, and a commit fails with nothing left', async () => {
    const repo = Repo.make('ci')
    const body = `const repo = ${opening(repo.dir)}
      return [await repo.apply(${JSON.stringify(creating('d/new'))}), await repo.commit('m', { paths: ['d'] }).catch(({ code }) => code)]`
    const under = withMounts(`cd ${repo.dir}; mount --bind .git .git; mount -o remount,bind,ro .git`)
    expect(await resultOf(body, under)).toEqual([{ kind: 'applied', paths: ['d/new'] }, 'IO'])
    expect(treeOf(repo.dir)).toEqual({ 'd/': '755', 'd/new': '644 x\n' })
  })

  test('a patch that one of two disks has no room for touches neither', async () => {
    const repo = Repo.make('mkdir small')
    const large = `--- /dev/null\n+++ b/small/large\n@@ -0,0 +1 @@\n+${'x'.repeat(100_000)}\n`
    const body = `const { code } = await ${opening(repo.dir)}.apply(${JSON.stringify(creating('a') + large)}).catch((error) => error)
      return [code, fs.readdirSync('.').sort(), fs.readdirSync('small')]`
    const under = withMounts(`cd ${repo.dir}; mount -t tmpfs -o size=64k none small`)
    expect(await resultOf(body, under)).toEqual(['IO', ['.git', 'small'], []])
  })

  test('a commit passes over the names that a sandbox masks', async () => {
    const repo = Repo.make('echo 0 | tee a > tracked; ci; echo 1 > a; touch .zshrc')
    const under = withMounts(
      `cd ${sandbox('repo')}; mount --bind /dev/null .zshrc; mount --bind /dev/null tracked`,
    )
    expect((await resultOf(`return ${opening(repo.dir)}.commit('m', { paths: ['.'] })`, under)).kind).toBe(
      'committed',
    )
    expect(repo.sh('git show --format= --name-only')).toBe('a')
  })
})
