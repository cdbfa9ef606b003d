import { expect, test } from '@jest/globals';
import { pino } from 'pino';
import { PlainError } from '../../model/errors.js';
import { freePort } from '../../worker/programs/daemon.js';
import { runTemporalWorker } from '../../worker/temporal-worker.js';

test('a Temporal that goes away while the worker starts gives a clear error', async () => {
  const temporal = { address: `127.0.0.1:${await freePort()}`, namespace: 'default', tls: false };
  const surroundings = { log: pino({ level: 'silent' }), signal: AbortSignal.abort(), onRunning() {} };
  await expect(runTemporalWorker(temporal, 'default', {}, surroundings)).rejects.toThrow(PlainError);
});
