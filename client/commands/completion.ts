import { Argument, type Command } from 'commander';
import { examples } from './flags.js';

const SCRIPTS = {
  bash,
  zsh: (program: Command) => `autoload -U +X bashcompinit && bashcompinit\n${bash(program)}`,
  fish,
};

export function register(program: Command): void {
  program
    .command('completion')
    .description('Print a script that completes commands and flags in your shell')
    .addArgument(new Argument('<shell>').choices(Object.keys(SCRIPTS)))
    .addHelpText('after', examples('source <(rollkeeper completion bash)', 'rollkeeper completion fish | source'))
    .action((shell: keyof typeof SCRIPTS) => void process.stdout.write(SCRIPTS[shell](program)));
}

function bash({ commands }: Command): string {
  const cases = commands.flatMap((command) => {
    const choices = command.options.flatMap(({ short, long, argChoices }) =>
      argChoices
        ? [short, long].flatMap((flag) =>
            flag ? `'${command.name()} ${flag}') words='${argChoices.join(' ')}' ;;` : [],
          )
        : [],
    );
    const words = [
      ...command.options.map(({ long }) => long),
      '--help',
      ...(command.registeredArguments[0]?.argChoices ?? []),
    ];
    return [...choices, `'${command.name()} '*) words='${words.join(' ')}' ;;`];
  });
  return `_rollkeeper() {
  local words='${commands.map((command) => command.name()).join(' ')}' previous="\${COMP_WORDS[COMP_CWORD-1]}"
  case "$previous" in -f | -k | --filename | --kustomize | --kubeconfig | --config) return ;; esac
  [ "$COMP_CWORD" -gt 1 ] && case "\${COMP_WORDS[1]} $previous" in
${cases.map((line) => `    ${line}\n`).join('')}  esac
  COMPREPLY=($(compgen -W "$words" -- "\${COMP_WORDS[COMP_CWORD]}"))
}
complete -o default -F _rollkeeper rollkeeper
`;
}

function fish({ commands }: Command): string {
  const quote = (text: string): string => `'${text.replace(/['\\]/g, '\\$&')}'`;
  const lines = commands.flatMap((command) => [
    `-f -n __fish_use_subcommand -a ${command.name()} -d ${quote(command.description())}`,
    ...command.options.map((option) => {
      const value = option.argChoices ? ` -x -a ${quote(option.argChoices.join(' '))}` : option.required ? ' -r' : '';
      return `-n '__fish_seen_subcommand_from ${command.name()}' -l ${option.name()}${value} -d ${quote(option.description)}`;
    }),
  ]);
  return lines.map((line) => `complete -c rollkeeper ${line}\n`).join('');
}
