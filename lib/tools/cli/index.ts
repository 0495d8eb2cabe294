#!/usr/bin/env node
// The llvm-offload command.
import { parseArgs } from 'node:util';
import { messageOf, OffloadError } from '../../core/errors';
import { fillHooks } from '../../fill-hooks';
import { type Command, type Outcome, packageVersion, UsageError } from './command';
import { compileCommand } from './compile';
import { devicesCommand } from './devices';
import { doctorCommand } from './doctor';
import { inspectCommand } from './inspect';
import { precompileCommand } from './precompile';
import { reportCommand } from './report';
import { selftestCommand } from './selftest';

const COMMANDS: Record<string, Command> = {
  doctor: doctorCommand,
  selftest: selftestCommand,
  devices: devicesCommand,
  compile: compileCommand,
  inspect: inspectCommand,
  precompile: precompileCommand,
  report: reportCommand,
};

const COMMON = {
  json: { type: 'boolean' },
  help: { type: 'boolean', short: 'h' },
  version: { type: 'boolean' },
} as const;

const COMMON_HELP = `  --json                 print the result, or the error, as JSON
  -h, --help             print this text

The exit code is 0 on success, 1 on failure, and 2 for a wrong command line.`;

function help(name: string | undefined): Outcome {
  const list = Object.entries(COMMANDS).map(([each, { operand, summary }]) => {
    return `  ${`${each} ${operand ?? ''}`.padEnd(23)}${summary}`;
  });
  const command = name === undefined ? undefined : COMMANDS[name];
  const text =
    command === undefined
      ? `Usage: llvm-offload COMMAND [options]\n\n${list.join('\n')}\n\n  --version              print the package's version\n`
      : `Usage: llvm-offload ${[name, command.operand, '[options]'].filter(Boolean).join(' ')}\n\n${command.summary}\n\n${command.optionsHelp ?? ''}`;
  return { text: text + COMMON_HELP, data: { help: text + COMMON_HELP } };
}

function parse(args: string[], command: Command | undefined): ReturnType<typeof parseArgs> {
  try {
    return parseArgs({ args, options: { ...COMMON, ...command?.options }, allowPositionals: true });
  } catch (error) {
    throw new UsageError(messageOf(error).split('. To specify')[0]);
  }
}

async function dispatch(args: string[]): Promise<Outcome> {
  const name = args.find((arg) => !arg.startsWith('-'));
  if (name !== undefined && !Object.hasOwn(COMMANDS, name))
    throw new UsageError(`there is no command '${name}'; the command comes before its options`);
  const command = name === undefined ? undefined : COMMANDS[name];
  const { values, positionals } = parse(args, command);
  if (values.help) return help(name);
  if (values.version) return { text: packageVersion(), data: { version: packageVersion() } };
  if (command === undefined) throw new UsageError(`give a command: ${Object.keys(COMMANDS).join(', ')}`);
  const operands = positionals.slice(1);
  if (operands.length !== (command.operand === undefined ? 0 : 1)) {
    throw new UsageError(
      `${name} takes ${command.operand ? `one ${command.operand}` : 'no file'}, and got ${operands.length}`,
    );
  }
  return command.run(values, operands[0]);
}

function toJson(data: unknown): string {
  return JSON.stringify(
    data,
    (_, value: unknown) => (typeof value === 'bigint' ? `0x${value.toString(16)}` : value),
    2,
  );
}

async function main(args: string[]): Promise<number> {
  const json = args.includes('--json');
  try {
    const { text, data, failed } = await dispatch(args);
    console.log(json ? toJson(data) : text);
    return failed ? 1 : 0;
  } catch (error) {
    if (!(error instanceof OffloadError || error instanceof UsageError)) throw error;
    const isUsage = error instanceof UsageError;
    const code = isUsage ? 'USAGE' : error.code;
    if (json) console.log(toJson({ error: { code, message: error.message } }));
    else console.error(`llvm-offload: ${error.message}${isUsage ? '\nTry llvm-offload --help.' : `\n(${code})`}`);
    return isUsage ? 2 : 1;
  }
}

fillHooks();
void main(process.argv.slice(2)).then((code) => (process.exitCode = code));
