// Fails if the crate's top-level modules import each other in a circle, or against docs/architecture.md.
import { readdirSync, readFileSync } from 'node:fs'
import { join, sep } from 'node:path'
import { root } from './tools.mjs'

const source = join(root, 'src')

/** Each module's place in the page's first table. A module may import only those that come later. */
function documentedOrder() {
  const page = readFileSync(join(root, 'docs/architecture.md'), 'utf8')
  const table = page.slice(page.indexOf('| In `src/` |')).split('\n\n', 1)[0] ?? ''
  const firstCells = table
    .split('\n')
    .slice(2)
    .map((row) => row.split('|')[1])
  return Array.from(firstCells.join().matchAll(/`(\w+)(?:\/|\.rs)`/g), ([, name]) => name ?? '')
}

/**
 * @param {string} code
 * @returns {string[]} the first name of each path that starts with `crate::`, outside the tests
 */
function importedModules(code) {
  const paths =
    code.split(/^#\[cfg\(test\)\]\nmod \w+ \{/m, 1)[0]?.matchAll(/\bcrate::(\w+|\{[^;]*\})/g) ?? []
  return Array.from(
    paths,
    ([, path = '']) => path.replaceAll(/::(\w+|\{[^{}]*\})/g, '').match(/\w+/g) ?? [],
  ).flat()
}

const order = documentedOrder()
const problems = new Set()
for (const file of readdirSync(source, { recursive: true, encoding: 'utf8' })) {
  if (!file.endsWith('.rs') || /(^lib|tests|^testing)\.rs$/.test(file)) continue
  const own = (file.split(sep)[0] ?? '').replace(/\.rs$/, '')
  if (!order.includes(own)) problems.add(`docs/architecture.md does not list ${own}.`)
  for (const imported of importedModules(readFileSync(join(source, file), 'utf8'))) {
    if (order.indexOf(imported) < order.indexOf(own))
      problems.add(`src/${file} imports ${imported}, which docs/architecture.md does not list below ${own}.`)
  }
}
for (const problem of problems) console.error(problem)
process.exitCode = problems.size > 0 ? 1 : 0
