import assert from 'node:assert/strict'
import { formatPorcelainV1, hasChanges, open, status } from 'gitkeel'
import { simpleGit } from 'simple-git'
import { compare, timed } from './measure.mjs'

/** @param {import('./fixture.mjs').Fixture} fixture */
export async function scans(fixture) {
  const { dir } = fixture
  const execFile = timed(() => fixture.shell('status', '--porcelain=v1'))
  const peers = { execFile, 'simple-git': timed(() => simpleGit(dir).status()) }
  const repository = await open(dir)
  const onHandle = timed(() => repository.status())
  const checkAgreement = async () =>
    assert.equal(
      formatPorcelainV1(await repository.status()).toString(),
      fixture.git('--no-optional-locks', 'status', '--porcelain', '-uall'),
    )

  fixture.edit(fixture.spread(4))
  await compare(
    '`status`, first call',
    timed(() => status(dir)),
    peers,
  )
  await compare('`status`, repeated on a handle', onHandle, peers)
  await checkAgreement()

  fixture.touchAll()
  const lockFree = timed(() => fixture.shell('--no-optional-locks', 'status', '--porcelain=v1'))
  await compare(
    '`status`, later calls after touching every file',
    onHandle,
    { '`execFile`, no optional locks': lockFree },
    { rounds: 5, warmUps: 1 },
  )
  await checkAgreement()
  await repository.close()
  await fixture.reset()
}

/** @param {import('./fixture.mjs').Fixture} fixture */
export async function changes(fixture) {
  const { dir } = fixture
  const execFile = timed(() => fixture.shell('status', '--porcelain=v1'))
  const repository = await open(dir)
  await compare(
    '`hasChanges`, one-shot, clean tree',
    timed(async () => assert(!(await hasChanges(dir)))),
    { execFile },
  )
  for (const [where, file = ''] of [
    ['middle', fixture.spread(1)[0]],
    ['last', fixture.files.at(-1)],
  ]) {
    fixture.edit([file])
    await compare(
      `\`hasChanges\`, one-shot, the ${where} file modified`,
      timed(async () => assert(await hasChanges(dir))),
      { execFile },
    )
    await fixture.reset()
  }

  fixture.edit(fixture.spread(4))
  await compare(
    '`hasChanges` on a handle, four files modified',
    timed(async () => assert(await repository.hasChanges())),
    { execFile },
  )
  await repository.close()
  await fixture.reset()
}
