#!/usr/bin/env node
import { run } from './client/commands/program.js';

await run(
  [
    [['setup'], () => import('./client/commands/setup.js')],
    [['worker'], () => import('./worker/command.js')],
    [['restart'], () => import('./client/commands/restart.js')],
    [['list', 'status'], () => import('./client/commands/status.js')],
    [['cancel', 'yolo', 'pause', 'resume'], () => import('./client/commands/signals.js')],
    [['refresh-nodes'], () => import('./client/commands/refresh.js')],
    [['apply'], () => import('./client/commands/apply.js')],
    [['plan'], () => import('./client/commands/plan.js')],
    [['annotate'], () => import('./client/commands/annotate.js')],
    [['hash'], () => import('./client/commands/hash.js')],
    [['explain'], () => import('./client/commands/explain.js')],
    // It describes all the others, so naming none here has them all loaded.
    [[], () => import('./client/commands/completion.js')],
  ],
  process.argv.slice(2),
);
