/** `npm run manifest`: writes deploy/install.yaml from the chart. */
import { writeFile } from 'node:fs/promises';
import { renderChart } from './helm.js';

await writeFile('deploy/install.yaml', await renderChart());
