import { openProject } from 'gitkeel'
import { describe, expect, test } from 'vitest'
import { serve } from '../support/git-server'
import { needs } from '../support/needs'
import { gitHook, installHook, SEED, subjects, withRemote } from '../support/project'
import { Repo, sandbox } from '../support/repo'

const DONE = { kind: 'done' }
const REFUSED = { kind: 'rejected', by: 'remote' }

async function withClone(script = '', seed = `echo '*.o' > .gitignore; ${SEED}`) {
  const setUp = withRemote(seed)
  setUp.remote.sh(`git clone -q . ${sandbox('clone')}`)
  const repo = new Repo(sandbox('clone'))
  repo.sh(script)
  return { ...setUp, repo, handle: await repo.open() }
}

describe('pull', () => {
  test.each([
    [':', undefined, 2],
    [':', true, 1],
    ['git config pull.rebase true', undefined, 1],
    ['git config branch.main.rebase true', undefined, 1],
    ['git config pull.rebase true', false, 2],
  ])('after %s and with rebase: %s, the new commit has %i parents', async (setting, rebase, parents) => {
    const { handle, advance } = await withClone(`echo 2 > g; ci; ${setting}`)
    advance('echo 1 > theirs')
    expect(await handle.pull({ rebase })).toEqual(DONE)
    expect([(await handle.log())[0].parents.length, (await handle.status()).upstream.behind]).toEqual([
      parents,
      0,
    ])
  })

  describe.each([false, true])('with rebase: %s', (rebase) => {
    test('a conflict stays open', async () => {
      const { handle, advance } = await withClone('echo mine > g; ci')
      advance('echo theirs > g')
      expect(await handle.pull({ rebase })).toEqual({ kind: 'conflict', paths: ['g'] })
      const { operation, rebasing } = await handle.status()
      expect([operation, rebasing]).toEqual(rebase ? ['rebase', 'main'] : ['merge', undefined])
    })

    test.each([
      ['x.o', 'echo mine > x.o'],
      ['g', 'echo mine > g'],
      ['g', 'git update-index --assume-unchanged g; echo mine > g'],
    ])('work at %s blocks it: %s', async (path, work) => {
      const { repo, handle, advance } = await withClone(`echo 1 > own; ci; ${work}`)
      advance('echo theirs | tee g x.o; git add -f x.o')
      expect(await handle.pull({ rebase })).toEqual({
        kind: 'blocked',
        reason: 'localChanges',
        paths: [path],
      })
      expect(repo.sh(`cat ${path}`)).toBe('mine')
    })

    test('autostash is obeyed', async () => {
      const { repo, handle, advance } = await withClone(
        `echo 1 > own; ci; git config merge.autostash true; git config rebase.autostash true; sed -i 's/^1$/mine/' f`,
      )
      advance(`sed -i 's/^20$/theirs/' f`)
      expect(await handle.pull({ rebase })).toEqual(DONE)
      expect(repo.sh('cat f')).toMatch(/^mine\n[^]*theirs$/)
    })
  })

  test('a branch without an upstream is an error, and one whose upstream has gone is a result', async () => {
    const { remote, repo, handle } = await withClone('git switch -qc topic')
    await expect(handle.pull()).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' })
    repo.sh('git push -qu origin topic')
    remote.sh('git branch -qD topic')
    expect(await handle.pull()).toMatchObject({ kind: 'unavailable', reason: 'notFound' })
  })

  test('it fills a repository that has no commit', async () => {
    const { remote } = withRemote()
    const handle = await Repo.make(`git remote add origin ${remote.dir}`).open()
    expect([await handle.pull({ remote: 'origin' }), await handle.files()]).toEqual([DONE, ['f', 'g']])
  })
})

describe('push', () => {
  test('it pushes only the current branch, and gives it an upstream', async () => {
    const { remote, handle } = await withClone(
      'ci; git tag v1; git switch -qc topic; ci; git config push.default matching',
    )
    expect(await handle.push()).toEqual(DONE)
    expect([subjects(remote).length, subjects(remote, 'topic').length]).toEqual([1, 3])
    expect((await handle.status()).upstream).toEqual({ name: 'origin/topic', ahead: 0, behind: 0 })
  })

  test('under push.default=nothing it goes only to a remote that is named', async () => {
    const { remote, handle } = await withClone('ci; git config push.default nothing')
    await expect(handle.push()).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' })
    expect(subjects(remote).length).toBe(1)
    expect([await handle.push({ remote: 'origin' }), subjects(remote).length]).toEqual([DONE, 2])
  })

  test('force overwrites the branch’s own commits', async () => {
    const { remote, handle } = await withClone(
      'ci; git push -q; git commit -q --amend --allow-empty -m better',
    )
    expect(await handle.push()).toMatchObject(REFUSED)
    expect([await handle.push({ force: true }), subjects(remote)]).toEqual([DONE, ['better', 'c']])
  })

  test.each([
    ':',
    'git fetch -q',
    'git fetch -q; git switch -q --detach origin/main; git switch -q main',
    'git config remote.origin.push +refs/heads/main:refs/heads/main',
  ])('force drops nobody else’s commit after %s', async (step) => {
    const { remote, repo, handle, advance } = await withClone('echo mine > g; ci')
    const theirs = advance('echo 1 > theirs')
    repo.sh(step)
    for (const force of [false, true]) expect(await handle.push({ force })).toMatchObject(REFUSED)
    expect(remote.sh('git rev-parse main')).toBe(theirs)
  })

  test.each([
    ['push HEAD:refs/for/main', 'refs/for/main', 1],
    [`push 'refs/heads/*:refs/mine/*'`, 'refs/mine/main', 1],
    ['mirror true', 'main', 2],
  ])('under the remote’s setting %s it goes to %s', async (setting, target, onMain) => {
    const { remote, repo, handle } = await withClone(
      `ci; git tag private; git config remote.origin.${setting}`,
    )
    expect(await handle.push()).toEqual(DONE)
    expect([remote.sh(`git rev-parse ${target}; git tag`), subjects(remote).length]).toEqual([
      repo.sh('git rev-parse HEAD'),
      onMain,
    ])
  })

  test('a submodule’s unpushed commit is a refusal, and no outage', async () => {
    const inner = Repo.make('ci', { name: 'inner' })
    const { handle } = await withClone(
      `git submodule -q add ${inner.dir} sub; (cd sub; ci); ci; git config push.recurseSubmodules check`,
    )
    expect(await handle.push()).toMatchObject({ kind: 'rejected', by: 'hook' })
  })

  test('the hooks of both ends are told apart', async () => {
    needs('gitShell')
    const { remote, repo, handle } = await withClone(`ci; ${gitHook('pre-push', 'echo tests fail; exit 1')}`)
    expect(await handle.push()).toEqual({
      kind: 'rejected',
      by: 'hook',
      output: expect.stringContaining('tests fail'),
    })
    repo.sh('rm .git/hooks/pre-push')
    remote.sh(installHook('hooks/pre-receive', 'echo protected; exit 1'))
    expect(await handle.push()).toEqual({ ...REFUSED, output: expect.stringContaining('protected') })
  })
})

test.each(['fetch', 'pull', 'push'])('%s takes only a remote’s name', async (call) => {
  const { remote, handle } = await withClone()
  for (const name of ['--all', '--upload-pack=touch ran', remote.dir, 'typo'])
    await expect(handle[call]({ remote: name })).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' })
})

describe('over HTTP', () => {
  const many = (repo) => Array.from({ length: 150 }, (_, at) => repo.write(`d/${at}`, `${repo.dir}${at}`))

  async function withServer() {
    const setUp = await withClone()
    const server = await serve(setUp.remote)
    setUp.repo.sh(`git remote set-url origin ${server.url.replace('//', '//user:hunter2@')}`)
    return { ...setUp, server }
  }

  test('each transfer reports its progress before it settles', async () => {
    const { repo, person, handle, advance, server } = await withServer()
    const expectProgress = async (phase, call) => {
      const seen = []
      await call({ onProgress: (progress) => seen.push(progress) })
      const last = seen.findLast((progress) => progress.phase.match(phase))
      expect([last.done > 150, last.total]).toEqual([true, last.done])
    }
    many(person)
    advance(':')
    await expectProgress(/^(Receiving|Unpacking) objects$/, (options) => handle.pull(options))
    many(repo)
    repo.sh('ci')
    await expectProgress('Writing objects', (options) => handle.push(options))
    await expectProgress('Receiving objects', (options) =>
      openProject(sandbox('project'), { kind: 'clone', url: server.url }, options),
    )
  })

  test('a failing onProgress does not fail the push', async () => {
    const { repo, handle } = await withServer()
    repo.sh('ci')
    const warned = new Promise((resolve) => process.once('warning', resolve))
    expect(await handle.push({ onProgress: () => JSON.parse('{') })).toEqual(DONE)
    expect(await warned).toBeInstanceOf(SyntaxError)
    await expect(handle.fetch({ onProgress: 1 })).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' })
  })

  test.each(['fetch', 'pull', 'push'])(
    '%s names why the server is unavailable, with no prompt and no token',
    async (call) => {
      const { handle, server } = await withServer()
      for (const [status, reason] of [
        [401, 'auth'],
        [404, 'notFound'],
        [503, 'network'],
        [undefined, 'network'],
      ]) {
        server.intercept = (_, reply) => reply.writeHead(status, { 'www-authenticate': 'Basic' }).end()
        if (!status) server.stop()
        const result = await handle[call]()
        expect(result).toMatchObject({ kind: 'unavailable', reason })
        expect(result.output).not.toContain('hunter2')
      }
    },
  )

  test('a silent server holds up no other write, and the signal or the timeout ends the wait', async () => {
    const { repo, handle, server } = await withServer()
    const asked = new Promise((resolve) => (server.intercept = resolve))
    const stopping = new AbortController()
    const fetched = handle.fetch({ signal: stopping.signal })
    await asked
    repo.write('new')
    expect(await handle.stage(['new'])).toEqual(DONE)
    stopping.abort(new Error('enough'))
    await expect(fetched).rejects.toThrow('enough')
    await expect(handle.push({ timeoutMs: 200 })).rejects.toMatchObject({ code: 'TIMEOUT' })
  })
})
