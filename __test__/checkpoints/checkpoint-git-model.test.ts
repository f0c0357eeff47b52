// Turns that commit, switch, stash, pull and stop halfway. CHECKPOINT_SEEDS runs more seeds.
import { expect, test } from 'vitest'
import { record } from '../support/events'
import { SHORT } from '../support/model'
import { branches } from '../support/project'
import { seeded } from '../support/random'
import { Repo } from '../support/repo'
import { treeOf, withStore } from '../support/tree'

const ROUNDS = SHORT ? 3 : 12
const SEEDS = Array.from(
  { length: Number(process.env.CHECKPOINT_SEEDS ?? (SHORT ? 1 : 3)) },
  (_, at) => at + 1,
)

// Upstream changes only `up*` and the last line of `both`, and `rival` conflicts with every branch in `clash`.
const START = `seq 30 > both; echo 0 | tee a b up0 clash; ci; git branch rival; echo main > clash; ci
  git worktree add -q -b upstream ../upstream; git switch -q rival; echo rival | tee clash r; ci; git switch -q main`
const UPSTREAM = ['echo $n > up$n', 'echo $n > up0', 'rm -f up*', `sed -i "30s/.*/$n/" both`]
const EDITS = [
  'echo $n > a',
  'echo $n > b; git add b',
  'mkdir -p d; echo $n > d/$n',
  'git rm -qf a',
  `sed -i "1s/.*/$n/" both`,
]
const GIT = [
  'ci',
  'git stash -qu',
  'git switch -qc topic$n',
  'git switch -q main',
  'git switch -q --detach',
  'git pull -q --no-rebase --no-edit . upstream',
  'git pull -q --rebase --autostash . upstream',
]
const STOPS = ['merge rival', 'rebase rival', 'cherry-pick rival'].map(
  (command) => `git stash -qu; git ${command}`,
)

test.each(SEEDS)(
  `undo and redo follow git over ${ROUNDS} turns, seed %i`,
  { timeout: 300_000 },
  async (seed) => {
    const { repo, handle, store } = await withStore(Repo.make(START))
    if (seed % 2) record(await handle.watch({ worktree: true }))
    const random = seeded(seed)
    let [number, history] = [0, []]
    const run = (script) => (
      history.push(`n=${++number}; ${script}`),
      repo.sh(`n=${number}; (${script}) || :`)
    )
    const state = async () => ({
      files: treeOf(repo.dir, { directories: false }),
      index: repo.sh('git ls-files -s'),
      head: await handle.head(),
      operation: (await handle.status()).operation,
      staged: repo.lines('git diff --cached --name-only --no-renames'),
      tips: branches(repo),
    })
    /** `files`, with upstream's as HEAD has them. */
    const withUpstream = (files) => {
      const base = repo.sh('git merge-base HEAD upstream')
      const theirs = repo.lines(`git ls-tree --name-only ${base}`).filter((path) => path.startsWith('up'))
      const own = Object.entries(files).filter(([path]) => !path.startsWith('up'))
      const last = repo.lines(`git show ${base}:both`).at(-1)
      return {
        ...Object.fromEntries([
          ...own,
          ...theirs.map((path) => [path, `644 ${repo.sh(`git show ${base}:${path}`)}\n`]),
        ]),
        both: files.both.replace(/\d+\n$/, `${last}\n`),
      }
    }

    for (let round = 0; round < ROUNDS; round++) {
      history = []
      run(`cd ../upstream; ${random.pick(UPSTREAM)}; ${random.pick(UPSTREAM)}; ci`)
      random.several(3, () => run(random.pick(EDITS)))
      const [before, { id }] = [await state(), await store.create()]
      history.push('checkpoint')
      random.several(8, () => run(random.pick(random.below(2) ? GIT : EDITS)))
      if (!random.below(3)) run(random.pick(STOPS))
      const after = await state()
      const commits = !random.below(3) || undefined
      const context = `round ${round}, commits ${commits}:\n${history.join('\n')}\n`
      const reachable = () => new Set(repo.lines('git rev-list --all HEAD'))
      const known = repo.lines('git rev-list --branches HEAD')

      const { backup, ended, kept } = await store.restore(id, { commits })
      const now = await state()
      expect([ended, now.operation, now.head.branch, kept], context).toEqual([
        after.operation,
        undefined,
        before.head.branch,
        [],
      ])
      expect(now.files, context).toEqual(withUpstream(before.files))
      expect(now, context).toEqual({
        ...now,
        ...(commits ? { head: before.head } : { tips: after.tips }),
        ...(now.head.commit === before.head.commit && { index: before.index }),
      })
      expect(before.staged, context).toEqual(expect.arrayContaining(now.staged))
      expect(known.filter(Set.prototype.has, reachable()), context).toEqual(known)

      if (backup) await store.restore(backup, { commits })
      expect(await state(), context).toEqual({ ...after, operation: undefined })
      repo.sh(
        `git checkout -qf ${after.operation || !after.head.branch ? 'main' : after.head.branch}; git clean -qfd`,
      )
    }
  },
)
