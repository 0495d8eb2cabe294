// The constants that we add to an image: strings, sites, and the manifest that the driver reads.
import { demangle } from '../../image/demangle';
import { quote, symbolOf, typeOf } from '../../toolkit/ir';
import { cpuFeatures } from '../host';
import { abiVersion } from '../sources';
import {
  ACCESS_FLAGS,
  argumentBytesOf,
  type Code,
  type Kernel,
  MANIFEST_SECTION,
  type Site,
  SITE_KINDS,
  SPACES,
  type Variable,
} from './abi';

/** The name that the source gives to a function or a variable, from its name in the IR. */
export function sourceNameOf(name: string): string {
  const symbol = symbolOf(name);
  // A static variable in a function: clang's name for one in C, then the mangled one, whose last part is its own.
  if (!symbol.startsWith('_Z')) return symbol.replace(/^[^.]+\.(?=[^\d.])|\.\d+$/g, '');
  const own = [...symbol.matchAll(/E(\d+)(?=(.*?)(?:_\d|__\d+_)?$)/g)].find(
    (each) => Buffer.byteLength(each[2]) === Number(each[1]),
  );
  return (symbol.startsWith('_ZZ') ? own?.[2] : demangle(symbol)?.name) ?? symbol;
}

function struct(fields: string[]): string {
  return `{ ${fields.map(typeOf).join(', ')} } { ${fields.join(', ')} }`;
}

const words = (...values: (number | boolean)[]): string[] => values.map((value) => `i32 ${Number(value)}`);

/** Each method returns a typed pointer to the constant. Equal constants are defined once. */
export class Constants {
  private readonly names = new Map<string, string>();

  get lines(): string[] {
    return [...this.names].map(([value, name]) => `${name} = private unnamed_addr constant ${value}`);
  }

  private define(value: string): string {
    if (!this.names.has(value)) this.names.set(value, `@emulator.constant.${this.names.size}`);
    return `ptr ${this.names.get(value)}`;
  }

  text(text: string): string {
    return this.define(`[${Buffer.byteLength(text) + 1} x i8] c${quote(`${text}\0`)}`);
  }

  array(items: string[]): string {
    return items.length === 0 ? 'ptr null' : this.define(`[${items.length} x ${typeOf(items[0])}] [${items.join()}]`);
  }

  sites(sites: readonly Site[]): string {
    const fields = ({ kind, alignment = 1, traits, parameter = -1, place, matrix }: Site): string[] => {
      const flags = ACCESS_FLAGS.reduce((bits, flag, bit) => (traits?.[flag] ? bits | (1 << bit) : bits), 0);
      const form = this.array(matrix ? [struct([this.sites([matrix.access]), ...words(...matrix.fields)])] : []);
      return [...words(SITE_KINDS.indexOf(kind), alignment, flags, parameter), this.text(place), form];
    };
    return this.array(sites.map(fields).map(struct));
  }
}

/** Whether each group has its own copy of the variable. */
export function isShared({ space }: Variable): boolean {
  return space === 'shared' || space === 'dynamic shared';
}

/** The definition of the `Manifest`. What it points to is added to `constants`. */
export function manifestOf(kernels: Kernel[], variables: Variable[], checked: boolean, constants: Constants): string {
  const names = (name: string): string[] => [constants.text(symbolOf(name)), constants.text(sourceNameOf(name))];
  const describeCode = (code?: Code): string[] => [
    `ptr ${code?.run ?? null}`,
    constants.array(words(...(code?.hasEffects ?? []))),
  ];
  const describeKernel = ({ parameters, shared, codes, accumulators, ...kernel }: Kernel): string[] => [
    ...names(kernel.name),
    ...[codes[0], codes[1]].flatMap(describeCode),
    constants.array(
      accumulators.map(({ parameter, combination, size }) => struct(words(parameter, combination, size))),
    ),
    constants.sites(kernel.sites),
    constants.array(parameters.map(({ offset, size, isPointer }) => struct(words(offset, size, isPointer)))),
    constants.array(words(...shared)),
    ...words(parameters.length, argumentBytesOf(parameters), shared.length, accumulators.length, kernel.sites.length),
    ...words(kernel.maxThreads, kernel.arrayBytes, kernel.arrayBytes + kernel.valueBytes),
  ];
  const describeVariable = (variable: Variable): string[] => [
    ...names(variable.name),
    `ptr ${isShared(variable) ? 'null' : variable.name}`,
    `i64 ${variable.size}`,
    ...words(variable.alignment, SPACES.indexOf(variable.space)),
  ];
  const manifest = struct([
    ...words(abiVersion(), checked, kernels.length, variables.length),
    constants.text(cpuFeatures().join(' ')),
    constants.array(kernels.map(describeKernel).map(struct)),
    constants.array(variables.map(describeVariable).map(struct)),
  ]);
  return `@emulator.manifest = global ${manifest}, section "${MANIFEST_SECTION}"`;
}
