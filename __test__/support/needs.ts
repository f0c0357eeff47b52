// What a test can need that some systems lack. Each need is probed once, when it is first asked about.
import { spawnSync } from 'node:child_process'
import * as fs from 'node:fs'
import { tmpdir } from 'node:os'
import { beforeEach } from 'vitest'

const FUSE = 0x65735546

const systemTemp = tmpdir()
const outputOf = (program, ...args) => {
  const { stdout, stderr } = spawnSync(program, args, { cwd: systemTemp, env: process.env, timeout: 30_000 })
  return `${stdout ?? ''}${stderr ?? ''}`
}
const succeeds = (program, ...args) => spawnSync(program, args, { env: process.env }).status === 0

/** A probe of the file system that the tests work on. `check` gets a folder that holds only the file "file". */
const onDisk = (check) => () => {
  const dir = fs.mkdtempSync(`${systemTemp}/gitkeel-probe-`)
  try {
    fs.writeFileSync(`${dir}/file`, '')
    return check(dir, `${dir}/file`)
  } catch (error) {
    if (!error.code) throw error
    return false
  } finally {
    fs.rmSync(dir, { recursive: true })
  }
}

const keepsName = (name) =>
  onDisk((dir) => {
    fs.writeFileSync(Buffer.concat([Buffer.from(`${dir}/`), Buffer.from(name, 'latin1')]), '')
    return fs.readdirSync(dir, 'latin1').includes(name)
  })

/** A program that could be installed, so its absence is never silent. */
const tool =
  (...command) =>
  () => {
    if (succeeds(...command)) return true
    const message = `\`${command.join(' ')}\` does not run, and some tests need it.`
    if (process.env.GITKEEL_REQUIRE_TOOLS) throw new Error(message)
    console.warn(`${message} They are skipped.`)
    return false
  }
const strace = tool('strace', '-o', '/dev/null', 'true')

const PROBES = {
  /** /proc, inotify, bash, and the tools of GNU and util-linux. */
  linux: () => process.platform === 'linux',
  /** Signals, process groups, /bin/sh and the utilities that POSIX names. */
  posix: () => process.platform !== 'win32',
  /** False on glibc 2.28, whose `posix_spawn` cannot change directory. */
  spawnsWithoutFork: () => process.report?.getReport().header.glibcVersionRuntime !== '2.28',
  root: () => process.getuid?.() === 0,

  symlinks: onDisk((dir) => {
    fs.symlinkSync('file', `${dir}/link`)
    return fs.lstatSync(`${dir}/link`).isSymbolicLink()
  }),
  hardLinks: onDisk((dir, file) => (fs.linkSync(file, `${dir}/link`), fs.statSync(file).nlink === 2)),
  /** Permission bits and owners. */
  modes: onDisk((_, file) => (fs.chmodSync(file, 0o640), (fs.statSync(file).mode & 0o777) === 0o640)),
  acls: onDisk((_, file) => has.linux && succeeds('setfacl', '-m', 'u:1234:r', file)),
  fifos: onDisk((dir) => has.posix && succeeds('mkfifo', `${dir}/fifo`)),
  /** A change time that setting the modification time does not set back. */
  changeTimes: onDisk((_, file) => (fs.utimesSync(file, 1e9, 1e9), fs.statSync(file).ctimeMs > 1.1e12)),
  /** A birth time that is true or absent. Wine gives the modification time for it. */
  honestBirthTimes: onDisk(
    (_, file) => (fs.utimesSync(file, 4e9, 4e9), fs.statSync(file).birthtimeMs < 3e12),
  ),
  /** Files whose holes take no room. */
  sparseFiles: onDisk(
    (_, file) => has.posix && (fs.truncateSync(file, 4 << 20), fs.statSync(file).blocks < 64),
  ),
  /** On a mount that may be remote, gitkeel polls, remembers no stat, and leaves the objects to git. */
  localDisk: onDisk((dir) => !has.linux || fs.statfsSync(dir).type !== FUSE),
  caseSensitiveNames: onDisk((dir) => !fs.existsSync(`${dir}/FILE`)),
  nonUtf8Names: keepsName('\xe9'),
  /** Names that Windows forbids. */
  anyNames: keepsName('*?:"<>|\\\n. '),

  /** Hooks, filters and aliases whose shell starts programs. */
  gitShell: () => outputOf('git', '-c', 'alias.x=!echo a | tr a b && echo c | cat', 'x') === 'b\nc\n',
  /** The commands of git that are shell scripts, such as `git submodule`. */
  gitScripts: () => outputOf('git', 'submodule', '-h').includes('usage: git submodule'),

  /** Mounts that only one process and its children see. */
  mounts: () => has.linux && succeeds('unshare', '-rm', 'mount', '-t', 'tmpfs', 'none', '/mnt'),

  /** This process is in such a namespace, so it may mount things itself. */
  ownMounts: () => Boolean(process.env.GITKEEL_OWN_MOUNTS),

  strace: () => has.linux && strace(),
  lfs: tool('git', 'lfs', 'version'),
  gitCrypt: tool('git-crypt', '--version'),
  gh: tool('gh', '--version'),
  ssh: tool('ssh', '-V'),
}

/** Whether this system meets a need, as in `test.runIf(has.symlinks)`. */
export const has = new Proxy(
  {},
  {
    get(known, name) {
      if (!Object.hasOwn(PROBES, name)) throw new Error(`There is no need named ${String(name)}.`)
      return (known[name] ??= PROBES[name]())
    },
  },
)

let running
beforeEach((context) => void (running = context))

/** Skips the running test unless the system meets these needs. Helpers call it for what they use themselves. */
export function needs(...names) {
  for (const name of names) if (!has[name]) running.skip(`needs ${name}`)
}

/** Skips the running test unless a file can have this name. `name` holds one byte in each character. */
export function needsName(name) {
  if (!isUtf8(name)) needs('nonUtf8Names')
  if (isForbiddenOnWindows(name)) needs('anyNames')
}

export const isUtf8 = (bytes) =>
  Buffer.from(Buffer.from(bytes, 'latin1').toString()).toString('latin1') === bytes

const isForbiddenOnWindows = (name) => /[*?:"<>|\\]|[^ -\uffff]|[^./][. ]+(\/|$)/.test(name)

/** Those of `names` that a file can have here. A lone surrogate stands for a stray byte. */
export const possibleNames = (names) =>
  names.filter(
    (name) => (name.isWellFormed() || has.nonUtf8Names) && (!isForbiddenOnWindows(name) || has.anyNames),
  )

/** A step of a script, which is left out where the system lacks what it needs. */
export const where = (name, step) => (has[name] ? step : ':')

/** Items to spread into a list, which are left out where the system lacks what they need. */
export const itemsWhere = (name, ...items) => (has[name] ? items : [])

/** The letter é as a script spells it and as gitkeel gives it. It is one stray byte where a name can hold that. */
export const STRAY = has.nonUtf8Names
  ? { word: String.raw`$'\xe9'`, name: '\udce9' }
  : { word: 'é', name: 'é' }
