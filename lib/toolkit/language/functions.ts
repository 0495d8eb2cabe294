// The functions of one kernel, and the outside values that they list in `uses`.
import { show } from '../../core/errors';
import { isValueType } from '../../core/parameters';
import { isTypedArray, type Scalar, scalarOf } from '../../core/scalars';
import { bigintLiteral } from './bigints';
import { atom, floatLiteral, integerLiteral } from './code';
import { analyzeFlow, type Flow } from './flow';
import { C_SCALARS } from './layout';
import { arrayValue } from './memory';
import { nested } from './nesting';
import { resolveScopes, type Scopes } from './scopes';
import { type FunctionNode, type Node, parseFunction, pathOf, Unsupported } from './syntax';
import { removeTooling, withoutModule } from './tooling';
import { type AnyFunction, usesOf, type UsesOptions } from './uses';
import { booleanConstant, builtinValue, constant, recordValue, staticValue, type Value } from './values';

const LONGEST_TABLE = 2 ** 16;

/** The nodes of the list in `() => [a, b]`. */
function listIn(uses: AnyFunction): (Node | null)[] | undefined {
  const root = parseFunction(uses)?.root;
  if (root === undefined) return undefined;
  removeTooling(root, new Map());
  const last = root.body.type === 'BlockStatement' ? root.body.body.at(-1) : root.body;
  const list = last?.type === 'ReturnStatement' ? last.argument : last;
  if (list?.type !== 'ArrayExpression') return undefined;
  return list.elements.some((element) => element?.type === 'SpreadElement') ? undefined : list.elements;
}

/** The narrowest element type that holds each of these numbers exactly, and keeps integers integers. */
function elementFor(numbers: number[]): Scalar {
  if (numbers.every((number) => Object.is(number | 0, number))) return 'i32';
  return numbers.every((number) => Object.is(number >>> 0, number)) ? 'u32' : 'f64';
}

function tableEntry(value: number | bigint, element: Scalar): string {
  if (typeof value === 'bigint') return `${BigInt.asUintN(64, value)}u`;
  return element.startsWith('f') ? floatLiteral(value, element === 'f64' ? 'double' : 'float').text : String(value);
}

/** True for an object literal or a module, from this or any other vm context. */
function isPlainObject(value: object): boolean {
  const prototype = Object.getPrototypeOf(value) as object | null;
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** Parses each function that a kernel reaches, and reads each outside value, once for all of its translations. */
export class Functions {
  readonly scopes: Scopes = { bindings: new Map(), hoisted: new Map(), outside: new Map() };
  readonly flow: Flow = { maybeUnassigned: new Set(), reachesEnd: new Set() };
  /** The C definition of each constant table, by its name. */
  readonly tables = new Map<string, string>();
  /** The entries of each parsed function's `uses`. */
  readonly lists = new Map<FunctionNode, Node[]>();
  /** What was made of each object. An entry is null while the object is being read. */
  private readonly objects = new Map<object, Value | null>();

  /** Parses a function, and resolves its names. `name` is what a message calls it. */
  load(fn: AnyFunction, uses: UsesOptions['uses'], name: string): FunctionNode {
    const root = parseFunction(fn)?.root;
    if (root === undefined) {
      throw new Unsupported(`${name} is a class, or a bound or native function, so it has no source to translate`);
    }
    const listed = uses === undefined ? new Map<string, Value>() : this.readList(root, uses);
    removeTooling(root, listed);
    resolveScopes(root, listed, this.scopes);
    analyzeFlow(root, this.scopes, this.flow);
    return root;
  }

  /** The values in `uses`, by their spelling. An entry that is no name is a constant that a tool has inlined. */
  private readList(root: FunctionNode, uses: () => readonly unknown[]): Map<string, Value> {
    const nodes = listIn(uses);
    if (nodes === undefined) {
      throw new Unsupported('uses must list each name in brackets, as in { uses: () => [lerp, RADIUS] }', root);
    }
    const values = uses();
    const listed = new Map<string, Value>();
    const entries: Node[] = [];
    for (const [index, node] of nodes.entries()) {
      const path = node && pathOf(node);
      if (!node || !path) continue;
      entries.push(node);
      try {
        listed.set(path.join('.'), this.valueOf(values[index], withoutModule(path).join('.')));
      } catch (error) {
        if (error instanceof Unsupported) error.node ??= node;
        throw error;
      }
    }
    this.lists.set(root, entries);
    return listed;
  }

  private valueOf(value: unknown, name: string): Value {
    if (typeof value === 'number') return constant(value);
    if (typeof value === 'boolean') return booleanConstant(value);
    if (typeof value === 'bigint') return bigintLiteral(value);
    if (typeof value === 'string') return staticValue({ kind: 'string', text: value });
    if (value === undefined || value === null || typeof value === 'symbol') {
      throw new Unsupported(`${name} is ${show(value)} when the kernel is defined; give it its value before that`);
    }
    const known = this.objects.get(value);
    if (known === null) throw new Unsupported(`${name} contains itself; list only the members that are needed`);
    if (known !== undefined) return known;
    this.objects.set(value, null);
    const result = nested(() => this.objectValue(value, name));
    this.objects.set(value, result);
    return result;
  }

  private objectValue(value: object, name: string): Value {
    if (typeof value === 'function') return this.functionValue(value as AnyFunction, name);
    if (value === Math) return builtinValue('Math');
    if (isTypedArray(value)) return this.table(value, scalarOf(value), name);
    if (isValueType(value)) return staticValue({ kind: 'type', type: value });
    const isTuple = Array.isArray(value);
    if (isTuple && value.length > 0 && value.findIndex((item) => typeof item !== 'number') < 0) {
      return this.table(value as number[], elementFor(value as number[]), name);
    }
    if (!isTuple && !isPlainObject(value)) {
      throw new Unsupported(
        `${name} is an instance of ${value.constructor.name}; uses takes functions, numbers, bigints, booleans, types, ` +
          'typed arrays, and arrays and plain objects of these. Pass device memory as a parameter',
      );
    }
    const members = new Map<string, Value>();
    for (const [key, member] of isTuple ? value.entries() : Object.entries(value)) {
      members.set(String(key), this.valueOf(member, isTuple ? `${name}[${key}]` : `${name}.${key}`));
    }
    return recordValue(members, isTuple);
  }

  /** A function is parsed when it is first called, since a listed module may hold others that no kernel could run. */
  private functionValue(fn: AnyFunction, name: string): Value {
    if (Math[fn.name as 'abs'] === fn) return builtinValue(`Math.${fn.name}`);
    let root: FunctionNode | undefined;
    const definition = (): FunctionNode => (root ??= this.load(fn, usesOf(fn), name));
    return staticValue({ kind: 'function', identity: `outside ${this.objects.size}`, definition, parentId: 0 });
  }

  private table(values: ArrayLike<number | bigint>, type: Scalar, name: string): Value {
    const { length } = values;
    if (length > LONGEST_TABLE) {
      throw new Unsupported(
        `${name} has ${length} elements, and a constant table's limit is ${LONGEST_TABLE}; pass it as an input()`,
      );
    }
    const element = type === 'f16' ? 'f32' : type;
    const cName = `js_table_${this.tables.size + 1}`;
    const entries = Array.from(values, (value) => tableEntry(value, element)).join(', ');
    this.tables.set(cName, `static const ${C_SCALARS[element]} ${cName}[${length || 1}] = {${entries}};`);
    const data = atom(cName, 'void *');
    const view = { kind: 'array', element, access: 'constant', length } as const;
    return {
      ...arrayValue(
        view,
        () => data,
        () => integerLiteral(length),
      ),
      stable: true,
    };
  }
}
