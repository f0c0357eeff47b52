import { existsSync } from 'node:fs'
import { hasChanges } from 'gitkeel'
import { expect, test } from 'vitest'
import { spyGit } from '../support/processes'
import { Repo, sandbox, temporaryFiles } from '../support/repo'

const BASE = 'mkdir d; echo 1 > a; echo 1 > d/b; ci'

test.each([
  [false, ''],
  [false, 'touch -t 200101010000 a d/b'],
  [false, 'echo 22 > a; echo 1 > a'],
  [false, 'echo x > .git/info/exclude; touch x; mkdir empty'],
  [false, 'git config core.fileMode false; chmod +x a'],
  [false, 'git read-tree HEAD'],
  [false, 'git sparse-checkout set --no-cone /a'],
  [true, 'echo 22 > d/b'],
  [true, 'echo 2 > d/b'],
  [true, 'chmod +x a'],
  [true, 'rm -r d'],
  [true, 'mv d e; ln -s e d; echo e > .git/info/exclude'],
  [true, 'echo 22 > a; git add a'],
  [true, 'echo 22 > a; git add a; echo 1 > a'],
  [true, 'git rm -q a'],
  [true, 'touch d/new'],
  [true, 'git checkout -q --orphan fresh'],
])('is %s after "%s"', async (expected, recipe) => {
  const repo = Repo.make(`${BASE}; ${recipe}`)
  const handle = await repo.open()
  expect([await hasChanges(repo.dir), await handle.hasChanges(), await handle.hasChanges()]).toEqual(
    Array(3).fill(expected),
  )
  expect(repo.entries().length > 0).toBe(expected)
})

test('obeys paths and untracked, whatever the last call found', async () => {
  const repo = Repo.make(`${BASE}; echo 22 > a; touch d/new`)
  const handle = await repo.open()
  expect(await handle.hasChanges()).toBe(true)
  expect(await handle.hasChanges({ paths: ['d/b'] })).toBe(false)
  expect(await handle.hasChanges({ paths: ['d'] })).toBe(true)
  expect(await handle.hasChanges({ paths: ['d'], untracked: false })).toBe(false)
  expect(await handle.hasChanges({ paths: [] })).toBe(false)
  expect(await handle.hasChanges()).toBe(true)
  repo.sh('echo 1 > a; rm d/new')
  expect(await handle.hasChanges()).toBe(false)
})

test('is false once the path that had changed has become a submodule', async () => {
  const repo =
    Repo.make(`${BASE}; git switch -qc other; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),vendor
    git commit -qm link; git switch -q main; mkdir -p vendor; echo 1 > vendor/x`)
  const handle = await repo.open()
  expect(await handle.hasChanges()).toBe(true)
  repo.sh('git switch -q other')
  expect([await handle.hasChanges(), repo.entries()]).toEqual([false, []])
})

test('stops at the first change: git reads no other file, and no scan runs', async () => {
  const repo = Repo.make(`${BASE}; echo 1 > z; ci; echo 'd/b filter=spy' > .git/info/attributes
    git config --global filter.spy.clean 'touch ${sandbox('read')}; cat'; touch -t 200101010000 d/b; echo 22 > z`)
  const git = spyGit()
  expect(await hasChanges(repo.dir, { gitPath: git.gitPath })).toBe(true)
  expect([existsSync(sandbox('read')), git.count('status'), temporaryFiles()]).toEqual([false, 0, []])
})

test('a touched file is judged by attributes that only the index holds', async () => {
  const repo = Repo.make(`echo '* text eol=crlf' > .gitattributes; printf '1\\r\\n' > a; ci
    git update-index --skip-worktree .gitattributes; rm .gitattributes; touch -t 200101010000 a`)
  expect([await hasChanges(repo.dir), repo.entries()]).toEqual([false, []])
})
