/** Preloaded into a worker, this holds it still for 6 s in the midst of workflow code, as a starved node would. */
import console from 'node:console';
import { promiseHooks } from 'node:v8';

let isInWorkflow = false;
let promises = 0;

const stop = promiseHooks.createHook({
  // Workflows run in a realm of their own.
  before: (promise) => (isInWorkflow = !(promise instanceof Promise)),
  after: () => (isInWorkflow = false),
  init() {
    // By then the workflow is under way.
    if (!isInWorkflow || ++promises < 40) return;
    stop();
    console.error('{"msg":"Stalling"}');
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 6000);
  },
});
