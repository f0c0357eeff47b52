// What each author in a project has written, to hold the work trees and the base against.
import { createHash } from 'node:crypto'
import { existsSync, lstatSync, readFileSync, rmSync } from 'node:fs'
import { expect } from 'vitest'

export const expectNone = (found, context) => expect(found, context).toEqual([])

const hash = (kind, text) => createHash(kind).update(text).digest('hex')
const blobId = (text) => hash('sha1', `blob ${text.length}\0${text}`)
const NOTHING = '0'.repeat(40)

function isFile(path) {
  return existsSync(path) && lstatSync(path).isFile()
}

/** One content of one path. No two are alike, so a merge can neither mix them nor take one for a rename. */
function versionOf(path, serial, lineCount, usesLfs) {
  const content = `version ${serial}\n`.repeat(lineCount)
  if (!usesLfs || !path.endsWith('.bin')) return { path, content, id: blobId(content) }
  const oid = hash('sha256', content)
  const pointer = `version https://git-lfs.github.com/spec/v1\noid sha256:${oid}\nsize ${content.length}\n`
  const lfsObject = `lfs/objects/${oid.slice(0, 2)}/${oid.slice(2, 4)}/${oid}`
  return { path, content, id: blobId(pointer), lfsObject }
}

/** A person or an agent, and the work tree that they write in. */
class Author {
  /** The last version of each path, unless the author has deleted it since. */
  latest = new Map()
  /** Each "id path" that a commit of this author's may hold. */
  changes = new Set()

  constructor(
    readonly ledger,
    readonly at,
  ) {}

  write(path, lineCount) {
    const [top] = path.split('/')
    if (top !== path && isFile(this.at.path(top))) this.delete(top)
    this.delete(path)
    const version = this.ledger.newVersion(path, lineCount)
    this.at.write(path, version.content)
    this.latest.set(path, version)
    this.changes.add(`${version.id} ${path}`)
  }

  delete(path) {
    if (!existsSync(this.at.path(path))) return
    const deleted = isFile(this.at.path(path)) ? [path] : [path, `${path}/x`]
    rmSync(this.at.path(path), { recursive: true })
    for (const file of deleted) {
      this.latest.delete(file)
      this.changes.add(`${NOTHING} ${file}`)
    }
  }

  /** Notes that the author has moved the repository at `path` to its present commit. */
  movedPointer(path) {
    this.changes.add(`${this.at.sh(`git -C ${path} rev-parse HEAD`)} ${path}`)
  }

  isOnDisk({ path, content }) {
    return isFile(this.at.path(path)) && readFileSync(this.at.path(path), 'utf8') === content
  }
}

export class Ledger {
  #authors = []
  #versions = new Map()

  /** `gitDirs` are the repositories whose refs outlive every task. */
  constructor(
    readonly gitDirs,
    readonly usesLfs,
  ) {}

  author(at) {
    this.#authors.push(new Author(this, at))
    return this.#authors.at(-1)
  }

  newVersion(path, lineCount) {
    const version = versionOf(path, this.#versions.size, lineCount, this.usesLfs)
    this.#versions.set(version.id, version)
    return version
  }

  /** Each last version is where its author left it, or else in a commit that a ref leads to. */
  expectNothingLost(context) {
    const moved = this.#authors.flatMap((author) =>
      [...author.latest.values()].filter((version) => !author.isOnDisk(version)),
    )
    if (moved.length === 0) return
    const gitDirs = this.gitDirs.filter(({ dir }) => existsSync(dir))
    const reachable = gitDirs
      .map((repo) => repo.git('rev-list', '--objects', '--all', '--single-worktree'))
      .join('')
    const isKept = ({ id, lfsObject }) =>
      reachable.includes(id) && (!lfsObject || gitDirs.some((repo) => existsSync(repo.path(lfsObject))))
    const lost = moved.filter((version) => !isKept(version))
    expectNone(
      lost.map(({ path, content }) => `${path}: ${content.split('\n')[0]}`),
      `lost ${context}`,
    )
  }

  /** All that differs between two commits is a whole version, a deletion or a pointer of this author's. */
  expectOnlyChangesOf(author, repo, from, to, context) {
    const lines = String(repo.git('diff-tree', '-r', '--no-renames', from, to))
      .split('\n')
      .slice(0, -1)
    const changes = lines.map((line) => line.replace(/^(?:\S+ ){3}(\S+) \w\t/, '$1 '))
    expectNone(
      changes.filter((change) => !author.changes.has(change)),
      `not the author's ${context}`,
    )
    const lfsObjects = changes.flatMap((change) => this.#versions.get(change.slice(0, 40))?.lfsObject ?? [])
    expectNone(
      lfsObjects.filter((object) => !existsSync(repo.path(object))),
      `pointers without content ${context}`,
    )
  }
}
