import type * as api from '../../index.js'
import { checkedOptions, json, request, unwrap } from './call.js'
import { addon, type MatcherHandle } from './native.js'
import { FUNCTIONS } from './option-names.js'
import { decodeNow } from './reply.js'

const [folders, patterns, names] = decodeNow<[string[], string[], string[]]>(addon.defaultLists())

export const DEFAULT_IGNORED_FOLDERS: readonly string[] = Object.freeze(folders)
export const DEFAULT_IGNORED_PATTERNS: readonly string[] = Object.freeze(patterns)
export const DEFAULT_SNAPSHOT_IGNORED_NAMES: readonly string[] = Object.freeze(names)

/** Several times quicker than JSON, which is left with what needs its checks and its lone surrogates. */
function ignoresJoined(handle: MatcherHandle, paths: string[]): Buffer | undefined {
  if (!Array.isArray(paths) || !paths.every((path) => typeof path === 'string')) return undefined
  const joined = paths.join('\0')
  const verdicts = joined.isWellFormed() ? unwrap(handle.ignoresJoined(Buffer.from(joined))) : undefined
  return verdicts?.length === paths.length ? verdicts : undefined
}

/** Closures, so that `matcher.ignores` can be passed as a callback. */
export function matcherOf(handle: MatcherHandle): api.IgnoreMatcher {
  return {
    ignores: (path) => unwrap(handle.ignores(json({ path }))),
    filter(paths) {
      const ignored = ignoresJoined(handle, paths) ?? unwrap(handle.ignoresEach(json({ paths })))
      return paths.filter((_, at) => !ignored[at])
    },
    explain: (path) => decodeNow<api.IgnoreRule | null>(unwrap(handle.explain(json({ path })))) ?? undefined,
  }
}

export const createIgnoreMatcher: typeof api.createIgnoreMatcher = (options) =>
  matcherOf(
    unwrap(addon.createIgnoreMatcher(request({}, checkedOptions(FUNCTIONS.createIgnoreMatcher, options)))),
  )

export function checkIgnore(options?: { ignore?: api.IgnoreOptions }): void {
  checkedOptions(FUNCTIONS.createIgnoreMatcher, options?.ignore, '`ignore`')
}
