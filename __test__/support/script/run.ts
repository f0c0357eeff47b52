// Runs a set-up script inside this process, so that a test needs no shell. The notation is a small part of bash's,
// and anything beyond it is an error. A command that fails ends the script, even in a pipeline or a `$(...)`, unless
// `||` follows. What git prints on stderr shows only in such an error.
import { closeSync, opendirSync, openSync, readFileSync, writeFileSync } from 'node:fs'
import { expand } from './expand'
import { FILE_COMMANDS } from './files'
import { GIT_COMMANDS } from './git'
import { parse } from './parse'
import { Shell } from './shell'
import { STREAM_COMMANDS } from './streams'
import { bytesOf, textOf, unknown } from './text'

const ASSIGNMENT = /^(\w+)=(.*)$/s

const COMMANDS = {
  ...FILE_COMMANDS,
  ...STREAM_COMMANDS,
  ...GIT_COMMANDS,
  ':': () => {},
  true: () => {},
  cd([path = unknown('cd without a folder')], shell) {
    opendirSync(shell.locate(path)).closeSync()
    shell.enter(path)
  },
  export(assignments, shell) {
    for (const assignment of assignments) {
      const [, name, value] = ASSIGNMENT.exec(assignment) ?? unknown('export without a value')
      shell.env[name] = textOf(value)
    }
  },
  unset(names, shell) {
    for (const name of names) delete shell.env[name]
  },
}

/** What `script` prints when it runs in `dir`. */
export function runScript(script, dir) {
  try {
    return textOf(outputOf(parse(bytesOf(script)), new Shell(bytesOf(dir))))
  } catch (error) {
    error.message += `\nin the script: ${script}`
    throw error
  }
}

function outputOf(steps, shell) {
  return printedBy((output) => runSteps(steps, shell.fork(), '', output))
}

function printedBy(action) {
  const output = []
  action(output)
  return output.join('')
}

function runSteps(steps, shell, input, output) {
  for (const alternatives of steps) {
    for (const pipeline of alternatives) {
      try {
        runPipeline(pipeline, shell, input, output)
        break
      } catch (error) {
        // Only a failure of git or of a system call can be expected by a script.
        if (pipeline === alternatives.at(-1) || !(error.code === 'GIT' || error.syscall)) throw error
        output.push(error.output ?? '')
      }
    }
  }
}

function runPipeline(commands, shell, input, output) {
  for (const command of commands.slice(0, -1))
    input = printedBy((piped) => runRedirected(command, shell.fork(), input, piped))
  runRedirected(commands.at(-1), commands.length > 1 ? shell.fork() : shell, input, output)
}

function runRedirected(command, shell, input, output) {
  const pathOf = (word) => {
    const paths = argumentsOf([word], shell)
    return paths.length === 1 ? paths[0] : unknown(`a redirection to ${paths.length} files`)
  }
  if (command.input) input = readFileSync(shell.locate(pathOf(command.input)), 'latin1')
  if (!command.output) return runCommand(command, shell, input, output)
  const file = openSync(shell.locateNew(pathOf(command.output.path)), command.output.flags)
  try {
    const printed = printedBy((redirected) => runCommand(command, shell, input, redirected))
    if (printed) writeFileSync(file, printed, 'latin1')
  } finally {
    closeSync(file)
  }
}

function runCommand({ words, body, isSubshell, variable, values }, shell, input, output) {
  if (words) return output.push(runWords(words, shell, input) ?? '')
  if (!variable) return runSteps(body, isSubshell ? shell.fork() : shell, input, output)
  for (const value of argumentsOf(values, shell)) {
    shell.locals[variable] = value
    runSteps(body, shell, input, output)
  }
}

function runWords(words, shell, input) {
  if (words.length === 1 && ASSIGNMENT.test(words[0][0].text ?? '')) {
    const [assignment] = argumentsOf([words[0].map((part) => ({ ...part, isQuoted: true }))], shell)
    const [, name, value] = ASSIGNMENT.exec(assignment)
    if (name in shell.env) unknown(`an assignment to ${name} without export`)
    return void (shell.locals[name] = value)
  }
  const [name, ...args] = argumentsOf(words, shell)
  if (!Object.hasOwn(COMMANDS, name)) unknown(`the command ${name}`)
  return COMMANDS[name](args, shell, input)
}

function argumentsOf(words, shell) {
  return words.flatMap((word) => expand(word, shell, (steps) => outputOf(steps, shell)))
}
