import { statSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { expectApplies, expectGitApplies, hunksOf, patchOf, treeOfFiles } from '../support/diffs'
import { enableLfs, TRACK_LFS } from '../support/faults'
import { has, itemsWhere, needs, where } from '../support/needs'
import { host, injecting, pausedAt, rejection, unprivileged } from '../support/processes'
import { CONFLICTS, Repo, sandbox, withSubmodule } from '../support/repo'
import { treeOf, withStore } from '../support/tree'

const creating = (path, mode = '100644') =>
  `diff --git a/${path} b/${path}\nnew file mode ${mode}\n--- /dev/null\n+++ b/${path}\n@@ -0,0 +1 @@\n+..\n\\ No newline at end of file\n`

/** The repository after `start`, with the patch that `change` would make. */
async function withPatch(start, change) {
  const repo = Repo.make(`${start}; ci; ${change}`)
  const handle = await repo.open()
  const patch = patchOf(await handle.diff({ patch: true }))
  repo.sh('git reset -q --hard; git clean -qfd')
  return { repo, handle, patch }
}

describe('hunks', () => {
  const BLOCKS = `for n in $(seq 6); do seq 9; echo end $n; done > f; ci`

  test('are accepted and rejected one by one, and the same one not twice', async () => {
    const repo = Repo.make(`seq 60 > f; ci; sed -i '5s/$/\\na\\nb/; 30d; 55s/$/c/' f`)
    const handle = await repo.open()
    const [first, second, third] = hunksOf(await handle.diff({ hunks: true }))
    expect(await handle.apply(third.patch, { to: 'index' })).toEqual({ kind: 'applied', paths: ['f'] })
    await expectApplies(handle, first.patch, { reverse: true })
    await expectApplies(handle, second.patch, { to: 'index' })
    expect(repo.sh('git diff')).toBe('')
    expect(repo.sh('git diff --cached -U0').match(/^[-+]\d.*/gm)).toEqual(['-30', '-55', '+55c'])
    expect(await handle.apply(third.patch, { to: 'index' })).toEqual({ kind: 'conflict', paths: ['f'] })
    expect(await handle.apply(first.patch, { reverse: true })).toEqual({ kind: 'conflict', paths: ['f'] })
  })

  test('find their own place among look-alikes, on another handle and after other edits', async () => {
    const repo = Repo.make(`${BLOCKS}; sed -i '1s/$/${'\\nnew'.repeat(20)}/; 45s/$/x/' f`)
    const [, hunk] = hunksOf(await (await repo.open()).diff({ hunks: true }))
    repo.sh(`git checkout -q f; sed -i '1i mine' f; git add f; sed -i '2,11d' f`)
    const other = await repo.open()
    await expectApplies(other, hunk.patch, { to: 'index' })
    await expectApplies(other, hunk.patch)
    const edits = (script) =>
      repo.lines(script).flatMap((line, at) => (line.includes('x') ? `${at + 1}:${line}` : []))
    expect([edits('git show :f'), edits('cat f')]).toEqual([['46:5x'], ['36:5x']])
    expect((await other.apply(hunk.patch)).kind).toBe('conflict')
  })

  test('of a checkpoint find their place in a file that git has never seen', async () => {
    const { repo, handle, store } = await withStore('for n in $(seq 6); do seq 10; done > f')
    const { id } = await store.create()
    repo.sh(`sed -i '45d' f`)
    const [hunk] = hunksOf(await store.diff(id, { hunks: true, context: 0 }))
    repo.sh(`sed -i '1i mine' f`)
    await expectApplies(handle, hunk.patch, { reverse: true })
    expect(repo.sh('cat f')).toBe(repo.sh('echo mine; for n in $(seq 6); do seq 10; done'))
  })

  const named = (name, body = 'call()') =>
    `function ${name}() {\n  try {\n    open()\n    ${body}\n    close()\n  }\n}\n\n`

  test.each([0, 1, 3])(
    'with %i lines of context never undo the same change in another function',
    async (context) => {
      const repo = Repo.make()
      repo.write('f', named('one') + named('two') + named('three'))
      repo.sh('ci')
      repo.write('f', named('zero', 'log()') + named('one') + named('two'))
      const handle = await repo.open()
      const { patch } = hunksOf(await handle.diff({ hunks: true, context })).find((hunk) =>
        hunk.patch.includes('+    log'),
      )
      repo.write('f', named('zero', 'log()') + named('one', 'log()') + named('two'))
      await handle.apply(patch, { reverse: true })
      expect(repo.sh('cat f')).toContain(named('one', 'log()'))
    },
  )

  test('are committed to their own function, beside a copy that the user has made of it', async () => {
    const { repo, handle, store } = await withStore('')
    repo.write('f', named('one') + named('two'))
    repo.sh('ci')
    repo.write('f', named('one') + named('mine') + named('two'))
    const { id } = await store.create()
    repo.write('f', named('one', 'agent()') + named('mine') + named('two'))
    await handle.commit('m', { patch: patchOf(await store.diff(id, { patch: true })) })
    expect(String(repo.git('show', 'HEAD:f'))).toBe(named('one', 'agent()') + named('two'))
  })

  test('of a renamed file leave it renamed until the last is rejected', async () => {
    const repo = Repo.make(
      `seq 60 > old; ci; sed '5s/$/a/; 55s/$/b/' old > new; rm old; ${where('modes', 'chmod +x new')}`,
    )
    const handle = await repo.open()
    const [first, second] = hunksOf(await handle.diff({ hunks: true }))
    await expectApplies(handle, second.patch, { reverse: true })
    const isExecutable = (path) => has.modes && (statSync(repo.path(path)).mode & 0o111) !== 0
    expect(repo.sh('ls')).toBe('new')
    expect(isExecutable('new')).toBe(has.modes)
    await expectApplies(handle, first.patch, { reverse: true })
    expect(repo.sh('ls; git status -s')).toBe('old')
    expect(isExecutable('old')).toBe(false)
  })
})

const asItIs = (lines) => lines.join('')
const withCrlf = (line) => line.replace('\n', '\r\n')

describe.each([
  ['CRLF under autocrlf', 'git config core.autocrlf true', (lines) => lines.map(withCrlf).join('')],
  ['LF under autocrlf', 'git config core.autocrlf true', asItIs],
  [
    'mixed line endings',
    `echo '* text=auto' > .gitattributes`,
    (lines) => lines.map((line, at) => (at % 3 ? withCrlf(line) : line)).join(''),
  ],
  [
    'an encoding',
    `echo '*.bin working-tree-encoding=UTF-16LE' > .gitattributes`,
    (lines) => Buffer.from(lines.join(''), 'utf16le'),
  ],
  [
    'a filter',
    `echo '*.bin filter=x' > .gitattributes; git config --global filter.x.clean 'tr 0-4 a-e'; git config --global filter.x.smudge 'tr a-e 0-4'`,
    asItIs,
  ],
  ...itemsWhere('lfs', ['LFS', TRACK_LFS, asItIs]),
])('with %s', (name, setUp, encode) => {
  test.each(['repository', 'checkpoint'])(
    'a %s’s patch goes to the work tree and to the index',
    async (source) => {
      if (name === 'LFS') enableLfs()
      if (name === 'a filter') needs('gitShell')
      const repo = Repo.make(setUp)
      const write = (path, script) => repo.write(path, encode(repo.lines(script).map((line) => `${line}\n`)))
      write('f.bin', 'seq 30')
      write('gone.bin', 'seq 500 505')
      repo.sh('ci')
      const { handle, store } = await withStore(repo)
      const { id } = await store.create()
      const before = treeOf(repo.dir)
      write('f.bin', 'seq 30 | sed 5s/5/x/')
      repo.sh('rm gone.bin')
      write('new.bin', 'seq 70 72')
      const after = treeOf(repo.dir)
      const patch = patchOf(
        await (source === 'checkpoint' ? store.diff(id, { patch: true }) : handle.diff({ patch: true })),
      )
      await expectApplies(handle, patch, { to: 'index' })
      expect(repo.sh('git write-tree')).toBe(treeOfFiles(repo))

      // A blob does not say which line endings a file had, so one that comes back gets those of a checkout.
      const isExact = source === 'checkpoint' || !/^LF under|mixed/.test(name)
      const compared = (tree) => (isExact ? tree : [tree['f.bin'], Object.keys(tree)])
      await expectApplies(handle, patch, { reverse: true })
      expect(compared(treeOf(repo.dir))).toEqual(compared(before))
      await expectApplies(handle, patch)
      expect(compared(treeOf(repo.dir))).toEqual(compared(after))
    },
  )
})

test.each([
  'diff --cached --binary -C -C -B',
  'diff --cached --binary -U0 --no-prefix',
  'format-patch -1 --stdout',
])('the patches of git %s apply both ways', async (command) => {
  const repo = Repo.make(String.raw`seq 99 > a; seq 100 199 > 'b c'; { printf '\0'; seq 9999; } > binary; ci
      cp a copy; echo x >> a; mv 'b c' é; echo y >> binary; ${where('modes', 'chmod +x binary')}; : > 'new file'; git add -A
      git diff --quiet; ${command.startsWith('format') ? 'ci' : ':'}; git ${command} > ~/patch; git commit -qm c --allow-empty`)
  const handle = await repo.open()
  const patch = `${repo.sh('cat ~/patch')}\n\n`
  await expectApplies(handle, patch, { reverse: true })
  expect(treeOfFiles(repo)).toBe(repo.sh('git rev-parse $(git rev-list --max-parents=0 HEAD)^{tree}'))
  await expectApplies(handle, patch)
  expect(repo.sh('git status -s')).toBe('')
})

test('a plain unified diff applies, even with wrong line numbers', async () => {
  const repo = Repo.make('mkdir d; seq 9 > d/f')
  await expectApplies(await repo.open(), '--- a/d/f\n+++ b/d/f\n@@ -1,3 +1,3 @@\n 5\n-6\n+x\n 7\n')
  expect(repo.lines('cat d/f')[5]).toBe('x')
})

test('two files can trade names, and a file can trade places with a directory', async () => {
  const { repo, handle, patch } = await withPatch(
    'mkdir d; echo 1 > d/f; echo 2 > f; echo a > a; echo b > b',
    'rm -r d f; mkdir f; echo 3 > f/g; echo 4 > d',
  )
  const swap =
    'diff --git a/a b/b\nrename from a\nrename to b\ndiff --git a/b b/a\nrename from b\nrename to a\n'
  for (const to of ['worktree', 'index']) await expectApplies(handle, patch + swap, { to })
  expect(repo.sh('git diff; cat a b d f/g')).toBe('b\na\n4\n3')
})

describe('all or nothing', () => {
  const START = 'seq 9 | tee a m > z; seq 20 40 > moved'
  const CHANGE = `sed -i s/5/x/ a z; rm m; mkdir -p d/e; mv moved d/e; echo 1 > new`

  test.each([
    ['sed -i s/4/mine/ z', ['z']],
    ['echo mine >> m', ['m']],
    ['echo mine > new; rm a', ['a', 'new']],
    ['mkdir new; touch new/mine', ['new']],
    ['echo mine > d', ['d/e/moved']],
    ['ln -sf a z', ['z']],
  ])('after %s it conflicts at %j, in the work tree and in the index', async (edit, paths) => {
    const { repo, handle, patch } = await withPatch(START, CHANGE)
    repo.sh(`${edit}; git add -A`)
    const state = () => [treeOf(repo.dir), repo.sh('git write-tree')]
    const before = state()
    for (const to of ['worktree', 'index'])
      expect(await handle.apply(patch, { to })).toEqual({ kind: 'conflict', paths })
    expect(state()).toEqual(before)
  })

  test('a dry run names the paths and writes nothing', async () => {
    const { repo, handle, patch } = await withPatch(START, CHANGE)
    const before = treeOf(sandbox())
    for (const to of ['worktree', 'index']) {
      expect(await handle.apply(patch, { to, dryRun: true })).toEqual({
        kind: 'applied',
        paths: ['a', 'd/e/moved', 'm', 'moved', 'new', 'z'],
      })
    }
    expect([treeOf(sandbox()), repo.sh('git status -s')]).toEqual([before, ''])
  })

  test('a directory that cannot be written leaves every file as it was', async () => {
    const { repo, patch } = await withPatch(`${START}; mkdir y; seq 9 > y/f`, `${CHANGE}; rm y/f`)
    repo.sh('chmod 555 y; chmod 600 a')
    const before = treeOf(repo.dir)
    const body = `return (await gitkeel.open(${JSON.stringify(repo.dir)})).apply(${JSON.stringify(patch)}).catch(({ code }) => code)`
    expect([await unprivileged(body), treeOf(repo.dir)]).toEqual(['IO', before])
    repo.sh('chmod 755 y')
  })

  test.runIf(has.strace && has.localDisk).each([1, 2, 3, 4])(
    'a full disk or a kill at rename %i loses nothing',
    async (nth) => {
      const { repo, patch } = await withPatch(START, CHANGE)
      const before = treeOf(repo.dir)
      const body = `console.log(await (await gitkeel.open(${JSON.stringify(repo.dir)})).apply(${JSON.stringify(patch)}).catch(({ code }) => code))`
      const failed = await host(body, injecting(`renameat,renameat2:error=ENOSPC:when=${nth}`)).finished
      expect([failed.stdout, treeOf(repo.dir)]).toEqual(['IO\n', before])
      const killed = await host(body, injecting(`renameat,renameat2:signal=KILL:when=${nth}`)).finished
      expect([killed.signal, repo.lines('cat a z moved').length]).toEqual(['SIGKILL', 39])
    },
  )

  test('what another git stages meanwhile is not overwritten', async () => {
    const { repo, patch } = await withPatch('seq 9 > f', 'sed -i s/5/x/ f')
    const { result } = await pausedAt(
      ['/^mkdir', '-P', repo.path('.git/gitkeel/move')],
      `return (await gitkeel.open(${JSON.stringify(repo.dir)})).apply(${JSON.stringify(patch)}, { to: 'index' })`,
      () => repo.sh('echo mine > f; git add f'),
    )
    expect([result.kind, repo.sh('git show :f')]).toEqual(['conflict', 'mine'])
  })
})

describe('it stays inside the work tree', () => {
  test.each(['../out', 'd/../../out', '.git/hooks/pre-commit', 'd/.GIT/config', 'own/config'])(
    '%s is refused',
    async (path) => {
      const repo = Repo.make('', { init: '--separate-git-dir=own' })
      const handle = await repo.open()
      const before = treeOf(sandbox())
      for (const to of ['worktree', 'index']) {
        expect(await rejection(handle.apply(creating('fine') + creating(path), { to }))).toMatchObject({
          code: 'INVALID_ARGUMENT',
          message: expect.stringContaining('at line 8'),
        })
      }
      expect(treeOf(sandbox())).toEqual(before)
    },
  )

  test('no symlink is followed, whether it is there or the patch makes it', async () => {
    const repo = Repo.make('echo 1 > ../out; ln -s .. up; ln -s ../out link; ci')
    const handle = await repo.open()
    const before = treeOf(sandbox())
    const editing = (path) => `--- a/${path}\n+++ b/${path}\n@@ -1 +1 @@\n-1\n+2\n`
    for (const patch of [
      creating('up/new'),
      editing('up/out'),
      editing('link'),
      creating('made', '120000') + creating('made/new'),
    ]) {
      for (const to of ['worktree', 'index'])
        expect((await handle.apply(patch, { to })).kind).toBe('conflict')
    }
    expect(treeOf(sandbox())).toEqual(before)
  })
})

test('a malformed patch is an error that names the line, and an empty one changes nothing', async () => {
  const handle = await Repo.make('seq 3 > f').open()
  expect(await rejection(handle.apply('--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n 1\n\x1b2\n'))).toMatchObject({
    code: 'INVALID_ARGUMENT',
    message: `Invalid \`patch\` at line 5, "\\x1b2": the hunk's header counts this line, which starts with no space, "+" or "-".`,
  })
  for (const patch of [undefined, 7, Buffer.from('')])
    expect((await rejection(handle.apply(patch))).message).toContain('`patch`')
  expect(await handle.apply('')).toEqual({ kind: 'applied', paths: [] })
})

test('a file keeps its permissions, and an emptied directory goes', async () => {
  const { repo, handle, patch } = await withPatch(
    'seq 9 > f; seq 20 40 > g; mkdir d; echo 1 > d/h',
    'echo x >> f; chmod +x f; mv g moved; rm -r d',
  )
  repo.sh('chmod 640 f; chmod 400 g')
  await expectApplies(handle, patch)
  const modes = Object.entries(treeOf(repo.dir)).map(([path, state]) => `${path} ${state.slice(0, 3)}`)
  expect(modes.toSorted()).toEqual(['f 750', 'moved 400'])
})

describe('the index', () => {
  test('takes a new file that is only marked for adding, and keeps an entry’s flags', async () => {
    const { repo, handle, patch } = await withPatch('echo 1 > f', 'echo 2 | tee f > new')
    repo.sh('touch new; git add -N new; git update-index --skip-worktree f')
    await expectApplies(handle, patch, { to: 'index' })
    expect(repo.sh('git ls-files -t; git show :f :new')).toBe('S f\nH new\n2\n2')
  })

  test('takes a submodule’s move, which the work tree does not', async () => {
    const repo = withSubmodule('git -C sub commit -q --allow-empty -m c')
    const handle = await repo.open()
    const patch = patchOf(await handle.diff({ patch: true }))
    expect(await handle.apply(patch, { reverse: true })).toEqual({ kind: 'applied', paths: [] })
    await expectApplies(handle, patch, { to: 'index' })
    expect(repo.sh('git status -s')).toBe('M  sub')
  })

  test('refuses an unmerged path, and is LOCKED while another git holds it', async () => {
    const repo = Repo.make(CONFLICTS)
    const handle = await repo.open()
    const patch = patchOf(await handle.diff({ patch: true, paths: ['uu'] }))
    expect(await handle.apply(patch, { to: 'index' })).toEqual({ kind: 'conflict', paths: ['uu'] })
    repo.sh('touch .git/index.lock')
    expect((await rejection(handle.apply(creating('new'), { to: 'index' }))).code).toBe('LOCKED')
  })
})

test('a file is not patched past a filter that `trusted: false` withholds', async () => {
  const repo = Repo.make(`echo 'secret filter=x' > .gitattributes; git config filter.x.clean rev; ci`)
  const handle = await repo.open({ trusted: false })
  expect(await rejection(handle.apply(creating('secret'), { to: 'index' }))).toMatchObject({
    code: 'UNSUPPORTED',
    path: 'secret',
  })
  await expectApplies(handle, creating('plain'))
})

test('under `trusted: false`, writing the index runs no filter on a racy entry beside the patch', async () => {
  const repo =
    Repo.make(`echo 'racy filter=x' > .gitattributes; echo 1 | tee racy > flagged; touch -d '+1 hour' racy; ci
    git update-index --assume-unchanged flagged; git config filter.x.clean 'touch ~/ran; cat'`)
  const patch = `${creating('new')}--- a/flagged\n+++ b/flagged\n@@ -1 +1 @@\n-1\n+2\n`
  await expectApplies(await repo.open({ trusted: false }), patch, { to: 'index' })
  expect(repo.sh('ls ~')).not.toContain('ran')
  expect(repo.sh('git ls-files -v flagged new; git show :flagged')).toBe('h flagged\nH new\n2')
})

describe('a filter', () => {
  const FILTERS = `git config --global filter.local.clean "sed '/#local/d'"; git config --global filter.rot.clean 'tr a-z n-za-m'
    git config --global filter.rot.smudge 'tr a-z n-za-m'; printf 'conf filter=local\\nsecret filter=rot\\n' > .gitattributes`

  test('that leaves lines out loses none when a hunk is rejected, or the file’s creation is', async () => {
    needs('gitShell')
    const repo = Repo.make(`${FILTERS}; ci; seq 20 > conf; echo 'token #local' >> conf`)
    const handle = await repo.open()
    const reject = async () =>
      (await handle.apply(patchOf(await handle.diff({ patch: true })), { reverse: true })).kind
    expect(await reject()).toBe('conflict')
    repo.sh('ci; sed -i 2s/2/two/ conf')
    expect([await reject(), repo.sh('cat conf')]).toEqual(['applied', repo.sh(`seq 20; echo 'token #local'`)])
  })

  test('that reads the repository can do so, whatever the name of its folder', async () => {
    needs('gitShell', 'anyNames')
    const repo = Repo.make(
      `echo a-z > key; ci; echo 'secret filter=keyed' > .gitattributes
      git config --global filter.keyed.clean 'tr "$(git show HEAD:key)" n-za-m'
      git config --global filter.keyed.smudge 'tr n-za-m "$(git show HEAD:key)"'
      git config --global filter.keyed.required true; echo old > secret; ci; echo new > secret`,
      { name: 'a:"b' },
    )
    const handle = await repo.open()
    await expectApplies(handle, patchOf(await handle.diff({ patch: true })), { reverse: true })
    expect(repo.sh('cat secret; git status --short')).toBe('old')
  })

  test.each([
    ['plain', 'secret', ':'],
    ['plain', 'secret', 'sed -i 1d secret'],
    ['secret', 'plain', ':'],
    ['secret', 'plain', 'sed -i 1d plain'],
  ])('is the new place’s when %s is renamed to %s, then %s', async (from, to, edit) => {
    needs('gitShell')
    const { repo, handle, store } = await withStore(
      `${FILTERS}; seq 40 > ${from}; echo password >> ${from}; ci`,
    )
    const [before, { id }] = [treeOf(repo.dir), await store.create()]
    repo.sh(`mv ${from} ${to}; ${edit}`)
    const [ofRepository, expected] = [patchOf(await handle.diff({ patch: true })), treeOfFiles(repo)]
    const patch = patchOf(await store.diff(id, { patch: true, renames: true }))
    expectGitApplies(repo, patch.includes('@@') ? ofRepository : patch, '--cached', '--check')
    await handle.commit('m', { patch })
    expect(repo.sh('git rev-parse HEAD^{tree}')).toBe(expected)
    await expectApplies(handle, ofRepository, { reverse: true })
    expect(treeOf(repo.dir)).toEqual(before)
  })
})
