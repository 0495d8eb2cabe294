// What NVIDIA's intrinsics become, but for the arithmetic ones in ptx/wrappers.ts.
// The code may use %-group, %-threads, %-index (the thread's, as i64) and %-x, %-y, %-z.
import { type Call, typeOf, valueOf } from '../../toolkit/ir';
import { COLUMN, GROUP, MATRIX_OPERATIONS, type Site, SITE_KINDS, type SiteKind, SPACES, THREADS } from './abi';

/** Collects the instructions that stand for one call. */
export interface Emitter {
  /** Adds an instruction that has a result, and returns its name. */
  value(operation: string): string;
  effect(operation: string): void;
  suspend(kind: SiteKind, matrix?: Site['matrix']): void;
  /** The call's place in the source. */
  readonly place: string;
  /** A typed pointer to a constant array of these. */
  sites(...sites: Site[]): string;
}

/** Returns the operation that gives the call's result, if it has one, or false if the operands are not as it needs. */
type Lowering = (emit: Emitter, values: string[], match: string[], call: Call) => string | false | void;

const copy = (type: string, value: string): string => `bitcast ${type} ${value} to ${type}`;

function groupField(emit: Emitter, offset: number): string {
  return `load i32, ptr ${emit.value(`getelementptr inbounds i8, ptr %-group, i64 ${offset}`)}, align 4`;
}

function column(emit: Emitter, name: keyof typeof THREADS, row = 0): string {
  const start = emit.value(`getelementptr inbounds i8, ptr %-threads, i64 ${THREADS[name] + row * COLUMN}`);
  return emit.value(`getelementptr inbounds i32, ptr ${start}, i64 %-index`);
}

/** Hands 32-bit values to the driver, waits, and returns the driver's answer. */
function exchange(
  emit: Emitter,
  kind: string,
  fields: Partial<Record<keyof typeof THREADS, string>>,
  matrix?: Site['matrix'],
): string {
  for (const [name, value] of Object.entries(fields)) {
    emit.effect(`store ${value}, ptr ${column(emit, name as keyof typeof THREADS)}, align 4`);
  }
  emit.suspend(SITE_KINDS.find((each) => each === kind) as SiteKind, matrix);
  return emit.value(`load i32, ptr ${column(emit, 'value')}, align 4`);
}

const widened = (emit: Emitter, flag: string): string => `i32 ${emit.value(`zext i1 ${flag} to i32`)}`;
const lane = (emit: Emitter): string => emit.value(`and i32 ${emit.value('trunc i64 %-index to i32')}, 31`);

const lowHalf = (emit: Emitter, wide: string): string => `i32 ${emit.value(`trunc i64 ${wide} to i32`)}`;
const highHalf = (emit: Emitter, wide: string): string => lowHalf(emit, emit.value(`lshr i64 ${wide}, 32`));

const LANE_MASKS: Record<string, string> = { eq: '1', ge: '-1', gt: '-2', lt: '-1', le: '-2' };
const GROUP_FIELDS: Record<string, number> = { ntid: GROUP.size, ctaid: GROUP.id, nctaid: GROUP.count };
const SCOPED_ATOMICS: Record<string, string> = { exch: 'xchg', inc: 'uinc_wrap', dec: 'udec_wrap' };

const REGISTERS: [RegExp, Lowering][] = [
  [/^tid\.([xyz])$/, (_, __, [, axis]) => copy('i32', `%-${axis}`)],
  [
    /^(ntid|ctaid|nctaid)\.([xyz])$/,
    (emit, _, [, field, axis]) => groupField(emit, GROUP_FIELDS[field] + 4 * 'xyz'.indexOf(axis)),
  ],
  [/^dynamic_smem_size$/, (emit) => groupField(emit, GROUP.dynamicSharedBytes)],
  // The upper and the lower half of the address of a cooperative launch's workspace.
  [/^envreg([12])$/, (emit, _, [, half]) => groupField(emit, GROUP.workspace + (half === '1' ? 4 : 0))],
  [/^nsmid$/, (emit) => groupField(emit, GROUP.coreCount)],
  [
    /^smid$/,
    (emit) =>
      `urem i32 ${[GROUP.id, GROUP.coreCount].map((offset) => emit.value(groupField(emit, offset))).join(', ')}`,
  ],
  [/^nwarpid$/, () => copy('i32', '64')],
  [/^warpsize$/, () => copy('i32', '32')],
  [/^laneid$/, (emit) => copy('i32', lane(emit))],
  [/^warpid$/, (emit) => `lshr i32 ${emit.value('trunc i64 %-index to i32')}, 5`],
  [
    /^lanemask\.(eq|ge|gt|lt|le)$/,
    (emit, _, [, which]) =>
      `xor i32 ${emit.value(`shl i32 ${LANE_MASKS[which]}, ${lane(emit)}`)}, ${which[0] === 'l' ? -1 : 0}`,
  ],
  [/^(clock64|globaltimer)$/, () => 'call i64 @emulator.clock()'],
  [/^(clock|globaltimer\.lo)$/, (emit) => `trunc i64 ${emit.value('call i64 @emulator.clock()')} to i32`],
];

const COOPERATION: [RegExp, Lowering][] = [
  [/^(barrier0|barrier\.cta\.sync(\.aligned)?\.all)$/, (emit) => emit.suspend('barrier')],
  [
    /^barrier\.cta\.red\.(popc|and|or)(\.aligned)?\.all$/,
    (emit, [, flag], [, how]) => {
      const answer = exchange(emit, `barrier.${how}`, { value: widened(emit, flag) });
      return how === 'popc' ? copy('i32', answer) : `icmp ne i32 ${answer}, 0`;
    },
  ],
  [
    /^barrier\.cta\.(sync|arrive|red\.(?:popc|and|or))(\.aligned)?\.count$/,
    (emit, [number, count, flag = 'false'], [, how]) => {
      // The driver counts votes, so for `and` the threads vote against.
      const vote = widened(emit, how === 'red.and' ? emit.value(`xor i1 ${flag}, true`) : flag);
      const fields = { operand: `i32 ${number}`, segment: `i32 ${count}`, value: vote };
      const votes = exchange(emit, how === 'arrive' ? 'named.arrive' : 'named.sync', fields);
      if (how === 'red.popc') return copy('i32', votes);
      return how.startsWith('red') ? `icmp ${how === 'red.and' ? 'eq' : 'ne'} i32 ${votes}, 0` : undefined;
    },
  ],
  [
    /^barrier0\.(popc|and|or)$/,
    (emit, [flag], [, how]) => copy('i32', exchange(emit, `barrier.${how}`, { value: `i32 ${flag}` })),
  ],
  [/^bar\.warp\.sync$/, (emit, [mask]) => void exchange(emit, 'warp.sync', { mask: `i32 ${mask}` })],
  [/^activemask$/, (emit) => copy('i32', exchange(emit, 'converge', {}))],
  [
    /^shfl\.sync\.(idx|up|down|bfly)\.([if])32$/,
    (emit, values, [, how, letter]) => {
      const type = letter === 'i' ? 'i32' : 'float';
      const [mask, , operand, segment] = values.map((value) => `i32 ${value}`);
      const answer = exchange(emit, `shfl.${how}`, { mask, value: `${type} ${values[1]}`, operand, segment });
      return `bitcast i32 ${answer} to ${type}`;
    },
  ],
  [
    /^vote\.(all|any|uni|ballot)\.sync$/,
    (emit, [mask, flag], [, how]) => {
      const answer = exchange(emit, `vote.${how}`, { mask: `i32 ${mask}`, value: widened(emit, flag) });
      return how === 'ballot' ? copy('i32', answer) : `icmp ne i32 ${answer}, 0`;
    },
  ],
  [
    /^match\.(any|all)\.sync\.(i32|i64)p?$/,
    (emit, [mask, value], [, how, type]) => {
      const [low, high] = type === 'i32' ? [`i32 ${value}`, 'i32 0'] : [lowHalf(emit, value), highHalf(emit, value)];
      const answer = exchange(emit, `match.${how}`, { mask: `i32 ${mask}`, value: low, operand: high });
      if (how === 'any') return copy('i32', answer);
      const pair = emit.value(`insertvalue { i32, i1 } poison, i32 ${answer}, 0`);
      return `insertvalue { i32, i1 } ${pair}, i1 ${emit.value(`icmp ne i32 ${answer}, 0`)}, 1`;
    },
  ],
  [
    /^redux\.sync\.(add|u?min|u?max|and|or|xor)$/,
    (emit, [value, mask], [, how]) =>
      copy('i32', exchange(emit, `redux.${how}`, { mask: `i32 ${mask}`, value: `i32 ${value}` })),
  ],
  [/^nanosleep$/, (emit) => emit.suspend('yield')],
  // A group runs on one core.
  [/^membar\.cta$/, (emit) => emit.effect('fence syncscope("singlethread") seq_cst')],
  [/^membar\.(gl|sys)$/, (emit) => emit.effect('fence seq_cst')],
];

const MEMORY: [RegExp, Lowering][] = [
  [
    /^cp\.async\.(commit\.group|wait\.group|wait\.all)$/,
    (emit, [batchesLeft = '0'], [, what]) => {
      if (what !== 'wait.group') emit.effect('call void @emulator.copies.commit()');
      if (what !== 'commit.group') emit.effect(`call void @emulator.copies.wait(i32 ${batchesLeft})`);
    },
  ],
  [
    // clang's name ends in the size, and ptx/copies.ts gives it as a fourth operand.
    /^cp\.async\.c[ag]\.shared\.global(?:\.(\d+))?/,
    (emit, [to, from, readSize, given], [, size = given]) => {
      if (!/^(4|8|16)$/.test(size)) return false;
      const common = { place: emit.place, alignment: Number(size) };
      const sites = emit.sites(
        { kind: 'read', traits: { copy: true }, ...common },
        { kind: 'write', traits: { asynchronous: true }, ...common },
      );
      return `call void @emulator.copies.start(ptr ${to}, ptr ${from}, i32 ${readSize ?? size}, i32 ${size}, ${sites})`;
    },
  ],
  [
    /^isspacep\.(global|const|shared|local)$/,
    (emit, [pointer], [, name]) => {
      const space = emit.value(`call i32 @emulator.space(ptr ${pointer})`);
      return `icmp eq i32 ${space}, ${SPACES.findIndex((each) => each.startsWith(name))}`;
    },
  ],
  [
    /^atomic\.(add|exch|and|or|xor|min|max|inc|dec|cas)\.gen\.([if])\.(cta|sys)\./,
    (emit, _, [, how, letter], { operands }) => {
      const [pointer, ...rest] = operands.map((operand) => `${typeOf(operand)} ${valueOf(operand)}`);
      const name = letter === 'f' && how === 'add' ? 'fadd' : (SCOPED_ATOMICS[how] ?? how);
      if (how !== 'cas') return `atomicrmw ${name} ${pointer}, ${rest[0]} monotonic`;
      const pair = emit.value(`cmpxchg ${pointer}, ${rest.join(', ')} monotonic monotonic`);
      return `extractvalue { ${typeOf(rest[0])}, i1 } ${pair}, 0`;
    },
  ],
];

/** These are not NVIDIA's, but for ptx/matrices.ts and for our own mma.h. */
const MATRICES: [RegExp, Lowering][] = [
  [/^fragment\.get$/, (emit, [row]) => `load i32, ptr ${column(emit, 'fragments', Number(row))}, align 4`],
  [
    /^fragment\.set$/,
    (emit, [row, word]) => `store i32 ${word}, ptr ${column(emit, 'fragments', Number(row))}, align 4`,
  ],
  [
    /^matrix$/,
    (emit, [pointer, stride, ...form]) => {
      const [operation, address] = [MATRIX_OPERATIONS[Number(form[0])], emit.value(`ptrtoint ptr ${pointer} to i64`)];
      const kind = operation.startsWith('store') ? 'write' : 'read';
      const access: Site = { kind, place: emit.place, alignment: operation.endsWith('rows') ? 16 : 1 };
      const memory = { value: lowHalf(emit, address), operand: highHalf(emit, address), segment: `i32 ${stride}` };
      exchange(
        emit,
        'matrix',
        { mask: 'i32 -1', ...(/^(load|store)/.test(operation) ? memory : {}) },
        { access, fields: form.map(Number) },
      );
    },
  ],
  [
    /^matrix\.check$/,
    (emit, [pointer, strideBytes, fragmentBytes]) => {
      const site = emit.sites({ kind: 'other', place: emit.place });
      return `call void @emulator.matrix.check(ptr ${pointer}, i32 ${strideBytes}, i32 ${fragmentBytes}, ${site})`;
    },
  ],
];

const MISCELLANEOUS: [RegExp, Lowering][] = [
  // gpuintrin.h asks only for the architecture.
  [/^reflect(\.call)?$/, () => copy('i32', '900')],
  // These two are not NVIDIA's: ptx/integers.ts keeps the carry flag with them.
  [/^carry\.get$/, (emit) => `load i32, ptr ${column(emit, 'carry')}, align 4`],
  [/^carry\.set$/, (emit, [flag]) => `store i32 ${flag}, ptr ${column(emit, 'carry')}, align 4`],
];

const OTHERS = [...COOPERATION, ...MEMORY, ...MATRICES, ...MISCELLANEOUS];

/** Emits what a call of `@nvvm.*` stands for. False if the emulator lacks it. */
export function lowerIntrinsic(call: Call, emit: Emitter): boolean {
  const [, register, name] = /^@nvvm\.(read\.ptx\.sreg\.)?(.*)$/.exec(call.callee) as string[];
  for (const [pattern, lower] of register ? REGISTERS : OTHERS) {
    const match = pattern.exec(name);
    if (!match) continue;
    const operation = lower(emit, call.operands.map(valueOf), match, call);
    if (operation === false) return false;
    if (operation) emit.effect(call.result === undefined ? operation : `${call.result} = ${operation}`);
    return true;
  }
  return false;
}
