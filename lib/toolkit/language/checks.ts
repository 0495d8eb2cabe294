// The checks that a kernel makes while it runs. Its C knows each by a number, and names no file, so that an image does
// not depend on where it was built. The user's file and line are looked up when a check has failed.
import { type Code, integerLiteral, stringLiteral } from './code';
import { Locator } from './locator';
import { Quotes } from './quotes';
import type { Node } from './syntax';

/** One way in which one part of a kernel can fail. */
interface Check {
  readonly node: Node;
  /** How the index arrives, if this checks one. `node` is then the array. */
  readonly index?: 'INTEGER' | 'DOUBLE';
  readonly problem?: string;
}

/** A check, with the words that its report has. */
interface ReportedCheck extends Check {
  /** Its problem, or the name of its array. */
  readonly subject: string;
  /** This stands in place of a file, and the check's number in place of a line. */
  readonly place: string;
}

/** The checks of one pass. */
export class Checks {
  private readonly all: Check[] = [];
  private readonly numbers = new Map<Node, Map<string | undefined, number>>();

  /** The number of a check that reports `problem`. */
  of(node: Node, problem: string): Code {
    return this.numberOf({ node, problem });
  }

  /** The number of a check of an index into `array`. */
  ofIndex(array: Node, index: Check['index']): Code {
    return this.numberOf({ node: array, index });
  }

  /** All of them, by their numbers. */
  reported(quotes: Quotes): ReportedCheck[] {
    return this.all.map((check) => ({
      ...check,
      subject: check.problem ?? quotes.textOf(check.node),
      place: `${quotes.placeOf(check.node)}, check`,
    }));
  }

  private numberOf(check: Check): Code {
    const ofNode = this.numbers.get(check.node) ?? new Map<string | undefined, number>();
    const key = check.problem ?? check.index;
    if (!ofNode.has(key)) this.numbers.set(check.node, ofNode.set(key, this.all.push(check) - 1));
    return integerLiteral(ofNode.get(key) as number);
  }
}

/** The C table from which a failing thread takes the words of its report. */
export function tableOf(checks: readonly ReportedCheck[]): string {
  const rows = checks.map(
    ({ subject, place, index }) =>
      `  {${stringLiteral(subject).text}, ${stringLiteral(place).text}, __OFFLOAD_${index ?? 'NO'}_INDEX},`,
  );
  return [
    '#include <llvm-offload/checks.h>',
    'static const struct __offload_check js_checks[] = {',
    ...rows,
    '};',
  ].join('\n');
}

/** Makes the `explain` of the kernel with this name in C. */
export function explainer(
  name: string,
  checks: readonly ReportedCheck[],
): (message: string, label: string) => string | undefined {
  const locator = new Locator();
  const quotes = new Quotes(locator);
  return (reported, label) => {
    const message = reported.replace(`kernel ${name}, `, () => `kernel ${label}, `);
    if (!message.includes(`kernel ${label}, `)) return undefined;
    const number = [...message.matchAll(/, check:(\d+): assertion failed: /g)].at(-1)?.[1];
    if (number === undefined) return message;
    const { node, index, subject, place } = checks.at(Number(number)) ?? {};
    const [before, problem] = message.split(`${place}:${number}: assertion failed: `);
    if (node === undefined || problem === undefined) return undefined;
    const [where, array] = [quotes.placeOf(node), quotes.textOf(node)];
    locator.close();
    return `${before}${where}: ${index ? problem.replace(` for ${subject},`, () => ` for ${array},`) : problem}`;
  };
}
