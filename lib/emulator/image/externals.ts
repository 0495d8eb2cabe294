// The functions that a kernel may call without defining them.

const alternatives = (names: string): string => names.trim().split(/\s+/).join('|');

const PURE_MATH = new RegExp(
  `^@(${alternatives(`
    a?(sin|cos|tan)h? atan2 exp exp2 exp10 expm1 log log2 log10 log1p logb ilogb pow sqrt cbrt hypot erf erfc
    [lt]gamma [jy][01n] fabs floor ceil trunc l{0,2}round roundeven l{0,2}rint nearbyint fmod remainder fma fmin fmax
    fdim copysign nextafter ldexp scalbl?n`)})f?$`,
);
const WITH_POINTERS = /^@((sincos|frexp|modf|remquo|nan)f?|mem(cpy|move|set|cmp)|strlen|strn?cmp)$/;

/** These are the driver's, and are renamed so that LLVM does not take them for the C library's. */
export const DRIVER_FUNCTIONS = new Set(['@vprintf', '@__assertfail', '@malloc', '@free']);

/** What lowered code calls in driver/services.c. */
export const SERVICE_DECLARATIONS = [
  'declare ptr @emulator.group() nounwind',
  'declare i32 @emulator.thread() nounwind',
  'declare i32 @emulator.space(ptr) nounwind',
  'declare i64 @emulator.clock() nounwind',
  'declare void @emulator.trap(ptr) cold noreturn nounwind',
  'declare void @emulator.access(ptr, i64, ptr, i64, ptr) nounwind',
  'declare void @emulator.fence() nounwind',
];

/** A function of the C library whose result depends on its arguments alone. */
export function isPureMath(name: string): boolean {
  return PURE_MATH.test(name);
}

export function isInCLibrary(name: string): boolean {
  return isPureMath(name) || WITH_POINTERS.test(name);
}
