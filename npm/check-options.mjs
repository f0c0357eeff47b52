// Fails unless index.d.ts declares exactly the options that the built addon takes.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { hostPlatform } from './platforms.mjs'
import { root, tool } from './tools.mjs'

/** The type that declares each table's calls, and those of its members that take no options. */
const DECLARED = {
  FUNCTIONS: ['typeof api', 'GitkeelError', 'pathBytes', 'judge', 'findConflicts'],
  REPOSITORY: ['api.Repository', 'close'],
  STORE: ['api.CheckpointStore'],
  PROJECT: ['api.Project'],
  TASK: ['api.Task', 'close'],
}

const TYPES = `import type * as api from '../../index.js'
type Last<F> = F extends (...args: infer All) => unknown
  ? Required<All> extends [...unknown[], infer Options] ? Options : never
  : never
type AnyKey<T> = T extends unknown ? keyof T : never
type OptionsOf<T, Without> = {
  [Call in Exclude<keyof T, Without | symbol> as T[Call] extends Function ? Call : never]: Record<AnyKey<Last<T[Call]>>, 1>
}`

/** @type {Record<string, Record<string, string[]>>} */
const tables = JSON.parse(
  createRequire(import.meta.url)(`../dist/gitkeel.${hostPlatform()}.node`).optionNames(),
)

/** @param {[string, string[]]} call */
function asObject([call, names]) {
  // An audit accepts `trusted`, so that one object of options serves every call, and trusts no repository all the same.
  const undeclared = ['captureState', 'compareStates'].includes(call) ? 'trusted' : undefined
  const documented = names.filter((name) => !name.startsWith('gitkeel:') && name !== undeclared)
  return `${call}: { ${documented.map((name) => `${name}: 1`).join(', ')} },`
}

const checks = Object.entries(DECLARED).map(([table, [type, ...without]]) => {
  const calls = Object.entries(tables[table.toLowerCase()] ?? {}).map(asObject)
  const excluded = ['never', ...without.map((name) => `'${name}'`)].join(' | ')
  return `export const ${table}: OptionsOf<${type}, ${excluded}> = {\n${calls.join('\n')}\n}`
})

const folder = mkdtempSync(join(root, 'node_modules', '.options-'))
try {
  const file = join(folder, 'options.ts')
  writeFileSync(file, [TYPES, ...checks].join('\n'))
  const flags = [
    '--ignoreConfig',
    '--noEmit',
    '--strict',
    '--module',
    'node20',
    '--types',
    'node',
    '--lib',
    'esnext',
  ]
  tool(process.execPath, ['node_modules/typescript/bin/tsc', ...flags, file])
} finally {
  rmSync(folder, { recursive: true })
}
