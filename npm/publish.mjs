// node npm/publish.mjs DIR TAG: publishes the tarballs that stage.mjs put in DIR. It can be run again after a failure.
import { createHash } from 'node:crypto'
import { existsSync, readFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { releasePackages } from './packages.mjs'
import { fail, npm } from './tools.mjs'

/** @typedef {import('./packages.mjs').Package} Package */

const WAIT_MINUTES = 40

const [dir, tag] = process.argv.slice(2)
if (!dir || !tag) fail('Usage: node npm/publish.mjs DIR TAG')

const { platforms, main } = releasePackages(dir)
if (tag !== `v${main.version}`) fail(`The tag is ${tag}, but package.json has version ${main.version}.`)
for (const { tarball } of [...platforms, main]) if (!existsSync(tarball)) fail(`${tarball} is missing.`)

const registry = npm(['config', 'get', 'registry'], { capture: true }).trim().replace(/\/$/, '')

/**
 * Whether an installer can get this package. Exits if it would get other content under this version.
 * The question goes over HTTP, since the JSON of `npm view` differs between versions of npm.
 * @param {Package} pkg
 */
async function isServed({ name, version, tarball }) {
  const response = await fetch(`${registry}/${name.replace('/', '%2f')}`, {
    // A kept connection would go stale while `npm publish` blocks this process.
    headers: { accept: 'application/vnd.npm.install-v1+json', connection: 'close' },
    signal: AbortSignal.timeout(60_000),
  })
  const body = await response.text()
  if (response.status === 404) return false
  if (!response.ok) fail(`The registry answered ${response.status} when asked for ${name}. Run this again.`)
  const published = JSON.parse(body).versions?.[version]
  if (!published) return false
  const integrity = `sha512-${createHash('sha512').update(readFileSync(tarball)).digest('base64')}`
  if (published.dist.integrity !== integrity) {
    fail(
      `${name}@${version} is published with other content. Use the first attempt's tarballs, or release a new version.`,
    )
  }
  return true
}

/** @param {Package} pkg */
function publish({ version, tarball }) {
  // A stable version names no tag, because only then does npm refuse to move `latest` to an older version.
  const distTag = /^[\d.]+-/.test(version) ? ['--tag=next'] : []
  // npm asks for a second factor only on a terminal.
  npm(['publish', tarball, '--access=public', ...distTag], { interactive: true })
}

/**
 * npm scans a new version for some minutes before it serves it.
 * @param {Package[]} packages
 */
async function waitUntilServed(packages) {
  const deadline = Date.now() + WAIT_MINUTES * 60_000
  for (const pkg of packages) {
    for (let pause = 250; !(await isServed(pkg)); pause = Math.min(pause * 2, 30_000)) {
      if (Date.now() > deadline) {
        fail(
          `${pkg.name}@${pkg.version} is not served after ${WAIT_MINUTES} minutes. Run this again when it is.`,
        )
      }
      console.log(`Waiting for the registry to serve ${pkg.name}@${pkg.version}.`)
      await sleep(pause)
    }
  }
}

// Every package is compared before any is published, so that one version never mixes two builds.
const pending = new Set()
for (const pkg of [...platforms, main]) {
  if (await isServed(pkg)) console.log(`${pkg.name}@${pkg.version} is already published.`)
  else pending.add(pkg)
}

for (const pkg of platforms) if (pending.has(pkg)) publish(pkg)
// An installer silently skips an optional dependency that it cannot get, which would leave users without an addon.
await waitUntilServed(platforms)
if (pending.has(main)) publish(main)
