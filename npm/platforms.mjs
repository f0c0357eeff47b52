// The platforms that have a package, each in a folder beside this file.
import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { readManifest, root, tool } from './tools.mjs'

export const PLATFORMS = readdirSync(join(root, 'npm'))
  .filter((name) => /^\w+-(x64|arm64)/.test(name))
  .toSorted()

/**
 * The names are scoped because npm's spam filter refuses new unscoped ones such as `*-win32-x64-msvc`.
 * @param {string} platform
 * @returns {{ name: string, main: string, os: string[], cpu: string[], libc?: string[] }}
 */
export const platformManifest = (platform) => readManifest(join(root, 'npm', platform))

/** @param {string} platform */
const systemOf = (platform) => platform.split('-', 2).join('-')

/** @returns {string} the one that cargo builds for here */
export function hostPlatform() {
  const triple = tool('rustc', ['--print', 'host-tuple'], { capture: true }).trim()
  const fitting = PLATFORMS.filter((platform) => systemOf(platform) === `${process.platform}-${process.arch}`)
  const platform = fitting.find((name) => name.endsWith('musl') === triple.endsWith('musl'))
  if (!platform) throw new Error(`npm/ has no folder for ${triple}.`)
  return platform
}

/** Bundlers follow only a `require` of a literal, and forgive a missing one only directly inside `try`. */
export function loaderSource() {
  const systems = [...new Set(PLATFORMS.map(systemOf))].map((system) => {
    const fitting = PLATFORMS.filter((platform) => systemOf(platform) === system)
    const places = [
      ...fitting.map((name) => `./gitkeel.${name}.node`),
      ...fitting.map((name) => platformManifest(name).name),
    ]
    const loaders = places.map(
      (place) => `    () => { try { return require('${place}') } catch (error) { return error } },\n`,
    )
    return `  '${system}': [\n${loaders.join('')}  ],\n`
  })
  return `module.exports = {\n${systems.join('')}}\n`
}
