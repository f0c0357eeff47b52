import { describe, expect, test } from 'vitest'
import { expectApplies, expectGitApplies, hunksOf, patchOf, summary, withAllStaged } from '../support/diffs'
import { enableLfs, TRACK_LFS } from '../support/faults'
import { has, itemsWhere, where } from '../support/needs'
import { pidFrom, rejection, script, spyGit, unprivileged } from '../support/processes'
import { CONFLICTS, DIVERGED, Repo, sandbox, withSubmodule } from '../support/repo'
import { treeOf, withStore } from '../support/tree'

const START = `{ echo 'main() {'; seq 100; } > long; seq 200 240 > moved; echo 1 | tee gone mode kind; printf 'no end' > bare; ci`
const CHANGE = `sed -i 's/^9$/x/; /^50$/d' long; mkdir d; mv moved d; echo more >> d/moved; rm gone kind; ${where('modes', 'chmod +x mode')}
  ${has.symlinks ? 'ln -s long kind' : 'printf long > kind'}; printf ' yet' >> bare; : > empty; seq 3 > new; git add long; sed -i 's/^90$/y/' long`

async function diffOf(start, options?) {
  const repo = start instanceof Repo ? start : Repo.make(start)
  return summary(await (await repo.open()).diff(options))
}

test('the patch is git’s, byte for byte, untracked files included', async () => {
  const repo = Repo.make(`${START}; ${CHANGE}`)
  const diffs = await (await repo.open()).diff({ patch: true })
  expect(patchOf(diffs).trim()).toBe(withAllStaged(repo, 'git diff --cached'))
  expect(summary(diffs)).toEqual([
    'change bare +1 -1',
    'change moved -> d/moved +1 -0',
    'add empty +0 -0',
    'unlink gone +0 -1',
    'change kind +1 -1',
    'change long +2 -3',
    ...itemsWhere('modes', 'change mode +0 -0'),
    'add new +3 -0',
  ])
})

test('a checkpoint store gives the same diff, and takes the same options', async () => {
  const { repo, handle, store } = await withStore(START)
  const { id } = await store.create()
  repo.sh(CHANGE)
  for (const options of [{}, { renames: false, context: 1 }, { paths: ['long'], maxPatchBytes: 9 }]) {
    const all = { patch: true, hunks: true, ...options }
    expect(await store.diff(id, all)).toEqual(await handle.diff(all))
  }
  expect(summary(await store.diff(id, { paths: ['moved', 'd'] }))).toEqual(['change moved -> d/moved +1 -0'])
})

test.each([0, 1, 3, 30, Infinity])('hunks with a context of %s lines are git’s', async (context) => {
  const repo = Repo.make(`${START}; ${CHANGE}`)
  const hunks = hunksOf(await (await repo.open()).diff({ hunks: true, context, paths: ['long'] }))
  const headers = repo
    .sh(`git diff -U${Math.min(context, 999)} HEAD long`)
    .matchAll(/^@@ -(\d+),?(\d*) \+(\d+),?(\d*)/gm)
  expect(
    hunks.map(({ oldStart, oldLines, newStart, newLines }) => [oldStart, oldLines, newStart, newLines]),
  ).toEqual(Array.from(headers, (header) => header.slice(1).map((number) => Number(number || 1))))
})

test('no setting changes an answer, and no program that one names is run', async () => {
  const repo = Repo.make(
    `${START}; ${CHANGE}; echo '* diff=d' > .git/info/attributes; printf 'new\nlong\n' > ~/order`,
  )
  const answers = async (options?) => {
    const handle = await repo.open(options)
    const ranges = [{}, { only: 'staged' }, { from: 'HEAD', to: withAllStaged(repo, 'git write-tree') }]
    return Promise.all(ranges.map((range) => handle.diff({ patch: true, ...range })))
  }
  const expected = await answers()
  const fails = script('touch ~/ran; exit 1')
  const settings = `color.ui=always diff.noprefix=true diff.mnemonicPrefix=true diff.relative=true diff.context=9
    diff.orderFile=~/order diff.algorithm=patience diff.renames=false diff.external=${fails} diff.d.textconv=${fails}
    diff.d.command=${fails} diff.suppressBlankEmpty=true core.abbrev=12 status.showUntrackedFiles=no`
  for (const setting of settings.split(/\s+/)) repo.git('config', ...setting.split('='))
  expect(await answers({ env: { GIT_EXTERNAL_DIFF: fails, GIT_DIFF_OPTS: '-u9' } })).toEqual(expected)
  expect(repo.sh('ls ~')).not.toContain('ran')
})

describe('the two sides', () => {
  const STAGES = `seq 9 | tee both staged unstaged undone > dropped; ci; echo s | tee -a both staged undone > added
    git add -A; echo u | tee -a both unstaged > untracked; seq 9 > undone; git rm -q --cached dropped
    echo i | tee intended > vanished; git add -N intended vanished; rm vanished`

  test.each([
    [
      undefined,
      'add added +1 -0, change both +2 -0, add intended +1 -0, change staged +1 -0, change unstaged +1 -0, add untracked +1 -0',
    ],
    [
      'staged',
      'add added +1 -0, change both +1 -0, unlink dropped +0 -9, change staged +1 -0, change undone +1 -0',
    ],
    [
      'unstaged',
      'change both +1 -0, add dropped +9 -0, add intended +1 -0, change undone +0 -1, change unstaged +1 -0, add untracked +1 -0',
    ],
  ])('only: %s', async (only, expected) => {
    expect((await diffOf(STAGES, { only })).join(', ')).toBe(expected)
  })

  test('before the first commit everything is new', async () => {
    const repo = Repo.make('echo 1 > staged; git add staged; seq 2 > untracked')
    expect(await diffOf(repo)).toEqual(['add staged +1 -0', 'add untracked +2 -0'])
    expect(await diffOf(repo, { only: 'staged' })).toEqual(['add staged +1 -0'])
    expect(await diffOf(repo, { to: repo.sh('git write-tree') })).toEqual(['add staged +1 -0'])
  })

  test('in a conflict the files are compared with HEAD, and none counts as staged', async () => {
    const repo = Repo.make(CONFLICTS)
    const handle = await repo.open()
    for (const only of [undefined, 'unstaged'])
      expect(patchOf(await handle.diff({ patch: true, only })).trim()).toBe(
        withAllStaged(repo, 'git diff --cached HEAD'),
      )
    expect(await handle.diff({ only: 'staged' })).toEqual([])
  })

  test('revisions, with and without their merge base', async () => {
    const repo =
      Repo.make(`echo 0 > f; ci; git switch -qc topic; seq 2 > t; ci; git tag -am tag v1; git switch -q main
      seq 5 9 > m; ci; git switch -q topic; echo 1 >> f`)
    expect(await diffOf(repo, { from: 'main' })).toEqual(['change f +1 -0', 'unlink m +0 -5', 'add t +2 -0'])
    expect(await diffOf(repo, { from: 'main', mergeBase: true })).toEqual(['change f +1 -0', 'add t +2 -0'])
    expect(await diffOf(repo, { from: 'main', to: 'v1', mergeBase: true })).toEqual(['add t +2 -0'])
    expect(await diffOf(repo, { to: 'main', mergeBase: true })).toEqual(['add m +5 -0'])
    expect(await diffOf(repo, { to: 'main', paths: ['t'] })).toEqual(['unlink t +0 -2'])
    repo.sh('rm t')
    expect(await diffOf(repo, { from: 'HEAD~' })).toEqual(['change f +1 -0'])
  })

  test('of two merge bases one is taken, as git takes it', async () => {
    const repo =
      Repo.make(`echo 0 > f; ci; git switch -qc other; echo o > o; ci; git switch -q main; echo m > m; ci
      git merge -q other; git switch -q other; git merge -q main~; seq 2 > last; ci`)
    const diffs = await (await repo.open()).diff({ from: 'main', to: 'other', mergeBase: true, patch: true })
    expect(patchOf(diffs).trim()).toBe(repo.sh('git diff main...other'))
  })

  test('a shallow clone has a diff, and says when it lacks the merge base', async () => {
    const source = Repo.make(DIVERGED, { name: 'source' })
    source.sh(`git clone -q --depth 1 --no-single-branch file://${source.dir} ../clone`)
    const handle = await new Repo(sandbox('clone')).open()
    expect(summary(await handle.diff({ from: 'origin/other' }))).toEqual(['change f +1 -1'])
    expect(await rejection(handle.diff({ from: 'origin/other', mergeBase: true }))).toMatchObject({
      code: 'REVISION_NOT_FOUND',
      message: expect.stringMatching(/no merge base.*shallow/),
    })
  })

  test('`only` takes no revision', async () => {
    const handle = await Repo.make('ci').open()
    for (const range of [{ from: 'HEAD' }, { to: 'HEAD' }, { mergeBase: true }, { only: 'both' }])
      expect((await rejection(handle.diff({ only: 'staged', ...range }))).code).toBe('INVALID_ARGUMENT')
  })
})

describe('kinds of file', () => {
  test('a submodule shows when it moves, whatever the config hides, and not when it is only edited', async () => {
    const repo = withSubmodule('git config diff.ignoreSubmodules all; echo 2 > sub/f; git init -q nested')
    expect(await diffOf(repo)).toEqual([])
    repo.sh('rm -rf nested; git -C sub commit -qam c')
    const patch = patchOf(await (await repo.open()).diff({ patch: true }))
    expect(patch.trim()).toBe(repo.sh('git diff --ignore-submodules=dirty HEAD'))
  })

  test('the attributes say what is binary, also where only git can read them', async () => {
    for (const oddLine of ['', 'echo "!odd text" >> .git/info/attributes']) {
      const repo = Repo.make(
        String.raw`printf 'lock -diff\nnul diff\n' > .git/info/attributes; ${oddLine}
        echo 1 > lock; printf '\0\n' | tee nul > plain`,
        { name: `repo${oddLine.length}` },
      )
      expect(await diffOf(repo)).toEqual(['add lock binary', 'add nul +1 -0', 'add plain binary'])
    }
  })

  test('line endings are compared as git stores them', async () => {
    const repo =
      Repo.make(String.raw`printf 'a\r\n' > kept; ci; git config core.autocrlf true; printf 'a\r\n' | tee f > same; ci
      printf 'b\r\n' | tee -a f kept > new; echo a > same`)
    const patch = patchOf(await (await repo.open()).diff({ patch: true }))
    expect(patch.trim()).toBe(withAllStaged(repo, 'git diff --cached'))
  })

  test('filtered and re-encoded files cost one git in all, and plain new files none', async () => {
    const repo =
      Repo.make(`git config --global filter.rot.clean 'tr a-m n-z'; git config --global filter.rot.smudge 'tr n-z a-m'
      printf '*.rot filter=rot\n*.16 working-tree-encoding=UTF-16LE\n' > .gitattributes; echo abc > a.rot; ci
      for n in $(seq 30); do echo $n > $n; done`)
    const git = spyGit()
    const handle = await repo.open({ gitPath: git.gitPath })
    await handle.diff()
    git.reset()
    expect(await handle.diff({ patch: true })).toHaveLength(30)
    expect(git.count('diff') + git.count('diff-index') + git.count('cat-file')).toBe(0)
    repo.sh(String.raw`echo def | tee -a a.rot > b.rot; : > empty.rot; printf 'h\0i\0\n\0' > c.16`)
    const objects = repo.sh('git count-objects')
    const patch = patchOf(await handle.diff({ patch: true }))
    expect([git.count('diff-index'), repo.sh('git count-objects')]).toEqual([1, objects])
    expect(patch.trim()).toBe(withAllStaged(repo, 'git diff --cached'))
  })

  test.runIf(has.lfs)('an LFS file shows as its pointer', async () => {
    enableLfs()
    const repo = Repo.make(`${TRACK_LFS}; seq 999 > a.bin; ci; seq 9999 > a.bin`)
    expect(patchOf(await (await repo.open()).diff({ patch: true })).trim()).toBe(repo.sh('git diff'))
  })

  test('modes and symlinks follow the config where the disk cannot hold them', async () => {
    const repo =
      Repo.make(`echo 1 > f; ln -s f link; ci; git config core.fileMode false; git config core.symlinks false
      rm link; printf g > link; echo 2 | tee -a f > new; chmod +x f new`)
    expect(patchOf(await (await repo.open()).diff({ patch: true })).trim()).toBe(
      withAllStaged(repo, 'git diff --cached'),
    )
  })

  test('SHA-256 repositories work', async () => {
    const repo = Repo.make(`${START}; printf '\\0' > binary; ${CHANGE}`, { init: '--object-format=sha256' })
    expectGitApplies(repo, patchOf(await (await repo.open()).diff({ patch: true })), '--reverse')
    expect(await diffOf(repo)).toEqual([])
  })

  test('a file that cannot be read is an error that names it', async () => {
    const repo = Repo.make('echo 1 > secret; chmod 0 secret')
    const body = `return (await gitkeel.open(${JSON.stringify(repo.dir)})).diff().catch(({ code, path }) => [code, path])`
    expect(await unprivileged(body)).toEqual(['IO', repo.path('secret')])
  })
})

describe('renames', () => {
  test('are paired as git pairs them, among many that are alike', async () => {
    const repo = Repo.make(`mkdir old; for n in $(seq 100); do { seq 20; seq -f "$n %g" 20; } > old/$n; done
      echo same | tee old/twin > old/other; ci; mv old new; rm new/other; seq 900 960 > new/1
      for n in $(seq 2 50); do sed '$d' new/$n > new/renamed-$n; rm new/$n; done`)
    const patch = patchOf(await (await repo.open()).diff({ patch: true }))
    expect(patch.trim()).toBe(withAllStaged(repo, 'git diff --cached'))
  })

  test('with one end outside `paths` are a deletion or an addition', async () => {
    const repo = Repo.make('seq 9 > a; ci; mv a b')
    expect(await diffOf(repo, { paths: ['b'] })).toEqual(['add b +9 -0'])
    expect(await diffOf(repo, { paths: [] })).toEqual([])
  })
})

test('ignoreWhitespace leaves such lines and files out, and its hunks can be accepted and rejected', async () => {
  const repo = Repo.make(`seq 9 | tee f > spaced; ci; sed -i 's/^/  /' spaced; sed -i 's/4/ 4/; s/5/x/' f`)
  const handle = await repo.open()
  const diffs = await handle.diff({ patch: true, ignoreWhitespace: true })
  expect(summary(diffs)).toEqual(['change f +1 -1'])
  expectGitApplies(repo, patchOf(diffs), '--cached', '--check')
  await expectApplies(handle, patchOf(diffs), { to: 'index' })
  await expectApplies(handle, patchOf(diffs), { reverse: true })
  expect(repo.sh('git show :f; cat f; echo end').replaceAll('\n', ',')).toBe(
    '1,2,3,4,x,6,7,8,9,1,2,3, 4,5,6,7,8,9,end',
  )
})

test('maxPatchBytes keeps the smallest patches, and the other files keep their lines', async () => {
  const handle = await Repo.make('seq 900 > a; seq 9 > b; seq 90 > c').open()
  const [a, b, c] = await handle.diff({ patch: true })
  const without = ({ path, event, lines }) => ({ path, event, lines, tooLarge: true })
  const within = (maxPatchBytes) => handle.diff({ patch: true, maxPatchBytes })
  expect(await within(b.patch.length + c.patch.length)).toEqual([without(a), b, c])
  expect(await within(b.patch.length + c.patch.length - 1)).toEqual([without(a), b, without(c)])
  expect(await handle.diff({ hunks: true, maxPatchBytes: 0 })).toEqual([a, b, c].map(without))
})

test('a long patch arrives whole, with its stray bytes and its wide characters', async () => {
  const repo = Repo.make(String.raw`seq 30000 > many; ci; sed -i '/0$/s/$/é\xff/' many`)
  repo.write('one', `${'😀é\n'.repeat(30_000)}\0\n`)
  const handle = await repo.open()
  const [before, diffs] = [treeOf(repo.dir), await handle.diff({ patch: true, hunks: true })]
  expect(diffs.map(({ hunks }) => hunks.length)).toEqual([3000, 1])
  expectGitApplies(repo, patchOf(diffs), '--reverse')
  expect(repo.sh('git status -s')).toBe('')
  await expectApplies(handle, patchOf(hunksOf(diffs)))
  expect(treeOf(repo.dir)).toEqual(before)
})

test('an abort and a timeout stop its git', async () => {
  const { gitPath } = spyGit('case $1 in diff-tree) echo $$ > ~/pid; exec sleep 600; esac')
  const handle = await Repo.make(DIVERGED).open({ gitPath })
  const controller = new AbortController()
  // Only git reads a reflog.
  const to = 'other@{0}'
  const aborted = rejection(handle.diff({ to, signal: controller.signal }))
  await pidFrom(sandbox('pid'))
  controller.abort('stop')
  expect(await aborted).toBe('stop')
  expect((await rejection(handle.diff({ to, timeoutMs: 100 }))).code).toBe('TIMEOUT')
})

test('a watched work tree gives each edit at once', async () => {
  const repo = Repo.make('echo 0 > f; ci')
  const handle = await repo.open()
  await handle.watch({ worktree: true })
  for (let round = 1; round < 9; round++) {
    repo.write('f', `${round}\n`)
    expect(patchOf(await handle.diff({ patch: true }))).toContain(`-0\n+${round}\n`)
  }
})
