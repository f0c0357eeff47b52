// bun examples/agent.mts FOLDER WORKSPACES COMMAND...
// Runs each shell command as one turn of a task, undoes the turns that fail, reviews the rest and lands it.
// If the landing conflicts, the shell command in RESOLVE gets the paths.
import {
  captureState,
  type CheckpointStore,
  compareStates,
  judge,
  open,
  openProject,
  type Repository,
  run,
  type Status,
  type Task,
} from 'gitkeel'

function statusLine({ head, entries, lines }: Status): string {
  return `[${head.branch ?? 'detached'}] ${entries.length} files +${lines?.added} -${lines?.removed}`
}

/** What a model would be told of the repository before its first turn. */
async function promptContext(repo: Repository): Promise<string> {
  const [base, commits, remotes] = await Promise.all([
    repo.defaultBranch(),
    repo.log({ limit: 5 }),
    repo.remotes(),
  ])
  const rules = commits.length > 0 ? await repo.read('HEAD', 'AGENTS.md') : undefined
  return JSON.stringify({
    base: base?.name,
    recent: commits.map(({ subject }) => subject),
    remotes: remotes.map(({ url }) => url),
    rules: rules?.toString(),
  })
}

/** Shows each hunk, and rejects those that add a `debugger` statement. */
async function review(repo: Repository): Promise<void> {
  for (const { path, hunks = [] } of await repo.diff({ hunks: true })) {
    for (const { patch, newStart } of hunks) {
      console.log(patch.replace(/[^\P{Cc}\n\t]/gu, '?'))
      if (!/^\+.*\bdebugger\b/m.test(patch)) continue
      const { kind } = await repo.apply(patch, { reverse: true })
      console.log(`rejecting ${JSON.stringify(path)} at line ${newStart}: ${kind}`)
    }
  }
}

async function turn(command: string, dir: string, store: CheckpointStore): Promise<void> {
  const before = await store.create({ label: command })
  const { exitCode } = await run('sh', ['-c', command], { cwd: dir, timeoutMs: 60_000 })
  for (const { event, path } of await store.diff(before.id)) console.log(`${event} ${JSON.stringify(path)}`)
  if (exitCode === 0) return
  const { written, deleted } = await store.restore(before.id)
  console.log(`failed, so ${written.length + deleted.length} files were put back`)
}

/** Commits what the commands did. Says whether it has, and so whether the task is fit to land. */
async function work(dir: string, commands: string[]): Promise<boolean> {
  await using repo = await open(dir)
  const state = await captureState(dir)
  const store = await repo.checkpoints()
  const start = await store.create()
  const watcher = await repo.watch({ worktree: true, lineCounts: true })
  watcher.on('statusUpdated', (status) => console.log(statusLine(status)))
  console.log(await promptContext(repo))

  for (const command of commands) await turn(command, dir, store)
  await review(repo)
  await watcher.flush()
  await watcher.close()

  // A commit runs hooks, so the audit comes first.
  const { verdict, findings } = judge(await compareStates(state, await captureState(dir)))
  for (const finding of findings) console.log(`${finding.verdict}: ${finding.message}`)
  if (verdict !== 'allow') return false

  const ownWork = await store.diff(start.id, { patch: true })
  const { kind } = await repo.commit('Run some commands', {
    patch: ownWork.map(({ patch }) => patch).join(''),
  })
  console.log(kind)
  return kind === 'committed' || kind === 'clean'
}

/** Where the base has moved meanwhile, merges it, and has a shell command stand in for the model that resolves conflicts. */
async function land(task: Task): Promise<string> {
  const attempt = () => task.land({ strategy: 'squash', checkedOut: 'update' })
  const result = await attempt()
  if (result.kind !== 'conflict' || !process.env.RESOLVE) return result.kind
  await using repo = await open(task.dir)
  const merged = await repo.merge(result.onto)
  if (merged.kind === 'conflict') {
    const { exitCode } = await run('sh', ['-c', process.env.RESOLVE, 'resolve', ...merged.paths], {
      cwd: task.dir,
      timeoutMs: 60_000,
    })
    if (exitCode === 0) await repo.stage(merged.paths)
    if ((await repo.continue()).kind !== 'done') await repo.abort()
  }
  return (await attempt()).kind
}

const [folder, workspaces, ...commands] = process.argv.slice(2)
if (!folder || !workspaces) throw new Error('Name a repository, a folder for workspaces, and commands.')

const project = await openProject(workspaces, { kind: 'link', path: folder })
await using task = await project.startTask('example', { title: 'Run some commands' })
if (await work(task.dir, commands)) {
  console.log(await land(task))
  console.log((await task.remove()).kind)
} else {
  console.log(`Left for a person to look at in ${task.dir}`)
  process.exitCode = 1
}
