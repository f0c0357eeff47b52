import { formatPorcelainV1, GitkeelError, parseStatus, pathBytes, status } from 'gitkeel'
import { expect, test } from 'vitest'
import { has, possibleNames } from '../support/needs'
import { CONFLICTS, DIVERGED, expectAgreement, Repo } from '../support/repo'

test('parseStatus reads what git prints, with or without headers', async () => {
  const repo = Repo.make(`${CONFLICTS}; touch u; git branch -qu other`)
  const { operation, ...expected } = await status(repo.dir, { details: true })
  const output = (...flags) => repo.git('status', '--porcelain=v2', '-z', ...flags)
  expect(operation).toBe('merge')
  expect(parseStatus(output('--branch', '--show-stash'), { details: true })).toStrictEqual(expected)
  expect(parseStatus(new Uint8Array(output()), { details: true })).toStrictEqual({
    head: {},
    entries: expected.entries,
    truncated: false,
    warnings: [],
  })
  expect(parseStatus(new Uint8Array()).entries).toEqual([])
})

test.each([
  ['MALFORMED_STATUS', () => parseStatus(Buffer.from('? cut'))],
  ['MALFORMED_STATUS', () => parseStatus(Buffer.from(' M version-1\0'))],
  ['INVALID_ARGUMENT', () => parseStatus('? text\0')],
  ['INVALID_ARGUMENT', () => formatPorcelainV1(undefined)],
  ['INVALID_ARGUMENT', () => formatPorcelainV1({ head: {}, entries: [{ kind: 'changed', path: 'a' }] })],
  ['INVALID_ARGUMENT', () => pathBytes(5)],
  ['INVALID_ARGUMENT', () => pathBytes('\ud800')],
])('bad input throws %s: %s', (code, call) => {
  expect(call).toThrow(GitkeelError)
  expect(call).toThrow(expect.objectContaining({ code }))
})

test.each([true, false])(
  'formatPorcelainV1 quotes every byte as git does with core.quotePath=%s',
  async (quotePath) => {
    const repo = Repo.make(`seq 30 > 'old name'; ci; git mv 'old name' 'new ${has.anyNames ? '->' : '-'} é'`)
    const bytes = Array.from({ length: 255 }, (_, at) => at + 1).filter((byte) => byte !== 0x2f)
    const names = bytes.map((byte) => `x${String.fromCharCode(byte < 0x80 ? byte : 0xdc00 + byte)}`)
    for (const name of possibleNames(names)) repo.write(name)
    const expected = repo.git('-c', `core.quotePath=${quotePath}`, 'status', '--porcelain=v1')
    expect(formatPorcelainV1(await status(repo.dir), { quotePath }).toString('latin1')).toBe(
      expected.toString('latin1'),
    )
  },
)

test.each([
  ['unborn', ''],
  ['unborn with an upstream', 'git config branch.main.remote .; git config branch.main.merge refs/heads/x'],
  ['detached', 'ci; git switch -q --detach'],
  ['level', 'ci; git branch up; git branch -qu up'],
  ['ahead', 'ci; git branch up; git branch -qu up; ci'],
  ['behind', 'ci; ci; git branch up; git branch -qu up; git reset -q HEAD~'],
  ['diverged', `${DIVERGED}; git branch -qu other; git config status.aheadBehind false`],
])("the branch line is git's when %s", async (_, recipe) => {
  const repo = Repo.make(recipe)
  await expectAgreement(repo, await repo.open())
})
