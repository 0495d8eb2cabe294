// Lets the package's declarations compile in a project that has neither @types/node nor the DOM's types. Where it has
// them, these empty interfaces merge with theirs and change nothing.
/// <reference lib="esnext.disposable" preserve="true" />
/* eslint-disable @typescript-eslint/no-empty-object-type */

declare global {
  interface AbortSignal {}
  interface Buffer {}
  interface URL {}
}

export {};
