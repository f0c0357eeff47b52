// Runs the Rust tests and the suites on Node and on Bun side by side, since each of them often waits.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync, statfsSync } from 'node:fs'
import { availableParallelism } from 'node:os'
import { root } from './tools.mjs'

// These suites test what lies between the runtime and the addon. The others test the same Rust on either runtime, so
// only `.ci/run` repeats them on the second one.
const ON_BOTH = [
  'host/host',
  'host/open',
  'host/example',
  'processes/spawn',
  'watching/watch-folder',
  'platforms/',
]

// On Linux, Node forks itself for each child, which more than doubles the cost of every git that a test starts.
const [FIRST, SECOND] = process.platform === 'linux' ? ['test:bun', 'test:node'] : ['test:node', 'test:bun']

const SUMMARY_LINES = 7

const MEMORY_FOLDER = '/dev/shm'
const NEEDED_BYTES = 4 * 2 ** 30

/** A container's is often small, or may hold no programs. */
function canWorkInMemory() {
  if (process.platform !== 'linux') return false
  const mount = readFileSync('/proc/mounts', 'utf8')
    .split('\n')
    .findLast((line) => line.includes(` ${MEMORY_FOLDER} `))
  if (!mount || mount.includes('noexec')) return false
  const { bavail, bsize } = statfsSync(MEMORY_FOLDER)
  return bavail * bsize >= NEEDED_BYTES
}

// The suites make thousands of repositories, which is quicker in memory. `.ci/portability` runs them on disk.
if (!process.env.TMPDIR && canWorkInMemory()) process.env.TMPDIR = MEMORY_FOLDER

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
  return { script, hasPassed: status === 0, output: String(Buffer.concat(output)) }
}

const results = await Promise.all([
  // The first runtime has the most to run, so it gets twice the workers.
  run(FIRST, { args: [`--maxWorkers=${2 * availableParallelism()}`], isLive: true }),
  run(SECOND, { args: ON_BOTH }),
  run('test:rust'),
])
const failed = results.filter(({ hasPassed }) => !hasPassed)
// What has passed is kept short, so that the end of a log shows every failure.
for (const { script, output } of results.filter((result) => result.hasPassed && result.output))
  console.log([`> npm run ${script}`, ...output.split('\n').slice(-SUMMARY_LINES)].join('\n'))
for (const { script, output } of failed) console.error(`${output}Failed: npm run ${script}`)
process.exitCode = failed.length > 0 ? 1 : 0
