// Decides what to do about each error in a preprocessed CUDA source. No repair may change what a kernel means.
import { type Declaration, declarationsIn, neededByDevice, textsOf } from './declarations';
import { indexAt, linesOf, type Token, tokensOf } from './tokens';

/** One of clang's errors. Its positions are its own, and then those of the instantiations and calls that led to it. */
export interface SourceError {
  readonly message: string;
  readonly positions: readonly { readonly line: number; readonly column: number }[];
}

/** An error at its `file:line` in the user's files. */
export interface Problem {
  readonly place: string;
  readonly message: string;
}

/** What the repairs of one source have left out so far. */
export interface Omissions {
  /** For each piece of host code that was skipped, its first error. */
  readonly skipped: Problem[];
  /** Why a device function could not be built. Its body now calls `REFUSAL`, followed by the index in this list. */
  readonly refusals: Problem[];
}

/** The start of the name of an undefined function, which stands for a body that could not be built. */
export const REFUSAL = '__offload_refusal_';

/** Errors in code that is right for another GPU or another compiler. */
const BEYOND_THE_DEVICE = new RegExp(
  [
    'is unavailable: ',
    'needs target feature',
    "undeclared identifier '__(nvvm|builtin_amdgcn)_",
    'constraint .* in asm|inline assembly|into a register for constraint',
    'kernel launch from|device-side kernel call|(reference|call) to __global__ function',
    // Under nvcc, kernels can call a part of the runtime API.
    '(__host__ function|no matching function for call to|undeclared identifier) .?cuda[A-Z]',
  ].join('|'),
);

/**
 * clang says nothing about the uses of a declaration that has an error, so a chain of types loses one link in each round.
 * After this many rounds the rest goes at once, at the price of the templates that its users would have instantiated.
 */
const PATIENT_ROUNDS = 4;

/** Replaces the tokens from `first` to `last`. */
interface Edit {
  readonly first: number;
  readonly last: number;
  readonly text: string;
  /** The list in which to note the error. */
  readonly notedIn?: Problem[];
}

/** The indices of the tokens that `__global__` has become. */
function kernelMarks(tokens: readonly Token[]): number[] {
  return tokens.flatMap(({ text }, index) =>
    text === 'global' && tokens[index - 3]?.text === '__attribute__' ? index : [],
  );
}

/** Whether the user's files declare a kernel. */
export function declaresKernel(text: string): boolean {
  return kernelMarks(tokensOf(text)).length > 0;
}

/** The declaration that holds a token, and then the members within it that do. */
function enclosing(declarations: readonly Declaration[], index: number): Declaration[] {
  const found = declarations[indexAt(declarations, ({ first }) => first, index)] as Declaration | undefined;
  return found && index <= found.last ? [found, ...enclosing(found.members, index)] : [];
}

/**
 * nvcc never runs the constructor of a shared variable, and clang refuses one that does anything. It does accept a
 * member of a union, which nothing constructs.
 */
function leaveUnconstructed(tokens: readonly Token[], index: number): Edit | undefined {
  let [first, last] = [index, index + 1];
  while (first > 0 && !/^[;{}]$/.test(tokens[first - 1].text)) first--;
  while (tokens[last]?.text === '[') last = tokens[last].last + 1;
  if (tokens[last]?.text !== ';') return undefined;
  const [name, shared] = [tokens[index].text, '__attribute__ ( ( shared ) )'];
  const member = textsOf(tokens, first, last)
    .join(' ')
    .replace(shared, '')
    .replace(/\bstatic\b/, '');
  const [union, device] = [`__offload_unconstructed_${name}`, '__attribute__((device))'];
  const holder = `union ${union} { ${member} ${device} ${union}() {} ${device} ~${union}() {} };`;
  const storage = `${shared} ${union} ${union}_storage;`;
  // Being static, the reference is not captured by lambdas. Without debug information, it is not listed for the host.
  const reference = `__attribute__((nodebug)) static constexpr auto &${name} = ${union}_storage.${name};`;
  return { first, last, text: `${holder} ${storage} ${reference}` };
}

/** Chooses the edits for one version of the text. */
class Editor {
  readonly #declarations: Declaration[];
  readonly #needed: Set<Declaration>;
  readonly #kernelMarks: number[];

  constructor(
    private readonly tokens: readonly Token[],
    private readonly omissions: Omissions,
  ) {
    this.#declarations = declarationsIn(tokens);
    this.#needed = neededByDevice(tokens, this.#declarations);
    this.#kernelMarks = kernelMarks(tokens);
  }

  /** The edit for an error at a token, if there is one. */
  editFor(index: number, message: string): Edit | undefined {
    const around = enclosing(this.#declarations, index);
    if (around.length === 0) return undefined;
    const [outer, inner, { skipped, refusals }] = [around[0], around[around.length - 1], this.omissions];
    const body = inner.body !== undefined && index >= inner.body ? { first: inner.body, last: inner.last } : undefined;
    if (inner.side === 'host') {
      const edit = body ? { ...body, text: '{ __builtin_trap(); }' } : { ...inner, text: '' };
      return this.#holdsKernel(inner) ? undefined : { ...edit, notedIn: skipped };
    }
    if (body && message.startsWith('initialization is not supported for __shared__')) {
      return leaveUnconstructed(this.tokens, index);
    }
    if (body && BEYOND_THE_DEVICE.test(message)) {
      const name = `${REFUSAL}${refusals.length}_`;
      return {
        ...body,
        text: `{ __attribute__((host, device, noreturn)) void ${name}(); ${name}(); }`,
        notedIn: refusals,
      };
    }
    return this.#isUnused(outer) ? { ...outer, text: '', notedIn: skipped } : undefined;
  }

  /** The edits that remove every type and variable that device code has no use for. */
  removeUnused(): Edit[] {
    const unused = this.#declarations.filter((each) => each.side === 'either' && this.#isUnused(each));
    return unused.map((declaration) => ({ ...declaration, text: '' }));
  }

  #isUnused(declaration: Declaration): boolean {
    return !this.#needed.has(declaration) && !this.#holdsKernel(declaration);
  }

  /** A stray token may have joined a kernel to the host code before it. */
  #holdsKernel({ first, last }: Declaration): boolean {
    return this.#kernelMarks[indexAt(this.#kernelMarks, (mark) => mark, last)] >= first;
  }
}

/** Makes the edits, except those inside others. Line breaks, line markers and `#pragma pack` stay. */
function applyEdits(text: string, tokens: readonly Token[], edits: readonly Edit[]): string {
  let [result, done] = ['', 0];
  for (const edit of edits.toSorted((a, b) => a.first - b.first || b.last - a.last)) {
    const [start, end] = [tokens[edit.first].at, tokens[edit.last].at + tokens[edit.last].text.length];
    if (start < done) continue;
    const kept = text.slice(start, end).replace(/^(?! *#( \d|pragma pack)).+/gm, '');
    result += text.slice(done, start) + edit.text + kept;
    done = end;
  }
  return result + text.slice(done);
}

/** The text with as many of its errors repaired as can be, and the errors that remain. It adds to `omissions`. */
export function repair(
  text: string,
  errors: readonly SourceError[],
  omissions: Omissions,
  round: number,
): { text: string; remaining: Problem[] } {
  const [tokens, lines] = [tokensOf(text), linesOf(text)];
  const editor = new Editor(tokens, omissions);
  const [edits, remaining] = [new Map<number, Edit>(), [] as Problem[]];
  for (const { message, positions } of errors) {
    // An error in a system header belongs to the user's code that led there.
    const own = positions.find(({ line }) => lines[line - 1]?.isSystem === false);
    const line = lines[(own ?? positions[0]).line - 1];
    const problem = { place: line.place, message };
    const edit =
      own &&
      editor.editFor(
        indexAt(tokens, ({ at }) => at, line.at + own.column - 1),
        message,
      );
    if (edit === undefined) remaining.push(problem);
    if (edit === undefined || edits.has(edit.first)) continue;
    edits.set(edit.first, edit);
    edit.notedIn?.push(problem);
  }
  const unused = round >= PATIENT_ROUNDS && edits.size > 0 ? editor.removeUnused() : [];
  return { text: applyEdits(text, tokens, [...edits.values(), ...unused]), remaining };
}
