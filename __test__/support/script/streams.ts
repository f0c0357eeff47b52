// The commands of set-up scripts that print or filter text.
import { randomBytes } from 'node:crypto'
import { readFileSync, writeFileSync } from 'node:fs'
import { sed } from './sed'
import { asLines, linesOf, sizeOf, unescape, unknown, withOptions } from './text'

const DEVICES = { '/dev/zero': (size) => Buffer.alloc(size), '/dev/urandom': (size) => randomBytes(size) }

const contentOf = (paths, shell, input) =>
  paths.length > 0 ? paths.map((path) => readFileSync(shell.locate(path), 'latin1')).join('') : input

export const STREAM_COMMANDS = {
  echo: (args) => `${withOptions('', args)[1].join(' ')}\n`,
  printf([format, ...values]) {
    if (/%(?!s)/.test(format)) unknown(`the format ${format}`)
    const once = () => unescape(format).replaceAll('%s', () => values.shift() ?? '')
    let output = once()
    while (values.length > 0 && format.includes('%s')) output += once()
    return output
  },
  seq(args) {
    const [{ w, f: format = '%g' }, bounds] = withOptions('wf:', args)
    const [last, first = 1, step] = bounds.map(Number).toReversed()
    if (step !== undefined) unknown('seq with a step')
    const [, before, digits, after] =
      /^([^%]*)%(0\d+)?g([^%]*)$/.exec(format) ?? unknown(`the format ${format}`)
    const width = w ? String(last).length : Number(digits ?? 0)
    const line = (_, at) => before + String(first + at).padStart(width, '0') + after
    return asLines(Array.from({ length: last - first + 1 }, line))
  },
  cat: (args, shell, input) => contentOf(withOptions('', args)[1], shell, input),
  head(args, shell, input) {
    const [{ c: size = unknown('head without -c') }, paths] = withOptions('c:', args)
    const device = DEVICES[paths[0]]
    return device?.(sizeOf(size)).toString('latin1') ?? contentOf(paths, shell, input).slice(0, sizeOf(size))
  },
  tee(args, shell, input) {
    const [{ a }, paths] = withOptions('a', args)
    for (const path of paths)
      writeFileSync(shell.locateNew(path), input, { encoding: 'latin1', flag: a ? 'a' : 'w' })
    return input
  },
  sed(args, shell, input) {
    const [{ i: isInPlace }, [program, ...paths]] = withOptions('i', args)
    const edited = (sources) => sed(program, linesOf(contentOf(sources, shell, input)))
    if (!isInPlace) return edited(paths)
    for (const path of paths) writeFileSync(shell.locate(path), edited([path]), 'latin1')
  },
}
