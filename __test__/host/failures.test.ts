// A task's failures are called by their names, and one fault does not shut a project.
import { execFileSync } from 'node:child_process'
import { existsSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { describe, expect, onTestFinished, test } from 'vitest'
import { faultyGit, hostedProject } from '../support/faults'
import { has } from '../support/needs'
import { pidFrom, rejection, script, spyGit, start as startProcess } from '../support/processes'
import { cloned, linked, projectOf, SEED, withRemote } from '../support/project'
import { gitIsAtLeast, Repo, sandbox } from '../support/repo'
import { locksUnder } from '../support/tree'

async function serve(handler) {
  const server = createServer(handler)
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve))
  onTestFinished(() => void server.close())
  process.env.no_proxy = '127.0.0.1'
  return `http://127.0.0.1:${server.address().port}/timeout.git`
}

describe('a remote', () => {
  test.each([
    [401, 'auth'],
    [403, 'auth'],
    [404, 'notFound'],
    [429, 'network'],
    [503, 'network'],
  ])('that answers %i is unavailable for %s', async (status, reason) => {
    const task = await (await cloned()).start('t', 'echo 2 > g')
    task.at.sh(
      `git config remote.origin.url ${await serve((_, response) => response.writeHead(status).end())}`,
    )
    for (const call of [task.sync(), task.land(), task.propose({ title: 't', body: '' })])
      expect(await call).toMatchObject({ kind: 'unavailable', reason })
    expect(await (reason === 'network' ? task.review() : task.waitForReview({ pollMs: 1 }))).toMatchObject({
      reason,
    })
  })

  test.each([
    [502, { kind: 'unavailable', reason: 'network' }],
    [403, { kind: 'unavailable', reason: 'auth' }],
    [413, { kind: 'rejected', by: 'remote' }],
  ])('that answers %i in the middle of a push gives %o', async (status, result) => {
    const { remote, start } = await cloned()
    const task = await start('t', 'echo 2 > g')
    const refs = execFileSync('git', ['receive-pack', '--stateless-rpc', '--advertise-refs', remote.dir])
    const url = await serve((request, response) => {
      if (request.method === 'POST') return request.resume().on('end', () => response.writeHead(status).end())
      response.writeHead(200, { 'content-type': 'application/x-git-receive-pack-advertisement' })
      response.end(`001f# service=git-receive-pack\n0000${refs}`)
    })
    task.at.sh(`git config remote.origin.pushurl ${url}`)
    expect(await task.land()).toMatchObject(result)
  })

  test.each([
    ['ERROR: The organization has enabled or enforced SAML SSO.', 'auth'],
    ['Permission denied (publickey).', 'auth'],
    ['ssh: connect to host example.invalid port 22: Connection refused', 'network'],
  ])('whose ssh says "%s" is unavailable for %s', async (words, reason) => {
    const task = await (await cloned()).start('t')
    task.at.sh(`git config core.sshCommand ${script(`echo '${words}' >&2; exit 255`)}
      git config remote.origin.url git@example.invalid:r.git`)
    expect(await task.sync()).toMatchObject({ kind: 'unavailable', reason })
  })
})

test('a damaged local ref is an error, not the network', async () => {
  const { advance, start } = await cloned()
  const task = await start('t')
  advance('echo 2 > g')
  writeFileSync(sandbox('project/repository.git/refs/heads/damaged'), `${'1'.repeat(40)}\n`)
  expect(await rejection(task.sync())).toMatchObject({
    code: 'GIT_FAILED',
    message: expect.stringContaining('refs/heads/damaged'),
  })
})

describe('a damaged record', () => {
  test.each(['', '{"version":1,"record":{', '{"version":1,"record":[]}', '\0\0\0'])(
    'of a task (%j) leaves the others usable, and is rebuilt as its error says',
    async (content) => {
      const { project, start } = await cloned()
      await (await start('a', 'echo 1 > new')).close()
      await (await start('b')).close()
      writeFileSync(sandbox('project/records/a.json'), content)
      expect((await project.tasks()).map(({ id }) => id)).toContain('b')
      expect([has.posix && (await project.sweep()), (await start('b')).id]).toEqual([
        has.posix && { ended: [], spared: [] },
        'b',
      ])
      expect((await rejection(start('a'))).message).toMatch(/a\.json.* is damaged.*`base` named/)
      expect((await (await start('a', '', { base: 'main' })).land()).kind).toBe('landed')
    },
  )

  test('of the project is written again', async () => {
    const { remote, start } = await cloned()
    await (await start('t', 'echo 1 > new')).close()
    writeFileSync(sandbox('project/project.json'), '')
    const task = await (await projectOf({ kind: 'clone', url: remote.dir })).start('t')
    expect([task.started.resumed, (await task.land()).kind]).toEqual([true, 'landed'])
  })
})

describe('a lock', () => {
  test('that a running git holds is never removed', async () => {
    const { start } = await linked()
    const first = await start('t')
    await first.close()
    first.at.write('g', 'mine\n')
    const env = { ...process.env, GIT_EDITOR: script('echo $$ > ~/editor; echo mine > $1; read _ < ~/done') }
    first.at.sh('mkfifo ~/done')
    const commit = startProcess('git', ['commit', '-qa'], { cwd: first.dir, env })
    await pidFrom(sandbox('editor'))
    const task = await start('t')
    expect(await task.commit('m')).toMatchObject({ kind: 'blocked', reason: 'operationInProgress' })
    task.at.sh('echo > ~/done')
    expect([(await commit.finished).code, task.at.sh('git log -1 --format=%s')]).toEqual([0, 'mine'])
  })

  test.runIf(gitIsAtLeast(47))('of the reftable is waited for', async () => {
    const user = Repo.make(SEED, { init: '--ref-format=reftable' })
    const lock = user.path('.git/reftable/tables.list.lock')
    const { gitPath } = spyGit(`if [ "$1" = update-ref ] && mkdir ~/once 2>&-; then
      touch ${lock}; (sleep 0.5; mv ${lock} ~/released) > /dev/null 2>&1 &
    fi`)
    await (await projectOf({ kind: 'link', path: user.dir }, 'project', { gitPath })).start('t')
    expect(existsSync(sandbox('released'))).toBe(true)
  })

  test.runIf(has.strace)('that a start has left before it had a record is removed', async () => {
    const source = { kind: 'clone', url: withRemote().remote.dir }
    const { start } = await projectOf(source)
    const git = faultyGit()
    git.arm('bothKilled', 1, 'fetch*')
    const host = hostedProject(sandbox('project'), source, { gitPath: git.gitPath })
    expect([(await host.call('t', 'start')).kind, (await start('t')).started.sync]).toEqual([
      'killed',
      { kind: 'current' },
    ])
  })

  test.runIf(has.strace).each([
    ['fetch*', (task) => task.remove()],
    ['update-ref\\ refs/remotes*', (task) => task.sync()],
    ['update-ref\\ refs/gitkeel/backups*', (task) => task.remove({ discard: true })],
    ['update-ref\\ -m\\ commit*', (task) => (task.at.write('g', 'mine\n'), task.commit('m'))],
  ])('that a killed git %s has left is removed', async (calls, call) => {
    const { remote, advance } = withRemote()
    const git = faultyGit()
    const { start } = await projectOf({ kind: 'clone', url: remote.dir }, 'project', { gitPath: git.gitPath })
    const task = await start('t', 'echo 1 > new')
    advance('echo 2 > g')
    task.at.sh('git config core.createObject link; git config fetch.unpackLimit 100; touch -d "+24 hours" f')
    git.arm('gitKilledWithItsLock', 1, calls)
    expect([(await rejection(call(task))).code, git.disarm()]).toEqual(['GIT_FAILED', true])
    expect(locksUnder(sandbox('project/repository.git'), ['move.lock', 'workspaces.lock'])).toEqual([])
  })
})
