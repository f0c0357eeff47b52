import { openCheckpoints } from 'gitkeel'
import { describe, expect, test } from 'vitest'
import { has } from '../support/needs'
import { host, injecting, withMounts } from '../support/processes'
import { Repo, sandbox } from '../support/repo'
import { bytesUnder, locksUnder, pathsUnder, treeOf, withStore } from '../support/tree'

const START = 'mkdir d; echo 1 | tee a b d/c; ci; echo dirty > a; echo u > u'
const DAMAGE = `rm -rf d u n; echo agent | tee a b d kid/f; git add -A a b d; mkdir -p n/deep
  echo agent > n/deep/new`
const opening = (dir, options = {}) =>
  `const store = await (await gitkeel.open(${JSON.stringify(dir)})).checkpoints(${JSON.stringify(options)})`

test('eight processes share a store', async () => {
  const repo = Repo.make('ci; for n in $(seq 8); do git worktree add -q ../w$n; done')
  const options = { dir: sandbox('store'), maxBytes: 10_000_000 }
  const hosts = Array.from({ length: 8 }, (_, at) =>
    host(`process.chdir(${JSON.stringify(sandbox(`w${at + 1}`))}); ${opening('.', options)}
      for (let round = 0; round < 5; round++) {
        const content = '${at} ' + round
        fs.writeFileSync('f', content); fs.writeFileSync('shared', String(round))
        const { id } = await store.create({ label: content })
        fs.writeFileSync('f', 'spoiled'); fs.rmSync('shared')
        await store.remove([(await store.restore(id)).backup])
        require('node:assert').equal(fs.readFileSync('f', 'utf8') + fs.readFileSync('shared'), content + round)
      }`),
  )
  for (const { finished } of hosts) expect(await finished).toMatchObject({ code: 0, stderr: '' })
  const { store } = await withStore(repo, options)
  const all = await store.list()
  expect(new Set(all.map(({ id }) => parseInt(id))).size).toBe(40)
  for (const { id, label } of all) expect(String(await store.read(id, 'f'))).toBe(label)
})

describe.runIf(has.strace)('SIGKILL', { timeout: 120_000 }, () => {
  /** Kills a host at its first such system call, then another at its second, until one gets through. */
  async function killAtEach(syscall, prepare, check) {
    for (let nth = 1; ; nth++) {
      const under = [...injecting(`${syscall}:signal=KILL:when=${nth}`), '-b', 'execve']
      const { code, stderr } = await host(await prepare(nth), under).finished
      expect(stderr).toBe('')
      await check()
      if (code === 0) return nth - 1
    }
  }

  test.each(['/^rename', '/^unlink'])(
    'at each %s of a create leaves the earlier ones whole',
    async (syscall) => {
      const maxBytes = 5000
      const { repo, store, dir } = await withStore(START, { maxBytes })
      for (let round = 0; round < 8; round++) await store.create({ label: 'dirty\n' })
      const prepare = (nth) => {
        repo.sh(`git commit -q --allow-empty -m c; echo ${nth} > a; seq ${nth} 300 > more`)
        return `${opening(repo.dir, { maxBytes })}; await store.create({ label: '${nth}\\n' })`
      }
      const check = async () => {
        expect(bytesUnder(dir)).toBeLessThanOrEqual(maxBytes)
        const all = await store.list()
        expect(all).not.toEqual([])
        for (const { id, label } of all) {
          expect(String(await store.read(id, 'a'))).toBe(label)
          await store.diff(id)
        }
      }
      expect(await killAtEach(syscall, prepare, check)).toBeGreaterThan(1)
    },
  )

  test.each(['/^rename(at2?)?$', '/^(clone3?|vfork)$'])(
    'at each %s of a restore that switches back and ends a merge leaves nothing half done',
    async (syscall) => {
      const { repo, handle, store } =
        await withStore(`echo 0 | tee f g; ci; git switch -qc one; echo 1 | tee f g; ci
        git switch -qc two main; echo 2 | tee f h; ci; git switch -q main`)
      const { id } = await store.create()
      const state = async () => [
        treeOf(repo.dir),
        repo.sh('git status -sb'),
        (await handle.status()).operation,
      ]
      const wanted = await state()
      let damaged
      const prepare = async () => {
        repo.sh('git switch -q one; git merge two || :')
        damaged = await state()
        return `${opening(repo.dir)}; await store.restore('${id}')`
      }
      const check = async () => {
        await store.restore(id, { paths: [] })
        expect([wanted, damaged]).toContainEqual(await state())
        await store.restore(id)
        expect(await state()).toEqual(wanted)
      }
      expect(await killAtEach(syscall, prepare, check)).toBeGreaterThan(1)
    },
  )

  describe.each([
    ['a work tree', false],
    ['a folder by itself', true],
  ])('of %s', (_, isFolder) => {
    test.each(isFolder ? ['/^rename(at2?)?$'] : ['/^rename(at2?)?$', 'unlinkat', 'fchownat', 'fsync'])(
      'at each %s of a restore leaves whole files, and it can be run again',
      async (syscall) => {
        const repo = Repo.make(`${START}; git add u; git init -q kid; echo 1 > kid/f`)
        const folder = { dir: sandbox('store') }
        const store = isFolder ? await openCheckpoints(repo.dir, folder) : (await withStore(repo)).store
        const open = isFolder
          ? `const store = await gitkeel.openCheckpoints('${repo.dir}', ${JSON.stringify(folder)})`
          : opening(repo.dir)
        const options = { index: !isFolder }
        const state = () => ({ ...treeOf(repo.dir), index: isFolder || repo.sh('git ls-files -s') })
        const wanted = state()
        const { id } = await store.create()
        let damaged
        const prepare = async () => {
          await store.remove((await store.list()).slice(1).map((backup) => backup.id))
          repo.sh(DAMAGE)
          damaged = state()
          return `${open}; await store.restore('${id}', ${JSON.stringify(options)})`
        }
        const check = async () => {
          for (const [path, found] of Object.entries(state()))
            expect([wanted[path], damaged[path]]).toContain(found)
          await store.restore(id, options)
          expect(state()).toEqual(wanted)
          for (const backup of (await store.list()).slice(1).toReversed())
            await store.restore(backup.id, options)
          expect(state()).toEqual(damaged)
          await store.restore(id, options)
          const scratch = pathsUnder(sandbox()).filter(
            (path) => path.includes('/gitkeel-scratch-') && !path.startsWith(sandbox('tmp/')),
          )
          expect([...locksUnder(sandbox()), ...scratch]).toEqual([])
        }
        expect(await killAtEach(syscall, prepare, check)).toBeGreaterThan(2)
      },
    )
  })
})

test('a ref lock that a killed git left does not stop the next create', async () => {
  const { repo, store } = await withStore('ci')
  await store.create()
  repo.sh('ci; touch $(echo .git/refs/gitkeel/checkpoints/*)/$(git rev-parse HEAD).lock')
  await store.create()
  expect(repo.lines('git for-each-ref refs/gitkeel')).toHaveLength(2)
})

describe.runIf(has.mounts)('on a small file system of its own', () => {
  async function mounted(setUp, body) {
    const under = withMounts(`mkdir ~/small; mount -t tmpfs -o size=2m none ~/small; cd ~/small; ${setUp}`)
    const result = await host(`${opening('.')}; const assert = require('node:assert')\n${body}`, under)
      .finished
    return { code: result.code, stderr: result.stderr }
  }

  test('a full disk fails a create or a restore, and harms nothing', async () => {
    const result = await mounted(
      'git init -q --template=',
      `const write = () => fs.writeFileSync('f', require('node:crypto').randomBytes(200_000)) ?? fs.readFileSync('f')
      const first = write(), { id } = await store.create(), second = write()
      for (const room of [0, 100_000, 300_000]) {
        assert.throws(() => fs.writeFileSync('.git/filler', Buffer.alloc(2 << 20)), { code: 'ENOSPC' })
        fs.truncateSync('.git/filler', fs.statSync('.git/filler').size - room)
        const calls = [() => store.restore(id), ...(room < 200_000 ? [() => store.create()] : [])]
        for (const call of calls) await assert.rejects(call(), { code: 'IO', message: /No space left/ })
        assert.deepEqual([fs.readFileSync('f'), await store.read(id, 'f')], [second, first])
        assert.deepEqual([fs.readdirSync('.').length, (await store.list()).length], [2, 1])
      }
      fs.rmSync('.git/filler')
      await store.restore(id)
      assert.deepEqual(fs.readFileSync('f'), first)`,
    )
    expect(result).toEqual({ code: 0, stderr: '' })
  })

  test('a restore that the work tree has no room for touches nothing, though the git directory is elsewhere', async () => {
    Repo.make('head -c 600000 /dev/urandom > a; head -c 600000 /dev/urandom > b; ci')
    const result = await mounted(
      'git -C ~/repo worktree add -q ~/small',
      `const { id } = await store.create()
      fs.writeFileSync('a', 'mine'); fs.writeFileSync('b', 'mine'); fs.writeFileSync('other', Buffer.alloc(1_200_000))
      await assert.rejects(store.restore(id, { paths: ['a', 'b'] }), { code: 'IO', message: /No space left/ })
      assert.deepEqual(fs.readdirSync('.').sort(), ['.git', 'a', 'b', 'other'])
      assert.equal(fs.readFileSync('a', 'utf8') + fs.readFileSync('b', 'utf8'), 'minemine')`,
    )
    expect(result).toEqual({ code: 0, stderr: '' })
  })

  test('a work tree apart from its git directory is restored', async () => {
    Repo.make('echo 1 > f; ln -s f link; ci')
    const result = await mounted(
      'git -C ~/repo worktree add -q ~/small; chmod 600 f',
      `const { id } = await store.create()
      fs.rmSync('link'); fs.rmSync('f'); fs.writeFileSync('f', '2')
      await store.restore(id)
      assert.deepEqual(fs.readdirSync('.').sort(), ['.git', 'f', 'link'])
      assert.deepEqual([fs.readFileSync('link', 'utf8'), fs.statSync('f').mode & 0o777], ['1\\n', 0o600])`,
    )
    expect(result).toEqual({ code: 0, stderr: '' })
  })
})
