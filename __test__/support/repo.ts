// Temporary repositories, with real git as the oracle.
import { execFileSync, spawnSync } from 'node:child_process'
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs'
import { sep } from 'node:path'
import { formatPorcelainV1, open, parseStatus, pathBytes } from 'gitkeel'
import { expect, onTestFinished } from 'vitest'
import { has, needs, needsName } from './needs'
import { runScript } from './script/run'

// Joined by hand: Bun's node:path replaces the lone surrogates that stand for stray bytes.
export const sandbox = (...parts) => [process.env.HOME, ...parts].join('/')

/** A path as gitkeel spells an absolute one: with backslashes on Windows. */
export const native = (path) => path.replaceAll('/', sep)

/** The reverse of `native`, for a path that goes into a script. */
export const portable = (path) => path.replaceAll(sep, '/')

export const temporaryFiles = () =>
  readdirSync(process.env.TMPDIR).filter((name) => name.startsWith('gitkeel'))

const [major, minor] = execFileSync('git', ['--version']).toString().match(/\d+/g).map(Number)
export const gitIsAtLeast = (wantedMinor) => major > 2 || minor >= wantedMinor

export class Repo {
  constructor(readonly dir) {}

  /** A new repository, after running `script` in it. */
  static make(script = '', { name = 'repo', init = '' } = {}) {
    const repo = new Repo(sandbox(name))
    mkdirSync(repo.dir, { recursive: true })
    repo.sh(`git init -q ${init}\n${script}`)
    return repo
  }

  /** Runs a set-up script, as `script/run.ts` describes it. `ci` commits everything. */
  sh(script) {
    return runScript(script, this.dir).trim()
  }

  /** As `sh`, with the output as a list of lines. */
  lines(script) {
    return runScript(script, this.dir).match(/[^\n]+/g) ?? []
  }

  /** Runs the real bash, for what Node cannot do, such as passing an argument that is not UTF-8. */
  bash(script) {
    needs('linux')
    return this.#run('bash', ['-ec', script]).toString().trim()
  }

  /** Runs git without letting it refresh the index. */
  git(...args) {
    return this.#run('git', ['--no-optional-locks', ...args])
  }

  /** As `git`, with bytes for stdin, and whatever the exit code. */
  pipe(input, ...args) {
    return spawnSync('git', args, { cwd: this.dir, env: process.env, input, maxBuffer: 1 << 30 })
  }

  #run(program, args) {
    return execFileSync(program, args, { cwd: this.dir, env: process.env, stdio: 'pipe', maxBuffer: 1 << 30 })
  }

  path(...parts) {
    return [this.dir, ...parts].join('/')
  }

  write(path, content = 'content\n') {
    needsName(pathBytes(path).toString('latin1'))
    mkdirSync(pathBytes(this.path(path).replace(/[^/]*$/, '')), { recursive: true })
    writeFileSync(pathBytes(this.path(path)), content)
  }

  async open(options?) {
    const handle = await open(this.dir, options)
    onTestFinished(() => handle.close())
    return handle
  }

  /** Git's own entries, with modes and object ids. */
  entries(...flags) {
    const output = this.git('--literal-pathspecs', 'status', '--porcelain=v2', '-z', '-uall', ...flags)
    return parseStatus(output, { details: true }).entries
  }
}

/** Each entry as a line like git's short format, with "." for an unchanged side. */
export function brief({ entries }) {
  return entries.map(({ kind, index, worktree, path, originalPath }) => {
    const codes = { untracked: '??', ignored: '!!' }[kind] ?? index + worktree
    return `${codes} ${originalPath ? `${originalPath} -> ` : ''}${path}`
  })
}

/** Asks three times, since later answers build on what earlier ones left. */
export async function expectAgreement(repo, handle, options = {}, flags = []) {
  const expected = repo.git('--literal-pathspecs', 'status', '--porcelain=v1', '-z', '-b', '-uall', ...flags)
  let status
  for (let round = 0; round < 3; round++) {
    status = await handle.status(options)
    expect(formatPorcelainV1(status, { z: true, branch: true }).toString('latin1')).toBe(
      expected.toString('latin1'),
    )
  }
  return status
}

export const CONFLICTS = `
  seq 30 > r; echo 0 > uu; echo 0 > ud; echo d > du; ci
  git switch -qc other; git mv r r2; echo o > uu; echo o > aa; git rm -q ud; echo o > du; ci
  git switch -q main; git mv r r1; echo m > uu; echo m > aa; echo m > ud; git rm -q du; ci
  git merge other || true`

/** main and other both change `f`. */
export const DIVERGED = `
  echo 0 > f; ci; git switch -qc other; echo other > f; ci; git switch -q main; echo main > f; ci`

export function withSubmodule(script = '') {
  const inner = Repo.make('echo 1 > f; ci', { name: 'inner' })
  return Repo.make(`echo 1 > top; git submodule -q add ${inner.dir} sub; ci\n${script}`)
}

/** A script that leaves a `.git` which is no repository. Only git can judge its folder, so every sweep asks it. */
export const ASKS_GIT = 'mkdir -p odd/.git'

/** A script that makes empty files in `d`, whose names add up to `bytes`, and how many it makes. */
export function longNames(bytes) {
  // Over FUSE so many files take minutes. Git on Windows keeps a path to 260 characters.
  needs('localDisk')
  const length = has.posix ? 240 : 120
  return { script: `mkdir d; (cd d; touch $(seq -f %0${length}g ${bytes / length}))`, count: bytes / length }
}
