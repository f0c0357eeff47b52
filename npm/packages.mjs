// The packages that make up a release, and where their tarballs lie.
import { resolve } from 'node:path'
import { platformManifest, PLATFORMS } from './platforms.mjs'
import { readManifest, root } from './tools.mjs'

/** @typedef {{ name: string, version: string, tarball: string }} Package */

/**
 * @param {string} dir the folder of tarballs
 * @returns {{ platforms: Package[], main: Package }}
 */
export function releasePackages(dir) {
  const main = readManifest(root)
  /** @param {{ name: string }} manifest */
  const describe = ({ name }) => ({
    name,
    version: main.version,
    // The path is absolute because npm takes `folder/file` for a GitHub repository.
    tarball: resolve(dir, `${name.replace('@', '').replace('/', '-')}-${main.version}.tgz`),
  })
  return { platforms: PLATFORMS.map(platformManifest).map(describe), main: describe(main) }
}
