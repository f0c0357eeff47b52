// Runs stage.mjs and publish.mjs as the release workflow does, against a private registry that fails on purpose.
import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { cpSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { hostPlatform, platformManifest, PLATFORMS } from './platforms.mjs'
import { readManifest, root } from './tools.mjs'

const VERSIONS = { latest: '1.0.0', next: '1.1.0-rc.1' }
const WORKFLOW_ENV = { GITHUB_SERVER_URL: 'https://example.invalid', GITHUB_REPOSITORY: 'owner/gitkeel' }

/**
 * Copies what a release is made from, so that the version can be changed. Only the host's addon is real.
 * @param {string} dir
 */
function copyCheckout(dir) {
  for (const name of [...readManifest(root).files, 'npm', 'README.md', 'LICENSE']) {
    cpSync(join(root, name), join(dir, name), { recursive: true })
  }
  mkdirSync(join(dir, 'addons'))
  for (const { main } of PLATFORMS.map(platformManifest)) writeFileSync(join(dir, 'addons', main), 'stand-in')
  const { main } = platformManifest(hostPlatform())
  cpSync(join(root, 'dist', main), join(dir, 'addons', main))
}

/**
 * Leaves a release and a later prerelease in the registry.
 * @param {string} dir a new folder
 * @param {import('./registry.mjs').Registry} registry
 * @returns {Promise<typeof VERSIONS>} the version under each dist-tag
 */
export async function rehearsePublish(dir, registry) {
  const names = [...PLATFORMS.map((platform) => platformManifest(platform).name), 'gitkeel']
  const halfway = 4
  const tag = `v${VERSIONS.latest}`

  /** @param {string} version */
  const setVersion = (version) =>
    writeFileSync(join(dir, 'package.json'), JSON.stringify({ ...readManifest(root), version }))

  /**
   * @param {string} what the case, for a failure's message
   * @param {string[]} args a script and its arguments
   * @param {{ succeeds: boolean, uploads?: string[], faults?: import('./registry.mjs').Faults }} expected
   */
  function expectRun(what, args, { succeeds, uploads = [], faults = {} }) {
    registry.setFaults(faults)
    const env = { ...process.env, ...registry.env, ...WORKFLOW_ENV }
    const { status, stdout, stderr } = spawnSync(process.execPath, args, {
      cwd: dir,
      env,
      encoding: 'utf8',
      timeout: 300_000,
    })
    registry.setFaults({})
    const seen = registry.takeUploads()
    console.error(`Release: ${what}.`)
    try {
      assert.deepEqual(
        { status, uploads: seen.map(({ name }) => name) },
        { status: succeeds ? 0 : 1, uploads },
      )
      assert.deepEqual(
        seen.find(({ name }) => name === 'gitkeel')?.held ?? [],
        [],
        'gitkeel came before its addons',
      )
    } catch (error) {
      console.error(stdout, stderr)
      throw error
    }
  }

  copyCheckout(dir)
  setVersion(VERSIONS.latest)
  const publish = ['npm/publish.mjs', 'release', tag]
  expectRun('staging needs every addon', ['npm/stage.mjs', 'release', 'dist'], { succeeds: false })
  expectRun('staging', ['npm/stage.mjs', 'release', 'addons'], { succeeds: true })
  expectRun('a tag of another version is refused', ['npm/publish.mjs', 'release', 'v1.0.1'], {
    succeeds: false,
  })
  expectRun('a failed read is not taken for an absent package', publish, {
    succeeds: false,
    faults: { failRead: 'gitkeel' },
  })

  cpSync(join(dir, 'release'), join(dir, 'partial'), { recursive: true })
  rmSync(join(dir, 'partial', `gitkeel-${VERSIONS.latest}.tgz`))
  expectRun('a missing tarball is refused', ['npm/publish.mjs', 'partial', tag], { succeeds: false })

  expectRun('a publish stops halfway', publish, {
    succeeds: false,
    faults: { refuseUpload: names[halfway] },
    uploads: names.slice(0, halfway),
  })

  cpSync(join(dir, 'addons'), join(dir, 'other-addons'), { recursive: true })
  for (const name of readdirSync(join(dir, 'other-addons')))
    writeFileSync(join(dir, 'other-addons', name), 'rebuilt')
  expectRun('staging another build', ['npm/stage.mjs', 'rebuilt', 'other-addons'], { succeeds: true })
  expectRun('another build cannot finish the publish', ['npm/publish.mjs', 'rebuilt', tag], {
    succeeds: false,
  })

  expectRun('a rerun finishes, and waits for a package that is held back', publish, {
    succeeds: true,
    faults: { holdBack: names.at(-2) },
    uploads: names.slice(halfway),
  })
  expectRun('a further rerun does nothing', publish, { succeeds: true })

  setVersion(VERSIONS.next)
  expectRun('staging a prerelease', ['npm/stage.mjs', 'release', 'addons'], { succeeds: true })
  expectRun('a prerelease', ['npm/publish.mjs', 'release', `v${VERSIONS.next}`], {
    succeeds: true,
    uploads: names,
  })

  for (const name of names) {
    const response = await fetch(registry.url + name.replace('/', '%2f'))
    const published = JSON.parse(await response.text())
    assert.deepEqual(published['dist-tags'], VERSIONS, name)
    assert.equal(
      published.versions[VERSIONS.latest].repository.url,
      'git+https://example.invalid/owner/gitkeel.git',
      name,
    )
  }
  return VERSIONS
}
