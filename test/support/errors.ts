/** What a call throws. It fails the test if the call returns. */
export function thrownBy(call: () => unknown) {
  try {
    call();
  } catch (error) {
    return error;
  }
  throw new Error(`nothing was thrown by ${call}`);
}

/** What a promise rejects with. It fails the test if the promise resolves. */
export function rejectionOf(promise) {
  return promise.then(
    () => Promise.reject(new Error('the promise did not reject')),
    (error) => error,
  );
}

/** Expects a call to be refused in TypeScript, with `OL_ERRC_` and this code, and a message that matches. */
export function expectRefusal(call: () => unknown, code: string, message = /./) {
  const error = thrownBy(call);
  expect({ code: error.code, origin: error.origin, message: error.message }).toEqual({
    code: `OL_ERRC_${code}`,
    origin: 'validation',
    message: expect.stringMatching(message),
  });
}
