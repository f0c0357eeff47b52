// Waiting for a person, which is all timers and callbacks.
import type * as api from '../../index.js'
import { checkedOptions } from './call.js'
import { invalid } from './error.js'
import { TASK } from './option-names.js'
import { pause } from './timers.js'

const MINUTE_MS = 60_000

function interval(name: string, value: unknown): number {
  if (typeof value === 'number' && value >= 0) return value
  throw invalid(`Invalid \`${name}\`: expected a number that is 0 or more.`)
}

/** The network comes back by itself. A missing gh or login does not. */
function isFinal(review: api.Review): boolean {
  return review.kind === 'unavailable'
    ? review.reason !== 'network'
    : review.kind === 'merged' || review.kind === 'closed'
}

export async function waitForReview(
  task: api.Task,
  closing: AbortSignal,
  given?: api.WaitForReviewOptions,
): Promise<api.Review> {
  const { signal, onReminder, ...options } = checkedOptions(TASK.waitForReview, given)
  const pollMs = interval('pollMs', options.pollMs ?? MINUTE_MS)
  const remindMs = interval('remindMs', options.remindMs ?? 60 * MINUTE_MS)
  const escalateMs = interval('escalateMs', options.escalateMs ?? 24 * 60 * MINUTE_MS)
  if (onReminder && typeof onReminder !== 'function')
    throw invalid('Invalid `onReminder`: expected a function.')

  const start = performance.now()
  const waited = (): number => performance.now() - start
  let nextPoll = 0
  let nextReminder = Math.min(remindMs, escalateMs)
  for (;;) {
    if (waited() >= nextPoll) {
      const review = await task.review({ signal })
      if (isFinal(review)) return review
      nextPoll = waited() + pollMs
    }
    const waitedMs = waited()
    if (waitedMs >= nextReminder) {
      const escalated = waitedMs >= escalateMs
      await onReminder?.({ waitedMs: Math.ceil(waitedMs), escalated })
      nextReminder = Math.min(waitedMs + remindMs, escalated ? Infinity : escalateMs)
    }
    await pause(Math.min(nextPoll, nextReminder) - waited(), signal ? [signal, closing] : [closing])
  }
}
