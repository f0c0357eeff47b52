// npm run soak -- [MINUTES]: a watched repository under constant change. Run it with bun for that runtime. Linux only.
import assert from 'node:assert/strict'
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { Worker } from 'node:worker_threads'
import { formatPorcelainV1, open } from 'gitkeel'
import { Fixture } from './fixture.mjs'

const CALLERS = 100
const QUARTERS = 4
const quarterMs = (Number(process.argv[2] ?? 10) * 60_000) / QUARTERS

const fixture = await Fixture.generate(2000)
const temporary = `${fixture.dir}-tmp`
mkdirSync(temporary)
process.env.TMPDIR = temporary
fixture.git('branch', 'other')
const repository = await open(fixture.dir)
const watcher = await repository.watch({ worktree: true })
const store = await repository.checkpoints({ maxBytes: 2_000_000 })
watcher.on('statusUpdated', () => {}).on('error', assert.ifError)
const counts = { changes: 0, calls: 0, aborts: 0, workers: 0 }

/** @type {<T>(items: T[]) => T} */
const pick = (items) => items[Math.floor(Math.random() * items.length)] ?? assert.fail()
const edit = () =>
  writeFileSync(
    join(fixture.dir, pick([pick(fixture.files), `new-${pick([1, 2, 3])}`])),
    `${counts.changes % 50}\n`,
  )

/** The user's git fails, and the soak with it, if it ever meets a lock. */
const CHANGES = [
  ...Array(12).fill(edit),
  () => rmSync(join(fixture.dir, pick(fixture.files)), { force: true }),
  () => fixture.shell('add', '-A'),
  () => fixture.shell('commit', '-qam', 'soak', '--allow-empty'),
  () => fixture.shell('switch', '-qf', pick(['main', 'other'])),
  () => counts.changes % 10 === 0 && fixture.shell('gc', '-q'),
  async () => {
    const [before, { id }] = [await fixture.shell('diff', 'HEAD'), await store.create()]
    edit()
    await store.restore(id)
    assert.equal(await fixture.shell('diff', 'HEAD'), before)
  },
]

async function changeAndCompare() {
  await pick(CHANGES)()
  const ours = formatPorcelainV1(await repository.status()).toString()
  assert.equal(ours, await fixture.shell('--no-optional-locks', 'status', '--porcelain', '-uall'))
  counts.changes++
}

/** @type {((options: import('gitkeel').CallOptions) => Promise<unknown>)[]} */
const READS = [
  (options) => repository.status(options),
  (options) => repository.hasChanges(options),
  (options) => repository.captureSnapshot(options),
  (options) => repository.head(options),
  (options) => repository.status({ ...options, fresh: true }),
  (options) => store.list(options),
]

async function read() {
  const signal = Math.random() < 0.3 ? AbortSignal.timeout(pick([0, 2, 10])) : undefined
  await pick(READS)({ signal, timeoutMs: 60_000 }).catch((error) => {
    if (error !== signal?.reason) throw error
    counts.aborts++
  })
  counts.calls++
  await sleep(Math.random() * 500)
}

async function terminateAWorker() {
  const source = `require(${JSON.stringify(fileURLToPath(new URL('../dist/index.js', import.meta.url)))}).open(${JSON.stringify(fixture.dir)}).then(async (repo) => {
    await repo.watch({ worktree: true })
    for (;;) await repo.status({ fresh: true })
  })`
  const worker = new Worker(source, { eval: true }).on('error', assert.ifError)
  await sleep(Math.random() * 1000)
  await worker.terminate()
  counts.workers++
}

function footprint() {
  const descriptors = readdirSync('/proc/self/fdinfo').map((fd) => {
    try {
      return readFileSync(`/proc/self/fdinfo/${fd}`, 'utf8')
    } catch {
      // The listing's own descriptor.
      return ''
    }
  })
  return {
    megabytes: Math.round(process.memoryUsage.rss() / 1e6),
    descriptors: descriptors.length,
    watches: descriptors.join('').split('inotify wd').length - 1,
    threads: readdirSync('/proc/self/task').length,
    temporaryFiles: readdirSync(temporary, { recursive: true }).length,
  }
}

const rows = []
for (let quarter = 0; quarter < QUARTERS; quarter++) {
  const end = performance.now() + quarterMs
  /** @param {() => Promise<void>} step */
  const repeat = async (step) => {
    while (performance.now() < end) await step()
  }
  await Promise.all([changeAndCompare, terminateAWorker, ...Array(CALLERS).fill(read)].map(repeat))
  // Idle threads end after two seconds.
  await sleep(3000)
  rows.push({ ...counts, ...footprint() })
}
console.table(rows)
await repository.close()
assert.deepEqual(readdirSync(temporary), [])
