// Agents and users who write to one work tree at once, and the rules that their work is held to.
//
// Each write adds a line that no other has. A file's owner only appends to it, so a commit that removes a line has undone
// someone's work. The files `shared` and `pinned` are the user's, on disk and in the index, and the agents restore
// and discard them.
import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { appendFileSync, readFileSync } from 'node:fs'
import { createInterface } from 'node:readline'
import { expect, vi } from 'vitest'
import { expectNone } from './ledger'
import { host } from './processes'

export const agentCode = (dir, checkpoint) => `process.chdir(${JSON.stringify(dir)})
  const repo = await gitkeel.open('.'), store = await repo.checkpoints()
  const patchOf = async (file, only) => (await repo.diff({ paths: [file], only, patch: true }))[0]?.patch ?? ''
  const topLine = (file, line) => '--- a/' + file + '\\n+++ b/' + file + '\\n@@ -0,0 +1 @@\\n+' + line + '\\n'
  const acts = {
    commitPaths: (file, line, signal) => repo.commit(line, { paths: [file], signal: signal() }),
    commitPatch: async (file, line, signal) => repo.commit(line, { patch: await patchOf(file), signal: signal() }),
    stage: async (file, _, signal) => repo.apply(await patchOf(file, 'unstaged'), { to: 'index', signal: signal() }),
    apply: (file, line, signal) => repo.apply(topLine(file + '.applied', line) + topLine('shared', line), { signal: signal() }),
    stagePaths: (file, _, signal) => repo.stage([file], { signal: signal() }),
    unstage: async (file, _, signal) => (await repo.stage([file + '.applied']), repo.unstage([file + '.applied'], { signal: signal() })),
    discard: (_, __, signal) => repo.discard(['shared', 'pinned'], { signal: signal() }),
    branch: async (_, line, signal) => (await repo.createBranch(line), repo.deleteBranch(line, { signal: signal() })),
    switch: (branch, _, signal) => repo.switch(branch, { signal: signal() }),
    merge: (branch, line) => repo.merge(branch, { message: line }),
    restore: (_, __, signal) => store.restore('${checkpoint}', { paths: ['shared', 'pinned'], index: true, signal: signal() }),
  }
  console.log('{}')
  for await (const request of require('node:readline').createInterface({ input: process.stdin })) {
    const { act, file, line, abortAfter } = JSON.parse(request)
    const signal = () => (abortAfter === undefined ? undefined : AbortSignal.timeout(abortAfter))
    const threw = ({ name, code, message }) => ({ kind: name === 'TimeoutError' ? 'aborted' : code, message })
    console.log(JSON.stringify({ kind: 'restored', ...(await acts[act](file, line, signal).catch(threw)) }))
  }`

/** A host that is started again after each kill. */
export function agentOf(code) {
  let running
  const start = async () => {
    const { child, finished } = host(code)
    child.stdin.on('error', () => {})
    const replies = createInterface({ input: child.stdout })[Symbol.asyncIterator]()
    await replies.next()
    return { child, finished, replies }
  }
  return async (request, killAfter) => {
    const { child, finished, replies } = (running ??= await start())
    child.stdin.write(`${JSON.stringify(request)}\n`)
    if (killAfter !== undefined) setTimeout(() => child.kill('SIGKILL'), killAfter)
    const { value } = await replies.next()
    if (value && killAfter === undefined) return JSON.parse(value)
    running = undefined
    expect(await finished).toMatchObject({ signal: 'SIGKILL', stderr: '' })
    return value ? JSON.parse(value) : { kind: 'killed' }
  }
}

/** Lets any number of steps run together, or one alone. */
class Gate {
  #opened = Promise.resolve()
  #running = new Set()

  together(step) {
    const done = this.#opened.then(step).finally(() => this.#running.delete(done))
    this.#running.add(done)
    return done
  }

  /** Waits for the steps that have begun, and gives the function that lets later ones start. */
  async close() {
    const earlier = [this.#opened, ...this.#running]
    let open
    this.#opened = new Promise((resolve) => (open = resolve))
    await Promise.all(earlier)
    return () => open()
  }
}

export class World {
  /** The lines that must be in each place, by file. */
  expected = { disk: new Map(), index: new Map(), head: new Map() }
  /** The file that each commit was asked for, by its message, and its id once it is acknowledged. */
  commits = new Map()
  /** The user's lines of this round that a restore may move to a backup. */
  restorable = []
  /** How often each result has come up. */
  outcomes = new Map()
  #serial = 0
  #gate = new Gate()
  /**
   * Git commits what is staged without the index's lock. An entry that is unstaged just then stays behind the new
   * HEAD, as after `git reset`, so those two steps take turns.
   */
  #unstaging = new Gate()

  constructor(
    readonly repo,
    readonly handle,
    readonly store,
  ) {}

  newLine = (actor) => `${actor}-${this.#serial++}`

  note(file, line, ...places) {
    for (const place of places)
      this.expected[place].set(file, [...(this.expected[place].get(file) ?? []), line])
  }

  append(file, line) {
    appendFileSync(this.repo.path(file), `${line}\n`)
    this.note(file, line, 'disk')
  }

  /** What git prints, or undefined if it fails. */
  #git(args, onOutput = () => {}) {
    const options = { cwd: this.repo.dir, env: { ...process.env, GIT_EDITOR: 'echo' } }
    return new Promise((resolve) => {
      execFile('git', args, options, (error, stdout) => resolve(error ? undefined : stdout.trim())).stdout.on(
        'data',
        onOutput,
      )
    })
  }

  succeeds = async (...args) => (await this.#gate.together(() => this.#git(args))) !== undefined

  /**
   * `git commit` reads the index before it locks it, and so loses even a `git add` that comes in between. It is
   * therefore alone until its editor starts.
   */
  async gitCommit(line, paths) {
    const open = await this.#gate.close()
    return (await this.#git(['commit', '-em', line, '--', ...paths], open).finally(open)) !== undefined
  }

  /** Commits what is staged with no such gap, so it can start at any moment. */
  async plumbingCommit(line) {
    const head = await this.#git(['rev-parse', 'HEAD'])
    const tree = await this.#gate.together(() => this.#git(['write-tree']))
    const commit = tree && (await this.#git(['commit-tree', '-p', head, '-m', line, tree]))
    return commit && this.succeeds('update-ref', 'HEAD', commit, head)
  }

  async agentStep(name, call, { below, pick }) {
    const [act, line] = [
      pick([
        'commitPaths',
        'commitPatch',
        'stage',
        'apply',
        'restore',
        'stagePaths',
        'unstage',
        'discard',
        'branch',
      ]),
      this.newLine(name),
    ]
    const [fate, delay] = [below(10), below(25)]
    if (/^(commit|stage)/.test(act)) this.append(name, line)
    const request = { act, file: name, line, abortAfter: fate === 0 ? delay : undefined }
    const open = act === 'unstage' ? await this.#unstaging.close() : undefined
    const { kind, commit, message } = await this.#gate
      .together(() => call(request, fate === 1 ? delay : undefined))
      .finally(open)
    assert.match(
      kind,
      /^(committed|applied|restored|done|removed|conflict|blocked|aborted|killed|LOCKED)$/,
      message,
    )
    this.outcomes.set(kind, (this.outcomes.get(kind) ?? 0) + 1)
    if (act.startsWith('commit') && (commit || kind === 'killed'))
      this.commits.set(line, { file: name, commit })
    if (kind === 'committed') this.note(name, line, 'index', 'head')
    if (kind === 'done' && act === 'stagePaths') this.note(name, line, 'index')
    if (kind === 'applied')
      this.note(...(act === 'stage' ? [name, line, 'index'] : [`${name}.applied`, line, 'disk']))
  }

  async userStep(name, { pick }, pins) {
    const [act, line] = [
      pins
        ? 'pin'
        : pick([
            'commitPath',
            'commitStaged',
            'plumbing',
            'plumbing',
            'stage',
            'stage',
            'write',
            'write',
            'write',
          ]),
      this.newLine(name),
    ]
    if (act === 'pin') {
      const blob = String(this.repo.pipe(`${line}\n`, 'hash-object', '-w', '--stdin').stdout).trim()
      if (await this.succeeds('update-index', '--cacheinfo', `100644,${blob},pinned`))
        this.restorable.push(line)
    } else if (act === 'write') {
      await this.succeeds('status')
      appendFileSync(this.repo.path('shared'), `${line}\n`)
      this.restorable.push(line)
    } else {
      this.append(name, line)
      this.commits.set(line, { file: act === 'commitPath' ? name : undefined })
      const isStaged = act !== 'commitPath' && (await this.succeeds('add', name))
      if (isStaged) this.note(name, line, 'index')
      const commit = {
        commitPath: () => this.gitCommit(line, [name]),
        commitStaged: () => isStaged && this.#unstaging.together(() => this.gitCommit(line, [])),
        plumbing: () => isStaged && this.#unstaging.together(() => this.plumbingCommit(line)),
      }[act]
      if (await commit?.()) this.note(name, line, 'index', 'head')
    }
  }

  async check(start) {
    const { repo, handle, store } = this
    // This write ends whatever a kill has left.
    await vi.waitUntil(async () => (await handle.commit('m', { paths: [] })).kind === 'clean', 60_000)
    for (const text of repo.sh(`git log --format=%x00%H%n%s --numstat ${start}..`).split('\0').slice(1)) {
      const [id, message, ...changes] = text.split('\n').filter(Boolean)
      const asked = this.commits.get(message)
      assert.ok(asked, `${message} was reported as not made`)
      assert.equal(id, asked.commit ?? id, `${message} was reported with another's id`)
      const unasked = changes.filter((change) => {
        const [, removed, file] = change.split('\t')
        return asked.file ? file !== asked.file || removed !== '0' : file !== 'pinned' && removed !== '0'
      })
      expectNone(unasked, `changed by ${message}`)
      this.commits.delete(message)
    }
    expectNone(
      [...this.commits].filter(([, { commit }]) => commit),
      'acknowledged, but not on the branch',
    )

    const readers = {
      disk: (file) => readFileSync(repo.path(file), 'utf8'),
      index: (file) => repo.sh(`git show :${file}`),
      head: (file) => repo.sh(`git show HEAD:${file}`),
    }
    for (const [place, files] of Object.entries(this.expected)) {
      for (const [file, lines] of files) {
        const found = new Set(readers[place](file).split('\n'))
        expectNone(
          lines.filter((line) => !found.has(line)),
          `lost from ${file} in ${place}`,
        )
      }
    }

    let kept = repo
      .sh(`cat shared*; git show :pinned; git log -p --format= ${start}.. -- pinned`)
      .replace(/^\+/gm, '')
    const lost = () => this.restorable.filter((line) => !kept.split('\n').includes(line))
    const backups = (await store.list()).filter(({ label }) => label?.startsWith('Before '))
    for (const { id } of backups) kept += `\n${(await store.read(id, 'shared').catch(() => '')) ?? ''}`
    for (const { id } of backups) {
      if (lost().length > 0) await store.restore(id, { paths: ['pinned'], index: true })
      if (lost().length > 0) kept += `\n${repo.sh('git show :pinned')}`
    }
    expectNone(lost(), 'in no file and no backup')
    this.restorable = []
    await store.remove((await store.list()).filter(({ label }) => label).map(({ id }) => id))
  }
}
