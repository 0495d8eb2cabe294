// Each group has its own shared variables, so their addresses are no constants here.
import * as ir from '../../toolkit/ir';
import { GROUP, type Variable } from './abi';
import { isShared } from './constants';

const CONSTANT_EXPRESSION =
  /\b(getelementptr(?: \w+)*|ptrto\w+|inttoptr|bitcast|trunc|(?:add|sub|xor)(?: n[su]w)*) \(/g;

function expandIn(definition: ir.Definition, shared: ReadonlySet<string>, tables: ReadonlyMap<string, string>): void {
  const isAffected = (text: string): boolean =>
    ir.namesIn(text, '@').some((name) => shared.has(name) || tables.has(name));
  const [lines, names] = [[] as string[], new Map<string, string>()];
  const define = (operation: string, key = operation): string => {
    if (!names.has(key)) lines.push(`${names.set(key, `%-constant.${names.size}`).get(key)} = ${operation}`);
    return names.get(key) as string;
  };
  const buildAggregate = (operand: string): string => {
    const [type, value] = [ir.typeOf(operand), ir.valueOf(operand)];
    const opening = /^(<\{|[[{<])/.exec(value)?.[0];
    if (!opening || !isAffected(value)) return expand(operand);
    const insert = (all: string, item: string, index: number): string =>
      `${type} ${define(`insertvalue ${all}, ${buildAggregate(item)}, ${index}`)}`;
    return ir.splitList(value, opening.length).reduce(insert, `${type} poison`);
  };
  const addressOf = (name: string): string | undefined => {
    const table = tables.get(name);
    if (table === undefined) return shared.has(name) ? define(`call ptr @emulator.address(ptr ${name})`) : undefined;
    const copy = define(`alloca ${ir.typeOf(table)}, align 16`, name);
    lines.push(`store ${buildAggregate(table)}, ptr ${copy}`);
    return copy;
  };
  const expand = (text: string): string => {
    for (const { 0: opening, 1: opcode, index } of text.matchAll(CONSTANT_EXPRESSION)) {
      const end = ir.scanTo(text, index + opening.length, ')');
      const inside = text.slice(index + opening.length, end);
      if (!isAffected(inside)) continue;
      const operands = ir.splitList(expand(inside));
      if (/^(add|sub|xor)/.test(opcode)) operands[1] = ir.valueOf(operands[1]);
      return expand(text.slice(0, index) + define(`${opcode} ${operands.join(', ')}`) + text.slice(end + 1));
    }
    return ir.replaceNames(text, addressOf);
  };
  for (const block of definition.blocks)
    block.lines = block.lines.map((line) => (isAffected(line) ? expand(line) : line));
  definition.blocks[0].lines.unshift(...lines);
}

/**
 * Before any optimising, which would fold them into further constants: turns the addresses of shared variables into
 * calls, and what is made of them into instructions. A constant that holds one, as a struct's initialiser may, becomes
 * a local variable.
 */
export function expandSharedAddresses(module: ir.Module, variables: readonly Variable[]): void {
  const shared = new Set(variables.filter(isShared).map(({ name }) => name));
  const tables = new Map<string, string>();
  module.lines = module.lines.filter((line) => {
    const variable = ir.parseVariable(line);
    if (!variable?.isFixed || !ir.namesIn(variable.rest, '@').some((name) => shared.has(name))) return true;
    tables.set(variable.name, ir.splitList(variable.rest)[0]);
    return false;
  });
  for (const definition of module.definitions) expandIn(definition, shared, tables);
}

/** After inlining: replaces those calls by `%-shared.N`, the address of variable N in the group's table. */
export function loadSharedAddresses(definition: ir.Definition, variables: readonly Variable[]): void {
  const indices = new Map<string | undefined, number>();
  for (const block of definition.blocks) {
    block.lines = block.lines.filter((line) => {
      const call = line.includes('@emulator.address(') ? ir.parseCall(line) : null;
      if (call)
        indices.set(
          call.result,
          variables.findIndex(({ name }) => name === ir.valueOf(call.operands[0])),
        );
      return !call;
    });
  }
  const rename = (name: string): string | undefined =>
    indices.has(name) ? `%-shared.${indices.get(name)}` : undefined;
  for (const block of definition.blocks) block.lines = block.lines.map((line) => ir.replaceNames(line, rename));
  for (const index of new Set(indices.values())) {
    definition.blocks[0].lines.unshift(
      `%-field.${index} = getelementptr inbounds i8, ptr %-group, i64 ${GROUP.shared + 8 * index}`,
      `%-shared.${index} = load ptr, ptr %-field.${index}`,
    );
  }
}
