// Options that a call refuses together must not compile. `npm run lint` checks this file, and nothing runs it.
import { openProject, type CheckpointStore, type Repository } from 'gitkeel'

export async function refused(repo: Repository, store: CheckpointStore) {
  // @ts-expect-error
  await repo.status({ ignored: 'matching', untracked: 'no' })
  // @ts-expect-error
  await repo.commit('m', { paths: ['a'], patch: '' })
  // @ts-expect-error
  await repo.diff({ only: 'staged', from: 'HEAD' })
  // @ts-expect-error
  await repo.switch('a', { from: 'main' })
  // @ts-expect-error
  await repo.addWorktree('a', { create: true })
  // @ts-expect-error
  await store.restore('a', { paths: ['a'], commits: true })
  // @ts-expect-error
  await store.revert('a', 'b', { paths: ['a'], commits: true })
  // @ts-expect-error
  await openProject('a', { kind: 'init' }, { trusted: false })
}

export async function accepted(repo: Repository, store: CheckpointStore, flag: boolean) {
  await repo.status({ ignored: 'matching' })
  await repo.status({ ignored: flag, untracked: flag ? 'all' : 'no' })
  await store.restore('a', { paths: ['a'], commits: false })
  await store.revert('a', 'b', { commits: flag, merge: flag })
}
