// Gives each test its own home, git config and temporary directory.
import { chmodSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, normalize, sep } from 'node:path'
import { beforeEach, onTestFinished } from 'vitest'

// The native call also spells out the short names of Windows, as git does.
const systemTemp = realpathSync.native(tmpdir())
if (/[\s'"$]/.test(systemTemp))
  throw new Error(
    `Scripts name paths unquoted, so set TMPDIR, or TEMP on Windows, to a plainer path than ${systemTemp}.`,
  )

// Loading extra certificates can double the time that Node takes to start, and no test needs them.
const UNWANTED = /^(GIT_|NO_COLOR|FORCE_COLOR|NODE_EXTRA_CA_CERTS)/i
const inherited = Object.entries(process.env).filter(([name]) => !UNWANTED.test(name))

const CONFIG = `[user]
name = Test
email = test@example.invalid
[init]
defaultBranch = main
[protocol "file"]
allow = always
[maintenance]
auto = false
`

/** The variables through which programs on Windows find the home and the temporary directory. */
const windowsVariables = (home) => ({
  USERPROFILE: home,
  HOMEDRIVE: home.slice(0, 2),
  HOMEPATH: home.slice(2),
  APPDATA: join(home, 'AppData/Roaming'),
  LOCALAPPDATA: join(home, 'AppData/Local'),
  TEMP: join(home, 'tmp'),
  TMP: join(home, 'tmp'),
})

beforeEach(() => {
  // Forward slashes work on Windows too, and need no quoting in a script.
  const sandbox = mkdtempSync(join(systemTemp, 'gitkeel-test-')).replaceAll(sep, '/')
  chmodSync(sandbox, 0o755)
  mkdirSync(join(sandbox, 'tmp'))
  writeFileSync(join(sandbox, '.gitconfig'), CONFIG)
  for (const name of Object.keys(process.env)) delete process.env[name]
  Object.assign(process.env, Object.fromEntries(inherited), {
    HOME: sandbox,
    TMPDIR: `${sandbox}/tmp`,
    XDG_CONFIG_HOME: `${sandbox}/.config`,
    GIT_CONFIG_NOSYSTEM: '1',
    GIT_CEILING_DIRECTORIES: sandbox,
    ...(process.platform === 'win32' && windowsVariables(normalize(sandbox))),
  })
  if (process.env.GITKEEL_KEEP_SANDBOXES) return
  // Registered first, so it runs after the test's own clean-up. Windows lets go of a process's files a little after
  // it has ended, hence the retries. `rmSync` removes git's read-only objects there too.
  onTestFinished(() => rmSync(sandbox, { recursive: true, force: true, maxRetries: 10 }), 120_000)
})
