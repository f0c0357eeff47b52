import type * as api from '../../index.js'
import { json, request, unwrap } from './call.js'
import { addon, type MatcherHandle } from './native.js'
import { decodeNow } from './reply.js'

type Explanation = ReturnType<api.IgnoreMatcher['explain']>

const [folders, patterns, names] = decodeNow<[string[], string[], string[]]>(addon.defaultLists())

export const DEFAULT_IGNORED_FOLDERS: readonly string[] = Object.freeze(folders)
export const DEFAULT_IGNORED_PATTERNS: readonly string[] = Object.freeze(patterns)
export const DEFAULT_SNAPSHOT_IGNORED_NAMES: readonly string[] = Object.freeze(names)

/** Closures, so that `matcher.ignores` can be passed as a callback. */
export function matcherOf(handle: MatcherHandle): api.IgnoreMatcher {
  return {
    ignores: (path) => unwrap(handle.ignores(json({ path }))),
    filter(paths) {
      const ignored = unwrap(handle.ignoresEach(json({ paths })))
      return paths.filter((_, at) => !ignored[at])
    },
    explain: (path) => decodeNow<Explanation | null>(unwrap(handle.explain(json({ path })))) ?? undefined,
  }
}

export const createIgnoreMatcher: typeof api.createIgnoreMatcher = (options) =>
  matcherOf(unwrap(addon.createIgnoreMatcher(request({}, options))))
