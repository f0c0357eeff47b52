// Loads the addon and declares what src/binding exports.
import { failure } from './error.js'

/** A JSON reply with what a program wrote: a run's result, or any failure. */
export interface Report {
  failed: boolean
  reply: Buffer
  stdout?: Buffer
  stderr?: Buffer
}

export type Outcome<T> = T | Report

export interface Host {
  exit(): void
}

export interface Request {
  abort(): void
  trace(): Buffer
  wantProgress(): void
  takeProgress(): Buffer
}

type Replies<Method extends string> = Record<Method, (request: Request) => Promise<Outcome<Buffer>>>

export type WorkTreeRead = 'hasChanges' | 'status' | 'captureSnapshot' | 'files'
export type OtherRead =
  | 'head'
  | 'diff'
  | 'log'
  | 'branches'
  | 'defaultBranch'
  | 'remotes'
  | 'worktrees'
  | 'resolve'
  | 'compare'
  | 'config'
export type BytesRead = 'read' | 'readStaged'
export type DailyCall =
  | 'stage'
  | 'unstage'
  | 'discard'
  | 'switch'
  | 'createBranch'
  | 'deleteBranch'
  | 'merge'
  | 'continue'
  | 'abort'
  | 'fetch'
  | 'pull'
  | 'push'
  | 'addWorktree'
  | 'removeWorktree'

export interface RepositoryHandle extends Replies<WorkTreeRead | OtherRead> {
  locations(): Buffer
  read(request: Request): Promise<Outcome<Buffer | null>>
  readStaged(request: Request): Promise<Outcome<Buffer | null>>
  apply(request: Request, patch: string): Promise<Outcome<Buffer>>
  commit(request: Request, patch: string): Promise<Outcome<Buffer>>
  ignoreMatcher(request: Request): Promise<Outcome<MatcherHandle>>
  git(request: Request, processEnv: string, input?: Uint8Array): Promise<Report>
  close(host: Host): Promise<Outcome<void>>
}

export interface CheckpointsHandle extends Replies<
  'create' | 'list' | 'diff' | 'restore' | 'revert' | 'remove'
> {
  root(): Buffer
  read(request: Request): Promise<Outcome<Buffer | null>>
}

export interface ProjectHandle extends Replies<'tasks' | 'sweep'> {
  startTask(request: Request): Promise<Outcome<TaskHandle>>
}

export interface TaskHandle extends Replies<'commit' | 'sync' | 'propose' | 'review' | 'remove'> {
  description(): Buffer
  land(request: Request, verifier?: Verifier): Promise<Outcome<Buffer>>
  close(host: Host): Promise<Outcome<void>>
}

export interface Verifier {
  next(host: Host): Promise<Outcome<string | null>>
  answer(objection: string | null): void
}

export interface ChildHandle {
  pid(): number
  read(fd: 1 | 2): Promise<Outcome<Buffer | null>>
  closeOutput(fd: 1 | 2): void
  write(bytes: Uint8Array): Promise<Outcome<void>>
  endInput(): Promise<Outcome<void>>
  wait(): Promise<Outcome<Buffer>>
  stop(): Promise<Outcome<Buffer>>
}

export interface MatcherHandle {
  ignores(json: string): Outcome<boolean>
  ignoresEach(json: string): Outcome<Buffer>
  ignoresJoined(paths: Uint8Array): Outcome<Buffer>
  explain(json: string): Outcome<Buffer>
}

export interface WatcherHandle {
  firstHead(): Buffer
  isPolling(): boolean
  wantStatus(wanted: boolean): void
  takeEvents(): [name: string, argument: Buffer][]
  mark(): Promise<Outcome<string>>
  changedSince(request: Request): Promise<Outcome<Buffer>>
  flush(): Promise<Outcome<void>>
  close(host: Host): Promise<Outcome<void>>
}

interface Addon {
  Request: new (json: string) => Request
  Verifier: { create(): Verifier }
  createHost(): Outcome<Host>
  defaultLists(): Buffer
  optionNames(): Buffer
  oneShotTimeoutsMs(): Buffer
  createIgnoreMatcher(request: Request): Outcome<MatcherHandle>
  pathBytes(request: Request): Outcome<Buffer>
  parseStatus(request: Request, output: Uint8Array): Outcome<Buffer>
  formatPorcelainV1(request: Request): Outcome<Buffer>
  run(host: Host, request: Request, processEnv: string, input?: Uint8Array): Promise<Report>
  runGit(host: Host, request: Request, processEnv: string, input?: Uint8Array): Promise<Report>
  spawn(host: Host, request: Request, processEnv: string): Promise<Outcome<ChildHandle>>
  reap(host: Host, request: Request, processEnv: string): Promise<Outcome<Buffer>>
  open(host: Host, request: Request, processEnv: string): Promise<Outcome<RepositoryHandle>>
  captureState(host: Host, request: Request, processEnv: string): Promise<Outcome<Buffer>>
  compareStates(host: Host, request: Request, processEnv: string, states: string): Promise<Outcome<Buffer>>
  judge(request: Request): Outcome<Buffer>
  findConflicts(request: Request): Outcome<Buffer>
  openProject(host: Host, request: Request, processEnv: string): Promise<Outcome<ProjectHandle>>
  daily(repository: RepositoryHandle, name: DailyCall, request: Request): Promise<Outcome<Buffer>>
  openCheckpoints(repository: RepositoryHandle, request: Request): Promise<Outcome<CheckpointsHandle>>
  openFolder(host: Host, request: Request, processEnv: string): Promise<Outcome<CheckpointsHandle>>
  watch(
    repository: RepositoryHandle,
    request: Request,
    wakeListener: () => void,
  ): Promise<Outcome<WatcherHandle>>
  watchFolder(
    host: Host,
    request: Request,
    processEnv: string,
    wakeListener: () => void,
  ): Promise<Outcome<WatcherHandle>>
}

/** The build writes these: for each system and processor, the places where its addon may be. */
const LOADERS: Record<string, (() => Addon | Error)[]> = require('./loaders.js')

function load(): Addon {
  const platform = `${process.platform}-${process.arch}`
  const problems = new Set<string>()
  for (const loader of LOADERS[platform] ?? []) {
    const loaded = loader()
    if ('createHost' in loaded) return loaded
    if (!/cannot find|could not resolve/i.test(loaded.message)) problems.add(loaded.message)
  }
  const remedy = LOADERS[platform]
    ? 'Install it again on this machine, without omitting optional dependencies. A bundler must copy .node files, or leave gitkeel external.'
    : `It runs on ${Object.keys(LOADERS).join(', ')}. Use one of those, or add this one to npm/ and build from source.`
  throw failure({
    code: 'UNSUPPORTED',
    message: [`gitkeel has no addon for ${platform}. ${remedy}`, ...problems].join('\n'),
  })
}

export const addon = load()
