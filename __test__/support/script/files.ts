// The commands of set-up scripts that work on files.
import { execFileSync } from 'node:child_process'
import * as fs from 'node:fs'
import { posix } from 'node:path'
import { needs } from '../needs'
import { asLines, sizeOf, unknown, withOptions } from './text'

const isFolder = (path) => fs.existsSync(path) && fs.statSync(path).isDirectory()
const create = (path) => fs.closeSync(fs.openSync(path, 'a'))

/** Pairs each source with its new path, which is inside the last operand if that is a folder. */
function destinations(operands, shell) {
  const [sources, last] = [operands.slice(0, -1), operands.at(-1)]
  if (isFolder(shell.locate(last))) return sources.map((from) => [from, `${last}/${posix.basename(from)}`])
  return sources.length === 1 ? [[sources[0], last]] : unknown(`several sources for the file ${last}`)
}

function timeOf({ d: date, t: stamp }) {
  if (stamp) return new Date(stamp.replace(/^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)$/, '$1-$2-$3T$4:$5'))
  if (!date) return new Date()
  if (/^\d{4}-/.test(date)) return new Date(date.includes(' ') ? date.replace(' ', 'T') : `${date}T00:00`)
  const [, count, unit] = /^\+(\d+) (second|hour)s?$/.exec(date) ?? unknown(`the date ${date}`)
  return new Date(Date.now() + count * { second: 1000, hour: 3_600_000 }[unit])
}

function modeOf(change, path) {
  if (/^[0-7]+$/.test(change)) return parseInt(change, 8)
  return change === '+x' ? fs.statSync(path).mode | 0o111 : unknown(`the mode ${change}`)
}

function copy(from, to, shell, options) {
  const [source, target] = [shell.locate(from), shell.locateNew(to)]
  const stats = options.r ? fs.lstatSync(source) : fs.statSync(source)
  if (stats.isSymbolicLink()) return fs.symlinkSync(fs.readlinkSync(source), target)
  if (stats.isDirectory() && options.r) {
    fs.mkdirSync(target, { recursive: true, mode: stats.mode & 0o777 })
    for (const name of fs.readdirSync(source, 'latin1'))
      copy(`${from}/${name}`, `${to}/${name}`, shell, options)
  } else fs.writeFileSync(target, fs.readFileSync(source), { mode: stats.mode & 0o777 })
  if (options.p) fs.utimesSync(target, stats.atimeMs / 1000, stats.mtimeMs / 1000)
}

function remove(path, { r: recursive, f: force }) {
  const stats = fs.lstatSync(path, { throwIfNoEntry: !force })
  if (stats?.isDirectory() && recursive) fs.rmSync(path, { recursive })
  else if (stats) fs.unlinkSync(path)
}

export const FILE_COMMANDS = {
  mkdir(args, shell) {
    const [{ p: recursive = false, m: mode }, paths] = withOptions('pm:', args)
    for (const path of paths) fs.mkdirSync(shell.locateNew(path), { recursive })
    if (mode) FILE_COMMANDS.chmod([mode, ...paths], shell)
  },
  touch(args, shell) {
    const [options, paths] = withOptions('cd:t:', args)
    const time = timeOf(options)
    for (const path of paths.map(shell.locateNew, shell)) {
      const isNew = !fs.existsSync(path)
      if (isNew && options.c) continue
      if (isNew) create(path)
      if (!isNew || options.d || options.t) fs.utimesSync(path, time, time)
    }
  },
  truncate(args, shell) {
    const [options, paths] = withOptions('s:', args)
    if (sizeOf(options.s) >= sizeOf('1G')) needs('sparseFiles')
    for (const path of paths.map(shell.locateNew, shell)) {
      create(path)
      fs.truncateSync(path, sizeOf(options.s))
    }
  },
  chmod([change, ...paths], shell) {
    needs('modes')
    for (const path of paths.map(shell.locate, shell)) fs.chmodSync(path, modeOf(change, path))
  },
  rm(args, shell) {
    const [options, paths] = withOptions('rf', args)
    for (const path of paths) remove(shell.locate(path), options)
  },
  mv(args, shell) {
    for (const [from, to] of destinations(withOptions('', args)[1], shell))
      fs.renameSync(shell.locate(from), shell.locateNew(to))
  },
  cp(args, shell) {
    const [{ a, r = a, p = a }, operands] = withOptions('arp', args)
    for (const [from, to] of destinations(operands, shell)) copy(from, to, shell, { r, p })
  },
  ln(args, shell) {
    const [options, operands] = withOptions('sf', args)
    needs(options.s ? 'symlinks' : 'hardLinks')
    for (const [from, to] of destinations(operands, shell)) {
      if (options.f) remove(shell.locate(to), options)
      if (options.s) fs.symlinkSync(Buffer.from(from, 'latin1'), shell.locateNew(to))
      else fs.linkSync(shell.locate(from), shell.locateNew(to))
    }
  },
  ls(args, shell) {
    const [options, [folder = '.', ...more]] = withOptions('A', args)
    if (more.length > 0) unknown('ls of several folders')
    const names = fs.readdirSync(shell.locate(folder), 'latin1')
    return asLines(names.filter((name) => options.A || !name.startsWith('.')).toSorted())
  },
  // Node cannot make a FIFO, and every system that has them has this program.
  mkfifo(paths, shell) {
    needs('fifos')
    execFileSync('mkfifo', paths.map(shell.locateNew, shell))
  },
}
