// Failures for a project's calls: at a chosen git, or at a system call of the host.
import { execFileSync } from 'node:child_process'
import { existsSync, rmSync, writeFileSync } from 'node:fs'
import { createInterface } from 'node:readline'
import { needs } from './needs'
import { host, injecting, spyGit } from './processes'
import { sandbox } from './repo'

/** Turns LFS on for this test's user, without the hooks that git-lfs would put in a repository. */
export const enableLfs = () => execFileSync('git', ['lfs', 'install', '--skip-repo'], { env: process.env })
export const TRACK_LFS = `echo '*.bin filter=lfs diff=lfs merge=lfs -text' > .gitattributes`

const killingAtRename = 'strace -o /dev/null -e trace=rename -e inject=rename:signal=KILL $REAL_GIT "$@"'

/** Shell code to run in place of a git, or before it. */
export const GIT_FAULTS = {
  error: 'echo "fatal: injected" >&2; exit 128',
  errorAfterSuccess: '$REAL_GIT "$@" > /dev/null; exit 128',
  fullDisk: 'touch ~/disk-is-full',
  hostKilledBefore: 'kill -9 $PPID; exit',
  hostKilledAfter: '$REAL_GIT "$@"; kill -9 $PPID; exit',
  gitKilledWithItsLock: `exec ${killingAtRename}`,
  bothKilled: `${killingAtRename}; kill -9 $PPID; exit`,
}

/** A git that has the fault which `arm` names, at the `nth` call that matches the shell pattern `calls`. */
export function faultyGit() {
  const { gitPath } = spyGit(`[ ! -e ~/fault ] || . ~/fault
    [ ! -e ~/disk-is-full ] || { trap '' XFSZ; ulimit -f 16; }`)
  const arm = (fault, nth = 1, calls = '*') => {
    if (GIT_FAULTS[fault].includes('strace')) needs('strace')
    writeFileSync(sandbox('calls-left'), `${nth}\n`)
    writeFileSync(
      sandbox('fault'),
      `case "$*" in ${calls})
        read left < ~/calls-left; echo $((left - 1)) > ~/calls-left
        if [ "$left" = 1 ]; then rm ~/fault; ${GIT_FAULTS[fault]}; fi
      esac`,
    )
  }
  /** Says whether the fault was reached. */
  const disarm = () => {
    const wasReached = !existsSync(sandbox('fault'))
    for (const name of ['fault', 'disk-is-full']) rmSync(sandbox(name), { force: true })
    return wasReached
  }
  return { gitPath, arm, disarm }
}

/**
 * A project in a process of its own, which `systemFault` can strike. `call` gives a task's result, an error as
 * `threw`, or `killed`. A task is started by its first call, and again by `start`.
 */
export function hostedProject(dir, source, options, systemFault?) {
  const body = `const tasks = new Map()
    let project
    const call = async (id, method, ...args) => {
      project ??= await gitkeel.openProject(...${JSON.stringify([dir, source, options])})
      if (method === 'start' && tasks.has(id)) await call(id, 'close')
      if (!tasks.has(id)) tasks.set(id, await project.startTask(id))
      if (method === 'start') return { kind: 'started', sync: tasks.get(id).started.sync }
      const result = await tasks.get(id)[method](...args)
      if (method === 'close' || result.kind === 'removed') tasks.delete(id)
      return result ?? { kind: 'closed' }
    }
    for await (const line of require('node:readline').createInterface({ input: process.stdin })) {
      const threw = ({ code, message }) => ({ kind: 'threw', code, message })
      console.log(JSON.stringify(await call(...JSON.parse(line)).catch(threw)))
    }`
  // Letting go of each git keeps the fault to the host's own calls.
  const { child, finished } = host(body, systemFault ? [...injecting(systemFault), '-b', 'execve'] : [])
  const replies = createInterface({ input: child.stdout })[Symbol.asyncIterator]()
  child.stdin.on('error', () => {})
  return {
    async call(...request) {
      child.stdin.write(`${JSON.stringify(request)}\n`)
      const { value } = await replies.next()
      if (value) return JSON.parse(value)
      const { signal, stderr } = await finished
      return signal === 'SIGKILL' ? { kind: 'killed' } : { kind: 'crashed', signal, stderr }
    },
    async stop() {
      child.stdin.end()
      await finished
    },
  }
}
