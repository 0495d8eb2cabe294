// The functions that a kernel may call without defining them.

const alternatives = (names: string): string => names.trim().split(/\s+/).join('|');

const PURE_MATH = new RegExp(
  `^@(${alternatives(`
    a?(sin|cos|tan)h? atan2 exp exp2 exp10 expm1 log log2 log10 log1p logb ilogb pow sqrt cbrt hypot erf erfc
    [lt]gamma [jy][01n] fabs floor ceil trunc l{0,2}round roundeven l{0,2}rint nearbyint fmod remainder fma fmin fmax
    fdim copysign nextafter ldexp scalbl?n`)})f?$`,
);
const WITH_POINTERS = /^@((sincos|frexp|modf|remquo|nan)f?|mem(cpy|move|set|cmp)|strlen|strn?cmp)$/;
const COMPLEX_ARITHMETIC = /^@__(mul|div)[sd]c3$/;
const PURE_SERVICES = /^@emulator\.(rounded|narrow)$/;

/** These are the driver's, and are renamed so that LLVM does not take them for the C library's. */
export const DRIVER_FUNCTIONS = new Set([
  '@vprintf',
  '@__assertfail',
  '@__offload_fail_with',
  '@malloc',
  '@free',
  '@__cxa_pure_virtual',
]);

/** What lowered code calls in driver/services.c. */
export const SERVICE_DECLARATIONS = [
  'declare ptr @emulator.group() nounwind',
  'declare i32 @emulator.thread() nounwind',
  'declare ptr @emulator.threads() nounwind',
  'declare i32 @emulator.space(ptr) nounwind',
  'declare i64 @emulator.clock() nounwind',
  'declare void @emulator.trap(ptr) cold noreturn nounwind',
  'declare void @emulator.access(ptr, i64, ptr, i64, ptr) nounwind',
  'declare void @emulator.fence(i32) nounwind',
  'declare void @emulator.copies.start(ptr, ptr, i32, i32, ptr) nounwind',
  'declare void @emulator.copies.commit() nounwind',
  'declare void @emulator.copies.wait(i32) nounwind',
  'declare void @emulator.matrix.check(ptr, i32, i32, ptr) nounwind',
  'declare i64 @emulator.enter(i64) nounwind',
  'declare void @emulator.exit(i64) nounwind',
  'declare void @emulator.return(i64) nounwind',
  'declare void @emulator.round(i32) nounwind',
  'declare i32 @emulator.taint(i32) nounwind',
  'declare void @emulator.use(i32, ptr) nounwind',
  // Stands for the address of a shared variable, until shared.ts removes it.
  'declare ptr @emulator.address(ptr) nounwind speculatable willreturn memory(none)',
  // Marks where a thread may be suspended, until resume.ts removes it.
  'declare void @emulator.suspend(i32)',
];

/** A function of the C library or the driver whose result depends on its arguments alone. */
export function isPureMath(name: string): boolean {
  return PURE_MATH.test(name) || PURE_SERVICES.test(name);
}

/** A function that the C library or the compiler's support library has, and that is safe in a kernel. */
export function isInCLibrary(name: string): boolean {
  return isPureMath(name) || WITH_POINTERS.test(name) || COMPLEX_ARITHMETIC.test(name);
}
