// The former shape of lib/ir, for signatures.ts.
import * as ir from '../ir';

export { type DebugNode, unquote } from '../ir';
export type IrKernel = ReturnType<IrModule['kernels']>[number];

export class IrModule extends ir.DebugInfo {
  private readonly module: ir.Module;

  constructor(text: string) {
    const module = ir.parseModule(text);
    super(module);
    this.module = module;
  }

  kernels(): { symbol: string; parameters: string[]; attributes: string; subprogram: ir.DebugNode | undefined }[] {
    return this.module.definitions.filter(ir.isKernel).map((kernel) => ({
      symbol: ir.symbolOf(kernel.name),
      parameters: ir.parametersOf(kernel),
      attributes: `"nvvm.maxntid"="${ir.launchBoundOf(this.module, kernel)}"`,
      subprogram: this.attachedTo(kernel.head),
    }));
  }

  globals(): { symbol: string; isConstant: boolean; variable: ir.DebugNode | undefined }[] {
    return this.module.lines.flatMap((line) => {
      const global = ir.parseVariable(line);
      if (!global || /\b(private|internal|extern(al|_weak)|appending|addrspace\([35]\)) /.test(global.traits))
        return [];
      const variable = this.node(this.attachedTo(line)?.fields.var);
      return [{ symbol: ir.symbolOf(global.name), isConstant: global.isFixed, variable }];
    });
  }
}
