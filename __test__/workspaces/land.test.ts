import { readFileSync, writeFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { host, rejection, spyGit } from '../support/processes'
import {
  branches,
  cloned,
  installHook,
  linked,
  projectOf,
  SEED,
  subjects,
  withRemote,
} from '../support/project'
import { Repo, sandbox } from '../support/repo'
import { treeOf } from '../support/tree'

const STRATEGIES = ['merge', 'squash', 'rebase']
const landedFiles = (repo) => repo.lines('git ls-tree --name-only main').join(' ')

describe.each(STRATEGIES)('by %s', (strategy) => {
  test('it lands on the newest base once, and so does the next subtask', async () => {
    const { remote, advance, start } = await cloned()
    const task = await start('t', 'echo 1 > new')
    task.at.sh('echo 2 > new; git commit -qam second')
    advance('echo 2 > g')
    const verified = []
    const result = await task.land({
      strategy,
      message: 'Done',
      verify: async (commit) => verified.push(commit) > 0,
    })
    expect(result).toEqual({ kind: 'landed', commit: remote.sh('git rev-parse main'), attempts: 1 })
    expect(verified).toEqual([result.commit])
    const history = {
      merge: ['Done', 'second', 't', 'c', 'c'],
      squash: ['Done', 'c', 'c'],
      rebase: ['second', 't', 'c', 'c'],
    }
    expect([subjects(remote), remote.sh('git show main:new main:g')]).toEqual([history[strategy], '2\n2'])

    advance('echo person > new')
    expect(await task.land({ strategy })).toEqual({ kind: 'alreadyLanded' })
    task.at.sh('echo 1 > next; ci')
    expect((await task.land({ strategy })).kind).toBe('landed')
    await task.close()
    const resumed = await start('t')
    expect([await resumed.land(), resumed.at.sh('cat new next')]).toEqual([
      { kind: 'alreadyLanded' },
      'person\n1',
    ])
  })

  test('a conflict changes nothing', async () => {
    const { remote, advance, start } = await cloned()
    const task = await start('t', 'echo task > g')
    const onto = advance('echo person > g')
    task.at.write('.gitattributes', 'g merge=union\n')
    const state = () => [branches(remote), branches(task.at), treeOf(task.dir), task.at.sh('git status')]
    const before = state()
    expect(await task.land({ strategy })).toEqual({ kind: 'conflict', paths: ['g'], onto })
    expect(state()).toEqual(before)
  })

  test('what a rewound remote has dropped does not come back', async () => {
    const { remote, start } = await cloned(`${SEED}; echo 1 > secret; git add -A; git commit -qm leak`)
    const task = await start('t', 'echo 1 > new')
    remote.sh('git update-ref refs/heads/main main~')
    expect((await task.land({ strategy })).kind).toBe('landed')
    expect([landedFiles(remote), subjects(remote).includes('leak')]).toEqual(['f g new', false])
  })

  test('a merge of the base does not bring back what the base has reverted since', async () => {
    const { remote, advance, start } = await cloned()
    const task = await start('t', 'echo 1 > new')
    const bad = advance('echo 1 > bad')
    task.at.sh(`git fetch -q origin; git merge -q --no-commit ${bad}; echo 1 > in-merge; ci`)
    advance('rm bad')
    expect((await task.land({ strategy })).kind).toBe('landed')
    expect(landedFiles(remote)).toBe('f g in-merge new')
  })

  test('a conflict after an earlier landing can be resolved by a merge', async () => {
    const { remote, advance, start } = await cloned()
    const task = await start('t', 'echo 1 > new')
    advance('echo 1 > other')
    await task.land({ strategy })
    task.at.sh('echo task > g; ci')
    const onto = advance('echo person > g')
    expect(await task.land({ strategy })).toEqual({ kind: 'conflict', paths: ['g'], onto })
    task.at.sh(`git merge -q ${onto} || :; echo both > g; ci`)
    expect((await task.land({ strategy })).kind).toBe('landed')
    expect([landedFiles(remote), remote.sh('git show main:g')]).toEqual(['f g new other', 'both'])
  })

  test('an amendment that takes back landed work is not taken for landed', async () => {
    const { start } = await cloned()
    const task = await start('t', 'echo 1 > new; echo 1 > mistake')
    const { commit: onto } = await task.land({ strategy })
    task.at.sh('git rm -q mistake; git commit -q --amend --no-edit')
    const conflict = { kind: 'conflict', paths: ['mistake'], onto }
    expect([await task.land({ strategy }), await task.sync()]).toEqual([conflict, conflict])
    expect(await task.remove()).toEqual({ kind: 'kept', reason: 'unlanded' })
  })

  test('work that was synced away is kept when the base loses it', async () => {
    const { remote, advance, start } = await cloned()
    const task = await start('t', 'echo 1 > new')
    const before = advance('echo 1 > other')
    await task.land({ strategy })
    await task.sync()
    expect(await task.land({ strategy })).toEqual({ kind: 'alreadyLanded' })
    remote.sh(`git update-ref refs/heads/main ${before}`)
    const blocked = { kind: 'blocked', reason: 'branchMoved', paths: [] }
    expect([await task.land({ strategy }), await task.sync()]).toEqual([blocked, blocked])
    expect(await task.remove()).toEqual({ kind: 'kept', reason: 'unlanded' })
    task.at.sh(`git rebase -q --force-rebase ${before}; git commit -q --amend -m again`)
    expect([(await task.land({ strategy })).kind, landedFiles(remote)]).toEqual(['landed', 'f g new other'])
  })

  test('16 processes land at once, each exactly once', { timeout: 180_000 }, async () => {
    const { remote } = withRemote()
    const hosts = Array.from({ length: 16 }, (_, at) =>
      host(`const project = await gitkeel.openProject('${sandbox(`machine-${at % 4}`)}', { kind: 'clone', url: '${remote.dir}' })
        const task = await project.startTask('t${at}')
        fs.writeFileSync(task.dir + '/t${at}', ''); await task.commit('t${at}')
        console.log('ready'); await new Promise((resolve) => process.stdin.on('end', resolve).resume())
        console.log((await task.land({ strategy: '${strategy}' })).kind, (await task.remove()).kind)`),
    )
    await expect
      .poll(() => hosts.every(({ output }) => output.stdout || output.stderr), { timeout: 90_000 })
      .toBe(true)
    for (const { child } of hosts) child.stdin.end()
    for (const { finished } of hosts)
      expect(await finished).toMatchObject({ stdout: 'ready\nlanded removed\n', stderr: '' })
    const ids = hosts.map((_, at) => `t${at}`).toSorted()
    expect(
      subjects(remote)
        .filter((subject) => subject.startsWith('t'))
        .toSorted(),
    ).toEqual(ids)
    expect([landedFiles(remote), remote.sh('git rev-list --first-parent --count main')]).toEqual([
      `f g ${ids.join(' ')}`,
      '17',
    ])
  })
})

test('it is built and verified again when the base moves meanwhile, forwards or back', async () => {
  const { remote, advance, start } = await cloned()
  const task = await start('t', 'echo 1 > new')
  const moves = [() => advance('echo 1 > dropped'), () => remote.sh('git update-ref refs/heads/main main~')]
  const verify = async () => (moves.shift()?.(), true)
  expect(await task.land({ verify })).toMatchObject({ kind: 'landed', attempts: 3 })
  expect(landedFiles(remote)).toBe('f g new')
})

test('a landing that the remote has lost is not taken for landed', async () => {
  const { remote, start } = await cloned()
  const task = await start('t', 'echo 1 > new')
  await task.land({ strategy: 'squash' })
  remote.sh('git update-ref refs/heads/main main~')
  expect([await task.remove(), (await task.land()).kind]).toEqual([
    { kind: 'kept', reason: 'unlanded' },
    'landed',
  ])
})

test('a rebase is tried before a conflict is reported', async () => {
  const { remote, advance, start } = await cloned()
  const task = await start('t', 'echo 2 > g')
  task.at.sh('echo 3 > g; ci')
  advance('echo 2 > g')
  expect([(await task.land()).kind, remote.sh('git show main:g')]).toEqual(['landed', '3'])
})

test('no work is empty, and work that another has landed is not landed again', async () => {
  const { advance, start } = await cloned()
  const [idle, twin] = [await start('idle'), await start('twin', 'echo 2 > g')]
  advance('echo 2 > g')
  expect([await idle.land(), await twin.land()]).toEqual([{ kind: 'empty' }, { kind: 'alreadyLanded' }])
})

test.each([
  ['remote', installHook('~/remote.git/hooks/pre-receive', 'echo frozen; exit 1'), undefined],
  [
    'hook',
    installHook('~/project/repository.git/hooks/pre-push', 'echo frozen: connection refused; exit 1'),
    undefined,
  ],
  ['verify', '', () => Promise.reject(new Error('frozen'))],
])('a refusal by the %s changes nothing', async (by, setUp, verify) => {
  const { remote, start } = await cloned()
  const task = await start('t', `echo 2 > g\n${setUp || ':'}`)
  const before = [branches(remote), branches(task.at)]
  expect(await task.land({ verify })).toEqual({
    kind: 'rejected',
    by,
    output: expect.stringContaining('frozen'),
  })
  expect(await task.land({ verify: async () => 'yes' })).toMatchObject({ kind: 'rejected', by: 'verify' })
  expect([branches(remote), branches(task.at)]).toEqual(before)
})

test('a push that went through but reported failure counts', async () => {
  const { remote } = withRemote()
  const { gitPath } = spyGit('[ "$1" != push ] || { $REAL_GIT "$@"; exit 128; }')
  const task = await (
    await projectOf({ kind: 'clone', url: remote.dir }, 'project', { gitPath })
  ).start('t', 'echo 2 > g')
  expect(await task.land()).toEqual({ kind: 'landed', commit: remote.sh('git rev-parse main'), attempts: 1 })
})

test('an abort does not wait for verify', async () => {
  const { remote, start } = await cloned()
  const [task, controller] = [await start('t', 'echo 2 > g'), new AbortController()]
  const verify = () => new Promise(() => controller.abort('stop'))
  expect([await rejection(task.land({ signal: controller.signal, verify })), subjects(remote)]).toEqual([
    'stop',
    ['c'],
  ])
})

describe('in a linked folder', () => {
  test('a base that is checked out is left alone, with a branch to fast-forward to', async () => {
    const { user, start } = await linked()
    const task = await start('t', 'echo 2 > g')
    const before = [treeOf(user.dir), user.sh('git rev-parse main; git status')]
    const first = await task.land({ strategy: 'squash' })
    expect(first).toEqual({
      kind: 'deferred',
      commit: user.sh(`git rev-parse ${first.branch}`),
      branch: 'gitkeel-landing/t/task',
    })
    expect([treeOf(user.dir), user.sh('git rev-parse main; git status')]).toEqual(before)
    expect([await task.land({ strategy: 'squash' }), await task.remove()]).toEqual([
      first,
      { kind: 'kept', reason: 'unlanded' },
    ])

    user.sh('echo 1 > more; ci')
    user.sh(`git merge -q --ff-only ${(await task.land()).branch}; echo 3 > g; ci`)
    expect([await task.land(), await task.review(), await task.remove()]).toEqual([
      { kind: 'alreadyLanded' },
      { kind: 'merged', url: '' },
      { kind: 'removed' },
    ])
    expect(user.sh('git branch')).toBe('* main')
  })

  test('a landing that a record of version 1 has deferred is given again, and not made anew', async () => {
    const { user, start } = await linked()
    const [task, options] = [await start('t', 'echo 2 > g'), { strategy: 'squash', message: 'a "b"' }]
    const first = await task.land(options)
    await task.close()
    const file = sandbox('project/records/t.json')
    const { record } = JSON.parse(readFileSync(file, 'utf8'))
    const onto = user.sh('git rev-parse main')
    const [{ deferred, ...landing }] = record.landings
    expect(deferred).toEqual({ onto, method: options })
    const landings = [
      { ...landing, recipe: `Some("${onto}") Squash Some(${JSON.stringify(options.message)})` },
    ]
    writeFileSync(file, JSON.stringify({ version: 1, record: { ...record, landings } }))
    user.sh('git config user.name Another')
    expect(await (await start('t')).land(options)).toEqual(first)
  })

  test('update moves the checkout, and keeps changes that are not in the way', async () => {
    const { user, start } = await linked()
    const task = await start('t', 'echo 2 > g')
    user.sh(
      'git config merge.autoStash true; git config merge.ff false; echo mine | tee -a f > staged; git add staged',
    )
    expect(await task.land({ checkedOut: 'update' })).toEqual({
      kind: 'landed',
      commit: user.sh('git rev-parse HEAD'),
      attempts: 1,
    })
    expect([user.sh('cat g; git status --short; git stash list'), await task.review()]).toEqual([
      '2\n M f\nA  staged',
      { kind: 'none' },
    ])
  })

  test.each([
    ['echo mine > g', 'localChanges', ['g']],
    ['mkdir d; echo mine > d/new', 'localChanges', ['d/new']],
    ['echo d > .git/info/exclude; echo mine > d', 'localChanges', ['d']],
    ['git update-index --skip-worktree g; echo mine > g', 'localChanges', ['g']],
    [
      'git switch -qc side; ci; git switch -q main; git merge -q --no-ff --no-commit side',
      'operationInProgress',
      [],
    ],
    ['ci; git rebase -q --exec false HEAD~ || :', 'operationInProgress', []],
    ['touch .git/index.lock', 'operationInProgress', []],
  ])('update is blocked after %s', async (change, reason, paths) => {
    const { user, start } = await linked()
    const task = await start('t', 'mkdir d; echo 2 | tee g d/new')
    user.sh(change)
    const before = [treeOf(user.dir), branches(user), user.git('status')]
    expect(await task.land({ checkedOut: 'update' })).toEqual({ kind: 'blocked', reason, paths })
    expect([treeOf(user.dir), branches(user), user.git('status')]).toEqual(before)
    expect((await task.land()).kind).toBe('deferred')
  })

  test('a push does not publish the user’s own commits', async () => {
    const { remote, person } = withRemote()
    person.sh('echo 1 > private; ci')
    const task = await (await projectOf({ kind: 'link', path: person.dir })).start('t', 'cp private new')
    expect([(await task.land({ push: true })).kind, landedFiles(remote)]).toEqual(['landed', 'f g new'])
  })

  test('a shallow clone that lacks the history says so', async () => {
    const { remote, advance } = withRemote(`${SEED}; ci`)
    remote.sh('git clone -q --depth 1 file://$PWD ../user')
    const task = await (await projectOf({ kind: 'link', path: sandbox('user') })).start('t', 'echo 2 > g')
    advance('ci; echo 1 > more')
    new Repo(sandbox('user')).sh('git fetch -q --depth 1')
    expect(await task.land({ push: true })).toMatchObject({ kind: 'unavailable', reason: 'shallow' })
  })
})
