import { spawnSync } from 'node:child_process'
import { dirname, join } from 'node:path'
import manifest from '../../package.json'
import { PACKAGE } from './processes'

export const CLI = join(dirname(PACKAGE), '..', manifest.bin.gitkeel)

export function gitkeel(cwd, ...args) {
  const { status, stdout, stderr } = spawnSync(process.execPath, [CLI, ...args], {
    cwd,
    env: process.env,
    encoding: 'latin1',
  })
  return { status, stdout, stderr }
}
