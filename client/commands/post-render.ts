import type { Command } from 'commander';
import { postRender } from '../../model/helm/post-render.js';
import { readFiles } from '../manifests.js';
import { examples } from './flags.js';
import { writeOutput } from './output.js';

export function register(program: Command): void {
  program
    .command('post-render')
    .description("As Helm's post-renderer, make Helm wait until the release's config is running and healthy")
    .addHelpText(
      'after',
      examples('helm upgrade shop ./chart --atomic --post-renderer rollkeeper --post-renderer-args post-render'),
    )
    .action(async () => writeOutput((await readFiles(['-'])).map(postRender).join('')));
}
