// The compiler's part in reporting failed checks and in printing: see reports.h and print.h in include/llvm-offload.

const POINTER_DEFINITION =
  /^(@__offload_(?:reports|output) = )internal (addrspace\(1\) )?(?:externally_initialized )?(?=global)/gm;

const REPORTING_FUNCTION = /^(define .* @\w*__offload_(?:stop|write_report|fail_check)\w*\(.*\)) (#\d+)/gm;

const OWN_VPRINTF = /^define [^@]*?(?=(noundef )?i32 @__offload_vprintf\()/m;
const VPRINTF_CALL = /^( {2}(?:%\S+ = )?(?:tail )?call [^@"]*)@vprintf\(/gm;

/** Sends clang's calls of NVIDIA's `vprintf` to that of print.h. Without any, that and its ring are left for LLVM to drop. */
function redirectPrinting(ir: string): string {
  if (!OWN_VPRINTF.test(ir)) return ir;
  const hidden = ir.replace(OWN_VPRINTF, 'define internal ');
  const redirected = hidden.replace(VPRINTF_CALL, '$1@__offload_vprintf(');
  if (redirected === hidden)
    return hidden.replace(/^(@__offload_output = internal (?:addrspace\(1\) )?).*?global/m, '$1constant');
  return redirected
    .replace(/^declare [^@]*@__offload_driver_vprintf\(.*$/m, '')
    .replaceAll('@__offload_driver_vprintf(', '@vprintf(');
}

/**
 * Lets the host find and set a program's pointers to its report block and its output. The headers declare them `static`
 * so that only a program which can fail or print has them, but that also hides them from the loader.
 *
 * It also says that reporting has no recursion, which C cannot. For AMD's GPUs, LLVM would otherwise give up on the size
 * of each calling kernel's stack, and the plugin would allow it 16 KiB.
 */
export function exposeReports(ir: string): string {
  return redirectPrinting(ir)
    .replace(POINTER_DEFINITION, '$1protected $2externally_initialized ')
    .replace(REPORTING_FUNCTION, '$1 norecurse $2');
}
