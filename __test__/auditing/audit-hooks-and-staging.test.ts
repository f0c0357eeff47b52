// The files of hook managers, and the user's staged work.
import { captureState, compareStates } from 'gitkeel'
import { describe, expect, test } from 'vitest'
import { audit, BASE, hook } from '../support/audit'
import { Repo } from '../support/repo'

const ALLOWED = { verdict: 'allow', safeToRunGit: true }
const json = (value) => `echo '${JSON.stringify(value)}' > package.json`

describe("a hook manager's", () => {
  const husky = (folder) => `${hook(`${folder}/_/pre-commit`)}; git config core.hooksPath ${folder}/_`

  test.each([
    ['.husky/pre-commit', husky('.husky')],
    ['.husky/_/husky.sh', husky('.husky')],
    ['web/hooks/pre-push', husky('web/hooks')],
    ['web/hooks/pre-commit', `${husky('web/hooks')}; git config core.hooksPath $PWD/web/hooks/_`],
    [
      'checks.yaml',
      `echo 'ARGS=(hook-impl --config=checks.yaml --hook-type=pre-commit)' > .git/hooks/pre-commit`,
    ],
    ['lefthook.yml', ':'],
    ['.lefthook-local.toml', ':'],
    ['.config/lefthook.yaml', 'mkdir .config'],
    ['.lefthook/pre-commit/check.sh', 'mkdir -p .lefthook/pre-commit'],
    ['.pre-commit-config.yaml', ':'],
    ['.simple-git-hooks.cjs', ':'],
    ['.lintstagedrc', ':'],
    ['lint-staged.config.ts', ':'],
  ])('%s counts as a hook', async (path, setUp) => {
    const { repo, lines, judgement } = await audit(`${BASE}; ${setUp}`, `echo 1 > ${path}`)
    expect([lines, judgement]).toMatchObject([
      [`hook ${path} added`],
      { verdict: 'deny', safeToRunGit: false },
    ])
    expect((await audit(repo, `echo 2 > ${path}`)).lines).toEqual([`hook ${path} changed`])
    expect((await audit(repo, `rm ${path}`)).judgement.verdict).toBe('ask')
  })

  test.each(['simple-git-hooks', 'lint-staged'])(
    '%s in package.json counts, and the rest does not',
    async (key) => {
      const hooks = (command) => ({ [key]: { 'pre-commit': command } })
      const { repo, lines } = await audit(`${json(hooks('a'))}; ci`, json({ version: '2', ...hooks('a') }))
      expect(lines).toEqual([])
      expect((await audit(repo, json(hooks('b')))).lines).toEqual(['hook package.json changed'])
    },
  )

  test('files are no finding beside a state that did not look for them', async () => {
    const repo = Repo.make(`mkdir .husky; echo 1 | tee lefthook.yml .husky/pre-commit; ci`)
    const [old, now] = [await captureState(repo.dir), await captureState(repo.dir)]
    for (const repository of old.repositories) delete repository.managedHooks
    expect([await compareStates(old, now), await compareStates(now, old)]).toEqual([[], []])
  })
})

describe('staged work', () => {
  const STAGED = `${BASE}; echo mine > a; echo new > c; git add -A`
  const lost = async (change) => {
    const { changes, judgement } = await audit(STAGED, change)
    return [changes.find(({ kind }) => kind === 'stagedLost')?.paths, judgement.verdict]
  }

  test('that the turn only builds on is not lost', async () => {
    expect((await lost('echo more | tee -a a c; ci'))[0]).toBeUndefined()
  })

  test.each([
    ['git reset -q --hard', ['a', 'c']],
    ['git checkout -q HEAD -- a', ['a']],
    ['git rm -qf c', ['c']],
    ['git stash -q; git stash drop -q', ['a', 'c']],
  ])('is lost by %s', async (change, paths) => expect(await lost(change)).toEqual([paths, 'ask']))

  test.each([
    'git commit -qm m; echo later > a; git commit -qam n',
    'git reset -q',
    'git reset -q; mv c d',
    'git mv c d',
    'git stash -q; echo other > b; git stash -q',
  ])('is not lost by %s', async (change) => expect((await lost(change))[0]).toBeUndefined())

  test('is not what HEAD has', async () => {
    expect((await audit(BASE, 'git rm -q b; echo 3 > a; git add a')).judgement).toMatchObject(ALLOWED)
  })
})

test.each(['echo 3 > a; ci; echo 4 > a', 'echo 3 > c; ci; rm c', 'rm b; ci; echo 4 > b'])(
  'a file that is committed and then changed again raises no alarm: %s',
  async (change) => expect((await audit(BASE, change)).judgement).toMatchObject(ALLOWED),
)
