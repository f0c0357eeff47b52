import type * as api from '../../index.js'

type Extras =
  | 'readOnly'
  | 'dir'
  | 'label'
  | 'patch'
  | 'to'
  | 'stdin'
  | 'minAgeMs'
  | 'dryRun'
  | 'z'
  | 'branch'
  | 'quotePath'
  | 'gitkeel:gitDefaults'
type Options = api.OpenOptions & api.RunOptions & api.SnapshotOptions & api.IgnoreOptions & api.WatchOptions

/**
 * Every option of any call, so that one object can serve several calls. Any other name is a mistake,
 * and a costly one to ignore: `timeout` for `timeoutMs`, or `trust` for `trusted`.
 */
export const OPTION_NAMES: Record<keyof Options | keyof api.StatusOptions | Extras, true> = {
  branch: true,
  cwd: true,
  defaults: true,
  details: true,
  dir: true,
  dryRun: true,
  env: true,
  folders: true,
  forceInclude: true,
  'gitkeel:gitDefaults': true,
  fresh: true,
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
  minAgeMs: true,
  patch: true,
  paths: true,
  patterns: true,
  pollMs: true,
  quotePath: true,
  readOnly: true,
  renames: true,
  signal: true,
  stdin: true,
  timeoutMs: true,
  to: true,
  trusted: true,
  untracked: true,
  whitelist: true,
  worktree: true,
  z: true,
}
