import { refuse, show } from './errors';

/** An optional object of options. A misspelt name is refused, since ignoring it would silently do something else. */
export function checkOptions<Options extends object>(
  options: Options | undefined,
  names: readonly string[],
  caller: string,
): Partial<Options> {
  if (options === undefined) return {};
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw refuse(
      'OL_ERRC_INVALID_ARGUMENT',
      `${caller}() got ${show(options)}; its options are { ${names.join(', ')} }`,
    );
  }
  for (const name in options) {
    if (names.includes(name)) continue;
    throw refuse('OL_ERRC_INVALID_ARGUMENT', `${caller}() has no option ${show(name)}; it has ${names.join(', ')}`);
  }
  return options;
}
