import type * as api from '../../index.js'
import { answer, call, host, json, processEnv, request, unwrap } from './call.js'
import { addon } from './native.js'
import { FUNCTIONS } from './option-names.js'
import { decodeNow } from './reply.js'

export const captureState: typeof api.captureState = (dir, options) =>
  call(FUNCTIONS.captureState, { dir }, options, (made) =>
    answer(addon.captureState(host(), made, processEnv())),
  )

export const compareStates: typeof api.compareStates = (before, after, options) =>
  call(FUNCTIONS.compareStates, {}, options, (made) =>
    answer(addon.compareStates(host(), made, processEnv(), json({ before, after }))),
  )

function judgeBy(changes: api.StateChange[], rule: object): api.Judgement {
  const judgement = decodeNow<api.Judgement>(unwrap(addon.judge(request({ changes, ...rule }))))
  for (const [at, finding] of judgement.findings.entries()) finding.change = changes[at]!
  return judgement
}

/** Whatever goes wrong in the caller's function must not let a change through. */
function adjusted(
  policy: Exclude<api.Policy, string>,
  change: api.StateChange,
  balanced: api.Verdict,
): api.Verdict {
  try {
    const verdict: unknown = policy(change, balanced)
    // An async function's failure would otherwise end the host.
    if (verdict instanceof Promise) verdict.catch(() => {})
    return verdict === 'allow' || verdict === 'ask' ? verdict : 'deny'
  } catch {
    return 'deny'
  }
}

export const judge: typeof api.judge = (changes, policy) => {
  if (typeof policy !== 'function') return judgeBy(changes, { policy })
  const { findings } = judgeBy(changes, {})
  return judgeBy(changes, {
    verdicts: findings.map(({ change, verdict }) => adjusted(policy, change, verdict)),
  })
}

export const findConflicts: typeof api.findConflicts = (ours, theirs) =>
  decodeNow<number[]>(unwrap(addon.findConflicts(request({ ours, theirs })))).map((at) => ours[at]!)
