import { expect, test } from 'vitest'
import { has, STRAY } from '../support/needs'
import { DIVERGED, Repo } from '../support/repo'

/** A folder whose name, as a pattern, would match the folder "dd". */
const WILDCARD = has.anyNames ? 'd*' : 'd[d]'
const ODD = `${WILDCARD}/${STRAY.name}`

test('files lists tracked and staged files once each, and untracked ones on request', async () => {
  const handle = await Repo.make(
    `${DIVERGED}; git merge other || true; mkdir d '${WILDCARD}' dd; echo '*.o' > .git/info/exclude
    touch d/staged dd/staged '${WILDCARD}'/${STRAY.word}; git add d dd ':(literal)${WILDCARD}'; touch d/new d/x.o a`,
  ).open()
  expect(await handle.files()).toEqual([ODD, 'd/staged', 'dd/staged', 'f'].toSorted())
  expect(await handle.files({ untracked: true })).toEqual(
    ['a', ODD, 'd/new', 'd/staged', 'dd/staged', 'f'].toSorted(),
  )
  expect(await handle.files({ paths: ['d'], untracked: true })).toEqual(['d/new', 'd/staged'])
  expect(await handle.files({ paths: [WILDCARD] })).toEqual([ODD])
  expect(
    await handle.files({ paths: ['f', ...Array.from({ length: 5000 }, (_, number) => `absent/${number}`)] }),
  ).toEqual(['f'])
  expect(await handle.files({ paths: [] })).toEqual([])
  await expect(handle.files({ paths: ['..'] })).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' })
})

test('files is empty in a new repository, and whole in a large one', async () => {
  const repo = Repo.make()
  const handle = await repo.open()
  expect(await handle.files()).toEqual([])
  repo.sh('touch $(seq -w 1200); git add -A')
  expect(await handle.files()).toEqual(repo.sh('git ls-files').split('\n'))
})
