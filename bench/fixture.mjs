// The repository to measure in. Always a temporary one, since the benchmark edits and touches its files.
import { execFile, execFileSync } from 'node:child_process'
import {
  appendFileSync,
  cpSync,
  existsSync,
  lutimesSync,
  mkdirSync,
  mkdtempSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'

const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'gitkeel-bench-')))
process.once('exit', () => rmSync(scratch, { recursive: true, force: true }))
process.once('SIGINT', () => process.exit(130))
// Git takes this name for no file on Windows too.
Object.assign(process.env, { GIT_CONFIG_GLOBAL: '/dev/null', GIT_CONFIG_NOSYSTEM: '1' })

const CONFIG = {
  'user.name': 'Bench',
  'user.email': 'bench@example.invalid',
  'gc.auto': '0',
  'maintenance.auto': 'false',
}

const IGNORED = [
  '*.o',
  '*.log',
  '.*.swp',
  '/build/',
  'node_modules/',
  'coverage/',
  '**/cache/*.bin',
  '!keep.log',
]

export class Fixture {
  dir = mkdtempSync(join(scratch, 'repo-'))
  /** @type {string[]} */
  files = []
  #touches = 0

  /** @param {string} source */
  static async clone(source) {
    const fixture = new Fixture()
    fixture.git('clone', '-q', '--shared', '--', source, '.')
    // The Linux tree ignores its own rule files, so a clone lacks them.
    const rules = fixture.git(
      '-C',
      source,
      'ls-files',
      '-z',
      '--others',
      ':(glob)**/.gitignore',
      ':(glob)**/.gitattributes',
    )
    for (const file of rules.split('\0').filter(Boolean)) cpSync(join(source, file), join(fixture.dir, file))
    return fixture.#ready()
  }

  /**
   * A repository of just these folders of `source`, with its top-level rules.
   * @param {string} source
   * @param {string[]} folders
   */
  static async excerpt(source, folders) {
    const fixture = new Fixture()
    fixture.git('init', '-q', '-b', 'main')
    const rules = ['.gitignore', '.gitattributes'].filter((name) => existsSync(join(source, name)))
    for (const name of [...folders, ...rules])
      cpSync(join(source, name), join(fixture.dir, name), { recursive: true, verbatimSymlinks: true })
    fixture.git('-c', 'core.fsync=none', 'add', '-A')
    return fixture.#ready()
  }

  /** @param {number} count */
  static async generate(count) {
    const fixture = new Fixture()
    fixture.git('init', '-q', '-b', 'main')
    fixture.populate('src', count)
    writeFileSync(join(fixture.dir, '.gitignore'), IGNORED.join('\n'))
    fixture.git('-c', 'core.fsync=none', 'add', '-A')
    return fixture.#ready()
  }

  async #ready() {
    for (const [key, value] of Object.entries(CONFIG)) this.git('config', key, value)
    this.git('commit', '-q', '--allow-empty', '-m', 'start')
    // Users' clones have an upstream, which a status must compare with.
    if (!this.git('remote')) {
      this.git('remote', 'add', 'origin', 'https://example.invalid/repository')
      this.git('update-ref', 'refs/remotes/origin/main', 'HEAD')
      this.git('branch', '-qu', 'origin/main')
      this.git('commit', '-q', '--allow-empty', '-m', 'ahead')
    }
    const entries = this.git('ls-files', '-z', '--stage').split('\0')
    this.files = entries
      .filter((entry) => entry.startsWith('100'))
      .map((entry) => entry.slice(entry.indexOf('\t') + 1))
    await this.settle()
    return this
  }

  /**
   * Writes files, 16 to a directory, like a source tree.
   * @param {string} top
   * @param {number} count
   * @param {{ empty?: boolean }} [options]
   */
  populate(top, count, { empty = false } = {}) {
    for (let number = 0; number < count; number++) {
      const file = join(
        this.dir,
        top,
        `package-${number >> 9}`,
        `module-${(number >> 4) % 32}`,
        `file-${number}.txt`,
      )
      if (number % 16 === 0) mkdirSync(dirname(file), { recursive: true })
      writeFileSync(file, `line ${number % 4096}\n`.repeat(empty ? 0 : 40))
    }
  }

  /** @param {string[]} args */
  git(...args) {
    return execFileSync('git', args, { cwd: this.dir, encoding: 'utf8', maxBuffer: Infinity })
  }

  /**
   * Git, the way an agent shells out to it.
   * @param {string[]} args
   */
  shell(...args) {
    return this.shellWith({}, ...args)
  }

  /**
   * @param {Record<string, string>} variables
   * @param {string[]} args
   */
  async shellWith(variables, ...args) {
    const env = { ...process.env, ...variables }
    return (await promisify(execFile)('git', args, { cwd: this.dir, env, maxBuffer: Infinity })).stdout
  }

  /** Gives git its best case: an index that is fresh, and too new for any file to need a second look. */
  async settle() {
    await sleep(1100)
    this.git('status')
  }

  /**
   * @param {number} count
   * @returns {string[]} files spread evenly through the tree
   */
  spread(count) {
    return Array.from(
      { length: count },
      (_, at) => this.files[Math.floor(((at + 0.5) * this.files.length) / count)] ?? '',
    )
  }

  /** @param {string[]} files */
  edit(files) {
    for (const file of files) appendFileSync(join(this.dir, file), '\n')
  }

  /**
   * Gives the files a time that they have not had before.
   * @param {string[]} files
   */
  touch(files) {
    const earlier = new Date(Date.now() - 60_000 * ++this.#touches)
    for (const file of files) lutimesSync(join(this.dir, file), earlier, earlier)
  }

  /** A small tree's times are short and noisy, and cheap to take often. */
  get rounds() {
    return this.files.length > 200_000 ? 5 : this.files.length > 20_000 ? 11 : 41
  }

  /**
   * The ratio that is wanted, if this is a tree of the size that a target was set for.
   * @param {number} large on about 78,000 files
   * @param {number} [mid] on about 3,800
   * @param {number} [small] on under 1,000
   */
  target(large, mid, small) {
    /** @param {number} count */
    const isAbout = (count) => Math.abs(this.files.length / count - 1) < 0.2
    return isAbout(78_000) ? large : isAbout(3800) ? mid : this.files.length < 1000 ? small : undefined
  }

  async reset() {
    this.git('status')
    this.git('reset', '-q', '--hard')
    await this.settle()
  }
}
