import assert from 'node:assert/strict'
import * as childProcess from 'node:child_process'
import { promisify } from 'node:util'
import { execa } from 'execa'
import { run, spawn } from 'gitkeel'
import { inLargeHost } from './event-loop.mjs'
import { compare, rounded, timed } from './measure.mjs'

const execFile = promisify(childProcess.execFile)

/**
 * @param {() => Promise<unknown>} start
 * @param {number} total
 * @param {number} atOnce
 */
async function repeat(start, total, atOnce) {
  const worker = async () => {
    while (total-- > 0) await start()
  }
  await Promise.all(Array.from({ length: atOnce }, worker))
}

/**
 * @param {string} host
 * @param {number} total
 */
async function starting(host, total) {
  for (const atOnce of [1, 8]) {
    /** @param {(program: string, args: string[]) => Promise<unknown>} start */
    const each = (start) => async () =>
      (await timed(() => repeat(() => start('true', []), total, atOnce))()) / total
    await compare(
      `Time per \`run\`, ${atOnce} at a time, ${host}`,
      each(run),
      { execFile: each(execFile), execa: each(execa) },
      { rounds: 5, warmUps: 1 },
    )
  }
}

/**
 * @param {(program: string, args: string[]) => Promise<{ stdout: NodeJS.ReadableStream }>} start
 * @param {number} bytes
 * @returns {Promise<number>} the most memory, in MB, that it added
 */
async function stream(start, bytes) {
  const before = process.memoryUsage.rss()
  let [received, peak] = [0, before]
  const sampler = setInterval(() => (peak = Math.max(peak, process.memoryUsage.rss())), 10)
  const { stdout } = await start('head', ['-c', String(bytes), '/dev/zero'])
  await new Promise((resolve) =>
    stdout.on('data', (chunk) => (received += chunk.length)).once('end', resolve),
  )
  clearInterval(sampler)
  assert.equal(received, bytes)
  return (peak - before) / 1e6
}

/** @param {string} host */
async function streaming(host) {
  const peers = {
    child_process: timed(() => stream(async (program, args) => childProcess.spawn(program, args), 1e9)),
    execa: timed(() =>
      stream(async (program, args) => ({ stdout: execa(program, args, { buffer: false }).stdout }), 1e9),
    ),
  }
  await compare(
    `Streaming 1 GB, ${host}`,
    timed(() => stream(spawn, 1e9)),
    peers,
    { rounds: 3, warmUps: 0 },
  )
}

async function memory() {
  const peaks = [await stream(spawn, 1e9), await stream(spawn, 4e9)]
  console.log(
    `| Peak memory added by streaming 1 GB, then 4 GB | ${peaks.map(rounded).join(', ')} MB | | | | |`,
  )

  let number = 0
  const stopped = () => {
    const options = [{}, { timeoutMs: number % 5 }, { signal: AbortSignal.timeout(number % 5) }][number++ % 3]
    return run('sh', ['-c', 'echo out; sleep 60 &'], options).catch(() => {})
  }
  const sizes = []
  for (let part = 0; part < 4; part++) {
    await repeat(stopped, 2500, 8)
    globalThis.gc?.()
    sizes.push(rounded(process.memoryUsage.rss() / 1e6))
  }
  console.log(`| Memory after each 2,500 runs with aborts and timeouts | ${sizes.join(', ')} MB | | | | |`)
}

export async function processes() {
  await starting('small host', 200)
  await memory()
  await streaming('small host')
  await inLargeHost(async () => {
    await starting('host of 1.4 GB', 16)
    await streaming('host of 1.4 GB')
  })
}
