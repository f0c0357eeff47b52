import { execFileSync } from 'node:child_process'
import { captureSnapshot } from 'gitkeel'
import { Fixture } from './fixture.mjs'
import { compare, rounded, timed } from './measure.mjs'

/**
 * @param {string} dir
 * @returns {number} by how many MB one capture raises the peak memory of a new process
 */
function peakMemory(dir) {
  const measure = `const { captureSnapshot } = require('gitkeel'), samples = [process.memoryUsage.rss()]
    setInterval(() => samples.push(process.memoryUsage.rss()), 1).unref()
    captureSnapshot(process.argv[1]).then(() => console.log(String(Math.max(...samples) - samples[0])))`
  return (
    Number(execFileSync(process.execPath, ['-e', measure, dir], { cwd: new URL('..', import.meta.url) })) /
    1e6
  )
}

/** @param {number} count */
export async function snapshots(count) {
  const fixture = await Fixture.generate(16)
  fixture.populate('generated', count, { empty: true })
  const label = `\`captureSnapshot\`, ${count.toLocaleString('en')} untracked files`
  const peers = {
    '`git status -uall`': timed(() => fixture.shell('status', '--porcelain=v2', '-z', '-uall')),
  }
  const rounds = count > 100_000 ? 5 : 15
  await compare(
    label,
    timed(() => captureSnapshot(fixture.dir)),
    peers,
    { rounds },
  )
  await compare(
    `${label}, all kept`,
    timed(() => captureSnapshot(fixture.dir, { maxFiles: Infinity })),
    peers,
    { rounds: 5, warmUps: 0 },
  )
  console.log(`| ${label}, peak memory added | ${rounded(peakMemory(fixture.dir))} MB | | | | |`)
}
