// What a status is measured against.
import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { formatPorcelainV1 } from 'gitkeel'

/** @typedef {import('./fixture.mjs').Fixture} Fixture */

export const STATUS = ['--no-optional-locks', 'status', '--porcelain=v1', '-uall']

/**
 * The call that gitkeel replaces. With optional locks on, its refresh of the index would be one more change.
 * @param {Fixture} fixture
 * @param {string[]} flags
 */
export function shellStatus(fixture, ...flags) {
  return fixture.shell(...STATUS, ...flags)
}

/**
 * @param {Fixture} fixture
 * @param {string} program gitoxide's `gix`
 */
export function gixStatus(fixture, program) {
  const args = ['status', '--no-write', '--untracked', 'all']
  return promisify(execFile)(program, args, { cwd: fixture.dir, maxBuffer: Infinity })
}

/**
 * @param {Fixture} fixture
 * @param {import('gitkeel').Status} status
 */
export async function checkAgreement(fixture, status) {
  assert.equal(formatPorcelainV1(status).toString(), await shellStatus(fixture))
}
