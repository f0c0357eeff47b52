// Random changes to a repository, for comparing gitkeel's answers with git's after each.
import { spawnSync } from 'node:child_process'
import * as fs from 'node:fs'
import { dirname } from 'node:path'
import { has, itemsWhere } from './needs'
import { sandbox } from './repo'

/** For a slow platform: the models then take a few steps with a few seeds. */
export const SHORT = Boolean(process.env.GITKEEL_SHORT_MODELS)

export const START = `mkdir -p a/b b out; seq 30 | tee a/f a/b/g b/f out/i.txt g; echo out/ > .gitignore; git add -f out; ci; git tag start
  git switch -qc side; echo side | tee g a/f; ci; git switch -q main; echo main > g; ci; git branch -qu side`

const DIRECTORIES = ['a', 'b', 'c', 'a.b', 'out']
const FILES = ['f', 'g', 'h.o', 'i.txt', 'j k', '[f]', 'a', 'b']
const IGNORE_RULES = [
  '*.o',
  '!h.o',
  'out/',
  '/b',
  'c',
  '!c',
  '*',
  '!*/',
  '!f',
  'a/*',
  '**/g',
  '.gitignore',
  'sub',
]
const ATTRIBUTES = ['* text', '*.txt eol=crlf', 'f -text', '* text=auto', 'g ident', '*.o binary', '']
const CONFIG = [
  'core.fileMode false',
  ...itemsWhere('modes', 'core.fileMode true'),
  'core.autocrlf input',
  'core.autocrlf false',
  'core.symlinks false',
  ...itemsWhere('symlinks', 'core.symlinks true'),
  'submodule.sub.ignore dirty',
  'submodule.sub.ignore none',
  'branch.main.merge refs/heads/side',
  'branch.main.merge refs/heads/gone',
]

/** The mount points in the test's home, the innermost first. */
export const ownMounts = () =>
  fs
    .readFileSync('/proc/self/mountinfo', 'utf8')
    .split('\n')
    .map((line) => line.split(' ')[4]?.replaceAll('\\040', ' '))
    .filter((point) => point?.startsWith(sandbox('')))
    .toReversed()
export const unmount = (point) => spawnSync('umount', ['--lazy', point])

/** A time, in seconds, that is long past. */
const FROZEN = 1e9

/**
 * `mixesCase` spells some names in capitals. `freezesTime` gives most files one time, and the index a time around it.
 * `isSparse` also moves the cone of a sparse checkout. `evadesEvents` also makes the changes that give no event
 * where they happen: through links and mounts, and by replacing the root.
 */
export function changesTo(
  repo,
  { below, pick, several },
  { mixesCase, freezesTime, isSparse, evadesEvents } = {},
) {
  const spelled = (name) => (mixesCase && below(4) === 0 ? name.toUpperCase() : name)
  const directory = () => several(2, () => spelled(pick(DIRECTORIES))).join('/')
  const top = () => (below(14) ? '' : 'sub/')
  const place = () => top() + (below(3) ? `${directory()}/` : '')
  const fresh = () => place() + spelled(pick(FILES))
  const listing = () =>
    fs
      .readdirSync(repo.dir)
      .filter((name) => name !== '.git')
      .flatMap((name) => walk(name))
  const walk = (path) =>
    fs.lstatSync(repo.path(path)).isDirectory()
      ? [
          `${path}/`,
          ...fs
            .readdirSync(repo.path(path))
            .filter((name) => name !== '.git')
            .flatMap((name) => walk(`${path}/${name}`)),
        ]
      : [path]
  const existing = (wanted) =>
    pick([
      ...listing()
        .sort()
        .filter((path) => wanted(path) && !/^(sub\/|\.gitmodules)$/.test(path)),
      fresh(),
    ])
  const file = () => existing((path) => !path.endsWith('/'))
  const folder = () => existing((path) => path.endsWith('/')).replace(/\/$/, '')
  const content = () => `${pick(['one', 'two', 'six'])}${pick(['\n', '\r\n'])}`.repeat(pick([0, 1, 1, 20]))

  const at = (path) => repo.path(path)
  const made = (path) => (fs.mkdirSync(dirname(at(path)), { recursive: true }), at(path))
  const remove = (path) => fs.rmSync(at(path), { recursive: true, force: true })
  const git = (...args) => repo.pipe('', '--literal-pathspecs', ...args)
  const rules = (choices) => several(2, () => pick(choices)).join('\n')
  const age = (path, seconds) => fs.lutimesSync(at(path), seconds, seconds)
  const write = (path, text) => {
    fs.writeFileSync(made(path), text)
    if (freezesTime) age(path, FROZEN)
  }
  const swap = (left, right) => {
    fs.rmSync(sandbox('aside'), { recursive: true, force: true })
    fs.renameSync(at(left), sandbox('aside'))
    fs.renameSync(at(right), at(left))
    fs.renameSync(sandbox('aside'), at(right))
  }

  const outside = []
  const newOutside = (text) => {
    const path = sandbox(`outside-${outside.length}`)
    fs.writeFileSync(path, text)
    outside.push(path)
    return path
  }
  const isInIgnoredFolder = (path) =>
    path.includes('/') && repo.pipe('', 'check-ignore', '-q', '--no-index', `${dirname(path)}/`).status === 0
  const mount = (...args) => spawnSync('mount', args)
  const isPlain = (path, kind) => fs.lstatSync(at(path))[kind]() && fs.realpathSync(at(path)) === at(path)
  const [links, mounts] = [evadesEvents && has.hardLinks, evadesEvents && has.ownMounts]

  /** Each has a weight, which is 0 where the system cannot do it, what it does, and makers of its arguments. */
  const kinds = {
    write: [30, write, fresh, content],
    overwrite: [10, write, file, content],
    sameSize: [freezesTime ? 24 : 8, (path) => write(path, fs.readFileSync(at(path)).reverse()), file],
    // Without this nearly every entry would be racy, and no stat would ever be trusted.
    settle: [
      2,
      () => {
        for (const path of listing()) age(path, FROZEN)
        git('status')
      },
    ],
    dateIndex: [
      freezesTime ? 12 : 0,
      (offset) => age('.git/index', FROZEN + offset),
      () => pick([-1, 0, 0, 1]),
    ],
    moveCone: [
      isSparse ? 3 : 0,
      (cone) => git('sparse-checkout', 'set', ...cone),
      () => several(2, directory),
    ],
    touch: [3, (path) => fs.utimesSync(at(path), new Date(), new Date()), file],
    chmod: [
      has.modes ? 4 : 0,
      (path, mode) => fs.chmodSync(at(path), mode),
      file,
      () => pick([0o644, 0o755]),
    ],
    symlink: [
      has.symlinks ? 3 : 0,
      (path, target) => (remove(path), fs.symlinkSync(target, made(path))),
      () => pick([fresh, folder])(),
      () => pick(['a', 'f', 'nowhere']),
    ],
    remove: [8, remove, file],
    removeFolder: [3, remove, folder],
    mkdir: [2, (path) => (remove(path), fs.mkdirSync(at(path), { recursive: true })), fresh],
    move: [5, (from, to) => fs.renameSync(at(from), made(to)), file, fresh],
    moveFolder: [5, (from, to) => fs.renameSync(at(from), made(to)), folder, () => top() + directory()],
    swap: [4, swap, folder, () => pick([folder, file])()],
    ignore: [
      4,
      (where, text) => fs.writeFileSync(made(`${where}.gitignore`), text),
      place,
      () => rules(IGNORE_RULES),
    ],
    attributes: [
      2,
      (where, text) => fs.writeFileSync(made(`${where}.gitattributes`), text),
      place,
      () => rules(ATTRIBUTES),
    ],
    sharedIgnore: [
      1,
      (path, text) => fs.writeFileSync(made(path), text),
      () => pick(['.git/info/exclude', '../.config/git/ignore']),
      () => rules(IGNORE_RULES.slice(0, 6)),
    ],
    sharedAttributes: [
      1,
      (path, text) => fs.writeFileSync(made(path), text),
      () => pick(['.git/info/attributes', '../.config/git/attributes']),
      () => rules(ATTRIBUTES),
    ],
    config: [
      1,
      (scope, setting) => git('config', scope, ...setting.split(' ')),
      () => pick(['--local', '--global']),
      () => pick(CONFIG),
    ],
    add: [4, (path) => git('add', '-f', '--', path), () => pick([file, folder])()],
    addAll: [2, () => git('add', '-A')],
    intentToAdd: [1, (path) => git('add', '-N', '--', path), file],
    untrack: [1, (path) => git('rm', '-rf', '--cached', '--', path), () => pick([file, folder])()],
    flag: [
      1,
      (flag, path) => git('update-index', flag, '--', path),
      () => `--${pick(['', 'no-', 'no-'])}${pick(['assume-unchanged', 'skip-worktree'])}`,
      file,
    ],
    commit: [
      3,
      (where) => git('-C', where, 'commit', '--allow-empty', '-m', 'c'),
      () => pick(['.', '.', '.', 'sub']),
    ],
    history: [
      3,
      (command) => git(...command.split(' ')),
      () =>
        pick([
          'stash',
          'stash pop',
          'reset',
          'reset --hard',
          'reset --soft HEAD~',
          'merge side',
          'merge --abort',
          'switch -f side',
          'switch -f main',
          'branch -f side HEAD~',
          'pack-refs --all',
          'status',
        ]),
    ],
    submodule: [
      has.gitScripts ? 2 : 0,
      (command) => git(...command.split(' ')),
      () =>
        pick([
          'submodule update --init -f',
          'submodule update --init -f',
          'submodule deinit -f sub',
          '-C sub add -A',
          '-C sub clean -ffd',
          'checkout start -- sub .gitmodules',
        ]),
    ],
    // No event tells of a new link in an ignored folder, which the manual lists among what inotify cannot see.
    link: [
      links ? 2 : 0,
      (from, to) => isInIgnoredFolder(to) || fs.linkSync(at(from), made(to)),
      file,
      fresh,
    ],
    linkFromOutside: [
      links ? 2 : 0,
      (path, text) => (remove(path), fs.linkSync(newOutside(text), made(path))),
      () => pick([file, fresh, () => `${place()}.gitignore`])(),
      content,
    ],
    writeOutside: [
      links ? 5 : 0,
      (nth, text) => outside.length > 0 && fs.writeFileSync(outside.at(-1 - (nth % outside.length)), text),
      () => below(3),
      () => pick([content, content, () => rules(IGNORE_RULES)])(),
    ],
    mountFile: [
      mounts ? 3 : 0,
      (path, text) => isPlain(path, 'isFile') && mount('--bind', newOutside(text), at(path)),
      file,
      content,
    ],
    mountFolder: [
      mounts ? 2 : 0,
      (path) => isPlain(path, 'isDirectory') && mount('-t', 'tmpfs', 'none', at(path)),
      folder,
    ],
    unmount: [
      mounts ? 4 : 0,
      (nth) =>
        ownMounts()
          .slice(nth, nth + 1)
          .forEach(unmount),
      () => below(2),
    ],
    replaceRoot: [
      evadesEvents && has.linux ? 1 : 0,
      (keepsOld) => {
        if (mounts) ownMounts().forEach(unmount)
        const copy = fs.mkdtempSync(sandbox('root-'))
        spawnSync('cp', ['-a', repo.dir, `${copy}/new`])
        if (keepsOld) fs.renameSync(repo.dir, `${copy}/old`)
        else fs.rmSync(repo.dir, { recursive: true })
        fs.renameSync(`${copy}/new`, repo.dir)
      },
      () => pick([true, false]),
    ],
    nest: [1, (path) => git('init', '--template=', '--', path), folder],
    unnest: [
      2,
      (path, part) => remove(`${path}/.git${part}`),
      () => existing((path) => fs.existsSync(at(`${path}/.git`))),
      () => pick(['', '', '/HEAD']),
    ],
  }
  const weighted = Object.entries(kinds).flatMap(([name, [weight]]) => Array(weight).fill(name))

  /** Makes one change, and describes it. */
  return () => {
    const name = pick(weighted)
    const [, act, ...makers] = kinds[name]
    const args = makers.map((make) => make())
    try {
      act(...args)
    } catch (error) {
      // Such as moving a directory into itself. What was done up to there counts as the change.
      if (!error.code && !error.syscall) throw error
    }
    return `${name} ${JSON.stringify(args)}`
  }
}
