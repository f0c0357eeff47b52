// What the parts of the runner share. Its strings hold one byte in each character, so that any byte can pass.

export const bytesOf = (text) => Buffer.from(text).toString('latin1')
export const textOf = (bytes) => Buffer.from(bytes, 'latin1').toString()
export const linesOf = (bytes) => bytes.match(/[^\n]*\n|[^\n]+/g) ?? []
export const asLines = (items) => items.map((item) => `${item}\n`).join('')

/** Refuses a script. The error has no `code`, so `||` does not catch it. */
export function unknown(what) {
  throw new Error(`Set-up scripts do not know ${what}. Write the step in JavaScript.`)
}

const ESCAPES = { n: '\n', r: '\r', t: '\t', e: '\x1b', 0: '\0', '\\': '\\' }

export const unescape = (text) =>
  text.replace(/\\(?:x([\da-f]{2})|(\d+|[^]))/g, (escape, hex, letter) =>
    hex ? String.fromCharCode(parseInt(hex, 16)) : (ESCAPES[letter] ?? unknown(`the escape ${escape}`)),
  )

/** Splits off the leading options. `known` lists their letters, with a colon after each that takes a value. */
export function withOptions(known, args) {
  const [options, operands] = [{}, [...args]]
  while (/^-./.test(operands[0] ?? '')) {
    for (const letter of operands.shift().slice(1)) {
      if (!known.includes(letter)) unknown(`the option -${letter}`)
      options[letter] = known.includes(`${letter}:`) ? operands.shift() : true
    }
  }
  return [options, operands]
}

export function sizeOf(text) {
  const [, count, unit] = /^(\d+)([kMG]?)$/.exec(text) ?? unknown(`the size ${text}`)
  return count * 1024 ** ['', 'k', 'M', 'G'].indexOf(unit)
}
