// Checks the option `kernels`. Its names are written into the source, so each must be a name and nothing more.
import { refuse, show } from '../../../core/errors';

const WORD = String.raw`[\p{ID_Continue}$]+`;
const NAME = new RegExp(String.raw`^ *(?:::)?${WORD}(?: *:: *${WORD})* *(<.*>)? *$`, 'u');
const CHARACTER = /'(?:[ -&(-[\]-~]|\\[0n]|\\x[\da-f]{2})'/g;
/** These characters cannot begin or end a statement, a string, a comment, a directive or a lambda. */
const ARGUMENTS = /^(?:[\p{ID_Continue}$ ,<>()*&|+!.-]|::|\/(?![/*]))*$/u;

/** Whether the first bracket is closed by the last, and no sooner. Within parentheses, `<` and `>` are operators. */
function isOneList(list: string): boolean {
  let [angles, parentheses] = [0, 0];
  return [...list].every((character, index, all) => {
    if (character === '(' || character === ')') parentheses += character === '(' ? 1 : -1;
    if (parentheses === 0 && (character === '<' || character === '>')) angles += character === '<' ? 1 : -1;
    return parentheses >= 0 && (angles === 0) === (index === all.length - 1);
  });
}

function checkName(name: unknown, index: number): string {
  const match = typeof name === 'string' ? NAME.exec(name) : null;
  const list = (match?.[1] ?? '').replace(CHARACTER, '0');
  if (match !== null && ARGUMENTS.test(list) && isOneList(list)) return match[0];
  throw refuse(
    'OL_ERRC_INVALID_ARGUMENT',
    `kernels[${index}] is ${show(name)}; give one kernel's name with its template arguments, such as 'sgemm<128, 8>'`,
  );
}

/** The names in the option, or a refusal. */
export function checkKernelNames(kernels: unknown, language: string): string[] {
  if (kernels === undefined) return [];
  if (!Array.isArray(kernels)) {
    throw refuse('OL_ERRC_INVALID_ARGUMENT', `kernels is ${show(kernels)}; give a list, such as ['sgemm<128, 8>']`);
  }
  if (language === 'c' && kernels.length > 0) {
    const remedy = "if it is CUDA or HIP, pass { language: 'cuda' }";
    throw refuse('OL_ERRC_INVALID_ARGUMENT', `kernels instantiates templates, and the source is read as C; ${remedy}`);
  }
  return Array.from(kernels, checkName);
}
