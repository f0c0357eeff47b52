// npm run bench -- [--repo DIR [--folders A,B] | --files N] [--config KEY=VALUE]... [--gix PROGRAM] [--only SUITE,...]
import { cpus } from 'node:os'
import { resolve } from 'node:path'
import { parseArgs } from 'node:util'
import { audit } from './audit.mjs'
import { checkpoints } from './checkpoints.mjs'
import { daily, worktrees } from './daily.mjs'
import { diffs, growth, otherReads } from './diffs.mjs'
import { eventLoop } from './event-loop.mjs'
import { Fixture } from './fixture.mjs'
import { plainFolder } from './folder.mjs'
import { ignoring } from './ignoring.mjs'
import { snapshots } from './snapshots.mjs'
import { landing } from './landing.mjs'
import { processes } from './processes.mjs'
import { monitored, statuses, worstCases } from './status.mjs'
import { tasks } from './tasks.mjs'
import { turn } from './turn.mjs'
import { watched } from './watched.mjs'
import { watching } from './watching.mjs'
import { writes } from './writes.mjs'

/** @type {Record<string, (fixture: Fixture, programs: { gix?: string }) => Promise<void>>} */
const SUITES = {
  turn,
  status: statuses,
  watched,
  monitored,
  'worst-cases': worstCases,
  diffs,
  reads: otherReads,
  writes,
  daily,
  worktrees,
  growth,
  watching,
  'event-loop': eventLoop,
  ignoring,
  processes,
  checkpoints,
  folder: plainFolder,
  audit,
  tasks,
  landing,
  snapshots: () => snapshots(100_000),
  'snapshots-10x': () => snapshots(1_000_000),
}

const { values } = parseArgs({
  options: {
    repo: { type: 'string' },
    files: { type: 'string', default: '20000' },
    folders: { type: 'string' },
    config: { type: 'string', multiple: true, default: [] },
    gix: { type: 'string' },
    only: { type: 'string' },
  },
})
const names = values.only?.split(',') ?? Object.keys(SUITES).filter((name) => !name.endsWith('-10x'))
const unknown = names.find((name) => !Object.hasOwn(SUITES, name))
if (unknown) throw new Error(`No suite "${unknown}". Choose from ${Object.keys(SUITES).join(', ')}.`)

const source = values.repo && resolve(process.env.INIT_CWD ?? '.', values.repo)
const fixture = await (!source
  ? Fixture.generate(Number(values.files))
  : values.folders
    ? Fixture.excerpt(source, values.folders.split(','))
    : Fixture.clone(source))
for (const setting of values.config) fixture.git('config', ...setting.split(/=(.*)/, 2))
console.log(
  `${fixture.files.length} files, ${fixture.git('--version').trim()}, Node ${process.version}, ${cpus().length} × ${cpus()[0]?.model}\n`,
)
console.log('| Case | gitkeel | Peer | Peer’s figure | Ratio | Target |\n|---|--:|---|--:|--:|--:|')
for (const name of names) await SUITES[name]?.(fixture, values)
