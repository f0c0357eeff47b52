import { mkdirSync } from 'node:fs'
import { watchFolder } from 'gitkeel'
import { describe, expect, test } from 'vitest'
import { record } from '../support/events'
import { withRemote } from '../support/project'
import { brief, gitIsAtLeast, Repo, sandbox } from '../support/repo'

describe.each([undefined, 10])('with pollMs: %s', (pollMs) => {
  async function watched(script = '', dir = sandbox('folder')) {
    mkdirSync(dir, { recursive: true })
    const folder = new Repo(dir)
    folder.sh(script)
    const watcher = await watchFolder(dir, { pollMs })
    const seen = record(watcher, ['filesUpdated', 'repositoryUpdated', 'statusUpdated', 'refsUpdated'])
    const files = () =>
      seen.filesUpdated
        .splice(0)
        .flat()
        .map(({ event, path }) => `${event} ${path}`)
        .toSorted()
    const after = async (step) => (folder.sh(step), await watcher.flush(), files())
    return { folder, watcher, seen, after }
  }

  test('a plain folder has only its own ignore files, no head and no status', async () => {
    const outer = Repo.make(
      `echo '*.outer' > .gitignore; ci; git config --global core.excludesFile ${sandbox('rules')}; echo '*.global' > ../rules`,
    )
    const { watcher, seen, after } = await watched(`echo '*.o' > .gitignore`, outer.path('inner'))
    expect(await after('mkdir d; touch d/a.outer b.global c.o')).toEqual(['add b.global', 'add d/a.outer'])
    expect([watcher.head, seen.statusUpdated, seen.error]).toEqual([{}, [], []])
  })

  test('it follows git init and rm -rf .git, and reports each file once', async () => {
    const { watcher, seen, after } = await watched()
    const mark = await watcher.mark()
    expect(await after('touch a; git init -qb first; touch b')).toEqual(['add a', 'add b'])
    expect([seen.repositoryUpdated, seen.branchUpdated]).toEqual([
      [{ isRepository: true }],
      [{ branch: 'first' }],
    ])
    expect(brief(seen.statusUpdated.at(-1))).toEqual(['?? a', '?? b'])
    expect(await after('ci; echo 1 > a; rm -rf .git; touch c')).toEqual(['add c', 'change a'])
    expect([seen.repositoryUpdated.at(-1), watcher.head]).toEqual([{ isRepository: false }, {}])
    expect(await after('git init -qb second; rm b')).toEqual(['unlink b'])
    expect([watcher.head, seen.error]).toEqual([{ branch: 'second' }, []])
    expect(await watcher.changedSince(mark)).toEqual({ paths: ['a', 'c'], complete: true })
  })

  test('the changes come without a flush, again and again', async () => {
    const { folder, watcher, seen } = await watched('git init -q; ci')
    for (let round = 0; round < 5; round++) {
      folder.sh('rm -rf .git')
      await expect.poll(() => watcher.head).toEqual({})
      folder.sh(`git init -qb b${round}; touch f${round}; ci`)
      await expect
        .poll(() => watcher.head)
        .toEqual({ branch: `b${round}`, commit: folder.sh('git rev-parse HEAD') })
    }
    expect([seen.repositoryUpdated.length, seen.error]).toEqual([10, []])
  })

  test('a repository that git refuses is one error, and the files still come', async () => {
    const { watcher, seen, after } = await watched()
    await after('git init -q ../made; echo "[" > ../made/.git/config; mv ../made/.git .git').catch(() => {})
    expect([await after('touch a'), watcher.head]).toEqual([['add a'], {}])
    await after('echo > .git/config')
    expect([watcher.head, seen.error.length < 2]).toEqual([{ branch: 'main' }, true])
  })

  test('it ends with its folder', async () => {
    const { folder, seen } = await watched()
    new Repo(sandbox()).sh(`rm -r ${folder.dir}`)
    await expect.poll(() => seen.error.map(({ code }) => code)).toEqual(['NOT_A_REPOSITORY'])
    await expect(watchFolder(folder.dir)).rejects.toMatchObject({ code: 'NOT_A_REPOSITORY' })
  })

  describe.each(['', ...(gitIsAtLeast(45) ? ['--ref-format=reftable'] : [])])('refsUpdated %s', (init) => {
    test('it comes for each change to the branches, the tags, the stash and the worktrees, and for no other', async () => {
      const { person, remote } = withRemote(undefined, init)
      const watcher = await (await person.open()).watch({ pollMs })
      const seen = record(watcher, ['refsUpdated'])
      for (const step of [
        'git branch team/deep/x',
        'ci',
        'git branch -f team/deep/x',
        'git branch -qD team/deep/x',
        'git branch team/deep/x',
        'git tag v1',
        `git -C ${remote.dir} branch new; git fetch -q`,
        'echo 2 > g; git stash -q',
        'git stash drop -q',
        'git worktree add -q --detach ../other',
        'git -C ../other switch -q team/deep/x',
        'git worktree lock ../other',
        'git worktree remove -ff ../other',
      ]) {
        person.sh(step)
        await expect.poll(() => seen.refsUpdated.length, { message: step }).toBeGreaterThan(0)
        await watcher.flush()
        seen.refsUpdated.length = 0
      }
      person.sh(
        'git pack-refs --all; touch new; git add new; git update-ref refs/other/x HEAD; git switch -q --detach',
      )
      await watcher.flush()
      expect([seen.refsUpdated, seen.error]).toEqual([[], []])
    })
  })
})
