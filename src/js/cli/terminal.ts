const COLOURS = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 }

export type Colour = keyof typeof COLOURS

export function paint(colour: Colour, text: string): string {
  return process.stdout.isTTY && process.stdout.hasColors() ? `\x1b[${COLOURS[colour]}m${text}\x1b[0m` : text
}

/** Controls, characters that reorder text, and bytes that are not UTF-8. */
const UNPRINTABLE = /[\p{Cc}\p{Cs}\p{Bidi_Control}]/gu

function escape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`
}

/** Escapes what a terminal would act on or could not show. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, escape)
}

/** One line, with the same meaning as JSON.stringify's, which lets some controls through. */
export function printJson(value: unknown): void {
  process.stdout.write(`${printable(JSON.stringify(value))}\n`)
}
