import { parseArgs, type ParseArgsConfig } from 'node:util'

export class UsageError extends Error {}

type Options = NonNullable<ParseArgsConfig['options']>
type Values<T extends Options> = ReturnType<
  typeof parseArgs<{ options: T; allowPositionals: true }>
>['values']

/** Parses a command's flags and its one optional directory. */
export function parseCommand<T extends Options>(
  args: string[],
  options: T,
): { flags: Values<T>; dir: string } {
  let parsed
  try {
    parsed = parseArgs({ args, options, allowPositionals: true })
  } catch (error) {
    throw new UsageError((error as Error).message)
  }
  if (parsed.positionals.length > 1) throw new UsageError('Name one directory at most.')
  return { flags: parsed.values, dir: parsed.positionals[0] ?? '.' }
}

export function choose<T>(
  flag: string,
  value: string | undefined,
  choices: Record<string, T>,
): T | undefined {
  if (value === undefined) return undefined
  if (Object.hasOwn(choices, value)) return choices[value]
  throw new UsageError(`${flag} takes ${Object.keys(choices).join(', ')}, not '${value}'.`)
}
