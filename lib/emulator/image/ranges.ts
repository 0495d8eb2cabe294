// Writes code that bounds a body's integers over all the threads of one group, from its arguments and position alone.
// The bounds are doubles, which cannot overflow, and count only while they are exact. A condition is from 0 to 1.
import * as ir from '../../toolkit/ir';
import { GROUP } from './abi';
import { accessesOf, originsIn } from './accesses';
import type { Context } from './lower';

/** The bounds of a value, as operands of the code that is written. */
export interface Range {
  readonly low: string;
  readonly high: string;
  /** The `i1` without which the bounds mean nothing: the value may then have wrapped around. */
  readonly holds: string;
  /** The loops whose counters it comes from. It is bounded only in the blocks of each list. */
  readonly within: readonly ReadonlySet<string>[];
}

/** An offset must be a constant, or a load would come before the check of its own index. */
const PURE =
  /^(add|sub|mul|shl|lshr|ashr|and|or|xor|icmp|select|trunc|[sz]ext|bitcast) |^getelementptr .*ptr \S+, i64 \d+$/;
const OPERATION = /^(\w+)((?: (?:nsw|nuw|nneg|exact|disjoint|samesign))*)(?: (eq|ne|[su][lg][te]))? i(\d+) (.*)$/;
/** A conditional jump: its condition, and its two labels. */
export const BRANCH = /^br i1 (\S+), label (\S+), label ([^\s,]+)/;
const [ZERO, ONE] = ['0.0', '1.0'];

/** Bounds the values of one body. `lines` gathers the code. */
export class Ranges {
  readonly lines: string[] = [];
  private readonly known = new Map<string, Range | undefined>();
  private readonly copied = new Map<string, boolean>();
  private readonly definitions = new Map<string | undefined, { line: string; block: ir.Block }>();
  private readonly originOf: ReturnType<typeof originsIn>;

  constructor(
    private readonly body: ir.Definition,
    private readonly context: Context,
  ) {
    for (const block of body.blocks) {
      for (const line of block.lines)
        this.definitions.set(ir.resultOf(line), { line: line.replace(/, !.*/, ''), block });
    }
    this.originOf = originsIn(body, context.layoutOf);
  }

  /** Adds an instruction, and returns its result. */
  emit(operation: string): string {
    const name = this.context.freshName();
    this.lines.push(`${name} = ${operation}`);
    return name;
  }

  /** The `i1` that all of these are true. */
  all(conditions: readonly string[]): string {
    const open = [...new Set(conditions)].filter((each) => each !== 'true');
    return open.length === 0 ? 'true' : open.reduce((first, second) => this.emit(`and i1 ${first}, ${second}`));
  }

  /** The `i1` of a comparison of two bounds. */
  compare(first: string, predicate: 'lt' | 'le' | 'eq', second: string): string {
    return this.emit(`fcmp o${predicate} double ${first}, ${second}`);
  }

  /** The range of an integer of so many bits. It is undefined if nothing can be said. */
  of(value: string, bits: number): Range | undefined {
    if (bits > 64) return undefined;
    const key = `${value} ${bits}`;
    if (!this.known.has(key)) this.known.set(key, undefined).set(key, this.find(value, bits));
    return this.known.get(key);
  }

  /** Copies the instructions of a value that is the same in all threads. Returns false for any other. */
  private copy(value: string): boolean {
    if (value[0] !== '%' || value === '%-arguments' || value === '%-group') return true;
    if (!this.copied.has(value)) {
      const line = this.definitions.get(value)?.line ?? '';
      const operation = ir.operationOf(line);
      const base =
        operation.startsWith('load ') && this.originOf(accessesOf(line, this.context.layoutOf)[0].pointer).base;
      const isPure = PURE.test(operation) || base === '%-arguments' || base === '%-group';
      const isUniform = isPure && ir.namesIn(operation, '%').every((name) => this.copy(name));
      // It may now be computed where the kernel would not have, and overflow.
      if (isUniform) this.lines.push(line.replace(/ (nsw|nuw|nneg|exact|disjoint|samesign)\b/g, ''));
      this.copied.set(value, isUniform);
    }
    return this.copied.get(value) as boolean;
  }

  private find(value: string, bits: number): Range | undefined {
    const axis = ['%-x', '%-y', '%-z'].indexOf(value);
    if (axis >= 0) {
      const field = this.emit(`getelementptr i8, ptr %-group, i64 ${GROUP.size + 4 * axis}`);
      const size = this.emit(`sitofp i32 ${this.emit(`load i32, ptr ${field}`)} to double`);
      return this.made(ZERO, this.emit(`fsub double ${size}, 1.0`), []);
    }
    if (this.copy(value)) {
      // A shift that the kernel would not have come to may be poison.
      const frozen = this.emit(`freeze i${bits} ${value}`);
      const point = this.emit(`${bits === 1 ? 'uitofp' : 'sitofp'} i${bits} ${frozen} to double`);
      const isExact = bits <= 32 || (/^-?\d+$/.test(value) && BigInt(Number(value)) === BigInt(value));
      return isExact ? this.made(point, point, []) : this.fitting(bits, point, point, []);
    }
    const { line = '', block } = this.definitions.get(value) ?? {};
    const operation = ir.operationOf(line);
    if (operation.startsWith('phi '))
      return this.ofHalving(value, bits, operation) ?? this.ofCounter(value, bits, operation, block as ir.Block);
    if (operation.startsWith('extractvalue ')) return this.ofCheckedProduct(operation);
    const call = ir.parseCall(line);
    if (call?.callee.startsWith('@llvm.expect.')) return this.of(ir.valueOf(call.operands[0]), bits);
    const [, name, , predicate, width, rest] = OPERATION.exec(operation) ?? [];
    if (name === undefined || name === 'call') return undefined;
    const operands = rest.replace(/ to \w+$/, '').split(/, (?:i\d+ )?/);
    if (name === 'select') return this.ofChoice(operands.map((each, index) => this.of(each, index === 0 ? 1 : bits)));
    const [a, b] = operands.map((each) => this.guarded(each, Number(width), block as ir.Block));
    if (name === 'zext' && a === undefined && Number(width) <= 16)
      return this.made(ZERO, `${2 ** Number(width) - 1}.0`, []);
    if (name === 'and' && /^\d+$/.test(operands[1])) return b && this.made(ZERO, b.high, [b]);
    if (a === undefined || (operands.length > 1 && b === undefined)) return undefined;
    if (b === undefined) return this.ofConversion(name, a, Number(width), bits);
    if (name === 'icmp') return width === '1' ? undefined : this.ofComparison(predicate, a, b);
    if (bits === 1) return this.ofLogic(name, a, b, operands[1]);
    return this.ofArithmetic(name, a, b, operands[1], bits);
  }

  /** The range of a value within a block, which may lie behind `if (value < bound)`. */
  private guarded(value: string, bits: number, { label }: ir.Block): Range | undefined {
    let range = this.of(value, bits);
    for (const guard of this.body.blocks) {
      const [, test, inside, outside] = BRANCH.exec(guard.lines.at(-1) as string) ?? [];
      const [, tested, limit] = /^icmp slt i\d+ (\S+), (\S+)$/.exec(this.operationOf(test)) ?? [];
      if (!range || tested !== value || inside === outside || !this.blocksBehind(guard, inside).has(label)) continue;
      const bound = this.of(limit, bits);
      if (!bound?.within.every((loop) => loop.has(guard.label))) continue;
      const high = this.least([range.high, this.emit(`fsub double ${bound.high}, 1.0`)]);
      range = { ...this.made(range.low, high, [range, bound]), within: range.within };
    }
    return range;
  }

  private operationOf(value: string): string {
    return ir.operationOf(this.definitions.get(value)?.line ?? '');
  }

  private made(low: string, high: string, from: readonly Range[], conditions: readonly string[] = []): Range {
    const holds = this.all([...from.map((range) => range.holds), ...conditions]);
    return { low, high, holds, within: [...new Set(from.flatMap((range) => range.within))] };
  }

  /** A result that must not have wrapped around, nor have been rounded. */
  private fitting(bits: number, low: string, high: string, from: readonly Range[], conditions: string[] = []): Range {
    const limit = `${2 ** Math.min(bits - 1, 52)}.0`;
    return this.made(low, high, from, [
      ...conditions,
      this.compare(`-${limit}`, 'le', low),
      this.compare(high, 'lt', limit),
    ]);
  }

  private choose(condition: string, first: string, second: string): string {
    return this.emit(`select i1 ${condition}, double ${first}, double ${second}`);
  }

  private least(bounds: string[]): string {
    return bounds.reduce((first, second) => this.choose(this.compare(first, 'lt', second), first, second));
  }

  private greatest(bounds: string[]): string {
    return bounds.reduce((first, second) => this.choose(this.compare(first, 'lt', second), second, first));
  }

  private ofConversion(name: string, a: Range, from: number, to: number): Range | undefined {
    if (name === 'zext') return this.made(a.low, a.high, [a], [this.compare(ZERO, 'le', a.low)]);
    if (name === 'trunc') return to === 1 ? undefined : this.fitting(to, a.low, a.high, [a]);
    return name === 'bitcast' || (name === 'sext' && from > 1) ? a : undefined;
  }

  private ofArithmetic(name: string, a: Range, given: Range, text: string, bits: number): Range | undefined {
    const isShift = /^(shl|[al]shr)$/.test(name);
    if (isShift && !/^\d+$/.test(text)) return undefined;
    const factor = `${2 ** Number(text)}.0`;
    const b = isShift ? this.made(factor, factor, []) : given;
    const apply = (operator: string, first: string, second: string): string =>
      this.emit(`${operator} double ${first}, ${second}`);
    if (name === 'add') return this.fitting(bits, apply('fadd', a.low, b.low), apply('fadd', a.high, b.high), [a, b]);
    if (name === 'sub') return this.fitting(bits, apply('fsub', a.low, b.high), apply('fsub', a.high, b.low), [a, b]);
    if (name === 'mul' || name === 'shl') {
      const corners = [...new Set([a.low, a.high])].flatMap((x) =>
        [...new Set([b.low, b.high])].map((y) => apply('fmul', x, y)),
      );
      return this.fitting(bits, this.least(corners), this.greatest(corners), [a, b]);
    }
    if (!/^([su](div|rem)|[al]shr)$/.test(name)) return undefined;
    // A quotient's upper bound keeps its fraction, which only makes it a little loose.
    const high = name.endsWith('rem') ? apply('fsub', b.high, ONE) : apply('fdiv', a.high, b.low);
    const low = name.endsWith('rem') ? ZERO : this.greatest([ZERO, apply('fsub', apply('fdiv', a.low, b.high), ONE)]);
    return this.made(low, high, [a, b], [this.compare(ZERO, 'le', a.low), this.compare(ONE, 'le', b.low)]);
  }

  /** Either member of the result of `llvm.smul.with.overflow`. */
  private ofCheckedProduct(operation: string): Range | undefined {
    const [, pair, member] = /\} (\S+), ([01])$/.exec(operation) ?? [];
    const call = ir.parseCall(this.definitions.get(pair)?.line ?? '');
    if (call?.callee !== '@llvm.smul.with.overflow.i64') return undefined;
    const [a, b] = call.operands.map((operand) => this.of(ir.valueOf(operand), 64));
    const product = a && b && this.ofArithmetic('mul', a, b, '', 64);
    return product && (member === '0' ? product : this.made(ZERO, ZERO, [product]));
  }

  private ofLogic(name: string, a: Range, b: Range, text: string): Range | undefined {
    if (name === 'and') return this.made(this.least([a.low, b.low]), this.least([a.high, b.high]), [a, b]);
    if (name === 'or') return this.made(this.greatest([a.low, b.low]), this.greatest([a.high, b.high]), [a, b]);
    return name === 'xor' && text === 'true' ? this.not(a) : undefined;
  }

  private not(a: Range): Range {
    return this.made(this.emit(`fsub double 1.0, ${a.high}`), this.emit(`fsub double 1.0, ${a.low}`), [a]);
  }

  private ofComparison(predicate: string, a: Range, b: Range): Range {
    const signs = predicate[0] === 'u' ? [a, b].map(({ low }) => this.compare(ZERO, 'le', low)) : [];
    const isLess = (first: Range, second: Range): Range => {
      const [surely, possibly] = [
        this.compare(first.high, 'lt', second.low),
        this.compare(first.low, 'lt', second.high),
      ];
      return this.made(this.choose(surely, ONE, ZERO), this.choose(possibly, ONE, ZERO), [a, b], signs);
    };
    let range: Range;
    if (predicate === 'eq' || predicate === 'ne') range = this.ofLogic('or', isLess(a, b), isLess(b, a), '') as Range;
    else range = /lt|ge/.test(predicate) ? isLess(a, b) : isLess(b, a);
    return /^(eq|.[lg]e)$/.test(predicate) ? this.not(range) : range;
  }

  private ofChoice([test, a, b]: (Range | undefined)[]): Range | undefined {
    if (a === undefined || b === undefined) return undefined;
    const [low, high] = [this.least([a.low, b.low]), this.greatest([a.high, b.high])];
    if (test === undefined) return this.made(low, high, [a, b]);
    const [isTrue, isFalse] = [this.compare(test.low, 'eq', ONE), this.compare(test.high, 'eq', ZERO)];
    const chosen = (first: string, second: string, either: string): string =>
      this.choose(isTrue, first, this.choose(isFalse, second, either));
    return this.made(chosen(a.low, b.low, low), chosen(a.high, b.high, high), [test, a, b]);
  }

  /** A variable that is only ever shifted to the right, as in a tree reduction. */
  private ofHalving(value: string, bits: number, phi: string): Range | undefined {
    const isShift = (each: string): boolean =>
      /^[al]shr (?:exact )?i\d+ (\S+), \d+$/.exec(this.operationOf(each))?.[1] === value;
    const incoming = ir.incomingOf(phi);
    const starts = incoming.filter((each) => !isShift(each.value));
    const first = starts.length === 1 && incoming.length > 1 ? this.of(starts[0].value, bits) : undefined;
    return first && this.made(ZERO, first.high, [first], [this.compare(ZERO, 'le', first.low)]);
  }

  /** The counter of `for (k = first; k < bound; k += step)`, within that loop's body. */
  private ofCounter(value: string, bits: number, phi: string, header: ir.Block): Range | undefined {
    const [, test, inside] = BRANCH.exec(header.lines.at(-1) as string) ?? [];
    const [, sign, inclusive, width, tested, limit] =
      /^icmp ([su])l(?:t|(e)) i(\d+) (\S+), (\S+)$/.exec(this.operationOf(test)) ?? [];
    // It may be taken as unsigned or as another width on its way, which changes nothing from 0 to 2^31.
    let isConverted = sign === 'u';
    const bare = (name: string): string => {
      const [, conversion, source] =
        /^([sz]ext|trunc) (?:n\w+ )*i(?:32|64) (\S+) to i(?:32|64)$/.exec(this.operationOf(name)) ?? [];
      isConverted ||= conversion === 'zext' || conversion === 'trunc';
      return source ?? name;
    };
    if (bare(tested) !== value) return undefined;
    const incoming = ir.incomingOf(phi).map((each) => each.value);
    const steps = incoming.map((each) => /^add (?:nsw |nuw )*i(\d+) (\S+), (\S+)$/.exec(this.operationOf(bare(each))));
    const back = steps.findIndex((step) => step !== null && bare(step[2]) === value);
    if (incoming.length !== 2 || back < 0) return undefined;
    const [first, bound] = [this.of(incoming[1 - back], bits), this.of(limit, Number(width))];
    const [, stepWidth, , amount] = steps[back] as RegExpExecArray;
    const step = this.of(amount, Number(stepWidth));
    const blocks = this.blocksBehind(header, inside);
    const latch = ir.incomingOf(phi)[back].label;
    if (!first || !bound || !step || ![blocks, ...step.within].every((each) => each.has(latch))) return undefined;
    const high = inclusive ? bound.high : this.emit(`fsub double ${bound.high}, 1.0`);
    const last = this.greatest([first.high, this.emit(`fadd double ${high}, ${step.high}`)]);
    const signs = (isConverted ? [step, first, bound] : [step]).map(({ low }) => this.compare(ZERO, 'le', low));
    const range = this.fitting(isConverted ? Math.min(bits, 32) : bits, first.low, last, [first, bound, step], signs);
    const within = [...range.within, blocks];
    if (first.low !== first.high || step.low !== step.high) return { ...range, high, within };
    // It stops at a whole number of steps from its start.
    const count = this.emit(
      `fdiv double ${this.emit(`fsub double ${high}, ${first.low}`)}, ${this.greatest([step.low, ONE])}`,
    );
    const whole = this.emit(`sitofp i64 ${this.emit(`fptosi double ${count} to i64`)} to double`);
    return {
      ...range,
      high: this.emit(`fadd double ${first.low}, ${this.emit(`fmul double ${whole}, ${step.low}`)}`),
      within,
    };
  }

  /** The labels of the blocks that are reached only through the jump from `from` to `to`. */
  private blocksBehind(from: ir.Block, to: string): Set<string> {
    const blocks = new Map(this.body.blocks.map((block) => [block.label, block]));
    const others = ir.reachable([this.body.blocks[0].label], (label) =>
      ir.successorsOf(blocks.get(label) as ir.Block).filter((next) => label !== from.label || next !== to),
    );
    return new Set([...blocks.keys()].filter((label) => !others.has(label)));
  }
}
