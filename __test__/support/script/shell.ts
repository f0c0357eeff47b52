// The state of a running script: its directory and its variables.
import { posix } from 'node:path'
import { isUtf8, needsName } from '../needs'
import { bytesOf, textOf } from './text'

const isAbsolute = (path) => /^([A-Za-z]:)?[/\\]/.test(path)

export class Shell {
  constructor(
    public cwd,
    readonly env = { ...process.env },
    readonly locals = {},
  ) {}

  fork() {
    return new Shell(this.cwd, { ...this.env }, { ...this.locals })
  }

  variable(name) {
    if (name === 'PWD') return this.cwd
    return this.locals[name] ?? (name in this.env ? bytesOf(this.env[name]) : undefined)
  }

  enter(path) {
    this.cwd = posix.normalize(this.#absolute(path))
  }

  /** A path of the script, as node:fs takes it. */
  locate(path) {
    const absolute = this.#absolute(path)
    return isUtf8(absolute) ? textOf(absolute) : Buffer.from(absolute, 'latin1')
  }

  /** As `locate`, for a file that may be new. */
  locateNew(path) {
    needsName(path.replace(/^[A-Za-z]:(?=\/)/, ''))
    return this.locate(path)
  }

  #absolute(path) {
    return isAbsolute(path) ? path : `${this.cwd}/${path}`
  }
}
