import { defineConfig } from 'vitest/config'

export default defineConfig({
  test: {
    root: import.meta.dirname,
    setupFiles: ['support/isolate.ts'],
    testTimeout: 60_000,
    expect: { poll: { timeout: 20_000, interval: 5 } },
    // Load the built package as the runtime does for a user, not through Vite.
    server: { deps: { external: [/\/dist\/[^/]+\.m?js$/] } },
  },
})
