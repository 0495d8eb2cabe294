// The checks that a kernel makes while it runs. Its C knows each by a number, and names no file, so that an image does
// not depend on where it was built. The user's file and line are looked up when a check has failed.
import { type Code, integerLiteral, stringLiteral } from './code';
import type { Quotes } from './quotes';
import type { Node } from './syntax';

/** One way in which one part of a kernel can fail. */
export interface Check {
  readonly node: Node;
  /** How the index arrives, if this checks one. `node` is then the array. */
  readonly index?: 'INTEGER' | 'DOUBLE';
  readonly problem?: string;
}

/** The checks of one pass. */
export class Checks {
  readonly all: Check[] = [];
  private readonly numbers = new Map<Node, Map<string | undefined, number>>();

  /** The number of a check that reports `problem`. */
  of(node: Node, problem: string): Code {
    return this.numberOf({ node, problem });
  }

  /** The number of a check of an index into `array`. */
  ofIndex(array: Node, index: Check['index']): Code {
    return this.numberOf({ node: array, index });
  }

  /** The C table from which a failing thread takes the words of its report. */
  table(quotes: Quotes): string {
    const rows = this.all.map(({ node, index, problem }) => {
      const texts = [problem ?? quotes.textOf(node), placeInImage(quotes, node)].map(
        (each) => stringLiteral(each).text,
      );
      return `  {${texts.join(', ')}, __OFFLOAD_${index ?? 'NO'}_INDEX},`;
    });
    return [
      '#include <llvm-offload/checks.h>',
      'static const struct __offload_check js_checks[] = {',
      ...(rows.length > 0 ? rows : ['  {},']),
      '};',
    ].join('\n');
  }

  private numberOf(check: Check): Code {
    const ofNode = this.numbers.get(check.node) ?? new Map<string | undefined, number>();
    const key = check.problem ?? check.index;
    if (!ofNode.has(key)) this.numbers.set(check.node, ofNode.set(key, this.all.push(check) - 1));
    return integerLiteral(ofNode.get(key) as number);
  }
}

/** What a report has in place of a file. The check's number follows it, in place of a line. */
export function placeInImage(quotes: Quotes, node: Node): string {
  return `${quotes.placeOf(node)}, check`;
}
