// Taken once, so that a test runner's fake timers cannot stall a call or keep a watcher from ending.
import timers from 'node:timers'

export const { clearInterval, setImmediate, setInterval } = timers
export const LONGEST_TIMER_MS = 2 ** 31 - 1

export function nextTurn(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve))
}

/** Rejects with the reason of the first signal to abort. Fake timers do apply, as these waits last hours. */
export async function pause(ms: number, signals: AbortSignal[]): Promise<void> {
  for (const signal of signals) signal.throwIfAborted()
  await new Promise<void>((resolve) => {
    const timer = setTimeout(end, Math.min(Math.max(ms, 1), LONGEST_TIMER_MS))
    function end(): void {
      clearTimeout(timer)
      for (const signal of signals) signal.removeEventListener('abort', end)
      resolve()
    }
    for (const signal of signals) signal.addEventListener('abort', end)
  })
  for (const signal of signals) signal.throwIfAborted()
}
