// Commits and patches of one edited file, each beside the one git command that it replaces.
import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { open } from 'gitkeel'
import { gitCounter, gitsRow } from './gits.mjs'
import { compare, timed } from './measure.mjs'

/** @typedef {import('./fixture.mjs').Fixture} Fixture */
/** @typedef {import('gitkeel').Repository} Repository */

/**
 * @typedef {object} Case
 * @property {string} name
 * @property {(repository: Repository) => Promise<{ kind: string }>} ours
 * @property {string[]} command
 * @property {() => unknown} prepare
 * @property {[large: number, mid: number, small: number]} [targets]
 */

/**
 * @param {Fixture} fixture
 * @returns {{ cases: Case[], run: (args: string[]) => Promise<unknown> }}
 */
function casesFor(fixture) {
  const [file = ''] = fixture.spread(1)
  let patch = ''
  const edit = () => {
    fixture.git('add', '--', file)
    fixture.edit([file])
    patch = fixture.git('diff-files', '--patch', '--', file)
  }
  /** @param {string[]} args */
  const run = (args) => {
    const running = promisify(execFile)('git', args, { cwd: fixture.dir })
    running.child.stdin?.end(args[0] === 'apply' ? patch : undefined)
    return running
  }
  const commitFile = ['commit', '-qm', 'edit', '--', file]
  /** @type {Case[]} */
  const cases = [
    {
      name: 'commit({ paths })',
      ours: (repository) => repository.commit('edit', { paths: [file] }),
      command: commitFile,
      prepare: edit,
      targets: [1.2, 1, 0.9],
    },
    {
      name: 'commit({ patch })',
      ours: (repository) => repository.commit('edit', { patch }),
      command: commitFile,
      prepare: edit,
      targets: [1.2, 1, 0.9],
    },
    {
      name: 'commit() of what is staged',
      ours: (repository) => repository.commit('edit'),
      command: ['commit', '-qm', 'edit'],
      prepare: () => (edit(), fixture.git('add', '--', file)),
    },
    {
      name: "apply({ to: 'index' })",
      ours: (repository) => repository.apply(patch, { to: 'index' }),
      command: ['apply', '--cached'],
      prepare: edit,
      targets: [1, 1, 1],
    },
    {
      name: 'apply({ reverse: true })',
      ours: (repository) => repository.apply(patch, { reverse: true }),
      command: ['apply', '--reverse'],
      prepare: edit,
    },
  ]
  return { cases, run }
}

/** @param {Fixture} fixture */
export async function writes(fixture) {
  const start = fixture.git('rev-parse', 'HEAD').trim()
  const { cases, run } = casesFor(fixture)
  const repository = await open(fixture.dir)
  /**
   * @param {string} suffix
   * @param {Case[]} chosen
   */
  const measure = async (suffix, chosen) => {
    for (const { name, ours, command, prepare, targets } of chosen) {
      const call = async () => assert.match((await ours(repository)).kind, /^(committed|applied)$/)
      const peer = { [`git ${command.slice(0, 2).join(' ')}`]: timed(() => run(command), prepare) }
      const target = suffix === ', watched' && targets ? fixture.target(...targets) : undefined
      await compare(name + suffix, timed(call, prepare), peer, { rounds: fixture.rounds, target })
    }
  }
  await measure('', cases)
  await repository.watch({ worktree: true, timeoutMs: Infinity })
  await measure(', watched', cases)
  const hook = join(fixture.dir, '.git', 'hooks', 'pre-commit')
  writeFileSync(hook, '#!/bin/sh\n', { mode: 0o755 })
  await measure(', watched, with an empty hook', cases.slice(0, 1))
  rmSync(hook)
  await repository.close()

  const { options, count } = gitCounter(fixture)
  const traced = await open(fixture.dir, options)
  await traced.status()
  for (const { name, ours, prepare } of cases) {
    prepare()
    gitsRow(name, await count(() => ours(traced)))
  }
  await traced.close()
  fixture.git('reset', '-q', '--hard', start)
  await fixture.settle()
}
