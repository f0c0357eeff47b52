// A task that starts from the checkout of a removed one.
import {
  closeSync,
  existsSync,
  linkSync,
  openSync,
  readdirSync,
  statSync,
  watch,
  writeFileSync,
} from 'node:fs'
import { openProject } from 'gitkeel'
import { describe, expect, onTestFinished, test } from 'vitest'
import { record } from '../support/events'
import { enableLfs, hostedProject, TRACK_LFS } from '../support/faults'
import { needs, where } from '../support/needs'
import { freshCheckout, gitHook, installHook, linked, projectOf } from '../support/project'
import { Repo, sandbox } from '../support/repo'
import { treeOf } from '../support/tree'

/** Most of its files are in `many`, which no test touches. */
const TREE = `mkdir -p many d/e; for name in $(seq 20); do echo $name > many/$name; done
  echo 0 | tee f g d/h d/e/i; printf '*.o\\n.env\\n' > .gitignore; ci`

const expectFreshCheckout = (at) => expect(treeOf(at.dir)).toEqual(freshCheckout(at))
const spares = () => (existsSync(sandbox('project/spares')) ? readdirSync(sandbox('project/spares')) : [])
const identity = (task) => {
  const { ino, mtimeNs } = statSync(task.at.path('many/1'), { bigint: true })
  return `${ino} ${mtimeNs}`
}

/** Removes a task after `work`, and gives a function that starts the next and holds it to a new checkout. */
async function afterTask(work, script = '') {
  needs('localDisk')
  const setUp = await linked(`${TREE}; ${script}`)
  const first = await setUp.start('first')
  const earlier = identity(first)
  await (typeof work === 'string' ? first.at.sh(work) : work(first))
  expect(await first.remove({ discard: true })).toMatchObject({ kind: 'removed' })
  const next = async (options = { submodules: false }) => {
    const task = await setUp.start('next', '', options)
    if (!options.submodules) expectFreshCheckout(task.at)
    expect([task.at.sh('git status --short --ignored'), spares()]).toEqual(['', []])
    return { task, isReused: identity(task) === earlier }
  }
  return { ...setUp, first, next }
}

test.each([
  'echo mine | tee f new d/x.o .env; mkdir -p empty/deep node_modules/m; touch node_modules/m/f',
  'git update-index --assume-unchanged f; git update-index --skip-worktree g; echo 1 | tee f g',
  'echo 1 > d/h; git rm -q g; ci; echo 2 > d/h; git add d',
  'rm -r d f; mkdir f; touch f/inner; echo file > d',
  'git init -q d/e; git init -q nested',
  'mv d/e e; mv d/h d/e; mv e d/h',
  `${where('modes', 'chmod 600 f; chmod 700 d/e; chmod +x g')}`,
  `${where('symlinks', 'rm -r d; ln -s many d; rm f; ln -s g f')}`,
  'git config extensions.worktreeConfig true; git config --worktree user.name Other; git config --unset extensions.worktreeConfig',
])('nothing is left of: %s', async (work) => {
  const { next } = await afterTask(work)
  const kept = Object.keys(treeOf(sandbox('project/spares/0/files'), { directories: false }))
  const { task, isReused } = await next()
  expect(isReused).toBe(true)
  expect(task.at.lines('git ls-files')).toEqual(expect.arrayContaining(kept))
  expect(task.at.lines('git ls-files -v').filter((line) => !line.startsWith('H '))).toEqual([])
  expect([task.at.lines('git reflog').length, task.at.sh('git config user.name')]).toEqual([2, 'Test'])
})

test('an edit that keeps the size and the time is not kept, nor is a hard link', async () => {
  needs('linux', 'hardLinks')
  const { next } = await afterTask(({ at }) => {
    at.bash('cp -p f ../../times; echo 1 > f; touch -r ../../times f')
    linkSync(at.path('g'), sandbox('link'))
  })
  const { task, isReused } = await next()
  expect([isReused, statSync(task.at.path('g')).nlink]).toEqual([true, 1])
})

test('no ACL is kept', async () => {
  needs('acls')
  const { next } = await afterTask(({ at }) => at.bash('setfacl -m u:1234:r f d/e; setfacl -dm u:1234:r d'))
  expect((await next()).task.at.bash('getfacl -Rs .')).toBe('')
})

test('it moves to the new base, with no checkpoint of the earlier task, and is a spare again afterwards', async () => {
  const { user, start, next } = await afterTask(async ({ at }) =>
    (await (await at.open()).checkpoints()).create(),
  )
  user.sh(
    `git rm -qr d/e g; echo 1 | tee f d/e; mkdir g; echo 1 > g/new; ${where('modes', 'chmod +x d/h')}; ci`,
  )
  const { task, isReused } = await next()
  expect([isReused, await (await (await task.at.open()).checkpoints()).list()]).toEqual([true, []])
  const earlier = identity(task)
  await task.remove()
  expect(identity(await start('third'))).toBe(earlier)
})

describe('what has changed since comes out as in a new checkout', () => {
  test.each([
    [`echo '* eol=crlf' > d/.gitattributes; ci`, true],
    [`echo '* eol=crlf' > .gitattributes; ci`, false],
    [`echo '* eol=crlf' > .git/info/attributes`, false],
    ['git config --global core.autocrlf true', false],
    ['git sparse-checkout set many', false],
    ['git rm -qr d; git mv many other; mkdir many; cp other/1 many; ci', false],
    ['echo 1 > ../project/spares/0/files/f; touch ../project/spares/0/files/d/new', true],
    ['echo damaged > ../project/spares/0/checkout-index', false],
    [`echo '{"version":2}' > ../project/spares/0/checkout.json`, false],
    ['rm -r ../project/spares/0/files', false],
    [
      'git checkout -q --orphan new; git branch -qD main; git commit -qm again; git branch -m main; git reflog expire --expire=all --all; git gc -q --prune=now',
      true,
    ],
  ])('%s', async (change, isUsable) => {
    const { user, next } = await afterTask(':')
    user.sh(change)
    expect((await next()).isReused).toBe(isUsable)
  })

  test('a filter runs again, and its files wait in no spare', async () => {
    needs('gitShell')
    const { user, next } = await afterTask(
      ':',
      `echo old > ../word; echo 'g filter=word' > .gitattributes; ci
      git config filter.word.smudge 'cat ${sandbox('word')}'; git config filter.word.clean 'echo 0'`,
    )
    expect(existsSync(sandbox('project/spares/0/files/g'))).toBe(false)
    user.sh('echo new > ../word')
    const { task, isReused } = await next()
    expect([isReused, task.at.sh('cat g')]).toEqual([true, 'new'])
  })

  test('a filter that is a tracked script runs, also once it has changed', async () => {
    needs('posix', 'modes')
    const { user, next } = await afterTask(
      ({ at }) => expect(at.sh('cat z')).toBe('HELLO'),
      `for name in $(seq 100); do echo $name > many/$name; done; ${installHook('d/upper', 'tr a-z A-Z')}
      echo 'z filter=upper' > .gitattributes; echo hello > z; ci
      git config filter.upper.smudge d/upper; git config filter.upper.clean 'tr A-Z a-z'`,
    )
    user.sh(`echo '# edited' >> d/upper; git commit -qm edited d/upper`)
    const { task, isReused } = await next()
    expect([isReused, task.at.sh('cat z')]).toEqual([true, 'HELLO'])
  })

  test('a replacement has gone', async () => {
    const { user, next } = await afterTask(
      ':',
      'git replace $(git rev-parse :many/5) $(git rev-parse :many/6)',
    )
    user.sh('git replace -d $(git rev-parse :many/5)')
    expect((await next()).task.at.sh('cat many/5')).toBe('5')
  })

  test("git's plumbing calls converted files clean", async () => {
    const { user, start } = await afterTask(':', `echo '* text eol=crlf' > .gitattributes; ci`)
    user.sh('echo 2 > f; git commit -qm f f')
    expect((await start('next')).at.sh('git diff-files --name-only')).toBe('')
  })

  test('LFS content is there', async () => {
    needs('lfs')
    enableLfs()
    const { user, next } = await afterTask(':', `${TRACK_LFS}; echo large | tee a.bin b.bin; ci`)
    user.sh('echo larger > b.bin; ci')
    const { task, isReused } = await next()
    expect([isReused, task.at.lines('cat a.bin b.bin')]).toEqual([true, ['large', 'larger']])
  })

  test.each([true, false])('submodules: %s', async (submodules) => {
    const inner = Repo.make('echo 1 > f; ci', { name: 'inner' })
    const { next } = await afterTask('echo mine > sub/x.o', `git submodule -q add ${inner.dir} sub; ci`)
    const { task, isReused } = await next({ submodules })
    expect([isReused, task.at.sh('ls sub')]).toEqual([true, submodules ? 'f' : ''])
  })

  test('the copies and the hook’s files are made anew', async () => {
    needs('gitShell')
    const { user, start } = await afterTask(
      ':',
      `echo .env > .worktreeinclude; ci; echo old > .env; ${gitHook('post-checkout', 'echo $1 >> f')}`,
    )
    user.sh('echo new > .env')
    expect((await start('next')).at.lines('cat .env f')).toEqual(['new', '0', '0'.repeat(40)])
  })

  test('the umask', async () => {
    needs('modes')
    const { next } = await afterTask(':')
    const earlier = process.umask(0o077)
    onTestFinished(() => void process.umask(earlier))
    expect((await next()).isReused).toBe(false)
  })
})

test("another program's watcher hears nothing of the next task", async () => {
  needs('linux')
  const names = []
  const hear = (dir) => {
    const watcher = watch(dir, (_, name) => names.push(name))
    onTestFinished(() => watcher.close())
  }
  const { next } = await afterTask(({ at }) => hear(at.path('d')))
  const { task, isReused } = await next()
  // One process gets its events in order, so the later one proves that the earlier will not come.
  hear(task.at.path('many'))
  for (const path of ['d/unheard', 'many/heard']) writeFileSync(task.at.path(path), '')
  await expect.poll(() => names).toContain('heard')
  expect([isReused, names.includes('unheard')]).toEqual([true, false])
})

test('a file that a process still has open rules its spare out', async () => {
  needs('linux')
  const { next } = await afterTask(({ at }) => {
    const descriptor = openSync(at.path('f'), 'r')
    onTestFinished(() => closeSync(descriptor))
  })
  expect((await next()).isReused).toBe(false)
})

test('a watcher of the earlier task ends, and hears nothing of the next', async () => {
  needs('posix')
  let seen
  const { next } = await afterTask(async ({ at }) => {
    seen = record(await (await at.open()).watch({ worktree: true }), ['filesUpdated'])
  })
  ;(await next()).task.at.write('d/later')
  await expect.poll(() => seen.error.map(({ code }) => code)).toContain('NOT_A_REPOSITORY')
  expect(seen.filesUpdated.flat().filter(({ event }) => event !== 'unlink')).toEqual([])
})

test('`spares` bounds how many are kept, and a lower one deletes the rest', async () => {
  needs('localDisk')
  const source = { kind: 'link', path: Repo.make(TREE).dir }
  const cycle = async (options) => {
    const { start } = await projectOf(source, 'project', options)
    const found = spares().length
    const tasks = await Promise.all(['a', 'b', 'c'].map((id) => start(id)))
    for (const { at } of tasks) expect(treeOf(at.dir)).toEqual(freshCheckout(at))
    await Promise.all(tasks.map((task) => task.remove()))
    return [found, spares().length]
  }
  expect([await cycle({ spares: 2 }), await cycle({}), await cycle({ spares: 0 })]).toEqual([
    [0, 2],
    [1, 1],
    [0, 0],
  ])
  await expect(openProject(sandbox('project'), source, { spares: -1 })).rejects.toMatchObject({
    code: 'INVALID_ARGUMENT',
  })
})

test('of two processes only one takes the spare', async () => {
  const { user } = await afterTask(':')
  const earlier = identity({ at: new Repo(sandbox('project/spares/0/files')) })
  const hosts = ['a', 'b'].map(() => hostedProject(sandbox('project'), { kind: 'link', path: user.dir }))
  await Promise.all(hosts.map((host, at) => host.call(`t${at}`, 'start')))
  const tasks = ['t0', 't1'].map((id) => ({ at: new Repo(sandbox('project/tasks', id)) }))
  expect(tasks.filter((task) => identity(task) === earlier)).toHaveLength(1)
  for (const { at } of tasks) expect(treeOf(at.dir)).toEqual(freshCheckout(at))
  await Promise.all(hosts.map((host) => host.stop()))
})

test.each(['rename', 'renameat', 'unlink'])(
  'a kill at any %s leaves the project whole',
  { timeout: 300_000 },
  async (systemCall) => {
    needs('strace')
    const { user, start } = await afterTask(':')
    for (let nth = 1, isKilled = true; isKilled; nth++) {
      user.sh(`echo ${nth} | tee f d/h; ci`)
      const host = hostedProject(
        sandbox('project'),
        { kind: 'link', path: user.dir },
        {},
        `${systemCall}:signal=KILL:when=${nth}`,
      )
      isKilled =
        (await host.call('cut', 'start')).kind === 'killed' ||
        (await host.call('cut', 'remove')).kind === 'killed'
      await host.stop()
      const task = await start('cut')
      expect([treeOf(task.at.dir), task.at.sh('git status --short')], `kill ${nth}`).toEqual([
        freshCheckout(task.at),
        '',
      ])
      expect(await task.remove()).toEqual({ kind: 'removed' })
    }
  },
)
