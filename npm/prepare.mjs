// Builds on `npm pack`, and on an install from a git URL. The build's own install must not start it again.
import { tool } from './tools.mjs'

if (!process.env.GITKEEL_SKIP_PREPARE) tool(process.execPath, ['npm/build.mjs'])
