// Builds dist/: the addon, the CommonJS layer over it, and an ES module that re-exports that one copy.
import { chmodSync, copyFileSync, rmSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { hostPlatform, loaderSource } from './platforms.mjs'
import { root, tool } from './tools.mjs'

const dist = join(root, 'dist')

/** @returns {string} the path of the shared library */
function compileAddon() {
  const args = ['build', '--release', '--locked', '--message-format=json-render-diagnostics']
  /** @type {{ target?: { name: string }, filenames?: string[] }[]} */
  const messages = tool('cargo', args, { capture: true })
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
  const files = messages.flatMap((message) => (message.target?.name === 'gitkeel' && message.filenames) || [])
  const library = files.find((file) => /\.(so|dylib|dll)$/.test(file))
  if (!library) throw new Error('cargo built no shared library')
  return library
}

const library = compileAddon()
// Overwriting the addon in place would crash a process that has it loaded.
rmSync(dist, { recursive: true, force: true })
tool(process.execPath, ['node_modules/typescript/bin/tsc', '-p', 'src/js'])
rmSync(join(dist, 'conformance.js'))
copyFileSync(library, join(dist, `gitkeel.${hostPlatform()}.node`))
writeFileSync(join(dist, 'loaders.js'), loaderSource())
chmodSync(join(dist, 'cli/main.js'), 0o755)

const names = Object.keys(createRequire(import.meta.url)(join(dist, 'index.js'))).join(', ')
writeFileSync(join(dist, 'index.mjs'), `export { ${names} } from './index.js'\n`)
writeFileSync(join(dist, 'index.d.mts'), `export * from '../index.js'\n`)
