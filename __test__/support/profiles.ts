// The kinds of repository and index that the models run in.
import { START } from './model'
import { Repo, withSubmodule } from './repo'

export const set = (...settings) => settings.map((setting) => `git config ${setting}`).join('; ')

/** Intent-to-add, assume-unchanged, skip-worktree and conflicts come up in every one of these. */
export const PROFILES = [
  { name: 'a submodule', hasSubmodule: true },
  { name: 'core.ignoreCase', before: set('core.ignoreCase true'), mixesCase: true },
  {
    name: 'line-ending conversion',
    before: set('core.autocrlf true', 'core.safecrlf false'),
    isInShortRun: true,
  },
  {
    name: 'a clean filter',
    need: 'gitShell',
    before: `${set('--global filter.upper.clean "tr a-z A-Z"')}; echo '*.txt filter=upper' > .gitattributes`,
  },
  { name: 'a split index', before: set('core.splitIndex true', 'splitIndex.maxPercentChange 60') },
  { name: 'a sparse index', after: 'git sparse-checkout set --sparse-index a', isSparse: true },
  { name: 'a version 4 index', before: set('index.version 4', 'index.skipHash true') },
  { name: 'SHA-256', init: '--object-format=sha256' },
  { name: 'racy timestamps', before: set('core.trustCtime false'), freezesTime: true },
  {
    name: 'the settings of Windows',
    before: set('core.ignoreCase true', 'core.autocrlf input', 'core.fileMode false', 'core.symlinks false'),
    mixesCase: true,
    isInShortRun: true,
  },
]

export function makeRepo({ seed, hasSubmodule, init, before = '', after = '' }) {
  // An upstream costs every one-shot read a process, so most seeds go without.
  const upstream = seed % 7 === 0 ? '' : 'git branch --unset-upstream'
  const script = [before, START, upstream, after].join('\n')
  return hasSubmodule ? withSubmodule(script) : Repo.make(script, { init })
}
