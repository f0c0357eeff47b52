// Patches as models and plain diff programs write them.
import { readFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { seeded } from '../support/random'
import { Repo } from '../support/repo'
import { treeOf } from '../support/tree'

const BOM = '\ufeff'
const EPOCH = '1970-01-01 00:00:00.000000000 +0000'
const NOW = '2024-05-06 07:08:09.000000000 +0000'
const edit = (hunks, name = 'f') => `--- a/${name}\n+++ b/${name}\n${hunks}`
const crlf = (text) => text.replaceAll('\n', '\r\n')

async function patcher() {
  const repo = Repo.make()
  const handle = await repo.open()
  return async (file, patch, options?) => {
    repo.write('f', file)
    const { kind } = await handle.apply(patch, options).catch(({ code }) => ({ kind: code }))
    const now = readFileSync(repo.path('f'), 'utf8')
    expect(kind === 'applied' || now === file, `${kind} changed the file`).toBe(true)
    return kind === 'applied' ? now : kind
  }
}

test('each slip of a model gives the result of the clean patch, in each form of the file', async () => {
  const patched = await patcher()
  const [before, after] = ['a\nb\n\nc\nd\ne\nf\ng\n', 'top\nA\nb\n\nc\nd\ne\nf\nG\nend\n']
  const clean = edit('@@ -1,4 +1,5 @@\n-a\n+top\n+A\n b\n \n c\n@@ -7,2 +8,3 @@\n f\n-g\n+G\n+end\n')
  const slips = [
    (patch) => patch.replace('-1,4 +1,5', '-1,2 +1,2'),
    (patch) => patch.replace('-1,4 +1,5', '-3,9 +3,9'),
    (patch) => patch.replace(/^@@.*/gm, '@@'),
    (patch) => patch.replace(/^@@.*/gm, '@@ ... @@'),
    (patch) => patch.replace('\n \n', '\n\n'),
    (patch) => patch.replace(' c\n', ' c\n\n'),
    (patch) => `Here it is:\n\n- one change\n\n\`\`\`diff\n${patch}\`\`\`\n\n- It renames a.\n`,
    (patch) => patch.trimEnd(),
    crlf,
    (patch) => BOM + patch,
  ]
  const forms = [
    (text) => text,
    crlf,
    (text) => BOM + text,
    (text) => text.trimEnd(),
    (text) => BOM + crlf(text).trimEnd(),
  ]
  const { below } = seeded(1)
  const mixes = [
    ...slips.map((slip) => [slip]),
    ...Array.from({ length: 40 }, () => slips.filter(() => below(3) === 0)),
  ]
  for (const mix of mixes) {
    const patch = mix.reduce((text, slip) => slip(text), clean)
    for (const form of forms)
      expect(await patched(form(before), patch), JSON.stringify([form(before), patch])).toBe(form(after))
    expect(await patched(crlf(after), patch, { reverse: true }), patch).toBe(crlf(before))
  }
})

test('a loose hunk needs the one place that fits', async () => {
  const patched = await patcher()
  for (const [file, hunks, expected] of [
    ['x\ny\nx\ny\n', '@@\n x\n-y\n+z\n', 'conflict'],
    ['x\ny\nx\ny\n', '@@ -1,5 +1,5 @@\n x\n-y\n+z\n', 'conflict'],
    [crlf('q\nx\ny\nq\nx\ny\nq\n'), '@@ -2,3 +2,3 @@\n x\n-y\n+z\n q\n', 'conflict'],
    [`${BOM}x\ny\nx\ny\n`, '@@\n x\n-y\n+z\n', 'conflict'],
    ['x\ny\n\nx\ny\n', '@@\n x\n-y\n+z\n\n', 'conflict'],
    ['x\nnew\ny\n', '@@\n x\n+new\n', 'conflict'],
    ['x\ny\n', '@@\n+new\n', 'conflict'],
    ['x\ny\n', '@@\n x\n+new\n@@\n x\n+new\n', 'conflict'],
    ['x\ny\nz\n', '@@\n-z\n+Z\n@@\n-x\n+X\n', 'X\ny\nZ\n'],
    ['x\r\ny\nz\r\n', '@@\n x\n+1\n y\n+2\n', 'x\r\n1\r\ny\n2\nz\r\n'],
    ['x\ny', '@@\n x\n-y\n\\ No newline at end of file\n+y\n', 'x\ny\n'],
    [`${BOM}x\n`, `@@\n-${BOM}x\n+x\n`, 'x\n'],
    [crlf('x\n'), '@@ -1 +1 @@\n-x\n+x\r\n', 'conflict'],
    ['x\ny\nz\n', '@@\n-x\n+X\n...\n-z\n+Z\n', 'INVALID_ARGUMENT'],
    ['x\nSubject: y\nz\n', '@@\n-x\n+X\nSubject: y\n-z\n+Z\n', 'INVALID_ARGUMENT'],
    ['x\nz\n', '@@\n-x\n+X\n\nAnd:\n  --- a/g\n  +++ b/g\n  @@\n  +z\n', 'INVALID_ARGUMENT'],
    ['x\nz\n', '@@\n-x\n+X\ndiff f f\n2c2\n< z\n---\n> Z\n', 'INVALID_ARGUMENT'],
    ['x\ny\n--\nz\n', '@@ -1,2 +1,2 @@\n-x\n+X\n y\n---\n z\n', 'X\ny\nz\n'],
    ['x\ny\nz\n', '@@ -1,3 +1,3 @@\n x\n-y\n+half a li', 'INVALID_ARGUMENT'],
  ])
    expect(await patched(file, edit(hunks)), JSON.stringify([file, hunks])).toBe(expected)
})

test('a loose patch goes to the index and into a commit too', async () => {
  const repo = Repo.make(String.raw`printf 'a\r\nb\r\n' | tee f g; ci`)
  const handle = await repo.open()
  await handle.apply(edit('@@\n a\n-b\n+B\n'), { to: 'index' })
  await handle.commit('m', { patch: edit('@@\n-a\n+A\n', 'g') })
  expect([String(await handle.readStaged('f')), String(await handle.read('HEAD', 'g'))]).toEqual([
    'a\r\nB\r\n',
    'A\r\nb\r\n',
  ])
})

describe('what git takes gives git’s result', () => {
  const CHANGE = '@@ -1 +1 @@\n-1\n+2\n'
  const mail = (message, patch) =>
    `From ${'1'.repeat(40)} Mon Sep 17 00:00:00 2001\nSubject: s\n\n${message}\n---\n f | 1 +\n\n${patch}-- \n2.39.5\n\n`
  test.each([
    `diff -ruN a/f b/f\n--- a/f\t${NOW}\n+++ b/f\t${EPOCH}\n@@ -1 +0,0 @@\n-1\n`,
    `--- old/d/new\t${EPOCH}\n+++ new/d/new\t${NOW}\n@@ -0,0 +1 @@\n+1\n`,
    `--- a/f ${NOW}\n+++ b/f ${EPOCH}\n@@ -1 +0,0 @@\n-1\n`,
    edit('@@ -0,0 +1 @@\n+1\n', 'new'),
    edit('@@ -1 +0,0 @@\n-1\n'),
    `--- p.orig/d/g\n+++ p/d/g\n${CHANGE}--- /dev/null\n+++ p/d/new\n@@ -0,0 +1 @@\n+1\n--- p.orig/f\n+++ /dev/null\n@@ -1 +0,0 @@\n-1\n`,
    `--- p/d/g.orig\n+++ p/d/g\n${CHANGE}--- /dev/null\n+++ p/new\n@@ -0,0 +1 @@\n+1\n`,
    `--- a/f\n+++ a/f\n${CHANGE}`,
    `--- f\n+++ f.new\n${CHANGE}`,
    `Index: f\n=========\n--- f\t(revision 1)\n+++ f\t(working copy)\n${CHANGE}Only in b: other\n`,
    mail('- one\n+ two\n--flag', edit(CHANGE)) + mail('-three\n@@ words', edit(CHANGE, 'd/g')),
  ])('%j', async (patch) => {
    const [repo, twin] = ['repo', 'twin'].map((name) => Repo.make('mkdir d; echo 1 | tee f d/g', { name }))
    expect(twin.pipe(patch, 'apply').status).toBe(0)
    expect(await (await repo.open()).apply(patch)).toMatchObject({ kind: 'applied' })
    expect(treeOf(repo.dir)).toEqual(treeOf(twin.dir))
  })
})
