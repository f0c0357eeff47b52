// The synchronous conversions between git's bytes and JavaScript values.
import type * as api from '../../index.js'
import { bytes, request, unwrap } from './call.js'
import { addon } from './native.js'
import { decodeNow } from './reply.js'

export const pathBytes: typeof api.pathBytes = (path) => unwrap(addon.pathBytes(request({ path })))

export const parseStatus: typeof api.parseStatus = (output, options) =>
  decodeNow(unwrap(addon.parseStatus(request({}, options), bytes('output', output))))

export const formatPorcelainV1: typeof api.formatPorcelainV1 = (status, options) =>
  unwrap(addon.formatPorcelainV1(request({ status }, options)))
