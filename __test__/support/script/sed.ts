// The edits of lines that set-up scripts make: sed's s, d, i and a.
import { unescape, unknown } from './text'

const EDIT = /^(?:(\d+)(?:,(\d+))?|(\$)|\/([^/]+)\/)?(?:(d)|([ia]) (.*)|s([/|])(.*?)\8(.*?)\8)$/s

/** Only the patterns that mean the same to sed and to JavaScript are taken. */
const patternOf = (source) =>
  /[(){}+?|]/.test(source) ? unknown(`the pattern ${source}`) : new RegExp(source)

function editOf(source) {
  const [, first, last = first, isLast, matching, deletes, adds, added, , from, to] =
    EDIT.exec(source) ?? unknown(`the edit ${source}`)
  const [selector, replaced] = [matching, from].map((pattern) => pattern && patternOf(pattern))
  const replacement = to && unescape(to).replace(/[$&]/g, '$$$&')
  return (line, number, count) => {
    if (first && (number < first || number > last)) return
    if ((isLast && number < count) || selector?.test(line.text) === false) return
    if (deletes) line.isDeleted = true
    else if (adds) line[adds === 'i' ? 'before' : 'after'] += `${added}\n`
    else line.text = line.text.replace(replaced, replacement)
  }
}

export function sed(program, lines) {
  const edits = program.split(/; */).map(editOf)
  const edited = lines.map((whole, at) => {
    const ending = whole.endsWith('\n') ? '\n' : ''
    const line = { before: '', text: ending ? whole.slice(0, -1) : whole, after: '', isDeleted: false }
    for (const edit of edits) if (!line.isDeleted) edit(line, at + 1, lines.length)
    return line.before + (line.isDeleted ? '' : line.text + ending) + line.after
  })
  return edited.join('')
}
