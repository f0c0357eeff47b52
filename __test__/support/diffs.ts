// Random edits of a work tree, and git as the oracle for diffs and patches.
import { chmodSync, existsSync, readFileSync, rmSync, symlinkSync } from 'node:fs'
import { pathBytes } from 'gitkeel'
import { expect } from 'vitest'
import { itemsWhere, possibleNames } from './needs'

export const patchOf = (diffs) => diffs.map(({ patch }) => patch).join('')
export const hunksOf = (diffs) => diffs.flatMap(({ hunks = [] }) => hunks)

/** Each file as a line such as `change old -> new +1 -2`. */
export const summary = (diffs) =>
  diffs.map(({ event, originalPath, path, lines }) => {
    const counts = lines === 'binary' ? lines : `+${lines.added} -${lines.removed}`
    return `${event} ${originalPath ? `${originalPath} -> ` : ''}${path} ${counts}`
  })

/** A patch's bytes, stray ones included. */
export const bytesOf = (text) =>
  Buffer.concat(
    text.split(/([\udc80-\udcff]+)/u).map((part, at) => (at % 2 ? pathBytes(part) : Buffer.from(part))),
  )

/** Runs `script` with a copy of the index in which the whole work tree is staged. */
export const withAllStaged = (repo, script) =>
  repo.sh(`cp -p "$(git rev-parse --git-path index)" ~/all || rm -f ~/all
    export GIT_INDEX_FILE=~/all; git add -A; ${script}`)

/** The two counts of each line of `git diff --numstat`. */
export const countsOf = (numstat) => numstat.replace(/^(\S+\t\S+)\t.*/gm, '$1')

export const treeOfFiles = (repo) => withAllStaged(repo, 'git write-tree')

export function expectGitApplies(repo, patch, ...flags) {
  const { status, stderr } = repo.pipe(bytesOf(patch), 'apply', '--whitespace=nowarn', ...flags)
  expect(status, String(stderr)).toBe(0)
}

export async function expectApplies(handle, patch, options?) {
  expect(await handle.apply(patch, options), patch).toMatchObject({ kind: 'applied' })
}

export const shuffled = (items, random) =>
  items
    .map((item) => [random.below(1 << 20), item])
    .toSorted(([first], [second]) => first - second)
    .map(([, item]) => item)

const NAMES = possibleNames([
  'a',
  'b.txt',
  'd/c',
  'd/e/f',
  'two words',
  'é"\\',
  'tab\tnew\nline',
  '-x*',
  'stray\udce9',
  'a/g',
])

/** Writes and edits files whose lines often repeat, as those of real code do. */
export function editor(repo, random, { ending = '\n' } = {}) {
  let serial = 0
  const line = () =>
    random.pick(['', '}', '  return x', `name ${serial++}`, `  caf\xe9 ${serial++}`]) + ending
  const text = (most) => random.several(most, line)
  const onDisk = (path) => pathBytes(repo.path(path))
  const kinds = new Map()
  const remove = (path) => {
    kinds.delete(path)
    rmSync(onDisk(path), { force: true })
  }
  const makeRoom = (path) => {
    for (const other of kinds.keys()) {
      if (`${path}/`.startsWith(`${other}/`) || other.startsWith(`${path}/`)) remove(other)
    }
    if (existsSync(onDisk(path))) rmSync(onDisk(path), { recursive: true })
  }
  const write = (path, content, kind = 'text') => {
    makeRoom(path)
    repo.write(path, Buffer.from(content, 'latin1'))
    kinds.set(path, kind)
  }
  const onText = (edit) => () => {
    const path = random.pick([...kinds.keys()].filter((name) => kinds.get(name) === 'text'))
    if (path !== undefined) edit(path, readFileSync(onDisk(path), 'latin1'))
  }
  const editLines = onText((path, content) => {
    const lines = content.split(/(?<=\n)/)
    random.several(6, () => lines.splice(random.below(lines.length), random.below(3), ...text(3).slice(1)))
    repo.write(path, Buffer.from(lines.join(''), 'latin1'))
  })
  const create = () => write(random.pick(NAMES), text(90).join(''))
  const edits = [
    create,
    editLines,
    editLines,
    editLines,
    editLines,
    () => write(random.pick(NAMES), ''),
    () => write(random.pick(NAMES), `\0\xff${text(40).join('')}`, 'binary'),
    ...itemsWhere('symlinks', () => {
      const path = random.pick(NAMES)
      write(path, '', 'symlink')
      rmSync(onDisk(path))
      symlinkSync(`target ${serial++}`, onDisk(path))
    }),
    onText(remove),
    ...itemsWhere(
      'modes',
      onText((path) => chmodSync(onDisk(path), 0o755)),
    ),
    onText((path, content) => repo.write(path, Buffer.from(content.replace(/\r?\n$/, ''), 'latin1'))),
    onText((path, content) => {
      remove(path)
      write(random.pick(NAMES), content)
    }),
  ]
  return {
    fill: () => Array.from({ length: 5 }, create),
    edit: () => random.several(14, () => random.pick(edits)()),
  }
}
