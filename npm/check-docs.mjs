// Type-checks each ```ts block of the README and docs/ as a strict module, and checks the links between the pages.
import assert from 'node:assert/strict'
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { root, tool } from './tools.mjs'

/** What an example may take for granted. */
const GIVEN = `declare const repo: import('gitkeel').Repository
declare const dir: string, url: string, message: string, paths: string[], signal: AbortSignal`

/** @param {string} file */
const anchorsOf = (file) =>
  Array.from(readFileSync(file, 'utf8').matchAll(/^#+ (.*)/gm), ([, title = '']) =>
    title
      .toLowerCase()
      .replaceAll(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  )

const out = join(root, 'node_modules/.cache/gitkeel-docs')
rmSync(out, { recursive: true, force: true })
mkdirSync(out, { recursive: true })
writeFileSync(join(out, 'given.d.ts'), GIVEN)
const config = { extends: join(root, 'examples/tsconfig.json'), include: ['*.mts', 'given.d.ts'] }
writeFileSync(join(out, 'tsconfig.json'), JSON.stringify(config))

const guides = readdirSync(join(root, 'docs')).filter((name) => name.endsWith('.md'))
const pages = ['README.md', 'CHANGELOG.md', ...guides.map((name) => join('docs', name))]
for (const page of pages.map((name) => join(root, name))) {
  const text = readFileSync(page, 'utf8')
  assert.doesNotMatch(text, /^```js$/m, `${page} has an example that would go unchecked: mark it as ts`)
  for (const { 1: code, index } of text.matchAll(/^```ts\n(.*?)^```$/gms)) {
    // Padded, so that an error names the page's own line.
    const padding = '\n'.repeat(text.slice(0, index).split('\n').length)
    writeFileSync(join(out, `${basename(page)}-${padding.length}.mts`), padding + code)
  }
  for (const [, target, heading] of text.matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)) {
    const file = target ? join(dirname(page), target) : page
    assert(existsSync(file), `${page} links to ${target}, which is missing`)
    assert(
      !heading || anchorsOf(file).includes(heading),
      `${page} links to ${target}#${heading}, which is missing`,
    )
  }
}
tool(process.execPath, ['node_modules/typescript/bin/tsc', '-p', out])
