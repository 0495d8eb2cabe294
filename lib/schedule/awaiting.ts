// Tells who awaits a promise, which is how a host function or a task is found to wait for itself.

/**
 * True if a call of `awaiter`, an async function, awaits the result of the promise handler that is running, however
 * indirectly. V8 follows that chain of promises to write an asynchronous stack trace, and offers no other way to see it.
 */
export function isAwaitedBy(awaiter: { readonly name: string }): boolean {
  // Bun's engine does not show the chain, so there every handler counts as awaited.
  if (process.versions.bun !== undefined) return true;
  // eslint-disable-next-line @typescript-eslint/unbound-method -- it is only put back
  const { stackTraceLimit, prepareStackTrace } = Error;
  // Unlike an assignment, this does not throw where Error is frozen.
  const setUp = (limit: number, prepare: typeof prepareStackTrace): void => {
    Reflect.set(Error, 'stackTraceLimit', limit);
    Reflect.set(Error, 'prepareStackTrace', prepare);
  };
  setUp(Infinity, (_, frames) => frames.map((frame) => frame.getFunctionName()));
  const { stack } = new Error();
  setUp(stackTraceLimit, prepareStackTrace);
  return stack?.includes(awaiter.name) === true;
}
