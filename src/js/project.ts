import type * as api from '../../index.js'
import { answer, call, change, host, processEnv, unwrap } from './call.js'
import { invalid } from './error.js'
import { addon, type ProjectHandle } from './native.js'
import { FUNCTIONS, PROJECT } from './option-names.js'
import { reporting } from './progress.js'
import { Task } from './task.js'

class Project implements api.Project {
  readonly #handle: ProjectHandle

  constructor(handle: ProjectHandle) {
    this.#handle = handle
  }

  startTask(id: string, options?: api.StartTaskOptions): Promise<api.Task> {
    return call(
      PROJECT.startTask,
      { id },
      options,
      async (request) =>
        new Task(unwrap(await reporting(options, request, () => this.#handle.startTask(request)))),
      (task) => task.close(),
    )
  }

  tasks(options?: api.CallOptions): Promise<api.TaskInfo[]> {
    return call(PROJECT.tasks, {}, options, (request) => answer(this.#handle.tasks(request)))
  }

  sweep(options?: api.ReapOptions): Promise<api.ReapResult> {
    return change(PROJECT.sweep, { dirs: [] }, options, (request) => answer(this.#handle.sweep(request)))
  }
}

export const openProject: typeof api.openProject = (dir, source, options) =>
  call(FUNCTIONS.openProject, { dir, source }, options, async (request) => {
    if ((options as api.OpenOptions | undefined)?.trusted === false) {
      throw invalid(
        "A project runs its repository's hooks and filters, so it cannot be opened with `trusted: false`.",
      )
    }
    const opened = reporting(options, request, () => addon.openProject(host(), request, processEnv()))
    return new Project(unwrap(await opened))
  })
