// Starts a private npm registry for a rehearsal. It has no uplinks, and ends with this process.
import assert from 'node:assert/strict'
import { fork } from 'node:child_process'
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { npm, root } from './tools.mjs'

/** Later versions need Node 22. */
const VERDACCIO = 'verdaccio@6.8.0'

/** Variables that could give npm or Bun another registry, a proxy or a credential. */
const OUTSIDE_SETTINGS = /^(npm_|bun_|github_|actions_|node_auth_token$)|_proxy$/i

/**
 * Each fault names the package that suffers it.
 * @typedef {object} Faults
 * @property {string} [refuseUpload]
 * @property {string} [failRead]
 * @property {string} [holdBack] is missing for a few reads after its upload, as while npm scans it
 *
 * @typedef {object} Registry
 * @property {string} url
 * @property {import('./tools.mjs').Env} env makes npm and Bun use this registry and no other
 * @property {(faults: Faults) => void} setFaults
 * @property {() => { name: string, held: string[] }[]} takeUploads those since the last call, each with the packages held back at the time
 */

/**
 * @param {string} dir
 * @returns {Promise<number>} the port
 */
function startServer(dir) {
  const server = fork(join(root, 'npm/registry-server.mjs'), { cwd: dir, stdio: ['ignore', 2, 2, 'ipc'] })
  process.prependOnceListener('exit', () => server.kill('SIGKILL'))
  return new Promise((resolve, reject) => {
    server.once('error', reject)
    server.once('exit', (code) => reject(new Error(`The registry exited with ${code} before it listened.`)))
    server.once('message', (/** @type {import('node:net').AddressInfo} */ { port }) => {
      server.unref()
      server.channel?.unref()
      resolve(port)
    })
  })
}

/**
 * @param {string} dir a new folder, for the server, its storage and the clients' settings
 * @returns {Promise<Registry>}
 */
export async function startRegistry(dir) {
  mkdirSync(dir)
  writeFileSync(join(dir, 'package.json'), '{ "private": true }')
  npm(
    [
      'install',
      VERDACCIO,
      '--ignore-scripts',
      '--prefer-offline',
      '--no-audit',
      '--no-fund',
      '--loglevel=error',
    ],
    { cwd: dir },
  )

  /** @param {Faults} faults */
  const setFaults = (faults) => writeFileSync(join(dir, 'faults.json'), JSON.stringify(faults))
  setFaults({})
  const uploads = join(dir, 'uploads.jsonl')
  writeFileSync(uploads, '')
  const address = `//127.0.0.1:${await startServer(dir)}/`
  const url = `http:${address}`

  // The server takes uploads from anyone, but npm will not publish without a token.
  writeFileSync(
    join(dir, 'user.npmrc'),
    `${address}:_authToken=rehearsal\nupdate-notifier=false\nloglevel=error\n`,
  )
  const outside = Object.keys(process.env).filter((name) => OUTSIDE_SETTINGS.test(name))
  const env = {
    ...Object.fromEntries(outside.map((name) => [name, undefined])),
    npm_config_registry: url,
    npm_config_userconfig: join(dir, 'user.npmrc'),
    npm_config_globalconfig: join(dir, 'global.npmrc'),
    npm_config_cache: join(dir, 'npm-cache'),
    BUN_CONFIG_REGISTRY: url,
    BUN_INSTALL_CACHE_DIR: join(dir, 'bun-cache'),
  }
  assert.equal(npm(['config', 'get', 'registry'], { cwd: dir, env, capture: true }).trim(), url)

  function takeUploads() {
    const lines = readFileSync(uploads, 'utf8').split('\n').filter(Boolean)
    writeFileSync(uploads, '')
    return lines.map((line) => JSON.parse(line))
  }
  return { url, env, setFaults, takeUploads }
}
