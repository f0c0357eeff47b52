// npm run bench -- [--repo DIR | --files N] [--only SUITE,...]
import { cpus } from 'node:os'
import { resolve } from 'node:path'
import { parseArgs } from 'node:util'
import { audit } from './audit.mjs'
import { checkpoints } from './checkpoints.mjs'
import { eventLoop } from './event-loop.mjs'
import { Fixture } from './fixture.mjs'
import { ignoring } from './ignoring.mjs'
import { snapshots } from './snapshots.mjs'
import { landing } from './landing.mjs'
import { live } from './live.mjs'
import { processes } from './processes.mjs'
import { changes, scans } from './scans.mjs'
import { watching } from './watching.mjs'

/** @type {Record<string, (fixture: Fixture) => Promise<void>>} */
const SUITES = {
  scans,
  'has-changes': changes,
  watching,
  'event-loop': eventLoop,
  ignoring,
  live,
  processes,
  checkpoints,
  audit,
  landing,
  snapshots: () => snapshots(100_000),
  'snapshots-10x': () => snapshots(1_000_000),
}

const { values } = parseArgs({
  options: {
    repo: { type: 'string' },
    files: { type: 'string', default: '20000' },
    only: { type: 'string' },
  },
})
const names = values.only?.split(',') ?? Object.keys(SUITES).filter((name) => !name.endsWith('-10x'))
const unknown = names.find((name) => !Object.hasOwn(SUITES, name))
if (unknown) throw new Error(`No suite "${unknown}". Choose from ${Object.keys(SUITES).join(', ')}.`)

const fixture = values.repo
  ? await Fixture.clone(resolve(process.env.INIT_CWD ?? '.', values.repo))
  : await Fixture.generate(Number(values.files))
console.log(
  `${fixture.files.length} files, ${fixture.git('--version').trim()}, Node ${process.version}, ${cpus().length} × ${cpus()[0]?.model}\n`,
)
console.log('| Case | gitkeel | Peer | Peer’s figure | Ratio |\n|---|--:|---|--:|--:|')
for (const name of names) await SUITES[name]?.(fixture)
