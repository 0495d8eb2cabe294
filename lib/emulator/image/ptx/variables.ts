// The variables of a module of PTX, with their initial values.
import { typeOf } from '../../../toolkit/ir';
import { type Declaration, IDENTIFIER, type Scope } from './declarations';
import { constantOf, excerpt, integerOf, listIn, Malformed } from './syntax';

const TRAITS: Record<string, string | undefined> = {
  global: 'addrspace(1) global',
  const: 'addrspace(4) global',
  shared: 'addrspace(3) global',
};
const ADDRESS = new RegExp(`^(?:generic\\(\\s*(${IDENTIFIER})\\s*\\)|(${IDENTIFIER}))\\s*([-+].*)?$`, 's');
const POINTER_BYTES = 8;

/** The items of an initialiser, each with its index among all elements. A list may be shorter than its array. */
function itemsOf(text: string, lengths: readonly number[], first: number): [number, string][] {
  if (lengths.length === 0) return [[first, text]];
  const [items, inner] = [listIn('{}', text), lengths.slice(1)];
  if (items === undefined || items.length > lengths[0]) throw new Malformed('its initialiser does not fit it');
  const stride = inner.reduce((product, length) => product * length, 1);
  return items.flatMap((item, index) => itemsOf(item, inner, first + index * stride));
}

function pointerFor(text: string, scope: Scope): string {
  const [, generic, plain, displacement = '0'] = ADDRESS.exec(text) ?? [];
  const [binding, offset] = [scope.find(generic ?? plain ?? ''), integerOf(displacement)];
  // A call of such a function then fails as one through a null pointer does.
  if (binding?.kind === 'function' && (binding.signature.isKernel || !binding.isDefined)) return 'ptr null';
  const isFixed = binding?.kind === 'variable' && /global|const/.test(binding.declaration.space);
  if (offset === undefined || !(isFixed || binding?.kind === 'function')) {
    throw new Malformed(`${excerpt(text)} is no constant, and no address that is fixed`);
  }
  return `ptr getelementptr (i8, ${binding.pointer}, i64 ${BigInt.asIntN(64, offset)})`;
}

/** A packed struct of runs of bytes and of pointers. */
function initialValueOf({ initializer, lengths, type, size }: Declaration, scope: Scope): string {
  if (initializer === undefined) return `[${size} x i8] zeroinitializer`;
  const [fields, width] = [[] as string[], Math.ceil(type.bits / 8)];
  let [run, end] = [[] as string[], 0];
  const endRunAt = (offset: number): void => {
    if (run.length > 0) fields.push(`[${run.length} x i8] c"${run.join('')}"`);
    if (offset > end) fields.push(`[${offset - end} x i8] zeroinitializer`);
    [run, end] = [[], offset];
  };
  for (const [index, item] of itemsOf(initializer, lengths, 0)) {
    // In an array of bytes, `0xFF00(x)` is the second byte of x. The first byte of an address stands for all eight.
    const [, zeros, masked] = /^0xff((?:00)*)\((.*)\)$/is.exec(item) ?? [];
    const [offset, whole] = [index * width, masked ? integerOf(masked) : constantOf(item, type)];
    if (offset < end) continue;
    if (offset > end || whole === undefined) endRunAt(offset);
    if (whole === undefined) {
      const isWhole = masked ? zeros === '' && offset + POINTER_BYTES <= size : width === POINTER_BYTES;
      fields.push(pointerFor(masked?.trim() ?? item, scope));
      if (!isWhole) throw new Malformed(`the address ${excerpt(item)} needs ${POINTER_BYTES} bytes`);
      end += POINTER_BYTES;
      continue;
    }
    const bits = whole >> BigInt(4 * (zeros?.length ?? 0));
    for (let byte = 0; byte < width; byte++, end++) {
      run.push(`\\${((bits >> BigInt(8 * byte)) & 0xffn).toString(16).padStart(2, '0')}`);
    }
  }
  endRunAt(size);
  return `<{ ${fields.map(typeOf).join(', ')} }> <{ ${fields.join(', ')} }>`;
}

/** The line of IR for a variable. Its initialiser may name whatever the scope has. */
export function variableLine(name: string, declaration: Declaration, scope: Scope): string {
  const { space, isExternal, size, alignment, initializer } = declaration;
  if (TRAITS[space] === undefined) throw new Malformed(`a .${space} variable must be in a function`);
  if (initializer !== undefined && (space === 'shared' || isExternal)) throw new Malformed('it cannot be initialised');
  const definition = isExternal
    ? `external ${TRAITS[space]} [${size} x i8]`
    : `${TRAITS[space]} ${initialValueOf(declaration, scope)}`;
  return `${name} = ${definition}, align ${alignment}`;
}
