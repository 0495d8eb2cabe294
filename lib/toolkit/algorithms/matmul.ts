// matmul: the checks of its matrices, and its launch.
import { refuse } from '../../core/errors';
import { isHalf } from '../../core/halves';
import { checkSize } from '../../core/numbers';
import { checkOptions } from '../../core/options';
import { sizeOf } from '../../core/parameters';
import type { Scalar } from '../../core/scalars';
import type { TypeScriptKernel } from '../language';
import {
  beside,
  checkApart,
  checkFlag,
  numeric,
  type NumericArray,
  type NumericType,
  numericType,
  ofOneType,
  type Operand,
  operand,
} from './arrays';
import { type AlgorithmOptions, type OnDevice, run, WHERE } from './call';
import { defineOnce } from './definitions';
import { defineMatmul, GROUP_SIZE, SIDE, VECTOR_BYTES, vectorOf } from './matmul-kernel';

/** The shapes of `matmul`'s matrices. */
export interface MatmulOptions extends AlgorithmOptions {
  /** The rows of `c` and of `a`. */
  readonly m: number;
  /** The columns of `c` and of `b`. */
  readonly n: number;
  /** The columns of `a`, and the rows of `b`. */
  readonly k: number;
  /** `a` lies in memory as its transpose, of `k` rows. */
  readonly transposeA?: boolean;
  /** `b` lies in memory as its transpose, of `n` rows. */
  readonly transposeB?: boolean;
  /** How many matrices lie one after another in each array. The default is 1. */
  readonly batch?: number;
}

const LONGEST_SIDE = 2 ** 32 - 1;

/** The kernels that `matmul` runs for a product of this type. The factors have the same type by default. */
export function matmulKernels(type: Scalar, factorType: Scalar = type): TypeScriptKernel[] {
  const [to, from] = [numericType(type, 'the type'), numericType(factorType, 'the type of the factors')];
  const wider = sizeOf(from) >= 4 ? from : isHalf(from) ? 'f32' : 'i32';
  if (to === from || to === wider) return [defineOnce(['matmul', to, from], () => defineMatmul(to, from))];
  const choices = [...new Set([from, wider])].join(' or ');
  throw refuse('OL_ERRC_INVALID_ARGUMENT', `c holds ${to}, and a and b hold ${from}; give a c of ${choices}`);
}

function checkShape({ name, length }: Operand, batch: number, rows: number, columns: number): void {
  if (length === batch * rows * columns) return;
  const shape = batch === 1 ? `${rows} by ${columns}` : `a batch of ${batch} times ${rows} by ${columns}`;
  throw refuse('OL_ERRC_INVALID_SIZE', `${name} has ${length} elements, and ${shape} takes ${batch * rows * columns}`);
}

function factorOf(elements: OnDevice, type: NumericType, side: number, k: number, hasRowsOfK: boolean): unknown {
  const rowBytes = (hasRowsOfK ? k : side) * sizeOf(type);
  const isAligned = rowBytes % VECTOR_BYTES === 0 && elements.address % BigInt(VECTOR_BYTES) === 0n;
  return { elements, vectors: isAligned ? elements.view(vectorOf(type)) : null, side, hasRowsOfK };
}

/**
 * Sets `c` to the product of the row-major matrices `a` and `b`. Each element is summed in the order of k, with one
 * rounding for each step. Halves are summed in `f32` and small integers in `i32`, and `c` may hold that type.
 */
export async function matmul(c: NumericArray, a: NumericArray, b: NumericArray, options: MatmulOptions): Promise<void> {
  const names = ['m', 'n', 'k', 'transposeA', 'transposeB', 'batch', ...WHERE];
  const { transposeA = false, transposeB = false, ...given } = checkOptions(options, names, 'matmul');
  checkFlag(transposeA, 'transposeA');
  checkFlag(transposeB, 'transposeB');
  const [m, n, k] = (['m', 'n', 'k'] as const).map((name) =>
    checkSize(given[name], name, 'OL_ERRC_INVALID_SIZE', LONGEST_SIDE),
  );
  const batch = given.batch === undefined ? 1 : checkSize(given.batch, 'batch');
  const [left, right] = ofOneType(numeric(operand(a, 'a')), numeric(operand(b, 'b')));
  const product = beside(numeric(operand(c, 'c')), left);
  const [multiply] = matmulKernels(product.type, left.type);
  checkShape(left, batch, m, k);
  checkShape(right, batch, k, n);
  checkShape(product, batch, m, n);
  checkApart(product, left, right);
  await run([product, left, right], given, (call) => {
    if (product.length === 0) return;
    const factors = [
      factorOf(call.input(left), left.type, m, k, !transposeA),
      factorOf(call.input(right), right.type, n, k, transposeB),
    ];
    const groups = batch * Math.ceil(m / SIDE) * Math.ceil(n / SIDE);
    call.launch(multiply, [call.output(product), ...factors, k], { groups, groupSize: GROUP_SIZE });
  });
}
