import { describe, expect, test } from 'vitest'
import { needs } from '../support/needs'
import { gitHook, subjects } from '../support/project'
import { brief, DIVERGED, Repo, withSubmodule } from '../support/repo'
import { treeOf, withStore } from '../support/tree'

const DONE = { kind: 'done' }

describe('stage and unstage', () => {
  test('they take new, changed and deleted files, before the first commit too', async () => {
    const handle = await Repo.make('mkdir d; echo 1 | tee a d/b d/c').open()
    expect(await handle.stage(['.'])).toEqual(DONE)
    expect(await handle.unstage(['d'])).toEqual(DONE)
    expect(brief(await handle.status())).toEqual(['A. a', '?? d/b', '?? d/c'])
  })

  test('a name is no flag and no glob, and an empty list is nothing', async () => {
    const handle = await Repo.make(`echo 1 | tee a ./-A '[a]'`).open()
    await handle.stage([])
    await handle.stage(['-A', '[a]'])
    await handle.unstage([])
    expect(brief(await handle.status())).toEqual(['A. -A', 'A. [a]', '?? a'])
  })

  test('a new secret file or dependency folder is staged only by its name', async () => {
    const handle = await Repo.make('mkdir node_modules; echo 1 | tee a .env node_modules/m').open()
    expect(await handle.stage(['.'])).toEqual({ kind: 'done', leftOut: ['.env', 'node_modules/'] })
    await handle.stage(['.env'])
    expect(await handle.files()).toEqual(['.env', 'a'])
  })

  test.each(['typo', 'x.o', '../outside'])('%s is refused, and nothing is staged', async (path) => {
    const handle = await Repo.make(`echo '*.o' > .gitignore; ci; echo 1 | tee a x.o`).open()
    await expect(handle.stage(['a', path])).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' })
    expect(await handle.files()).toEqual(['.gitignore'])
  })

  test('a nested repository is not staged as a link to nowhere', async () => {
    const handle = await Repo.make('git init -q inner; (cd inner; ci)').open()
    expect(await handle.stage(['.'])).toEqual({
      kind: 'blocked',
      reason: 'nestedRepository',
      paths: ['inner'],
    })
  })

  test('a conflict is resolved by a file, by its absence, or by the version that is ours', async () => {
    for (const [at, step] of ['echo both > f', 'rm f', 'echo main > f'].entries()) {
      const repo = Repo.make(`${DIVERGED}; git merge other || :; ${step}`, { name: `r${at}` })
      await (await repo.open()).stage(['f'])
      expect(repo.sh('git ls-files -u; git diff')).toBe('')
    }
  })

  test('line endings are converted, and a lock that stays is a result', async () => {
    const repo = Repo.make(String.raw`echo '* text' > .gitattributes; printf 'a\r\n' > f`)
    const handle = await repo.open()
    await handle.stage(['f'])
    expect(String(await handle.readStaged('f'))).toBe('a\n')
    repo.sh('touch .git/index.lock')
    expect(await handle.unstage(['f'])).toEqual({ kind: 'blocked', reason: 'operationInProgress', paths: [] })
  })
})

describe('discard', () => {
  test('its backup brings back the files and what was staged', async () => {
    const { repo, handle, store } = await withStore(`echo 0 | tee a gone kept; echo '*.o' > .gitignore; ci
      echo staged | tee a added; git add .; echo edited | tee a kept new x.o; rm gone`)
    const before = [treeOf(repo.dir), repo.entries()]
    const { backup } = await handle.discard(['a', 'added', 'gone', 'new', 'x.o'])
    expect([brief(await handle.status()), repo.sh('cat a gone x.o')]).toEqual([['.M kept'], '0\n0\nedited'])
    await store.restore(backup)
    expect([treeOf(repo.dir), repo.entries()]).toEqual(before)
  })

  test('with nothing to discard it stores nothing', async () => {
    const { handle, store } = await withStore('echo 0 > a; ci')
    expect([await handle.discard(['.']), await store.list()]).toEqual([DONE, []])
  })

  test('a folder keeps its secrets, dependencies and nested repositories', async () => {
    const repo = Repo.make('ci; mkdir node_modules; echo 1 | tee a .env node_modules/m; git init -q inner')
    const result = await (await repo.open()).discard(['.'])
    expect(result.leftOut).toEqual(['.env', 'inner/', 'node_modules/'])
    expect(repo.lines('cat .env node_modules/m; ls')).not.toContain('a')
  })

  test('a file comes back in place of a folder only if that holds nothing ignored', async () => {
    const repo = Repo.make(`echo 0 > a; echo '*.o' > .gitignore; ci; rm a; mkdir a; echo 1 | tee a/new a/x.o`)
    const handle = await repo.open()
    expect(await handle.discard(['a'])).toEqual({ kind: 'blocked', reason: 'localChanges', paths: ['a'] })
    repo.sh('rm a/x.o')
    await handle.discard(['a'])
    expect(repo.sh('cat a; git status -s')).toBe('0')
  })

  test('files come back as git writes them, and a submodule’s work stays', async () => {
    const repo = withSubmodule(`echo 'top eol=crlf' > .gitattributes; ci; echo 2 | tee top sub/f`)
    await (await repo.open()).discard(['.'])
    expect([treeOf(repo.dir).top, repo.sh('cat sub/f')]).toEqual(['644 1\r\n', '2'])
    repo.sh('rm -r sub')
    await (await repo.open()).discard(['.'])
    expect(repo.entries()).toEqual([])
  })
})

describe('amend', () => {
  test('it keeps the author and the parents, and takes only what it is given', async () => {
    const repo =
      Repo.make(`${DIVERGED}; git merge -q -s ours other -m merge; git commit -q --amend --no-edit --author 'A <a@example.invalid>'
      echo 1 | tee staged named; git add staged`)
    const handle = await repo.open()
    const [{ parents, author, authoredAt }] = await handle.log()
    await handle.commit('better', { amend: true, paths: ['named'] })
    expect((await handle.log())[0]).toMatchObject({ subject: 'better', parents, author, authoredAt })
    expect(brief(await handle.status())).toEqual(['A. staged'])
    expect(repo.sh('git reflog -1 --format=%gs')).toBe('commit (amend): better')
  })

  test('with nothing to add it changes the message, of the first commit too, and runs the hooks', async () => {
    needs('gitShell')
    const repo = Repo.make(`echo 1 > a; ci; ${gitHook('post-rewrite', 'echo $1 > .git/rewritten')}`)
    expect(await (await repo.open()).commit('first', { amend: true })).toMatchObject({ kind: 'committed' })
    expect([subjects(repo), repo.sh('cat .git/rewritten')]).toEqual([['first'], 'amend'])
  })

  test.each([':', 'echo 0 > z; ci'])('it does not take back a whole commit, after %s', async (earlier) => {
    const repo = Repo.make(`${earlier}; echo 1 > a; ci; git rm -q a`)
    const [handle, head] = [await repo.open(), repo.sh('git rev-parse HEAD')]
    expect(await handle.commit('m', { amend: true })).toMatchObject({ kind: 'clean' })
    expect([repo.sh('git rev-parse HEAD'), brief(await handle.status())]).toEqual([head, ['D. a']])
    expect(repo.pipe('', 'commit', '--amend', '-m', 'm').status).toBe(1)
  })

  test('it needs a commit, and no open merge', async () => {
    await expect((await Repo.make().open()).commit('m', { amend: true })).rejects.toMatchObject({
      code: 'INVALID_ARGUMENT',
    })
    const merging = await Repo.make(`${DIVERGED}; git merge other || git add f`, { name: 'merging' }).open()
    expect(await merging.commit('m', { amend: true })).toMatchObject({ reason: 'operationInProgress' })
  })
})
