// The compiler's part in reporting failed checks and in printing: see reports.h and print.h in include/llvm-offload.

const POINTER_DEFINITION =
  /^(@__offload_(?:reports|output) = )internal (addrspace\(1\) )?(?:externally_initialized )?/gm;

const REPORTING_FUNCTION = /^(define .* @\w*__offload_(?:stop|write_report|fail_check)\w*\(.*\)) (#\d+)/gm;

/**
 * Lets the host find and set a program's pointers to its report block and its output. The headers declare them `static`
 * so that only a program which can fail or print has them, but that also hides them from the loader.
 *
 * It also says that reporting has no recursion, which C cannot. For AMD's GPUs, LLVM would otherwise give up on the size
 * of each calling kernel's stack, and the plugin would allow it 16 KiB.
 */
export function exposeReports(ir: string): string {
  return ir
    .replace(POINTER_DEFINITION, '$1protected $2externally_initialized ')
    .replace(REPORTING_FUNCTION, '$1 norecurse $2');
}
