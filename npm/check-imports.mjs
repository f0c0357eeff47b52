// Fails if the crate's files import each other in a circle, or against the order in docs/architecture.md.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { importsByFile } from './rust-imports.mjs'
import { root } from './tools.mjs'

const imports = importsByFile(join(root, 'src'))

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

/** @param {string} file */
const topModule = (file) => file.split(/\/|\.rs$/)[0] ?? ''

/**
 * @param {string} start
 * @returns {string[] | undefined} the shortest chain of imports that leads back to `start`
 */
function circleFrom(start) {
  const chains = new Map([[start, [start]]])
  for (const [file, chain] of chains) {
    for (const next of imports.get(file) ?? []) {
      if (next === start) return [...chain, start]
      if (!chains.has(next)) chains.set(next, [...chain, next])
    }
  }
}

const order = documentedOrder()
const problems = new Set()
for (const [file, importedFiles] of imports) {
  const own = topModule(file)
  if (!order.includes(own)) problems.add(`docs/architecture.md does not list ${own}.`)
  for (const imported of Array.from(importedFiles, topModule)) {
    if (order.indexOf(imported) < order.indexOf(own))
      problems.add(`src/${file} imports ${imported}, which docs/architecture.md does not list below ${own}.`)
  }
  const circle = circleFrom(file)
  if (circle) problems.add(`These files import each other: ${circle.join(' → ')}.`)
}
for (const problem of problems) console.error(problem)
process.exitCode = problems.size > 0 ? 1 : 0
