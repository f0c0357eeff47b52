// Turns a word of a script into arguments: braces, substitutions and globs.
import { existsSync, readdirSync, statSync } from 'node:fs'
import { unknown } from './text'

// Until the globs are matched, a backslash marks each character that is not to act as a wildcard.
const protect = (text) => text.replace(/[\\*?[\]]/g, '\\$&')
const literal = (pattern) => pattern.replace(/\\(.)/g, '$1')
const isGlob = (pattern) => /[*?]|\[.+\]/.test(pattern.replace(/\\./g, '_'))

/** `outputOf` runs the script of a `$(...)`. */
export function expand(word, shell, outputOf) {
  const at = word.findIndex(({ choices }) => choices)
  if (at >= 0) return word[at].choices.flatMap((text) => expand(word.with(at, { text }), shell, outputOf))

  const fields = [undefined]
  const append = (pattern) => fields.push((fields.pop() ?? '') + pattern)
  for (const { text, variable, script, isQuoted } of word) {
    const value = text ?? (script ? outputOf(script).replace(/\n+$/, '') : shell.variable(variable))
    if (value === undefined) unknown(`the variable $${variable}`)
    if (isQuoted) append(protect(value))
    else if (text !== undefined) append(text)
    else {
      for (const [index, piece] of value.split(/[ \t\n]+/).entries()) {
        if (index > 0) fields.push(undefined)
        if (piece) append(protect(piece))
      }
    }
  }
  return fields.filter((field) => field !== undefined).flatMap((field) => matches(field, shell))
}

/** The paths that match, in byte order, or else the pattern itself. */
function matches(pattern, shell) {
  if (!isGlob(pattern)) return [literal(pattern)]
  let paths = ['']
  for (const segment of pattern.split('/')) {
    const names = (folder) =>
      isGlob(segment) ? namesIn(shell.locate(`${folder}.`), segment) : [literal(segment)]
    paths = paths.flatMap((folder) => names(folder).map((name) => `${folder}${name}/`))
  }
  paths = paths.map((path) => path.slice(0, -1))
  if (!isGlob(pattern.split('/').at(-1))) paths = paths.filter((path) => existsSync(shell.locate(path)))
  return paths.length > 0 ? paths.toSorted() : [literal(pattern)]
}

function namesIn(folder, segment) {
  if (!existsSync(folder) || !statSync(folder).isDirectory()) return []
  const source = segment.replace(/\\.|\[[\w-]+\]|\W/g, (piece) =>
    piece.length > 1 ? piece : ({ '*': '.*', '?': '.' }[piece] ?? `\\${piece}`),
  )
  const pattern = new RegExp(`^${segment.startsWith('.') ? '' : '(?!\\.)'}${source}$`, 's')
  return readdirSync(folder, 'latin1').filter((name) => pattern.test(name))
}
