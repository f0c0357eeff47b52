import { availableParallelism } from 'node:os'
import { defineConfig } from 'vitest/config'
import { BaseSequencer } from 'vitest/node'

const isExhaustive = ({ moduleId }) => /-(model|crash)\.test\.ts$/.test(moduleId)

/** Vitest starts with the largest files, but the longest suites are small ones, which would then end alone. */
class ExhaustiveFirst extends BaseSequencer {
  async sort(files) {
    return (await super.sort(files)).toSorted((left, right) => isExhaustive(right) - isExhaustive(left))
  }
}

export default defineConfig({
  test: {
    root: import.meta.dirname,
    setupFiles: ['support/isolate.ts'],
    sequence: { sequencer: ExhaustiveFirst },
    // The default leaves one core idle, and the suites spend much of their time waiting for git.
    maxWorkers: availableParallelism(),
    // Each start of git costs far more on Windows.
    testTimeout: process.platform === 'win32' ? 240_000 : 60_000,
    expect: { poll: { timeout: 20_000, interval: 5 } },
    // Load the built package as the runtime does for a user, not through Vite.
    server: { deps: { external: [/\/dist\/[^/]+\.m?js$/] } },
  },
})
