// The compiler's part in reporting failed checks and in printing: see reports.h and print.h in include/llvm-offload.

const POINTER_DEFINITION =
  /^(@__offload_(?:reports|output) = )internal (addrspace\(1\) )?(?:externally_initialized )?/gm;

/**
 * Lets the host find and set a program's pointers to its report block and its output. The headers declare them `static`
 * so that only a program which can fail or print has them, but that also hides them from the loader.
 */
export function exposeReports(ir: string): string {
  return ir.replace(POINTER_DEFINITION, '$1protected $2externally_initialized ');
}
