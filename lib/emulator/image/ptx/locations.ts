// Debug information for a module of PTX, from which ../places.ts later names the place of each instruction.
import { quote } from '../../../toolkit/ir';
import type { Statement } from './syntax';

/** What a report calls the PTX itself, where no `.loc` gives a line of its source. */
const OWN_NAME = 'kernel.ptx';

/** Undoes the escapes of a `.file` directive, where a byte that is not ASCII is three octal digits. */
function fileNameOf(escaped: string): string {
  const bytes = Buffer.from(escaped)
    .toString('latin1')
    .replace(/\\([0-3][0-7]{2}|\\)/g, (_, code: string) =>
      code === '\\' ? code : String.fromCharCode(parseInt(code, 8)),
    );
  return Buffer.from(bytes, 'latin1').toString().replace(/^\.\//, '');
}

/** Makes the metadata for one function after another. */
export class Locations {
  readonly lines = [
    '!llvm.dbg.cu = !{!0}',
    '!llvm.module.flags = !{!1}',
    '!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !2, emissionKind: LineTablesOnly)',
    '!1 = !{i32 2, !"Debug Info Version", i32 3}',
    `!2 = !DIFile(filename: "${OWN_NAME}", directory: "")`,
  ];
  private readonly files = new Map<string, string>();
  private subprogram = '';
  /** The current function's scope for each file, and its latest location for each position that a `.loc` gives. */
  private readonly nodes = new Map<string, string>();
  private fromSource: string | null = null;

  /** `statements` are the module's own, among which its `.file` directives are. */
  constructor(statements: readonly Statement[]) {
    for (const { text } of statements) {
      const [, number, name] = /^\.file\s+(\d+)\s*(?:"[^"]*"\s*)?"([^"]*)"/.exec(text) ?? [];
      if (name) this.files.set(number, this.define(`!DIFile(filename: ${quote(fileNameOf(name))}, directory: "")`));
    }
  }

  /** Starts a function, and returns what its head must end with. */
  begin(): string {
    const fields = 'file: !2, type: !DISubroutineType(types: !{}), spFlags: DISPFlagDefinition, unit: !0';
    this.subprogram = this.define(`distinct !DISubprogram(${fields})`);
    this.nodes.clear();
    this.fromSource = null;
    return `!dbg ${this.subprogram}`;
  }

  /** Takes note of the function's next statement, and returns what its instructions must end with. */
  of({ text, line }: Statement): string {
    const [, position, caller] = /^\.loc\s+([\d\s]+)(?:,.*inlined_at\s+(.*))?$/s.exec(text) ?? [];
    const [file, number] = position?.split(/\s+/) ?? [];
    const keyOf = (numbers: string): string => numbers.trim().split(/\s+/).join();
    // Line 0 marks code that belongs to several lines.
    if (this.files.has(file) && Number(number) > 0 && Number(number) < 2 ** 32) {
      const scope =
        this.nodes.get(file) ??
        this.define(`!DILexicalBlockFile(scope: ${this.subprogram}, file: ${this.files.get(file)}, discriminator: 0)`);
      const inlinedAt = this.nodes.get(keyOf(caller ?? '')) ?? 'null';
      this.fromSource = this.define(`!DILocation(line: ${Number(number)}, scope: ${scope}, inlinedAt: ${inlinedAt})`);
      this.nodes.set(file, scope).set(keyOf(position), this.fromSource);
    }
    return `, !dbg ${this.fromSource ?? this.define(`!DILocation(line: ${line}, scope: ${this.subprogram})`)}`;
  }

  private define(node: string): string {
    return `!${this.lines.push(`!${this.lines.length} = ${node}`) - 1}`;
  }
}
