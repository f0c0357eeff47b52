/** A seeded generator, so that a failing case can be run again. */
export function seeded(seed) {
  let state = Math.imul(seed, 0x9e3779b1) | 1
  const below = (limit) => {
    state ^= state << 13
    state ^= state >>> 17
    state ^= state << 5
    return (state >>> 8) % limit
  }
  const pick = (items) => items[below(items.length)]
  const several = (most, make) => Array.from({ length: 1 + below(most) }, make)
  return { below, pick, several }
}
