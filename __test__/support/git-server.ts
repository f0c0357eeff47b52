// Git's smart HTTP on loopback, for one bare repository.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { onTestFinished } from 'vitest'

/** Setting `intercept` to a handler of requests puts that in the repository's place. */
export async function serve(remote) {
  const served = { url: '', intercept: undefined }
  const server = createServer((request, reply) => {
    if (served.intercept) return served.intercept(request, reply)
    const service = request.url.includes('receive-pack') ? 'receive-pack' : 'upload-pack'
    const isListing = request.method === 'GET'
    reply.writeHead(200, {
      'content-type': `application/x-git-${service}-${isListing ? 'advertisement' : 'result'}`,
    })
    const title = `# service=git-${service}\n`
    if (isListing) reply.write(`${(title.length + 4).toString(16).padStart(4, '0')}${title}0000`)
    const git = spawn(
      'git',
      [service, '--stateless-rpc', ...(isListing ? ['--advertise-refs'] : []), remote.dir],
      { env: process.env, stdio: ['pipe', 'pipe', 'ignore'] },
    )
    request.pipe(git.stdin.on('error', () => {}))
    git.stdout.pipe(reply)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const stop = () => (server.closeAllConnections(), server.close())
  onTestFinished(() => void stop())
  Object.assign(process.env, { NO_PROXY: '127.0.0.1', no_proxy: '127.0.0.1' })
  return Object.assign(served, { url: `http://127.0.0.1:${server.address().port}/remote.git`, stop })
}
