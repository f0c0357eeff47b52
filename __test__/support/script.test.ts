// The runner of set-up scripts.
import { expect, test } from 'vitest'
import { has } from './needs'
import { Repo, sandbox } from './repo'
import { runScript } from './script/run'

const CASES = [
  [`echo a  'b  c' "d\\"e" f\\ g é # note`, 'a b  c d"e f g é\n'],
  [String.raw`printf '%s|\r\n' a $'b\tc'; printf 'x\0\xc3\xa9'`, 'a|\r\nb\tc|\r\nx\0é'],
  ['seq 2; seq -w 9 10; seq -f f%03g 1', '1\n2\n09\n10\nf001\n'],
  ['echo a{1..2}{x,y} HEAD~^{tree}', 'a1x a1y a2x a2y HEAD~^{tree}\n'],
  ['lines=$(seq 2); echo "$lines" x$lines $(true) "" y', '1\n2 x1 2  y\n'],
  [
    'mkdir d; touch d/{b,a,.c,1}; echo d/* d/[0-9] "d/*" none*; ls -A d',
    'd/1 d/a d/b d/1 d/* none*\n.c\n1\na\nb\n',
  ],
  ['echo 1 | tee a > b; { echo 2; cat a; } >> b; cat < b; : > b; cat b', '1\n2\n1\n'],
  ['mkdir d; (cd d; touch in); touch out; for name in $(ls); do echo $name; done; ls d', 'd\nout\nin\n'],
  [
    'mkdir -p d/e; echo 1 > f; cp f d; cp -r d copy; mv f copy/e; rm -r d; cat copy/f copy/e/f; ls',
    '1\n1\ncopy\n',
  ],
  [`seq 2 | sed '1i top' | sed '2a next'`, 'top\n1\nnext\n2\n'],
  [String.raw`seq 6 > f; sed -i '1s/$/&\nx/; 2,3d; /^4/s|.|<&>|; $d' f; cat f`, '1\nx\n<4>\n5\n'],
  ['rm none || echo failed; git --no-such-flag || true || echo never', 'failed\n'],
  ['export GIT_AUTHOR_NAME=Zoë; git init -q; touch f; ci; git log --format=%an --name-only', 'Zoë\n\nf\n'],
]

test.each(CASES)('%s', (script, expected) => {
  expect(runScript(script, sandbox('tmp'))).toBe(expected)
})

test.runIf(has.linux).each(CASES)('bash agrees on %s', (script, expected) => {
  const prelude = 'export LC_ALL=C; ci() { git add -A; git commit -qm c; }'
  expect(new Repo(sandbox('tmp')).bash(`${prelude}\n${script}`)).toBe(expected.trim())
})

test.each([
  ['awk 1 || true', 'the command awk'],
  ['rm -v f || true', 'the option -v'],
  ['echo $UNSET', 'the variable $UNSET'],
  ['true && true', 'the syntax at "&& true"'],
  ['git status 2>&1', 'the syntax at "2>&1"'],
  ['echo `true`', 'the syntax at "`true`"'],
  ['echo $((1 + 1))', 'the syntax at "$((1 + 1))"'],
  ['(echo "open', 'the syntax at ""'],
  ['seq 3 | sed y/1/2/', 'the edit y/1/2/'],
  [String.raw`git tag $'\xe9'`, 'an argument of git that is not UTF-8'],
])('%s is refused by name', (script, what) => {
  expect(() => runScript(script, sandbox('tmp'))).toThrow(`do not know ${what}`)
})

test.each(['cat none', 'cat none | cat', 'echo $(cat none)', 'cd none', 'git rev-parse none'])(
  '%s ends the script',
  (step) => {
    const repo = Repo.make()
    expect(() => repo.sh(`${step}; touch reached`)).toThrow(/none/)
    expect(repo.sh('ls')).toBe('')
  },
)
