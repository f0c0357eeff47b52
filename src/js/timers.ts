// Taken once, so that a test runner's fake timers cannot stall a call or keep a watcher from ending.
import timers from 'node:timers'

export const { clearInterval, setImmediate, setInterval } = timers

export function nextTurn(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve))
}
