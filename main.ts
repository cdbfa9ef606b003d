#!/usr/bin/env node
import { run } from './client/commands/program.js';
import { catchStopSignals } from './worker/runtime/stop-signals.js';

if (process.argv[2] === 'worker') catchStopSignals();

await run(
  [
    [['setup'], () => import('./client/commands/setup.js')],
    [['worker'], () => import('./worker/command.js')],
    [['restart'], () => import('./client/commands/restart.js')],
    [['list'], () => import('./client/commands/list.js')],
    [['status'], () => import('./client/commands/status.js')],
    [['wait'], () => import('./client/commands/wait.js')],
    [['history'], () => import('./client/commands/history.js')],
    [['cancel', 'yolo', 'pause', 'resume', 'skip'], () => import('./client/commands/signals.js')],
    [['freeze', 'unfreeze'], () => import('./client/commands/freeze.js')],
    [['refresh-nodes'], () => import('./client/commands/refresh.js')],
    [['apply'], () => import('./client/commands/apply.js')],
    [['delete'], () => import('./client/commands/delete.js')],
    [['plan'], () => import('./client/commands/plan.js')],
    [['annotate'], () => import('./client/commands/annotate.js')],
    [['post-render'], () => import('./client/commands/post-render.js')],
    [['hash'], () => import('./client/commands/hash.js')],
    [['explain'], () => import('./client/commands/explain.js')],
    [['diff', 'undo'], () => import('./client/commands/rollback.js')],
    // It describes all the others, so naming none here has them all loaded.
    [[], () => import('./client/commands/completion.js')],
  ],
  process.argv.slice(2),
);
