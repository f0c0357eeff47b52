// Hands a call's progress to the caller's function.
import type { Progress, ProgressOptions } from '../../index.js'
import { invalid } from './error.js'
import type { Request } from './native.js'
import { decodeNow } from './reply.js'
import { clearInterval, setInterval } from './timers.js'

const REPORT_EVERY_MS = 50

/** Starts `work`. The last report comes before the call settles. */
export async function reporting<T>(
  options: ProgressOptions | undefined,
  request: Request,
  work: () => Promise<T>,
): Promise<T> {
  const onProgress = options?.onProgress
  if (onProgress === undefined || onProgress === null) return work()
  if (typeof onProgress !== 'function') throw invalid('Invalid `onProgress`: expected a function.')
  // A push that has been made must not reject because its progress bar failed.
  const tell = async (progress: Progress): Promise<void> => onProgress(progress)
  const report = (): void => {
    for (const progress of decodeNow<Progress[]>(request.takeProgress())) {
      tell(progress).catch((error) =>
        process.emitWarning(error instanceof Error ? error : 'onProgress failed.'),
      )
    }
  }
  request.wantProgress()
  const timer = setInterval(report, REPORT_EVERY_MS)
  try {
    return await work()
  } finally {
    clearInterval(timer)
    report()
  }
}
