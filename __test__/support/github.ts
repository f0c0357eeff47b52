// Enough of GitHub's GraphQL API for the real gh, on a unix socket.
import { mkdirSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'
import { onTestFinished } from 'vitest'
import { needs } from './needs'
import { sandbox } from './repo'

export const GITHUB_URL = 'https://github.localhost/owner/name.git'

export async function mockGitHub(remote) {
  needs('posix')
  const github = { pulls: [], failure: undefined, losesAnswer: false }
  const view = (pull) => ({
    headRefOid: remote.sh(`git rev-parse -q --verify ${pull.headRefName} || :`),
    ...pull,
  })
  const matching = ({ headRefName, headBranch = headRefName, states, state = states }) => {
    const nodes = github.pulls.filter(
      (pull) => pull.headRefName === headBranch && (!state || state.includes(pull.state)),
    )
    return {
      repository: {
        pullRequests: { nodes: nodes.map(view), totalCount: nodes.length, pageInfo: {} },
        defaultBranchRef: { name: 'main' },
      },
    }
  }
  const operations = {
    RepositoryInfo: () => ({
      repository: {
        id: 'R',
        name: 'name',
        owner: { login: 'owner' },
        viewerPermission: 'WRITE',
        defaultBranchRef: { name: 'main' },
      },
    }),
    PullRequestForBranch: matching,
    PullRequestList: matching,
    PullRequestByNumber: ({ pr_number }) => ({
      repository: { pullRequest: view(github.pulls[pr_number - 1]) },
    }),
    PullRequestCreate: ({ input: { title, body, draft, headRefName, baseRefName } }) => {
      const number = github.pulls.length + 1
      const url = `http://github.localhost/owner/name/pull/${number}`
      github.pulls.push({
        id: `P${number}`,
        number,
        url,
        state: 'OPEN',
        title,
        body,
        isDraft: draft,
        headRefName: headRefName.replace(/.*:/, ''),
        baseRefName,
        ...(headRefName.includes(':') && {
          isCrossRepository: true,
          headRepositoryOwner: { login: headRefName.split(':')[0] },
        }),
      })
      return github.losesAnswer
        ? undefined
        : { createPullRequest: { pullRequest: { id: `P${number}`, url } } }
    },
  }
  const server = createServer(async (request, response) => {
    const { query = '', variables } = JSON.parse((await text(request)) || '{}')
    const data = !github.failure && operations[query.match(/(?:query|mutation) (\w+)/)?.[1]]?.(variables)
    response.writeHead(data ? 200 : (github.failure ?? 502), {
      'content-type': 'application/json',
      connection: 'close',
    })
    response.end(JSON.stringify(data ? { data } : { message: 'No' }))
  })
  await new Promise((resolve) => server.listen(sandbox('gh.sock'), resolve))
  onTestFinished(() => void server.close())

  mkdirSync(sandbox('gh'))
  writeFileSync(sandbox('gh/config.yml'), `version: "1"\nhttp_unix_socket: ${sandbox('gh.sock')}\n`)
  delete process.env.GH_REPO
  Object.assign(process.env, {
    GH_CONFIG_DIR: sandbox('gh'),
    GH_HOST: 'github.localhost',
    GH_TOKEN: 'dummy',
    GH_TELEMETRY: 'false',
  })
  remote.sh(`git config --global url.${remote.dir}.insteadOf ${GITHUB_URL}`)
  return github
}
