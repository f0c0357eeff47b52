import type * as api from '../../index.js'

type KeysOf<T> = T extends object ? keyof T : never
type Last<F> = F extends (...args: infer All) => unknown
  ? Required<All> extends [...unknown[], infer Final]
    ? Final
    : never
  : never
/** The keys of the last parameter of each function in `T`, where that is an object of options. */
type OptionsIn<T> = { [Name in keyof T]: KeysOf<Exclude<Last<T[Name]>, Function | unknown[]>> }[keyof T]
type Name =
  | OptionsIn<typeof api>
  | OptionsIn<api.Repository>
  | OptionsIn<api.CheckpointStore>
  | OptionsIn<api.Project>
  | OptionsIn<api.Task>

/**
 * Every option of any call, so that one object can serve several calls. Any other name is a mistake,
 * and a costly one to ignore: `timeout` for `timeoutMs`, or `trust` for `trusted`.
 */
export const OPTION_NAMES: Record<Name | 'gitkeel:gitDefaults', true> = {
  base: true,
  body: true,
  branch: true,
  checkedOut: true,
  cwd: true,
  defaults: true,
  details: true,
  dir: true,
  discard: true,
  draft: true,
  dryRun: true,
  env: true,
  escalateMs: true,
  exclude: true,
  folders: true,
  forceInclude: true,
  fresh: true,
  'gitkeel:gitDefaults': true,
  gitPath: true,
  graceMs: true,
  ignore: true,
  ignored: true,
  ignoredNames: true,
  ignoreSubmodules: true,
  input: true,
  label: true,
  largeDirectoryFiles: true,
  largeFileBytes: true,
  limit: true,
  lineCounts: true,
  maxBytes: true,
  maxFiles: true,
  maxOutputBytes: true,
  message: true,
  minAgeMs: true,
  onReminder: true,
  patch: true,
  paths: true,
  patterns: true,
  pollMs: true,
  push: true,
  quotePath: true,
  readOnly: true,
  remindMs: true,
  renames: true,
  signal: true,
  stdin: true,
  strategy: true,
  timeoutMs: true,
  title: true,
  to: true,
  trusted: true,
  untracked: true,
  verify: true,
  whitelist: true,
  worktree: true,
  z: true,
}
