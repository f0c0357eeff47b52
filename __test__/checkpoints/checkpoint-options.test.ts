// What `index` and `merge` add to a restore and a revert.
import { existsSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { has, where } from '../support/needs'
import { rejection } from '../support/processes'
import { CONFLICTS, Repo, sandbox, withSubmodule } from '../support/repo'
import { keptOf, treeOf, withStore } from '../support/tree'

const stateOf = (repo) => [
  treeOf(repo.dir),
  repo.sh(`git ls-files -sv; git diff --cached --stat
    git ls-files --format='%(objectname)' | git cat-file --batch-check='%(objectname)\t%(objecttype)'`),
]
/** A name that, as a pattern, would match the file "other". */
const WILDCARD = has.anyNames ? '*' : '[o]ther'
const GC = 'git reflog expire --all --expire=now; git gc -q --prune=now'

describe('`index`', () => {
  test.each([
    ['a git add -A', 'echo 1 | tee a b; ci; echo 2 | tee a new', 'rm b; git add -A'],
    [
      'a version that only the index had',
      'ci; echo staged > f; git add f; echo later > f',
      `git add f; ${GC}`,
    ],
    [
      'a staged deletion and mode',
      'echo 1 | tee a b; ci; git rm -q --cached a; git add --chmod=+x b',
      'git reset -q',
    ],
    ['a commit', 'echo 1 > a; ci; echo 2 > a; git add a', 'echo 3 | tee a b; ci'],
    ['the time before the first commit', 'echo 1 | tee a b; git add a', 'ci'],
    [
      'a file and a directory',
      'mkdir d; echo 1 | tee d/f g; ci',
      'rm -r d g; mkdir g; echo 2 | tee d g/f; git add -A',
    ],
    ['conflicts', CONFLICTS, 'git add -A'],
    [
      'git add -N',
      `ci; echo 1 > '${WILDCARD}'; echo 1 > other; git add -N ':(literal)${WILDCARD}'`,
      'git add -A',
    ],
    [
      'flags',
      'echo 1 > a; ci; git update-index --assume-unchanged a',
      'git update-index --cacheinfo 100755,$(git rev-parse :a),a --assume-unchanged a',
    ],
    [
      'a replaced commit',
      'echo 1 > a; ci; echo 2 > a; ci; git replace HEAD $(git commit-tree -m x HEAD~^{tree})',
      'git rm -qf a',
    ],
    [
      'a sparse index',
      'mkdir in out; echo 1 | tee top in/a out/b; ci; git sparse-checkout set --sparse-index in',
      'git rm -q --sparse in/a out/b',
    ],
  ])('is put back, and redone, after %s', async (_, start, turn) => {
    const { repo, store } = await withStore(start)
    const before = stateOf(repo)
    const head = repo.sh('git rev-parse -q --verify HEAD || :')
    const { id } = await store.create()
    repo.sh(turn)
    const after = stateOf(repo)
    await store.restore(id, { index: true, dryRun: true })
    expect(stateOf(repo)).toEqual(after)

    const { backup } = await store.restore(id, { index: true })
    const hasMoved = repo.sh('git rev-parse -q --verify HEAD || :') !== head
    const compared = (state) =>
      hasMoved ? [state[0], state[1].split('\n').filter((line) => line.includes('\t'))] : state
    expect(compared(stateOf(repo))).toEqual(compared(before))
    repo.sh(GC)
    await store.restore(backup, { index: true })
    expect(stateOf(repo)).toEqual(after)
  })

  test('puts back a submodule’s pointer', async () => {
    const { repo, store } = await withStore(withSubmodule())
    const { id } = await store.create()
    repo.sh('cd sub; echo 2 > f; ci; cd ..; git add sub')
    await store.restore(id, { index: true })
    expect(repo.sh('git diff --cached --name-only; cat sub/f')).toBe('1')
  })

  test('keeps to `paths`, and to what a revert’s turn staged', async () => {
    const { repo, store } = await withStore('echo 0 | tee a b twice users; ci')
    const from = await store.create()
    repo.sh('echo 1 | tee a b twice; git add -A')
    const to = await store.create()
    repo.sh('echo 2 | tee twice users; git add -A')
    await store.restore(from.id, { index: true, paths: ['a'] })
    expect(repo.sh('git status --short')).toBe('M  b\nM  twice\nM  users')
    expect(keptOf(await store.revert(from.id, to.id, { index: true }))).toEqual(['changedSince twice'])
    expect(repo.sh('git status --short')).toBe('M  twice\nM  users')
  })

  test('drops no entry that lies in the way and was not asked for', async () => {
    const { repo, store } = await withStore('mkdir d; echo 1 > d/f; ci')
    const { id } = await store.create()
    repo.sh('rm -r d; echo 2 > d; git add -A')
    expect(keptOf(await store.restore(id, { index: true, paths: ['d/f'] }))).toEqual(['blocked d/f'])
    expect(repo.sh('git ls-files')).toBe('d')
  })

  test('that another git has locked is an error before any file is touched', async () => {
    const { repo, store } = await withStore('ci')
    const { id } = await store.create()
    repo.sh('echo 1 > f; git add f; touch .git/index.lock')
    expect((await rejection(store.restore(id, { index: true }))).code).toBe('LOCKED')
    expect([repo.sh('cat f'), existsSync(repo.path('.git/index.lock')), (await store.list()).length]).toEqual(
      ['1', true, 1],
    )
  })

  test('runs no hook, and no filter of an untrusted repository', async () => {
    const repo = Repo.make(`echo 1 > f; ci; echo 2 > f; git add f`)
    const store = await (await repo.open({ trusted: false })).checkpoints()
    const { id } = await store.create()
    repo.sh(`git reset -q --hard; echo '* filter=x' > .git/info/attributes; git config filter.x.clean 'touch ~/ran; cat'
      printf '#!/bin/sh\\ntouch ~/ran' > .git/hooks/post-index-change; ${where('modes', 'chmod +x .git/hooks/*')}`)
    await store.restore(id, { index: true })
    expect([existsSync(sandbox('ran')), repo.sh('git show :f')]).toEqual([false, '2'])
  })
})

describe('`merge`', () => {
  async function revertAfter(start, turn, edit) {
    const { repo, store } = await withStore(`${start}; ci`)
    const from = await store.create()
    repo.sh(turn)
    const to = await store.create()
    repo.sh(edit)
    const edited = treeOf(repo.dir)
    const revert = (options) => store.revert(from.id, to.id, options)
    expect(keptOf(await revert({ dryRun: true }))).toEqual(['changedSince f'])
    const planned = await revert({ merge: true, dryRun: true })
    expect(treeOf(repo.dir)).toEqual(edited)
    const { backup, ...result } = await revert({ merge: true })
    expect(result).toEqual(planned)
    const merged = treeOf(repo.dir)
    expect([(await revert({ merge: true })).written, treeOf(repo.dir)]).toEqual([[], merged])
    if (backup) await store.restore(backup)
    expect(treeOf(repo.dir)).toEqual(edited)
    return { result, merged: merged.f, edited: edited.f }
  }

  test.each([
    ['', '\n'],
    ['CRLF', '\r\n'],
  ])('undoes the turn’s lines and mode around an edit elsewhere %s', async (_, end) => {
    const start = `printf '%s${end}' 1 2 3 4 5 $'\\xe9' > f; printf end >> f`
    const { result, merged } = await revertAfter(
      start,
      `sed -i s/1/agent/ f; ${where('modes', 'chmod +x f')}`,
      'sed -i s/5/user/ f',
    )
    expect([result.written, result.kept]).toEqual([['f'], []])
    expect(merged).toBe(`644 ${['1', '2', '3', '4', 'user', '\xe9', 'end'].join(end)}`)
  })

  test.each([
    ['the same line', 'seq 9 > f', 'sed -i s/1/agent/ f', 'sed -i s/agent/user/ f'],
    ['a binary file', `seq 9 > f; printf '\\0' >> f`, 'sed -i s/1/agent/ f', 'sed -i s/9/user/ f'],
    ['a file that the turn added', 'touch g', 'seq 9 > f', 'echo user >> f'],
    ['a file that has become a symlink', 'seq 9 > f', 'echo agent >> f', 'ln -sf g f'],
  ])('keeps an edit of %s', async (_, ...scripts) => {
    const { result, merged, edited } = await revertAfter(...scripts)
    expect([keptOf(result), merged]).toEqual([['changedSince f'], edited])
  })
})
