// The debug information of a module: source positions, and the types of parameters and variables.
import type { Module } from './module';
import { splitList } from './syntax';

/** A node of debug information, such as `!DIBasicType(name: "int", size: 32)`, with its fields as printed. */
export interface DebugNode {
  readonly id: string;
  readonly kind: string;
  readonly fields: Readonly<Record<string, string | undefined>>;
}

/** Finds nodes by their ids, such as `!12`. Each is parsed when it is first asked for. */
export class DebugInfo {
  private readonly bodies = new Map<string | undefined, string>();
  private readonly nodes = new Map<string | undefined, DebugNode>();

  constructor({ lines }: Module) {
    for (const line of lines) {
      const match = /^(!\d+) = (?:distinct )?/.exec(line);
      if (match) this.bodies.set(match[1], line.slice(match[0].length));
    }
  }

  /** Returns undefined for `null`, which as a type means void. */
  node(id: string | undefined): DebugNode | undefined {
    const body = this.bodies.get(id);
    if (id !== undefined && !this.nodes.has(id) && body?.startsWith('!DI')) {
      const open = body.indexOf('(');
      const split = (field: string): [string, string] => [field.split(':', 1)[0], field.slice(field.indexOf(':') + 2)];
      const fields = Object.fromEntries(splitList(body, open + 1).map(split));
      this.nodes.set(id, { id, kind: body.slice(1, open), fields });
    }
    return this.nodes.get(id);
  }

  /** The nodes of a list such as `!{!1, null}`. */
  tuple(id: string | undefined): (DebugNode | undefined)[] {
    const body = this.bodies.get(id);
    return body?.startsWith('!{') ? splitList(body, 2).map((item) => this.node(item)) : [];
  }

  /** The node that `!dbg` attaches to an instruction, a variable's line or a function's head. */
  attachedTo(line: string): DebugNode | undefined {
    return this.node(/ !dbg (!\d+)[^"]*$/.exec(line)?.[1]);
  }
}
