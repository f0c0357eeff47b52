// WORKSPACE_SEEDS=50 makes this 5,000 steps. WORKSPACE_FIRST_SEED picks where to start.
import { existsSync } from 'node:fs'
import { expect, test } from 'vitest'
import { enableLfs, faultyGit, GIT_FAULTS, hostedProject, TRACK_LFS } from '../support/faults'
import { expectNone, Ledger } from '../support/ledger'
import { has } from '../support/needs'
import { freshCheckout, withRemote } from '../support/project'
import { seeded } from '../support/random'
import { Repo, sandbox } from '../support/repo'
import { locksUnder, treeOf } from '../support/tree'

const PROFILES = [
  { name: 'a linked folder', isLinked: true, usesLfs: false },
  { name: 'a clone', isLinked: false, usesLfs: false },
  { name: 'a linked folder with LFS', isLinked: true, usesLfs: true },
  { name: 'a clone with LFS', isLinked: false, usesLfs: true },
]
const LONG = process.env.WORKSPACE_SEEDS !== undefined
const STEPS = LONG ? 100 : 50
const FIRST_SEED = Number(process.env.WORKSPACE_FIRST_SEED ?? 0)
const SEEDS = Array.from(
  { length: Number(process.env.WORKSPACE_SEEDS ?? PROFILES.length) },
  (_, at) => FIRST_SEED + at,
)

const IDS = ['one', 'two', 'three']
const SHARED_PATHS = ['shared', 'shared.bin', 'd', 'd/x']
const WRITING_GITS = 'read-tree*|update-*|add*|commit*|push*|fetch*|worktree*|checkout-index*|lfs*'
const SYSTEM_CALLS = ['renameat', 'renameat', 'rename', 'mkdir', 'mkdirat', 'unlinkat', 'fdatasync']

/** A fault may have kept the submodule from being checked out, so only its folder counts. */
function expectFreshCheckout(at, context) {
  const outsideLib = (tree) => Object.entries(tree).filter(([path]) => !/^lib\/./.test(path))
  expect(outsideLib(treeOf(at.dir)), context).toEqual(outsideLib(freshCheckout(at)))
  expect(at.sh('git status --short --ignore-submodules'), context).toBe('')
}

class World {
  agents = new Map()
  uncommitted = new Set()
  history = []
  tally = {}
  git = faultyGit()

  constructor({ seed, isLinked, usesLfs }) {
    if (usesLfs) enableLfs()
    const library = Repo.make('', { name: 'library.git', init: '--bare' })
    Repo.make(`echo 0 > f; ci; git push -q ${library.dir} main`, { name: 'library' })
    const { remote, person } = withRemote(
      `${usesLfs ? TRACK_LFS : ':'}; git submodule -q add ${library.dir} lib; ci`,
    )
    person.sh(isLinked ? 'git remote remove origin' : `git remote set-url origin file://${remote.dir}`)
    this.random = seeded(seed)
    this.isLinked = isLinked
    this.usesLfs = usesLfs
    this.source = isLinked
      ? { kind: 'link', path: person.dir }
      : { kind: 'clone', url: `file://${remote.dir}` }
    this.repository = new Repo(isLinked ? person.path('.git') : sandbox('project/repository.git'))
    this.base = isLinked ? this.repository : remote
    this.ledger = new Ledger([...new Set([this.repository, this.base, library])], usesLfs)
    this.person = this.ledger.author(person)
    this.baseCommit = this.base.sh('git rev-parse main')
  }

  get context() {
    return `after:\n${this.history.slice(-25).join('\n')}\n`
  }

  note(what, detail = '') {
    this.history.push(`${what} ${detail}`)
    this.tally[what] = (this.tally[what] ?? 0) + 1
  }

  agentOf(id) {
    if (!this.agents.has(id)) this.agents.set(id, this.ledger.author(new Repo(sandbox('project/tasks', id))))
    return this.agents.get(id)
  }

  /** Gives the paths that it has changed. */
  edit(name, author) {
    const { below, pick, several } = this.random
    const own = [`${name}.txt`, `${name}.bin`, `${name}/a`, `${name}/b/c`]
    const paths = several(4, () => pick(below(8) ? own : SHARED_PATHS))
    for (const path of paths) {
      const deletes = below(6) === 0
      if (deletes) author.delete(path)
      else author.write(path, pick([1, 1, 3000]))
      this.note('edit', `${name} ${deletes ? 'deletes' : 'writes'} ${path}`)
    }
    return paths
  }

  /** Work that `git add` does not see: in the submodule, checked out or not, or in a repository of its own. */
  editNested(name, author) {
    const { below, pick } = this.random
    const folder = below(4) ? 'lib' : `tool-${this.history.length}`
    if (folder !== 'lib') author.at.sh(`git init -q ${folder}`)
    else if (below(4) && !author.at.sh('ls -A lib || :'))
      author.at.sh('git submodule -q update --init lib || :')
    const scripts =
      folder === 'lib' ? ['', '', 'ci', this.publishing, this.publishing] : ['ci', 'ci; git tag v1']
    const isRepository = existsSync(author.at.path(folder, '.git'))
    const script = isRepository ? pick(scripts) : ''
    if (script || below(2)) author.write(`${folder}/${name}`, 1)
    if (script) {
      author.at.sh(`cd ${folder}; ${script}`)
      author.movedPointer(folder)
    }
    this.note('nested', `${name} ${folder} ${script}`)
  }

  get publishing() {
    return `ci; git push -q origin HEAD:refs/heads/at-${this.history.length}`
  }

  actAsPerson() {
    const { at } = this.person
    if (!this.isLinked) at.sh('git pull -q --ff-only origin main')
    if (this.random.below(4)) {
      for (const path of this.edit('person', this.person)) this.uncommitted.add(path)
    } else {
      at.sh(`cd lib; echo ${this.history.length} > f; ${this.publishing}`)
      this.uncommitted.add('lib')
      this.note('person moves lib')
    }
    if (!this.isLinked || this.random.below(3)) this.commitAsPerson()
  }

  /** Only their own paths. Their git can meet a lock that a killed one has left, and they then try later. */
  commitAsPerson() {
    const { at } = this.person
    if (['index', 'HEAD', 'refs/heads/main'].some((name) => existsSync(at.path(`.git/${name}.lock`)))) return
    const paths = [...this.uncommitted].map((path) => (path === 'd/x' ? 'd' : path))
    at.sh(`export GIT_INDEX_FILE=~/index; git read-tree HEAD
      for path in ${paths.join(' ')}; do git add -A $path || :; done; git commit -qm person --allow-empty
      unset GIT_INDEX_FILE; git reset -q -- nothing ${paths.join(' ')}
      ${this.isLinked ? '' : `git push -q origin main; ${this.usesLfs ? 'git lfs push origin main' : ''}`}`)
    this.uncommitted.clear()
    this.baseCommit = this.base.sh('git rev-parse main')
    this.note('person commits')
  }

  /** A third of the hosts have a fault lying in wait for one of their own writes. */
  startHost(mayFail) {
    const { below, pick } = this.random
    const fault = `${pick(SYSTEM_CALLS)}:${pick(['signal=KILL', 'error=ENOSPC'])}:when=${1 + below(6)}`
    this.systemFault = mayFail && below(3) === 0 ? fault : undefined
    this.host = hostedProject(
      sandbox('project'),
      this.source,
      { gitPath: this.git.gitPath },
      this.systemFault,
    )
    this.note('host', this.systemFault)
  }

  async stopHost() {
    await this.host?.stop()
    this.host = undefined
  }

  async call(id, method, args, mayFail) {
    const { below, pick } = this.random
    if (!this.host) this.startHost(mayFail)
    const fault = mayFail && below(3) === 0 ? pick(Object.keys(GIT_FAULTS)) : undefined
    const [nth, calls] = below(3) ? [1 + below(5), WRITING_GITS] : [1 + below(25), '*']
    if (fault) this.git.arm(fault, nth, calls)
    const isNew = !existsSync(sandbox('project/records', `${id}.json`))
    const result = await this.host.call(id, method, ...args)
    const wasStruck = this.git.disarm() && fault !== undefined
    if (wasStruck) this.note(fault, `at git ${nth} of ${calls}`)
    this.note(`${method} ${result.kind}`, `${id} ${JSON.stringify([args, result])}`)

    const hasFailed = ['threw', 'killed', 'crashed'].includes(result.kind)
    const isExplained =
      (wasStruck || this.systemFault) && result.kind !== 'crashed' && result.code !== 'INTERNAL'
    expectNone(hasFailed && !isExplained ? [result] : [], `a failure without a fault, ${this.context}`)
    if (result.kind === 'killed' || (hasFailed && !wasStruck)) await this.stopHost()
    if (isNew && result.kind === 'started')
      expectFreshCheckout(new Repo(sandbox('project/tasks', id)), this.context)
    this.checkCommits(id, result)
    return result
  }

  checkCommits(id, { kind, commit }) {
    const { ledger, repository, base, context } = this
    const author = this.agents.get(id)
    if (kind === 'committed') ledger.expectOnlyChangesOf(author, repository, `${commit}^`, commit, context)
    const before = this.baseCommit
    this.baseCommit = String(base.git('rev-parse', 'main')).trim()
    if (this.baseCommit === before)
      return expectNone(kind === 'landed' ? [commit] : [], `not on the base ${context}`)
    base.git('merge-base', '--is-ancestor', before, this.baseCommit)
    ledger.expectOnlyChangesOf(author, base, before, this.baseCommit, context)
  }

  async actAsAgent(id) {
    const { below, pick } = this.random
    const call = (method, ...args) => this.call(id, method, args, true)
    if (!existsSync(sandbox('project/tasks', id))) this.agents.delete(id)
    if (!this.agents.has(id) && (await call('start')).kind !== 'started') return
    const author = this.agentOf(id)
    const commitAnd = async (method, options) => {
      await call('commit', id)
      const { kind } = await call(method, options)
      if (['conflict', 'blocked'].includes(kind) && below(3) === 0) await call('remove', { discard: true })
    }
    const landing = { strategy: pick(['merge', 'squash', 'rebase']), checkedOut: 'update' }
    await pick([
      () => this.edit(id, author),
      () => this.edit(id, author),
      () => this.editNested(id, author),
      () => call('commit', id),
      () => call('sync'),
      () => commitAnd('sync'),
      () => commitAnd('sync'),
      () => (this.edit(id, author), commitAnd('land', landing)),
      () => (this.edit(id, author), commitAnd('land', landing)),
      () => call('land', landing),
      () => call('remove', { discard: below(3) === 0 }),
      () => call('remove', { discard: true }),
      () => call('close'),
    ])()
  }

  async step() {
    const actor = this.random.pick([...IDS, ...IDS, 'person'])
    if (actor === 'person') this.actAsPerson()
    else await this.actAsAgent(actor)
    this.ledger.expectNothingLost(this.context)
  }

  /** With no more faults, every task can go, and a new one can land. */
  async windUp() {
    await this.stopHost()
    const expectKind = async (kind, id, method, ...args) =>
      expect((await this.call(id, method, args, false)).kind, this.context).toBe(kind)
    for (const id of IDS) await expectKind('removed', id, 'remove', { discard: true })
    if (this.isLinked) this.commitAsPerson()
    await expectKind('started', 'last', 'start')
    this.agentOf('last').write('last', 1)
    await expectKind('committed', 'last', 'commit', 'last')
    await expectKind('landed', 'last', 'land', { checkedOut: 'update' })
    await expectKind('removed', 'last', 'remove')
    await this.stopHost()
    this.ledger.expectNothingLost(this.context)
    this.base.git('fsck', '--no-dangling')
  }
}

test.runIf(has.strace && has.lfs).each(SEEDS.map((seed) => ({ seed, ...PROFILES[seed % PROFILES.length] })))(
  `no work is lost and none is landed in part, over ${STEPS} steps with faults, seed $seed, in $name`,
  { timeout: 600_000 },
  async (profile) => {
    const world = new World(profile)
    for (let step = 0; step < STEPS; step++) await world.step()
    await world.windUp()
    const locks = locksUnder(world.repository.dir, ['move.lock', 'workspaces.lock'])
    expect([world.person.at.sh('git status --short --ignore-submodules'), locks], world.context).toEqual([
      '',
      [],
    ])
    if (LONG) console.log(`seed ${profile.seed}: ${JSON.stringify(world.tally)}`)
  },
)
