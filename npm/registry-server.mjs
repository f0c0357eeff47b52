// Serves verdaccio on loopback for registry.mjs, with the faults that it asks for, and logs each upload.
import { appendFileSync, readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { createRequire } from 'node:module'
import { join } from 'node:path'

// The channel closes however the parent ends, even by SIGKILL.
process.once('disconnect', () => process.exit())
if (!process.connected) process.exit()

const dir = process.cwd()
const { runServer } = createRequire(join(dir, 'package.json'))('verdaccio')
/** @type {import('node:http').Server} */
const verdaccio = await runServer({
  configPath: join(dir, 'config.yaml'),
  storage: join(dir, 'storage'),
  uplinks: {},
  packages: { '**': { access: '$all', publish: '$all' } },
  max_body_size: '500mb',
  web: { enable: false },
  log: { type: 'stdout', level: 'error' },
})

/** For each package that is being held back, how many more reads will miss it. */
const held = new Map()

const server = createServer((request, response) => {
  /** @type {import('./registry.mjs').Faults} */
  const faults = JSON.parse(readFileSync('faults.json', 'utf8'))
  const name = decodeURIComponent(request.url ?? '').slice(1)
  if (request.method === 'PUT') {
    if (name === faults.refuseUpload) return response.writeHead(403).end()
    if (name === faults.holdBack) held.set(name, 3)
    const entry = { name, held: [...held.keys()].filter((other) => held.get(other) > 0) }
    appendFileSync('uploads.jsonl', `${JSON.stringify(entry)}\n`)
  } else if (name === faults.failRead) {
    return response.writeHead(503).end()
  } else if (held.get(name) > 0) {
    held.set(name, held.get(name) - 1)
    return response.writeHead(404).end()
  }
  verdaccio.emit('request', request, response)
})
server.listen(0, '127.0.0.1', () => process.send?.(server.address()))
