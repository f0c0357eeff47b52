import { parseArgs, type ParseArgsConfig } from 'node:util'

export class UsageError extends Error {}

/** A person can press Ctrl-C. */
export const NO_LIMIT = { timeoutMs: Infinity }

type Options = NonNullable<ParseArgsConfig['options']>
type Values<T extends Options> = ReturnType<
  typeof parseArgs<{ options: T; allowPositionals: true }>
>['values']

/** Parses a command's flags, the operands that it needs, and one optional directory after them. */
export function parseCommand<T extends Options>(
  args: string[],
  options: T,
  needed: string[] = [],
): { flags: Values<T>; operands: string[]; dir: string } {
  let parsed
  try {
    parsed = parseArgs({ args, options, allowPositionals: true })
  } catch (error) {
    throw new UsageError((error as Error).message)
  }
  const { values, positionals } = parsed
  if (positionals.length < needed.length) throw new UsageError(`Name ${needed[positionals.length]}.`)
  if (positionals.length > needed.length + 1) throw new UsageError('Name one directory at most.')
  return {
    flags: values,
    operands: positionals.slice(0, needed.length),
    dir: positionals[needed.length] ?? '.',
  }
}

export type Command = (args: string[]) => Promise<void>

/** Runs the command that the first argument names. */
export function dispatch(commands: Record<string, Command>, [name, ...rest]: string[]): Promise<void> {
  const command = name !== undefined && Object.hasOwn(commands, name) && commands[name]
  if (command) return command(rest)
  const problem = name === undefined ? 'Name a command' : `Unknown command '${name}'. Name one of`
  throw new UsageError(`${problem}: ${Object.keys(commands).join(', ')}.`)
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
