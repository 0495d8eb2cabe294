// Reads the few things that we need from LLVM IR as clang prints it: one definition or one metadata node to a line.
/** A node of debug information, such as `!DIBasicType(name: "int", size: 32)`, with its fields as printed. */
export interface DebugNode {
  readonly id: string;
  readonly kind: string;
  readonly fields: Readonly<Record<string, string | undefined>>;
}

export interface IrKernel {
  readonly symbol: string;
  /** Each as printed, such as `ptr noundef byval(%struct.Point) align 4 %0`. */
  readonly parameters: readonly string[];
  readonly attributes: string;
  readonly subprogram: DebugNode | undefined;
}

export interface IrGlobal {
  readonly symbol: string;
  readonly isConstant: boolean;
  readonly variable: DebugNode | undefined;
}

/** The text of a name or a string, in which LLVM writes every unusual byte as a backslash and two hex digits. */
export function unquote(printed: string | undefined): string {
  if (!printed?.startsWith('"')) return printed ?? '';
  const byte = (_: string, code: string): string => (code === '\\' ? code : String.fromCharCode(parseInt(code, 16)));
  return Buffer.from(printed.slice(1, -1).replace(/\\(\\|[\dA-F]{2})/g, byte), 'latin1').toString();
}

/** The items of the bracketed list that opens at `start`. */
function listAt(text: string, start: number): string[] {
  const items: string[] = [];
  let [depth, from] = [0, start + 1];
  for (const { 0: token, index } of text.slice(start).matchAll(/"[^"]*"|[,()[\]{}<>]/g)) {
    if ('([{<'.includes(token)) depth++;
    else if (')]}>'.includes(token)) depth--;
    if (depth === 0 || (depth === 1 && token === ',')) {
      items.push(text.slice(from, start + index).trim());
      from = start + index + 1;
    }
    if (depth === 0) break;
  }
  return items.filter((item) => item !== '');
}

export class IrModule {
  private readonly metadata = new Map<string, string>();
  private readonly nodes = new Map<string, DebugNode>();
  private readonly attributeGroups = new Map<string, string>();

  constructor(private readonly text: string) {
    for (const [, id, body] of text.matchAll(/^(!\d+) = (?:distinct )?(.*)$/gm)) this.metadata.set(id, body);
    for (const [, id, body] of text.matchAll(/^attributes (#\d+) = (.*)$/gm)) this.attributeGroups.set(id, body);
  }

  /** Undefined for `null`, which as a type means void. */
  node(id: string | undefined): DebugNode | undefined {
    const body = this.metadata.get(id ?? '');
    if (id === undefined || !body?.startsWith('!DI')) return undefined;
    let node = this.nodes.get(id);
    if (node === undefined) {
      const open = body.indexOf('(');
      const split = (field: string): [string, string] => [field.split(':', 1)[0], field.slice(field.indexOf(':') + 2)];
      node = { id, kind: body.slice(1, open), fields: Object.fromEntries(listAt(body, open).map(split)) };
      this.nodes.set(id, node);
    }
    return node;
  }

  tuple(id: string | undefined): (DebugNode | undefined)[] {
    const body = this.metadata.get(id ?? '');
    return body?.startsWith('!{') ? listAt(body, 1).map((item) => this.node(item)) : [];
  }

  kernels(): IrKernel[] {
    const definitions = this.text.matchAll(/^(define [^@\n]*\b(?:ptx|amdgpu)_kernel [^@\n]*@("[^"]*"|[^(]+))\(.*$/gm);
    return [...definitions].map(([line, head, symbol]) => ({
      symbol: unquote(symbol),
      parameters: listAt(line, head.length),
      attributes: this.attributeGroups.get(/\) [^#]*(#\d+)/.exec(line)?.[1] ?? '') ?? '',
      subprogram: this.node(/ !dbg (!\d+)/.exec(line)?.[1]),
    }));
  }

  /** The variables in device memory that the host can look up. */
  globals(): IrGlobal[] {
    const definitions = this.text.matchAll(/^@("[^"]*"|\S+) = ([^"\n]*?)\b(global|constant) .*$/gm);
    return [...definitions]
      .filter(([, , traits]) => !/\b(private|internal|external|extern_weak|appending|addrspace\([35]\)) /.test(traits))
      .map(([line, symbol, traits, kind]) => ({
        symbol: unquote(symbol),
        // CUDA's __constant__ is constant to the kernel only.
        isConstant: kind === 'constant' && !traits.includes('externally_initialized'),
        variable: this.node(this.node(/, !dbg (!\d+)(?:,[^"]*)?$/.exec(line)?.[1])?.fields.var),
      }));
  }
}
