// Counts the gits that a call starts, from git's own trace.
import { readFileSync, writeFileSync } from 'node:fs'

/** @param {import('./fixture.mjs').Fixture} fixture */
export function gitCounter(fixture) {
  const trace = `${fixture.dir}-started`
  return {
    /** The options under which a repository or a project is counted. */
    options: { env: { GIT_TRACE2_EVENT: trace } },
    /** @param {() => unknown} call */
    async count(call) {
      writeFileSync(trace, '')
      await call()
      // A git that another git has started has that one's id in its own.
      return readFileSync(trace, 'utf8').match(/"event":"start","sid":"[^"/]*"/g)?.length ?? 0
    },
  }
}

/**
 * @param {string} name
 * @param {number} gits
 */
export const gitsRow = (name, gits) => console.log(`| ${name} | ${gits} gits | | | | |`)
