// Parses the part of the shell's notation that set-up scripts use.
import { unescape, unknown } from './text'

const BLANKS = /(?:[ \t]|#[^\n]*)*/y
const SEPARATORS = /(?:[ \t\n;]|#[^\n]*)*/y
const BRACES = /\{(?:(\d+)\.\.(\d+)|([\w./-]+(?:,[\w./-]+)+))\}/y

/**
 * A script is a list of steps. A step is a list of pipelines, of which each runs if the one before has failed. A
 * pipeline is a list of commands, and a word is a list of parts.
 */
export function parse(source) {
  let at = 0
  const take = (pattern) => {
    pattern.lastIndex = at
    const match = pattern.exec(source)
    if (match) at = pattern.lastIndex
    return match
  }
  const token = (pattern) => (take(BLANKS), take(pattern))
  const refuse = () => unknown(`the syntax at ${JSON.stringify(source.slice(at, at + 20))}`)

  function steps(end) {
    const list = []
    while ((take(SEPARATORS), !take(end))) {
      list.push(separated(/\|\|/y, () => separated(/\|(?!\|)/y, command)))
      if (!token(/(?=[;\n)]|$)/y)) refuse()
    }
    return list
  }

  function separated(separator, item) {
    const items = [item()]
    while (token(separator)) items.push(item())
    return items
  }

  function command() {
    const node = compound() ?? { words: [] }
    while (true) {
      if (token(/(?=\d[<>])/y)) refuse()
      const operator = take(/>>|[<>]/y)?.[0]
      if (operator === '<') node.input = word() ?? refuse()
      else if (operator) node.output = { path: word() ?? refuse(), flags: operator === '>' ? 'w' : 'a' }
      else {
        const next = node.words && word()
        if (!next) return node.words?.length === 0 ? refuse() : node
        node.words.push(next)
      }
    }
  }

  function compound() {
    if (token(/\(/y)) return { body: steps(/\)/y), isSubshell: true }
    if (take(/\{\s/y)) return { body: steps(/\}/y) }
    const [, variable] = take(/for (\w+) in /y) ?? []
    if (!variable) return undefined
    const values = []
    while (!token(/[;\n]\s*do\s/y)) values.push(word() ?? refuse())
    return { variable, values, body: steps(/done\b/y) }
  }

  function word() {
    const [, name] = token(/(\w+=)?~(?=[/\s;)]|$)/y) ?? [undefined, null]
    const parts = name === null ? [] : [{ text: name ?? '' }, { variable: 'HOME', isQuoted: true }]
    for (let part; (part = unquotedPart());) parts.push(...part)
    return parts.length > 0 ? parts : undefined
  }

  function unquotedPart() {
    let match
    if ((match = take(/'([^']*)'|\\([^\n])/y))) return [{ text: match[1] ?? match[2], isQuoted: true }]
    if ((match = take(/\$'((?:[^'\\]|\\.)*)'/y))) return [{ text: unescape(match[1]), isQuoted: true }]
    if (take(/"/y)) return quotedParts()
    if ((match = take(BRACES))) return [{ choices: match[3]?.split(',') ?? range(+match[1], +match[2]) }]
    if ((match = take(/[^ \t\n;&|<>()'"`\\${]+|\{(?=\w*\})/y))) return [{ text: match[0] }]
    return source[at] === '$' ? [substitution()] : undefined
  }

  function quotedParts() {
    const parts = [{ text: '' }]
    while (!take(/"/y)) {
      const match = take(/\\(["$\\`])|[^"$\\`]+|\\/y)
      parts.push(match ? { text: match[1] ?? match[0] } : substitution())
    }
    return parts.map((part) => ({ ...part, isQuoted: true }))
  }

  function substitution() {
    if (take(/\$\((?!\()/y)) return { script: steps(/\)/y) }
    return { variable: take(/\$([A-Za-z_]\w*)/y)?.[1] ?? refuse() }
  }

  return steps(/$/y)
}

const range = (first, last) => Array.from({ length: last - first + 1 }, (_, at) => String(first + at))
