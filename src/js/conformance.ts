// Compiles only while the implementation exports exactly what index.d.ts declares.
import type * as declared from '../../index.js'
import type * as implemented from './index.js'

type Holds<Condition extends true> = Condition

export type NothingMissing = Holds<typeof implemented extends typeof declared ? true : false>
export type NothingExtra = Holds<keyof typeof implemented extends keyof typeof declared ? true : false>
