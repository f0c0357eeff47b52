// Builds dist/: the addon, the CommonJS layer over it, and an ES module that re-exports that one copy.
import { chmodSync, copyFileSync, rmSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { build as esbuild } from 'esbuild'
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

/**
 * Makes one file of an entry point and all that it imports, since each file adds to the time of a first call.
 * @param {string} entry
 * @param {string} loaders the path from the entry to the file that finds the addon
 */
function bundle(entry, loaders) {
  /** @param {import('esbuild').PluginBuild} build */
  const setup = (build) =>
    build.onResolve({ filter: /\/(loaders\.js|package\.json)$/ }, ({ path }) => ({
      path: path.endsWith('.js') ? loaders : path,
      external: true,
    }))
  return esbuild({
    entryPoints: [join(root, 'src/js', `${entry}.ts`)],
    outfile: join(dist, `${entry}.js`),
    absWorkingDir: root,
    bundle: true,
    platform: 'node',
    target: 'node20',
    plugins: [{ name: 'loaded at run time', setup }],
  })
}

const library = compileAddon()
// Overwriting the addon in place would crash a process that has it loaded.
rmSync(dist, { recursive: true, force: true })
await bundle('index', './loaders.js')
await bundle('cli/main', '../loaders.js')
copyFileSync(library, join(dist, `gitkeel.${hostPlatform()}.node`))
writeFileSync(join(dist, 'loaders.js'), loaderSource())
chmodSync(join(dist, 'cli/main.js'), 0o755)

const names = Object.keys(createRequire(import.meta.url)(join(dist, 'index.js'))).join(', ')
writeFileSync(join(dist, 'index.mjs'), `export { ${names} } from './index.js'\n`)
writeFileSync(join(dist, 'index.d.mts'), `export * from '../index.js'\n`)
