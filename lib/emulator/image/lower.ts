// The second step, after inlining: replaces what is particular to a GPU in one function, or refuses it by name.
import { fail, type OffloadError } from '../../core/errors';
import * as ir from '../../toolkit/ir';
import { GROUP, type Site, type SiteKind, type Variable } from './abi';
import { type Constants, sourceNameOf } from './constants';
import { isInCLibrary } from './externals';
import { type Emitter, lowerIntrinsic } from './intrinsics';
import type { PlaceOf } from './places';
import { recoverPointers } from './pointers';
import { loadSharedAddresses } from './shared';

/** What the steps for one image share. */
export interface Context {
  readonly check: boolean;
  /** Whether the module was PTX, and not a source. */
  readonly isPtx: boolean;
  /** Whether lanes must leave a loop together, as on AMD's GPUs. Only the checker holds them to it. */
  readonly isLockstep: boolean;
  readonly variables: readonly Variable[];
  /** Declared, and defined nowhere. */
  readonly undefinedNames: ReadonlySet<string>;
  readonly constants: Constants;
  /** The sites that calls of `@emulator.suspend` name by index. */
  readonly suspensions: Site[];
  readonly layoutOf: ir.LayoutOf;
  readonly placeOf: PlaceOf;
  /** A new local name. Ours begin with a hyphen, which no name from C can. */
  freshName(): string;
}

/** An instruction that marks where a thread waits for the driver. */
export function suspension(context: Context, kind: SiteKind, place: string, matrix?: Site['matrix']): string {
  return `call void @emulator.suspend(i32 ${context.suspensions.push({ kind, place, matrix }) - 1})`;
}

/** The site, if the line is a suspension. */
export function siteAt(context: Context, line: string): Site | undefined {
  return context.suspensions[Number(/^call void @emulator\.suspend\(i32 (\d+)\)/.exec(line)?.[1])];
}

/** The refusal of something that a GPU has and the emulator lacks. */
export function cannotRun(what: string, place: string): OffloadError {
  return fail('OL_ERRC_COMPILE_FAILURE', `${place && `${place}: `}the emulator cannot run ${what}`);
}

function checkNames(line: string, context: Context): void {
  for (const name of ir.namesIn(line, '@')) {
    if (!context.undefinedNames.has(name) || /^@(llvm|nvvm|emulator)\./.test(name) || isInCLibrary(name)) continue;
    const place = context.placeOf(line);
    throw fail('OL_ERRC_LINK_FAILURE', `${place && `${place}: `}undefined symbol: ${sourceNameOf(name)}`);
  }
}

function lowerLine(line: string, definition: ir.Definition, isKernel: boolean, context: Context): string[] {
  checkNames(line, context);
  if (!/\bcall /.test(line)) return [line];
  const place = context.placeOf(line);
  const location = /, !dbg !\d+/.exec(line)?.[0] ?? '';
  const lines: string[] = [];
  const requireKernel = (what: string): void => {
    const name = sourceNameOf(definition.name);
    if (!isKernel) throw cannotRun(`${what} in ${name}, which is recursive or is called through a pointer`, place);
  };
  const emit: Emitter = {
    effect: (operation) => void lines.push(operation + location),
    value(operation) {
      const name = context.freshName();
      emit.effect(`${name} = ${operation}`);
      return name;
    },
    place,
    sites: (...sites) => context.constants.sites(sites),
    suspend(kind, matrix) {
      if (kind !== 'yield') requireKernel('a barrier or a warp operation');
      if (isKernel) lines.push(suspension(context, kind, place, matrix));
    },
  };
  const assembly = /^[^"@]*call [^"@]*\basm (?:\w+ )*("[^"]*")/.exec(ir.operationOf(line));
  const call = ir.parseCall(line);
  if (assembly) {
    throw cannotRun(
      `the ${context.isPtx ? '' : 'inline '}PTX ${JSON.stringify(ir.unquote(assembly[1]).trim())}`,
      place,
    );
  } else if (call?.callee === '@nvvm.exit') {
    requireKernel('an exit');
    // To the checker, function 1 is the whole kernel.
    lines.push(...(context.check ? ['call void @emulator.return(i64 1)'] : []), 'ret void');
  } else if (call?.callee.startsWith('@nvvm.')) {
    const what = call.callee
      .replace('@nvvm.read.ptx.sreg.', 'the special register %')
      .replace('@', 'the intrinsic llvm.');
    if (!lowerIntrinsic(call, emit)) throw cannotRun(what, place);
  } else if (/^@llvm\.(debug|ubsan)?trap$/.test(call?.callee ?? '')) {
    emit.effect(`call void @emulator.trap(${context.constants.sites([{ kind: 'other', place }])})`);
  } else if (/^@llvm\.read(cycle|steady)counter$/.test(call?.callee ?? '')) {
    emit.effect(`${call?.result} = call i64 @emulator.clock()`);
  } else if (!/^@llvm\.(lifetime\.|experimental\.noalias)/.test(call?.callee ?? '')) {
    lines.push(line);
  }
  return lines;
}

/** A kernel's body gets these as parameters; any other function asks the driver. */
const FIND_THREAD = [
  '%-group = call ptr @emulator.group()',
  '%-threads = call ptr @emulator.threads()',
  '%-thread = call i32 @emulator.thread()',
  '%-index = zext i32 %-thread to i64',
  '%-width = load i32, ptr %-group',
  `%-height.address = getelementptr i8, ptr %-group, i64 ${GROUP.size + 4}`,
  '%-height = load i32, ptr %-height.address',
  '%-x = urem i32 %-thread, %-width',
  '%-row = udiv i32 %-thread, %-width',
  '%-y = urem i32 %-row, %-height',
  '%-z = udiv i32 %-row, %-height',
];

/** Rewrites a function in place. Only a kernel's body may wait for other threads. */
export function lowerFunction(definition: ir.Definition, isKernel: boolean, context: Context): void {
  for (const block of definition.blocks) {
    block.lines = block.lines.flatMap((line) => lowerLine(line, definition, isKernel, context));
    // An exit has become a return, which ends the block.
    if (block.lines.includes('ret void')) block.lines.length = block.lines.indexOf('ret void') + 1;
  }
  loadSharedAddresses(definition, context.variables);
  recoverPointers(definition, () => context.freshName());
  if (!isKernel && ir.linesOf(definition).some((line) => /%-(group|index|[xyz])\b/.test(line))) {
    definition.blocks[0].lines.unshift(...FIND_THREAD);
  }
}
