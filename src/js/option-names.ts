// The options that each call takes, as src/binding/options.rs lists them.
import type * as api from '../../index.js'
import { addon } from './native.js'
import { decodeNow } from './reply.js'

export type OptionNames = readonly string[]

type CallsOf<T> = Record<keyof T, OptionNames>

export const {
  functions: FUNCTIONS,
  repository: REPOSITORY,
  store: STORE,
  project: PROJECT,
  task: TASK,
} = decodeNow<{
  functions: CallsOf<typeof api>
  repository: CallsOf<api.Repository>
  store: CallsOf<api.CheckpointStore>
  project: CallsOf<api.Project>
  task: CallsOf<api.Task>
}>(addon.optionNames())
