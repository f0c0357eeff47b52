import type * as api from '../../index.js'

export interface ErrorFields extends Pick<
  api.GitkeelError,
  'code' | 'path' | 'exitCode' | 'stdout' | 'stderr'
> {}

export class GitkeelError extends Error implements api.GitkeelError {
  declare readonly code: api.ErrorCode
  declare readonly path?: string
  declare readonly exitCode?: number
  declare readonly stdout?: Buffer
  declare readonly stderr?: Buffer

  constructor(message: string, fields?: Partial<ErrorFields>) {
    super(message)
    Object.assign(this, fields, { code: fields?.code ?? 'INTERNAL' })
  }

  static {
    this.prototype.name = 'GitkeelError'
  }
}

export function failure({ message, ...fields }: ErrorFields & { message: string }): GitkeelError {
  return new GitkeelError(message, fields)
}

export function invalid(message: string): GitkeelError {
  return failure({ code: 'INVALID_ARGUMENT', message })
}
