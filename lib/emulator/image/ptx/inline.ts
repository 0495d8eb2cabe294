// Inline PTX. Each piece of assembly becomes a function in plain IR, which is then inlined like any other.
import * as ir from '../../../toolkit/ir';
import { Body, markUnsupported, UNSUPPORTED } from './body';
import { Builder, type Value } from './builder';
import { Scope } from './declarations';
import { Malformed, parseStatements } from './syntax';
import { opcodeOf } from './wrappers';

/** A piece of assembly, in which `%0` is the first output and the inputs follow the outputs. */
interface Assembly {
  readonly text: string;
  readonly isVolatile: boolean;
  readonly resultType: string;
  readonly inputs: readonly { readonly type: string; readonly register: string }[];
}

const ASSEMBLY = /^(?:\w*tail )?call ([^"@]*?) asm ((?:\w+ )*)("[^"]*"), "([^"*]*)"\(/;

const bitsOf = (type: string): number =>
  type === 'i1' ? 1 : 8 * ir.layoutsIn({ lines: [], definitions: [] })(type).storeSize;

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
  if (inline ? inline[4] === UNSUPPORTED : !opcode) return null;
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

/** The blocks of the function for some assembly. Its operands are registers of 64 bits, or 128 for that type. */
function translate({ text, isVolatile, resultType, inputs }: Assembly, builder: Builder): ir.Block[] {
  const outputs = outputTypesOf(resultType).map((type, index) => ({ type, register: `%${index}` }));
  const scope = new Scope();
  for (const { type, register } of [...outputs, ...inputs]) {
    const bits = type === 'i128' ? 128 : type === 'i1' ? 1 : 64;
    if (!scope.find(register))
      scope.bind(register, { kind: 'register', pointer: builder.allocate(`i${bits}`, 16, `i${bits} 0`), bits });
  }
  inputs.forEach(({ type, register }, index) => {
    const { pointer, bits } = scope.get('register', register);
    const value = builder.cast(type === 'ptr' ? 'ptrtoint' : 'bitcast', `${type} %input${index}`, `i${bitsOf(type)}`);
    builder.add('void', `store ${builder.resize(value, bits, true)}, ${pointer}`);
  });
  const refuse = (): never => {
    throw new Malformed('inline assembly cannot do that');
  };
  const leave = (how: string): void => (how === 'exit' ? void builder.call('void', 'nvvm.exit') : refuse());
  const body = new Body(builder, { isVolatile, declareVariable: refuse, visit: () => {}, leave });
  body.translateBlock(parseStatements(`${text}\n;`), scope);

  const results = outputs.map(({ type, register }) => {
    const { pointer, bits } = scope.get('register', register);
    const value = builder.resize(builder.add(`i${bits}`, `load i${bits}, ${pointer}`), bitsOf(type));
    return builder.cast(type === 'ptr' ? 'inttoptr' : 'bitcast', value, type);
  });
  const insert = (all: Value, value: Value, index: number): Value =>
    builder.add(resultType, `insertvalue ${all}, ${value}, ${index}`);
  const result = resultType[0] === '{' ? results.reduce(insert, `${resultType} poison`) : (results[0] ?? 'void');
  builder.add('void', `ret ${result}`);
  return builder.finish();
}

/** Assembly that cannot be read may rest on another statement, or be in a function that nothing calls. */
function translateOrMark(assembly: Assembly): { blocks: ir.Block[]; builder: Builder } {
  try {
    const builder = new Builder();
    return { blocks: translate(assembly, builder), builder };
  } catch (error) {
    if (!(error instanceof Malformed)) throw error;
    const builder = new Builder();
    markUnsupported(builder, `${assembly.text.slice(0, 200)} // ${error.message.split(', in "')[0]}`);
    builder.add('void', 'unreachable');
    return { blocks: builder.finish(), builder };
  }
}

/** Replaces a module's assembly by calls of new functions with these attributes. Returns what they need declared. */
export function expandAssembly(module: ir.Module, attributes: string): string[] {
  const functions = new Map<string, string>();
  const declarations: string[] = [];
  const define = (assembly: Assembly): string => {
    const [name, { blocks, builder }] = [`@emulator.assembly.${functions.size}`, translateOrMark(assembly)];
    const parameters = assembly.inputs.map(({ type }, index) => `${type} %input${index}`);
    const head = `define internal ${assembly.resultType} ${name}(${parameters.join(', ')}) ${attributes}`;
    module.definitions.push({ name, head, blocks });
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
