// Each entry point imports this first. It imports nothing itself, because in a bundle that is an ES module the first
// `require` of a Node module already fails, with a message that does not name this package.

/** What to do about a bundle that has swallowed the package. */
export const BUNDLED =
  'llvm-offload has been bundled, and cannot find its own files. Mark llvm-offload as external ' +
  '(esbuild: --external:llvm-offload; webpack: externals: /^llvm-offload/), and install it beside the bundle.';

if (typeof __dirname === 'undefined') throw new Error(BUNDLED);
