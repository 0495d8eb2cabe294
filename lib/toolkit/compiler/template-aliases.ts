// The typedefs and enumerators by which a source may spell a kernel's template arguments. A kernel's own name has
// neither: `scale<real, FAST>` is called `scale<float, (Mode)1>`.
import type { Aliases } from '../../image/names';
import { type DebugInfo, type DebugNode, type Module, unquote } from '../ir';
import { qualifiedName } from './debug-types';
import { systemHeaderTest } from './dependencies';

/** A type as clang prints it in a template's arguments, or '' if it is more than a name with pointers and `const`. */
function spellingOf(debug: DebugInfo, start: DebugNode | undefined): string {
  let [node, prefix, suffix] = [start, '', ''];
  for (; node?.kind === 'DIDerivedType'; node = debug.node(node.fields.baseType)) {
    if (node.fields.tag === 'DW_TAG_const_type') prefix = 'const ';
    if (node.fields.tag === 'DW_TAG_pointer_type') [prefix, suffix] = ['', `*${prefix}${suffix}`];
  }
  return node?.fields.name === undefined ? '' : `${prefix}${qualifiedName(debug, node)} ${suffix}`.trim();
}

/** The typedefs of the user's own files that are not local to a function, each with the type that it stands for. */
export function typedefsIn({ lines }: Module, debug: DebugInfo): [name: string, type: string][] {
  const isSystemHeader = systemHeaderTest();
  return lines.flatMap((line): [string, string][] => {
    const node = debug.node(/^(!\d+) = !DIDerivedType\(tag: DW_TAG_typedef,/.exec(line)?.[1]);
    if (node === undefined || /Subprogram|LexicalBlock/.test(debug.node(node.fields.scope)?.kind ?? '')) return [];
    const type = isSystemHeader(unquote(debug.node(node.fields.file)?.fields.filename)) ? '' : spellingOf(debug, node);
    return type === '' ? [] : [[qualifiedName(debug, node), type]];
  });
}

/** The names of a template argument's value, if it is an enum's. A pack of arguments gives those of each. */
function enumeratorsOf(debug: DebugInfo, argument: DebugNode | undefined): [name: string, value: string][] {
  if (argument?.fields.tag === 'DW_TAG_GNU_template_parameter_pack') {
    return debug.tuple(argument.fields.value).flatMap((each) => enumeratorsOf(debug, each));
  }
  let type = debug.node(argument?.fields.type);
  while (type?.kind === 'DIDerivedType') type = debug.node(type.fields.baseType);
  if (type?.fields.tag !== 'DW_TAG_enumeration_type' || argument?.fields.value === undefined) return [];
  const scopes = type.fields.flags?.includes('DIFlagEnumClass') ? [type] : [type, debug.node(type.fields.scope)];
  return debug.tuple(type.fields.elements).flatMap((enumerator) => {
    const { name, value = '' } = enumerator?.fields ?? {};
    const inScope = (scope?: DebugNode): string =>
      [qualifiedName(debug, scope), unquote(name)].filter(Boolean).join('::');
    return argument.fields.value?.endsWith(` ${value}`)
      ? scopes.map((scope): [string, string] => [inScope(scope), value])
      : [];
  });
}

/** The aliases that apply to one instantiation of a template kernel. */
export function aliasesOf(debug: DebugInfo, kernel: DebugNode, typedefs: readonly [string, string][]): Aliases {
  const name = qualifiedName(debug, kernel);
  return Object.fromEntries([
    ...typedefs.filter(([, type]) => name.includes(type)),
    ...debug.tuple(kernel.fields.templateParams).flatMap((argument) => enumeratorsOf(debug, argument)),
  ]);
}
