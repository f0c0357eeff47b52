// Results that must not depend on git's version, or on the defaults of git 3.0.
import { describe, expect, test } from 'vitest'
import { has } from '../support/needs'
import { cloned, projectOf, SEED, withRemote } from '../support/project'
import { gitIsAtLeast, Repo } from '../support/repo'

const withLibrary = (name = 'lib') => {
  const library = Repo.make('echo 1 > f; ci; echo 2 > f; ci', { name: 'library' })
  return `git submodule -q add ${library.dir} ${name}; ${SEED}`
}

test.each([
  ['-merge', { kind: 'conflict', paths: ['d/lock'] }, '10'],
  ['merge=union', { kind: 'landed' }, '1'],
])('a landing obeys the attribute %s', async (attribute, expected, line) => {
  const { start, advance } = await cloned(
    `mkdir d; echo 'lock ${attribute}' > d/.gitattributes; seq 20 > d/lock; ci`,
  )
  const task = await start('t', `sed -i ${line}s/.*/ours/ d/lock`)
  advance('sed -i 1s/.*/theirs/ d/lock')
  expect(await task.land()).toMatchObject(expected)
})

test("a task's whole life under git 3.0's defaults", async () => {
  const init = `--object-format=sha256 ${gitIsAtLeast(45) ? '--ref-format=reftable' : ''}`
  const { remote } = withRemote(SEED, init)
  remote.sh(`git config --global init.defaultObjectFormat sha256; git config --global init.defaultRefFormat reftable
    git config --global safe.bareRepository explicit`)
  for (const source of [
    { kind: 'link', path: remote.dir },
    { kind: 'clone', url: remote.dir },
    { kind: 'init' },
  ]) {
    const task = await (await projectOf(source, source.kind)).start('t')
    task.at.sh(`echo ${source.kind} > g`)
    const results = [await task.commit('m'), await task.land(), await task.sync(), await task.remove()]
    expect(results.map(({ kind }) => kind).join(), source.kind).toMatch(
      /^committed,landed,(updated|current),removed$/,
    )
  }
})

describe.runIf(has.gitScripts)('a submodule', () => {
  test('is checked out in a git directory of its own under extensions.submodulePathConfig', async () => {
    Repo.make('git config --global init.defaultSubmodulePathConfig true')
    const { remote, person } = withRemote(withLibrary('deps/lib'))
    for (const source of [
      { kind: 'link', path: person.dir },
      { kind: 'clone', url: remote.dir },
    ]) {
      const task = await (await projectOf(source, source.kind)).start('t')
      expect([task.started.warnings, task.at.sh('cat deps/lib/f')]).toEqual([undefined, '2'])
      expect(task.at.sh('git -C deps/lib rev-parse --absolute-git-dir')).toContain('/worktrees/')
      expect(await task.remove()).toEqual({ kind: 'removed' })
    }
  })

  test('that has moved is in the commit and the backup, even if its `ignore` is "all"', async () => {
    const { start } = await cloned(`${withLibrary()}; git config -f .gitmodules submodule.lib.ignore all; ci`)
    const [committed, discarded] = [await start('a'), await start('b')]
    const [moved] = [committed, discarded].map(({ at }) =>
      at.sh('cd lib; git checkout -q HEAD~; git rev-parse HEAD'),
    )
    await committed.commit('m')
    const { backup } = await discarded.remove({ discard: true })
    expect(committed.at.lines(`git rev-parse HEAD:lib ${backup}:lib`)).toEqual([moved, moved])
  })

  test('that cannot be updated is named by each sync', async () => {
    const { start, person } = await cloned(withLibrary())
    const task = await start('t')
    person.sh(
      `git update-index --cacheinfo 160000,${'1'.repeat(40)},lib; git commit -qm m; git push -q origin main`,
    )
    const warnings = [expect.stringContaining('lib')]
    expect([await task.sync(), await task.sync()]).toMatchObject([
      { kind: 'updated', warnings },
      { kind: 'current', warnings },
    ])
  })
})
