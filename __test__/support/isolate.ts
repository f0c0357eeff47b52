// Gives each test its own home, git config and temporary directory.
import { execFileSync } from 'node:child_process'
import { chmodSync, mkdirSync, mkdtempSync, realpathSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { beforeEach, onTestFinished } from 'vitest'

const systemTemp = realpathSync(tmpdir())
const inherited = Object.entries(process.env).filter(([name]) => !/^(GIT_|NO_COLOR|FORCE_COLOR)/.test(name))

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

beforeEach(() => {
  const sandbox = mkdtempSync(join(systemTemp, 'gitkeel-test-'))
  chmodSync(sandbox, 0o755)
  mkdirSync(join(sandbox, 'tmp'))
  writeFileSync(join(sandbox, '.gitconfig'), CONFIG)
  for (const name of Object.keys(process.env)) delete process.env[name]
  Object.assign(process.env, Object.fromEntries(inherited), {
    HOME: sandbox,
    TMPDIR: join(sandbox, 'tmp'),
    XDG_CONFIG_HOME: join(sandbox, '.config'),
    GIT_CONFIG_NOSYSTEM: '1',
    GIT_CEILING_DIRECTORIES: sandbox,
  })
  // Registered first, so it runs after the test's own clean-up.
  onTestFinished(() => void execFileSync('rm', ['-rf', sandbox]))
})
