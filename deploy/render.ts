/** `npm run manifest`: writes the chart's defaults.json, and deploy/install.yaml from the chart. */
import { writeFile } from 'node:fs/promises';
import { chartDefaults, renderChart } from './helm.js';

await writeFile('deploy/chart/defaults.json', await chartDefaults());
await writeFile('deploy/install.yaml', await renderChart());
