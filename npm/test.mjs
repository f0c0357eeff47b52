// Runs the Rust tests and the suites on Node and on Bun side by side, since each of them often waits.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { availableParallelism } from 'node:os'
import { root } from './tools.mjs'

// These suites test what lies between the runtime and the addon. The others test the same Rust on either runtime, so
// only `.ci/run` repeats them on Bun.
const ON_BUN = ['host/', 'processes/', 'watching/', 'platforms/', 'cli/']

/**
 * @param {string} script one of package.json
 * @param {{ args?: string[], isLive?: boolean }} [options] Output that is not live is returned.
 */
async function run(script, { args = [], isLive = false } = {}) {
  const child = spawn('npm', ['run', script, '--', ...args], {
    cwd: root,
    stdio: isLive ? 'inherit' : ['ignore', 'pipe', 'pipe'],
    shell: process.platform === 'win32',
  })
  /** @type {Buffer[]} */
  const output = []
  for (const stream of [child.stdout, child.stderr]) stream?.on('data', (chunk) => output.push(chunk))
  const [status] = await once(child, 'close')
  return { script, hasPassed: status === 0, output: Buffer.concat(output) }
}

const results = await Promise.all([
  // Node has the most to run, so it gets twice the workers.
  run('test:node', { args: [`--maxWorkers=${2 * availableParallelism()}`], isLive: true }),
  run('test:bun', { args: ON_BUN }),
  run('test:rust'),
])
const failed = results.filter(({ hasPassed }) => !hasPassed)
// A failure comes last, where the end of a log shows it.
for (const { output } of [...results.filter(({ hasPassed }) => hasPassed), ...failed])
  process.stdout.write(output)
for (const { script } of failed) console.error(`Failed: npm run ${script}`)
process.exitCode = failed.length > 0 ? 1 : 0
