/** Preloaded into a worker, this logs the size of its heap after a full collection, on SIGUSR2. */
import console from 'node:console';
import process from 'node:process';

process.on('SIGUSR2', () => {
  globalThis.gc();
  console.error(JSON.stringify({ heapUsed: process.memoryUsage().heapUsed }));
});
