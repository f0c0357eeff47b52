import { expect, test } from 'vitest'
import { DIVERGED, Repo } from './support/repo'

test('files lists tracked and staged files once each, and untracked ones on request', async () => {
  const handle = await Repo.make(
    `${DIVERGED}; git merge other || true; mkdir d 'd*' dd; echo '*.o' > .git/info/exclude
    touch d/staged dd/staged $'d*/\\xe9'; git add d dd ':(literal)d*'; touch d/new d/x.o a`,
  ).open()
  expect(await handle.files()).toEqual(['d*/\udce9', 'd/staged', 'dd/staged', 'f'])
  expect(await handle.files({ untracked: true })).toEqual([
    'a',
    'd*/\udce9',
    'd/new',
    'd/staged',
    'dd/staged',
    'f',
  ])
  expect(await handle.files({ paths: ['d'], untracked: true })).toEqual(['d/new', 'd/staged'])
  expect(await handle.files({ paths: ['d*'] })).toEqual(['d*/\udce9'])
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
