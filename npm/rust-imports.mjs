// Reads which of the crate's files each one imports from. Tests are left out.
import { readdirSync, readFileSync } from 'node:fs'
import { join, sep } from 'node:path'

/** A module's path from the crate's root, such as `git::index::table`. @typedef {string} Module */
/** @typedef {{ file: string, code: string }} Source */

/**
 * @param {string} folder
 * @returns {Map<Module, Source>}
 */
function readModules(folder) {
  const files = readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .map((file) => file.replaceAll(sep, '/'))
    .filter((file) => file.endsWith('.rs') && !/(^lib|tests|^testing)\.rs$/.test(file))
  return new Map(
    files.map((file) => {
      const [beforeTests = ''] = readFileSync(join(folder, file), 'utf8').split(
        /^#\[cfg\(test\)\]\nmod \w+ \{/m,
      )
      const module = file.replace(/(\/mod)?\.rs$/, '').replaceAll('/', '::')
      return [module, { file, code: beforeTests.replaceAll(/^\s*\/\/.*/gm, '') }]
    }),
  )
}

/**
 * @param {string} tree such as `a::{b, c::{d, e}}`
 * @returns {string[]} one path for each leaf
 */
function flatten(tree) {
  const innermost = /((?:\w+::)*)\{([^{}]*)\}/
  /** @type {(group: string, prefix: string, leaves: string) => string} */
  const distribute = (_, prefix, leaves) =>
    (leaves.match(/[\w:]+/g) ?? []).map((leaf) => prefix + leaf).join()
  let flat = tree.replaceAll(/ as \w+/g, '')
  while (innermost.test(flat)) flat = flat.replace(innermost, distribute)
  return flat.split(',').map((path) => path.replace(/::self$/, ''))
}

/**
 * @param {Module} module
 * @param {string} path as it is written in `module`
 */
function fromRoot(module, path) {
  const names = module.split('::')
  for (const name of path.split('::')) {
    if (name === 'crate') names.length = 0
    else if (name === 'super') names.pop()
    else if (name !== 'self') names.push(name)
  }
  return names
}

/**
 * Follows re-exports to the module that defines an item.
 * @param {Map<Module, Source>} modules
 * @param {string[]} names the item's path from the root
 * @returns {Module}
 */
function definer(modules, names) {
  const depth = names.findLastIndex((_, at) => modules.has(names.slice(0, at + 1).join('::'))) + 1
  const module = names.slice(0, depth).join('::')
  const uses = modules.get(module)?.code.matchAll(/^(?:pub(?:\(\w+\))? )?use ([^;]+);/gm) ?? []
  const paths = Array.from(uses, ([, tree = '']) => flatten(tree)).flat()
  const reexport = paths.find((path) => path.endsWith(`::${names[depth]}`))
  const target = reexport && definer(modules, fromRoot(module, reexport))
  return target || module
}

/**
 * @param {string} folder the crate's `src`
 * @returns {Map<string, Set<string>>} each file, with the other files whose items it names
 */
export function importsByFile(folder) {
  const modules = readModules(folder)
  const imports = new Map()
  for (const [module, { file, code }] of modules) {
    const written = code.match(/\b(?:crate|super)::(?:\w+::)*(?:\w+|\{[^;]*\})/g) ?? []
    const definers = written.flatMap(flatten).map((path) => definer(modules, fromRoot(module, path)))
    imports.set(
      file,
      new Set(definers.flatMap((other) => (other !== module && modules.get(other)?.file) || [])),
    )
  }
  return imports
}
