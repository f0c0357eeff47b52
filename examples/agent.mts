// bun examples/agent.mts FOLDER WORKSPACES COMMAND...
// Runs each shell command as one turn of a task, undoes the turns that fail, and lands the rest.
import {
  captureState,
  type CheckpointStore,
  compareStates,
  judge,
  open,
  openProject,
  run,
  type Status,
} from 'gitkeel'

function statusLine({ head, entries, lines }: Status): string {
  return `[${head.branch ?? 'detached'}] ${entries.length} files +${lines?.added} -${lines?.removed}`
}

async function turn(command: string, dir: string, store: CheckpointStore): Promise<void> {
  const before = await store.create({ label: command })
  const { exitCode } = await run('sh', ['-c', command], { cwd: dir, timeoutMs: 60_000 })
  for (const { event, path } of await store.diff(before.id)) console.log(`${event} ${JSON.stringify(path)}`)
  if (exitCode === 0) return
  const { written, deleted } = await store.restore(before.id)
  console.log(`failed, so ${written.length + deleted.length} files were put back`)
}

/** Says whether the repository is fit to go on with. */
async function work(dir: string, commands: string[]): Promise<boolean> {
  // A watcher runs git, so it must not obey filters that a command has configured.
  await using repo = await open(dir, { trusted: false })
  const [state, store] = [await captureState(dir), await repo.checkpoints()]
  const watcher = await repo.watch({ worktree: true, lineCounts: true })
  watcher.on('statusUpdated', (status) => console.log(statusLine(status)))

  for (const command of commands) await turn(command, dir, store)
  await watcher.flush()

  const { verdict, findings } = judge(await compareStates(state, await captureState(dir)))
  for (const finding of findings) console.log(`${finding.verdict}: ${finding.message}`)
  return verdict === 'allow'
}

const [folder, workspaces, ...commands] = process.argv.slice(2)
if (!folder || !workspaces) throw new Error('Name a repository, a folder for workspaces, and commands.')

const project = await openProject(workspaces, { kind: 'link', path: folder })
await using task = await project.startTask('example', { title: 'Run some commands' })
if (await work(task.dir, commands)) {
  console.log((await task.commit('Run some commands')).kind)
  console.log((await task.land({ strategy: 'squash', checkedOut: 'update' })).kind)
  console.log((await task.remove()).kind)
} else {
  console.log(`Left for a person to look at in ${task.dir}`)
  process.exitCode = 1
}
