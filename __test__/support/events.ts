import { onTestFinished } from 'vitest'

const NAMES = ['branchUpdated', 'headUpdated', 'indexUpdated', 'rescan', 'degraded', 'error']

/** Collects the arguments of each event by name, and closes the watcher after the test. */
export function record(watcher, extra = []) {
  onTestFinished(() => watcher.close())
  const seen = Object.fromEntries([...NAMES, ...extra].map((name) => [name, []]))
  for (const name of Object.keys(seen)) watcher.on(name, (argument) => seen[name].push(argument))
  return seen
}
