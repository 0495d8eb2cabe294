// Inline PTX. Each piece of assembly becomes a function in plain IR, which is then inlined like any other.
import * as ir from '../../../toolkit/ir';
import { Builder, type Value } from './builder';
import { CONVERSION, FLOAT_INSTRUCTIONS } from './floats';
import { Instruction, PREDICATE, type Row, Unsupported } from './instruction';
import { INTEGER_INSTRUCTIONS, MOVING_INSTRUCTIONS } from './integers';
import { MEMORY_INSTRUCTIONS } from './memory';
import { THREAD_INSTRUCTIONS } from './threads';
import { opcodeOf } from './wrappers';

/** With the rows for integers or those for floats, these make the table of all that the emulator runs. */
const FOR_ANY_TYPE = [...MOVING_INSTRUCTIONS, CONVERSION, ...MEMORY_INSTRUCTIONS, ...THREAD_INSTRUCTIONS];

/** A piece of assembly, in which `%0` is the first output and the inputs follow the outputs. */
interface Assembly {
  readonly text: string;
  readonly isVolatile: boolean;
  readonly resultType: string;
  readonly inputs: readonly { readonly type: string; readonly register: string }[];
}

const ASSEMBLY = /^(?:\w*tail )?call ([^"@]*?) asm ((?:\w+ )*)("[^"]*"), "([^"*]*)"\(/;

function outputTypesOf(resultType: string): string[] {
  return resultType === 'void' ? [] : resultType[0] === '{' ? ir.splitList(resultType, 1) : [resultType];
}

/** Turns LLVM's spellings of an operand, `$0` and `${0:x}`, back into the source's `%0`. */
function asWritten(template: string): string {
  return template
    .replace(/\$\{(\d+)[:\w]*\}|\$(\d+)/g, '%$1$2')
    .replaceAll('${:uid}', '')
    .replaceAll('$$', '$');
}

/** The assembly that an instruction runs, with its operands: inline PTX, or an intrinsic that stands for some. */
function assemblyAt(line: string): { assembly: Assembly; operands: string[] } | null {
  const operation = ir.operationOf(line);
  const [inline, call] = [ASSEMBLY.exec(operation), ir.parseCall(line)];
  const opcode = !inline && call?.callee.startsWith('@nvvm.') && opcodeOf(call.callee.slice('@nvvm.'.length));
  if (!inline && !opcode) return null;
  const operands = inline ? ir.splitList(operation, inline[0].length) : (call as ir.Call).operands;
  // The type comes after any attributes and flags.
  const resultType = /(\{.*\}|<.*>|\w+)$/.exec(inline?.[1] ?? operation.split(' @')[0])?.[0] ?? 'void';
  const outputCount = outputTypesOf(resultType).length;
  const constraints = inline?.[4].split(',').slice(outputCount) ?? [];
  // A constraint that is a number names the output whose register the input shares.
  const registerOf = (index: number): string => `%${/^\d+$/.exec(constraints[index])?.[0] ?? outputCount + index}`;
  const inputs = operands.map((operand, index) => ({ type: ir.typeOf(operand), register: registerOf(index) }));
  const registers = ['%0', ...inputs.map(({ register }) => register)];
  const text = inline ? asWritten(ir.unquote(inline[3])) : `${opcode} ${registers.join(', ')}`;
  return { assembly: { text, isVolatile: inline?.[2].includes('sideeffect') ?? false, resultType, inputs }, operands };
}

/** Splits assembly into labels, declarations and instructions. The braces of scopes are dropped. */
function statementsOf(text: string): string[] {
  return text
    .replace(/\/\/.*|\/\*[^]*?\*\//g, '')
    .split(';')
    .flatMap((statement) => {
      const [start] = /^(?:[\s{}]|[\w$]+:(?!:))*/.exec(statement) as string[];
      return [...(start.match(/[\w$]+:/g) ?? []), statement.slice(start.length).trim()];
    })
    .filter((statement) => statement !== '');
}

/** The registers that a `.reg` declares, where `r<2>` means `r0` and `r1`. */
function registersDeclaredBy(statement: string): string[] {
  const names = /^\.reg\s*\.\w+\s+(.*)$/s.exec(statement)?.[1].split(',') ?? [];
  return names.flatMap((text) => {
    const [, stem, count] = /^\s*(.*?)(?:<(\d{1,3})>)?\s*$/s.exec(text) as string[];
    return count ? Array.from({ length: Number(count) }, (_, index) => `${stem}${index}`) : stem;
  });
}

function translateInstruction(instruction: Instruction, builder: Builder): void {
  const rows = [...(instruction.type.isFloat ? FLOAT_INSTRUCTIONS : INTEGER_INSTRUCTIONS), ...FOR_ANY_TYPE];
  const isMatch = ([names]: Row): boolean => names.split(' ').includes(instruction.name);
  const [, modifiers, translate] = instruction.require(rows.find(isMatch));
  const allowed = new RegExp(`^(${modifiers.replaceAll(' ', '|')})$`);
  if (!instruction.modifiers.every((modifier) => allowed.test(modifier))) throw new Unsupported();
  const result = translate(instruction, builder);
  if (result) instruction.write(instruction.require(instruction.operands[0]), result);
}

/** The blocks of the function for some assembly. Each statement has its own, since it may have a guard or a label. */
function translate({ text, isVolatile, resultType, inputs }: Assembly, builder: Builder): ir.Block[] {
  const statements = statementsOf(text);
  const outputs = outputTypesOf(resultType).map((type, index) => ({ type, register: `%${index}` }));
  const names = [
    ...[...outputs, ...inputs].map(({ register }) => register),
    ...statements.flatMap(registersDeclaredBy),
  ];
  const registers = new Map([...new Set(names)].map((name) => [name, builder.add('ptr', 'alloca i64')]));
  const parse = (statement: string): Instruction => new Instruction(statement, builder, registers, isVolatile);
  inputs.forEach(({ type, register }, index) => parse('').write(register, `${type} %input${index}`, true));

  const starts = [{ label: '%entry', at: 0 }];
  const jump = (target: string, next: string): void => {
    builder.add('void', `br ${target}`);
    starts.push({ label: next, at: builder.lines.length });
  };
  const labelFor = (name: string): string => `%statement${statements.indexOf(`${name}:`)}`;
  for (const [index, statement] of statements.entries()) {
    const [, guard, rest] = /^(?:@\s*(!?\s*\S+)\s+)?(.*)$/s.exec(statement) as string[];
    const [start, end] = [`%statement${index}`, `%after${index}`];
    const target = /^bra(?:\.uni)?\s+(\S+)$/.exec(rest)?.[1];
    if (statement.startsWith('.reg') && registersDeclaredBy(statement).length > 0) continue;
    try {
      jump(guard ? `${parse('').read(guard, PREDICATE)}, label ${start}, label ${end}` : `label ${start}`, start);
      if (!statement.endsWith(':') && !statements.includes(`${target}:`)) translateInstruction(parse(rest), builder);
    } catch (error) {
      if (!(error instanceof Unsupported)) throw error;
      // It is refused later, with the user's line, and only if a kernel can reach it.
      builder.add('void', `call void asm sideeffect ${ir.quote(statement)}, ""()`);
    }
    jump(`label ${statements.includes(`${target}:`) ? labelFor(target as string) : end}`, end);
  }

  const results = outputs.map(({ type, register }) => builder.add(type, `load ${type}, ${registers.get(register)}`));
  const insert = (all: Value, value: Value, index: number): Value =>
    builder.add(resultType, `insertvalue ${all}, ${value}, ${index}`);
  const result = resultType[0] === '{' ? results.reduce(insert, `${resultType} poison`) : (results[0] ?? 'void');
  builder.add('void', `ret ${result}`);
  return starts.map(({ label, at }, index) => ({ label, lines: builder.lines.slice(at, starts[index + 1]?.at) }));
}

/** Replaces a module's assembly by calls of new functions with these attributes. Returns what they need declared. */
export function expandAssembly(module: ir.Module, attributes: string): string[] {
  const functions = new Map<string, string>();
  const declarations: string[] = [];
  const define = (assembly: Assembly): string => {
    const [name, builder] = [`@emulator.assembly.${functions.size}`, new Builder()];
    const parameters = assembly.inputs.map(({ type }, index) => `${type} %input${index}`);
    const head = `define internal ${assembly.resultType} ${name}(${parameters.join(', ')}) ${attributes}`;
    module.definitions.push({ name, head, blocks: translate(assembly, builder) });
    declarations.push(...builder.declarations);
    return name;
  };
  const expand = (line: string): string => {
    const found = / asm | @nvvm\./.test(line) ? assemblyAt(line) : null;
    if (found === null) return line;
    const { assembly, operands } = found;
    // Such assembly only keeps the optimiser from moving accesses across it.
    if (assembly.text.trim() === '' && assembly.resultType === 'void') return 'fence syncscope("singlethread") seq_cst';
    const key = JSON.stringify(assembly);
    if (!functions.has(key)) functions.set(key, define(assembly));
    const call = `call ${assembly.resultType} ${functions.get(key)}(${operands.join(', ')})`;
    return (
      line.slice(0, line.length - ir.operationOf(line).length) + call + (/, !dbg !\d+(?=[^"]*$)/.exec(line)?.[0] ?? '')
    );
  };
  for (const block of module.definitions.flatMap(({ blocks }) => blocks)) block.lines = block.lines.map(expand);
  return declarations;
}
