// The compiler's part in reporting failed checks and printing: see include/llvm-offload/reports.h.

/**
 * Lets the host find and set the pointer to a program's report block. The header declares it `static`, so that only a
 * program that can fail or print has one, and a static variable is hidden from the loader and folded to null.
 */
export function exposeReports(ir: string): string {
  return ir.replace(
    /^(@__offload_reports = )internal (addrspace\(1\) )?(externally_initialized )?/m,
    '$1protected $2externally_initialized ',
  );
}
