import { subscribe, unsubscribe } from 'node:diagnostics_channel'

/** The result of one read, with how it was answered. */
export async function traced(read) {
  const traces = []
  const collect = (trace) => traces.push(trace)
  subscribe('gitkeel:read', collect)
  try {
    return { result: await read(), ...traces.at(-1) }
  } finally {
    unsubscribe('gitkeel:read', collect)
  }
}

/** How a read was answered, as its source followed by any reasons. */
export async function route(read) {
  const { source, reasons } = await traced(read)
  return [source, ...reasons].join(' ')
}
