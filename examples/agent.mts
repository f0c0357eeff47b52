// bun examples/agent.mts FOLDER WORKSPACES COMMAND...
// Runs each shell command as one turn of a task, undoes the turns that fail, and lands the rest.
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
} from 'gitkeel'

function statusLine({ head, entries }: Status): string {
  let [added, removed] = [0, 0]
  for (const entry of entries) {
    if (entry.kind === 'ignored' || typeof entry.lines !== 'object') continue
    added += entry.lines.added
    removed += entry.lines.removed
  }
  return `[${head.branch ?? 'detached'}] ${entries.length} files +${added} -${removed}`
}

/** Prints the line whenever it changes. The result prints it once more if it is out of date. */
async function showStatus(repo: Repository): Promise<() => Promise<void>> {
  let [shown, drawing] = ['', Promise.resolve()]
  const draw = async (): Promise<void> => {
    const line = statusLine(await repo.status({ lineCounts: true }))
    if (line !== shown) console.log((shown = line))
  }
  const redraw = (): Promise<void> => (drawing = drawing.then(draw).catch(console.error))
  const watcher = await repo.watch({ worktree: true })
  watcher.on('filesUpdated', redraw).on('headUpdated', redraw)
  return async () => {
    await watcher.close()
    await redraw()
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

/** Says whether the repository is fit to go on with. */
async function work(dir: string, commands: string[]): Promise<boolean> {
  // A watcher runs git, so it must not obey filters that a command has configured.
  await using repo = await open(dir, { trusted: false })
  const [state, store, stopShowing] = [
    await captureState(dir),
    await repo.checkpoints(),
    await showStatus(repo),
  ]
  for (const command of commands) await turn(command, dir, store)
  await stopShowing()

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
