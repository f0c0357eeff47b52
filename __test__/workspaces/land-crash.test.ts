import { expect, test } from 'vitest'
import { host, lines, spyGit } from '../support/processes'
import { subjects, withRemote } from '../support/project'
import { sandbox } from '../support/repo'

test.each([
  ['a clone', 'before', 0],
  ['a clone', 'after', 1],
  ['a linked folder', 'after', 1],
])(
  'in %s, SIGKILL %s each git that changes something, then a rerun, ends right',
  { timeout: 300_000 },
  async (kind, _, runsFirst) => {
    const { remote, person } = withRemote()
    const isClone = kind === 'a clone'
    const [source, target] = isClone
      ? [{ kind: 'clone', url: remote.dir }, remote]
      : [{ kind: 'link', path: person.dir }, person]
    const { gitPath } =
      spyGit(`case "$1 $2" in clone*|fetch*|push*|update-ref*|'worktree add'|'symbolic-ref -m'|read-tree*|update-index*|add*|'commit '*)
    echo >> ~/steps; if [ $(wc -l < ~/steps) = "$KILL_AT" ]; then [ ${runsFirst} = 0 ] || $REAL_GIT "$@"; kill -9 $PPID; exit; fi
    esac`)
    const agent = (id, killAt) =>
      host(`const options = { gitPath: '${gitPath}', env: { KILL_AT: '${killAt}' } }
      const task = await (await gitkeel.openProject('${sandbox(id)}', ${JSON.stringify(source)}, options)).startTask('${id}')
      fs.writeFileSync(task.dir + '/${id}', '${id}'); await task.commit('${id}')
      const other = 'git pull -q --ff-only origin main 2>&-; echo >> f; git commit -qam c; ${isClone ? 'git push -q origin main' : ''}'
      await gitkeel.run('sh', ['-c', other], { cwd: '${person.dir}' })
      await task.sync()
      await task.land({ strategy: 'squash', checkedOut: 'update' })
      console.log((await task.remove()).kind)`).finished

    let step = 0
    for (let wasKilled = true; wasKilled;) {
      const id = `t${++step}`
      person.sh('rm -f ~/steps')
      wasKilled = (await agent(id, step)).signal === 'SIGKILL'
      expect(await agent(id, 0), `step ${step} of ${lines(sandbox('steps')).length}`).toMatchObject({
        stdout: 'removed\n',
        stderr: '',
      })
      expect([
        subjects(target).filter((subject) => subject === id),
        target.sh(`git show main:${id}`),
      ]).toEqual([[id], id])
      expect(person.sh(`git branch; git status --short; ls -A ~/${id}/tasks`)).toBe('* main')
      expect(person.lines('git worktree list')).toHaveLength(1)
    }
    expect(step).toBeGreaterThan(10)
  },
)
