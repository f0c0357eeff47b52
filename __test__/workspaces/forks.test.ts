// Pull requests from a fork, and remotes whose URLs do not say "github".
import { writeFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { GITHUB_URL, mockGitHub } from '../support/github'
import { has } from '../support/needs'
import { script } from '../support/processes'
import { branches, cloned, projectOf, withRemote } from '../support/project'
import { Repo, sandbox } from '../support/repo'

const PROPOSAL = { title: 'Work', body: '' }
const FORK_URL = 'https://github.localhost/me/name.git'

async function withFork(config) {
  const { remote, person } = withRemote()
  const github = await mockGitHub(remote)
  person.sh(`git clone -q --bare . ~/fork.git; git config --global url.$HOME/fork.git.insteadOf ${FORK_URL}
    git remote set-url origin ${GITHUB_URL}; git remote add fork ${FORK_URL}; ${config}`)
  const task = await (await projectOf({ kind: 'link', path: person.dir })).start('t', 'echo 1 > new')
  const holders = () =>
    [new Repo(sandbox('fork.git')), remote].map((repo) => branches(repo).includes('t/task'))
  return { person, github, task, holders }
}

describe.runIf(has.gh)('propose', () => {
  test.each([
    'git config remote.pushDefault fork',
    'git config branch.main.pushRemote fork; git config remote.pushDefault origin',
    'git config branch.t/task.pushRemote fork',
    `git config remote.origin.pushUrl ${FORK_URL}`,
  ])('after %s goes from the fork, and remove takes the branch off it', async (config) => {
    const { github, task, holders } = await withFork(config)
    const others = {
      id: 'P1',
      number: 1,
      url: 'theirs',
      state: 'OPEN',
      headRefName: 't/task',
      baseRefName: 'main',
    }
    github.pulls.push({ ...others, isCrossRepository: true, headRepositoryOwner: { login: 'someone' } })
    const { kind, url } = await task.propose(PROPOSAL)
    expect([kind, holders(), github.pulls[1].headRepositoryOwner]).toEqual([
      'opened',
      [true, false],
      { login: 'me' },
    ])
    task.at.sh('git commit -q --amend -m again')
    expect(await task.propose(PROPOSAL)).toEqual({ kind: 'existing', url })
    await task.remove({ discard: true })
    expect(holders()).toEqual([false, false])
  })

  test('keeps to the remote of its pull request when the config changes', async () => {
    const { person, task, holders } = await withFork(':')
    await task.propose(PROPOSAL)
    person.sh('git config remote.pushDefault fork')
    expect([(await task.propose(PROPOSAL)).kind, holders()]).toEqual(['existing', [false, true]])
  })

  test.runIf(has.ssh).each([
    ['a host alias', 'git@work:owner/name.git', ':'],
    ['a host alias that looks like a host', 'ssh://git@github.localhost-work/owner/name', ':'],
    ['an insteadOf', 'gh:owner/name', 'git config url.git@github.localhost:.insteadOf gh:'],
    ['an insteadOf that leads to an alias', 'mine:name', 'git config url.git@work:owner/.insteadOf mine:'],
  ])('finds the repository behind %s', async (_, url, config) => {
    const { remote, person } = withRemote()
    await mockGitHub(remote)
    writeFileSync(sandbox('ssh-config'), 'Host work github.localhost-work\n  HostName github.localhost\n')
    // The real ssh only reads its config. What would have gone to the server runs here.
    const ssh =
      script(`case "$*" in -G*) exec ssh -F ~/ssh-config "$@";; *receive-pack*) exec git receive-pack ${remote.dir};; esac
      exec git upload-pack ${remote.dir}`)
    person.sh(`git config core.sshCommand ${ssh}; git remote set-url origin ${url}; ${config}`)
    const task = await (await projectOf({ kind: 'link', path: person.dir })).start('t', 'echo 1 > new')
    expect(await task.propose(PROPOSAL)).toEqual({
      kind: 'opened',
      url: 'http://github.localhost/owner/name/pull/1',
    })
  })
})

test('a gh that is too old is named as such', async () => {
  const { remote } = await cloned()
  remote.sh(
    `mkdir ~/bin; cp ${script('[ $1 = --version ] && echo "gh version 2.4.0+dfsg1 (2022-03-23)"')} ~/bin/gh`,
  )
  const env = { PATH: `${sandbox('bin')}:${process.env.PATH}`, GH_REPO: 'owner/name' }
  const task = await (
    await projectOf({ kind: 'clone', url: remote.dir }, 'other', { env })
  ).start('t', 'echo 1 > new')
  expect(await task.propose(PROPOSAL)).toEqual({
    kind: 'unavailable',
    reason: 'noGh',
    output: expect.stringMatching(/2\.4\.0.* too old/),
  })
})
