// Stand-in programs, and hosts that load the addon in a process of their own.
import { spawn, spawnSync } from 'node:child_process'
import {
  existsSync,
  lchownSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  statSync,
  writeFileSync,
} from 'node:fs'
import { createRequire } from 'node:module'
import { delimiter } from 'node:path'
import { beforeEach, expect, onTestFinished } from 'vitest'
import { has, needs } from './needs'
import { sandbox } from './repo'
import { pathsUnder } from './tree'

export const PACKAGE = createRequire(import.meta.url).resolve('gitkeel')

const realGit = process.env.PATH.split(delimiter)
  .map((folder) => `${folder}/git`)
  .find((path) => existsSync(path) && statSync(path).isFile())
let files = 0

/** A program in plain sh. */
export function script(body) {
  needs('posix')
  const path = sandbox(`script-${files++}`)
  writeFileSync(path, `#!/bin/sh\n${body}\n`, { mode: 0o755 })
  return path
}

export function lines(path) {
  return existsSync(path) ? readFileSync(path, 'utf8').split('\n').slice(0, -1) : []
}

/** A git that logs each subcommand, runs `before`, and then is the real one. */
export function spyGit(before = '') {
  const log = sandbox(`log-${files++}`)
  const gitPath = script(`echo "$1" >> ${log}\nREAL_GIT=${realGit}\n${before}\nexec ${realGit} "$@"`)
  return {
    gitPath,
    calls: () => lines(log),
    count: (name) => lines(log).filter((call) => call === name).length,
    reset: () => writeFileSync(log, ''),
  }
}

/** For a test that is worth running without its spy, where there can be none. */
export const spyGitIfPossible = () => (has.posix ? spyGit() : undefined)

/** When each process that `pidFrom` has named was started. On a busy machine, a pid is used again within seconds. */
const startTimes = new Map()
const PF_EXITING = 4

beforeEach(() => startTimes.clear())

/** What Linux says of a process, if there is one. */
function statOf(pid) {
  try {
    const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1).split(' ')
    return { isExiting: Boolean(fields[6] & PF_EXITING), startTime: fields[19] }
  } catch (error) {
    if (['ENOENT', 'ESRCH'].includes(error.code)) return undefined
    throw error
  }
}

/** A process counts as dead once it can run no more of its own code, as a zombie cannot. */
export function isAlive(pid) {
  if (has.linux) {
    const stat = statOf(pid)
    return stat?.isExiting === false && (!startTimes.has(pid) || startTimes.get(pid) === stat.startTime)
  }
  try {
    process.kill(pid, 0)
  } catch (error) {
    if (error.code === 'ESRCH') return false
    throw error
  }
  // Windows has no zombies, and on macOS only ps can tell one.
  return !has.posix || /^\s*[^Z\s]/.test(String(spawnSync('ps', ['-o', 'stat=', '-p', String(pid)]).stdout))
}

/** Waits for a process to write its pid to `path`, and kills it after the test if it is still there. */
export async function pidFrom(path) {
  // The shell of Git for Windows numbers processes in its own way, so its pid could be anyone's.
  needs('posix')
  await expect.poll(() => lines(path).length).toBeGreaterThan(0)
  const pid = Number(lines(path)[0])
  if (has.linux && !startTimes.has(pid)) startTimes.set(pid, statOf(pid)?.startTime)
  onTestFinished(() => {
    try {
      if (isAlive(pid)) process.kill(pid, 'SIGKILL')
    } catch (error) {
      if (error.code !== 'ESRCH') throw error
    }
  })
  return pid
}

export function start(program, args, options = {}) {
  const child = spawn(program, args, { env: process.env, stdio: 'pipe', ...options })
  onTestFinished(() => void child.kill('SIGKILL'))
  const output = { stdout: '', stderr: '' }
  child.stdout.on('data', (chunk) => (output.stdout += chunk))
  child.stderr.on('data', (chunk) => (output.stderr += chunk))
  const finished = new Promise((resolve) =>
    child.on('close', (code, signal) => resolve({ code, signal, ...output })),
  )
  const printed = (text) => expect.poll(() => output.stdout + output.stderr).toContain(text)
  return { child, output, finished, printed }
}

/** A file that runs `body` as an async function, with `gitkeel` and `fs` in scope. */
export function program(body) {
  const path = sandbox(`host-${files++}.cjs`)
  const scope = `const gitkeel = require(${JSON.stringify(PACKAGE)}), fs = require('node:fs')`
  writeFileSync(
    path,
    `${scope}\n;(async () => {${body}\n})().catch((error) => { console.error(error); process.exit(70) })`,
  )
  return path
}

/** Runs `body` in a new process of the runtime under test, optionally under another program. */
export function host(body, under = []) {
  const [command, ...args] = [...under, process.execPath, program(body)]
  return start(command, args)
}

/** For `host`: runs the bash in `setUp` first, with mounts that nobody else sees. */
export function withMounts(setUp) {
  needs('mounts')
  return ['unshare', '-rm', 'bash', '-c', `set -e; ${setUp}; exec "$@"`, '-']
}

/** Code for a host that opens the repository in `dir`. */
export const opening = (dir) => `(await gitkeel.open(${JSON.stringify(dir)}))`

/** What `body` returns in a host of its own. */
export async function resultOf(body, under = []) {
  const result = await host(`console.log(JSON.stringify(await (async () => {${body}})()))`, under).finished
  expect(result).toMatchObject({ code: 0, stderr: '' })
  return JSON.parse(result.stdout)
}

/** What `body` returns, run by a user whom file permissions bind. */
export async function unprivileged(body) {
  needs('modes')
  if (has.root) for (const path of [sandbox(), ...pathsUnder(sandbox())]) lchownSync(path, 65534, 0)
  const drop = has.root ? 'process.setgid(65534); process.setuid(65534)' : ''
  return resultOf(`${drop}\n${body}`)
}

export async function rejection(promise) {
  return promise.then(
    (value) => expect.unreachable(`resolved with ${JSON.stringify(value)}`),
    (error) => error,
  )
}

/** For `host`: tampers with one system call in that process alone. `fault` is strace's "call:what", or a list of that and strace's filters. */
export function injecting(fault) {
  const [what, ...filters] = [fault].flat()
  return [
    'strace',
    '-f',
    '-o',
    '/dev/null',
    '-e',
    `trace=${what.split(':')[0]}`,
    '-e',
    `inject=${what}`,
    ...filters,
  ]
}

/**
 * What `body` returns in a host that stands still after the system call that `fault` names, while `meanwhile` runs.
 * `hasPaused` is false if it never got there.
 */
export async function pausedAt(fault, body, meanwhile) {
  needs('strace')
  const [[what, ...filters], log] = [[fault].flat(), sandbox(`log-${files++}`)]
  const under = [...injecting([`${what}:signal=STOP`, ...filters]), '-b', 'execve'].with(3, log)
  let isOver = false
  const result = resultOf(body, under).finally(() => (isOver = true))
  const stopped = () => lines(log).find((line) => line.includes('stopped by SIGSTOP'))
  await expect.poll(() => isOver || stopped()).toBeTruthy()
  const hasPaused = !isOver
  try {
    if (hasPaused) await meanwhile()
  } finally {
    if (hasPaused) process.kill(parseInt(stopped()), 'SIGCONT')
  }
  return { hasPaused, result: await result }
}

/** What the kernel says of each of this process's inotify instances, with a line for each watch. */
export function inotifyInstances() {
  return readdirSync('/proc/self/fd').flatMap((fd) => {
    try {
      return readlinkSync(`/proc/self/fd/${fd}`).includes('inotify')
        ? readFileSync(`/proc/self/fdinfo/${fd}`, 'utf8')
        : []
    } catch {
      // It was closed in the meantime.
      return []
    }
  })
}
