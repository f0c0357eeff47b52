// The synchronous conversions between git's bytes and JavaScript values.
import type * as api from '../../index.js'
import { bytes, checkedOptions, request, unwrap } from './call.js'
import { addon } from './native.js'
import { FUNCTIONS } from './option-names.js'
import { decodeNow } from './reply.js'

export const pathBytes: typeof api.pathBytes = (path) => unwrap(addon.pathBytes(request({ path })))

/** As `pathBytes`, for text that may hold a NUL. */
export function textBytes(text: string): Buffer {
  const parts = text.split(/([\udc80-\udcff]+)/u)
  return Buffer.concat(parts.map((part, at) => (at % 2 ? pathBytes(part) : Buffer.from(part))))
}

export const parseStatus: typeof api.parseStatus = (output, options) =>
  decodeNow(
    unwrap(
      addon.parseStatus(request({}, checkedOptions(FUNCTIONS.parseStatus, options)), bytes('output', output)),
    ),
  )

export const formatPorcelainV1: typeof api.formatPorcelainV1 = (status, options) =>
  unwrap(addon.formatPorcelainV1(request({ status }, checkedOptions(FUNCTIONS.formatPorcelainV1, options))))
