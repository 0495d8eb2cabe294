// Runs kernels from llm.c and NVIDIA's cuda-samples, unchanged, on the emulator with the checker on, and compares
// their results with plain JavaScript's. Neither repository is part of this one.
//
//   node scripts/cuda-results.js [-I FOLDER]... LLM_C CUDA_SAMPLES
//
// llm.c includes cuBLAS's headers. If the toolkit lacks them, name their folder with -I.
const { rejects } = require('node:assert/strict');
const { join } = require('node:path');
const { pathToFileURL } = require('node:url');
const { parseArgs } = require('node:util');

Object.assign(process.env, { LLVM_OFFLOAD_DEVICE: 'emulator', LLVM_OFFLOAD_CHECK: '1' });
const { compile, getDevice, offload, pack, unpack } = require('../dist/lib');

const range = (length, make) => Array.from({ length }, (_, index) => make(index));
const sum = (length, term) => range(length, term).reduce((a, b) => a + b, 0);
const rowsOf = (values, width) =>
  range(values.length / width, (row) => [...values.slice(row * width, (row + 1) * width)]);
const launch = (groups, groupSize, sharedBytes = 0) => ({ groups, groupSize, sharedBytes });

/** Numbers between -2 and 2 with no pattern that a wrong index could hide behind. */
const floats = (length, seed) => Float32Array.from(range(length, (index) => 2 * Math.sin(seed + index * index)));
const bfloats = (length, seed) => unpack('bf16', pack('bf16', floats(length, seed)));

/** An argument that the kernel writes, starting from zeros, with the values that it must end up with. */
const result = (expected, type = 'f32') => ({ expected, type });

function softmax(row) {
  const powers = row.map((x) => Math.exp(x - Math.max(...row)));
  const total = sum(row.length, (index) => powers[index]);
  return powers.map((power) => power / total);
}

function layerNorm(input, weight, bias) {
  const width = weight.length;
  const rows = rowsOf(input, width);
  const means = rows.map((row) => sum(width, (c) => row[c]) / width);
  const scales = rows.map((row, r) => 1 / Math.sqrt(sum(width, (c) => (row[c] - means[r]) ** 2) / width + 1e-5));
  const out = rows.flatMap((row, r) => row.map((x, c) => (x - means[r]) * scales[r] * weight[c] + bias[c]));
  return { out, means, scales };
}

// Each function gives the cases of one file, as [kernel, arguments, launch size]. A kernel that has a real fault also
// has the words that the checker must report.

function softmaxCases() {
  const [N, C] = [8, 200];
  const input = floats(N * C, 1);
  const args = [result(rowsOf(input, C).flatMap(softmax)), input, N, C];
  return [
    ['softmax_forward_kernel1', args, launch(1, 32)],
    ['softmax_forward_kernel2', args, launch(N, 64, 256)],
    ['softmax_forward_kernel3', args, launch(N, 32, 128)],
    ['softmax_forward_online_kernel1', args, launch(1, 32)],
    ['softmax_forward_online_kernel2', args, launch(N / 2, 64)],
    ['softmax_forward_online_kernel8', args, launch(N / 2, 64)],
  ];
}

function layerNormCases() {
  const [N, C] = [8, 192];
  const [input, weight, bias] = [floats(N * C, 2), floats(C, 3), floats(C, 4)];
  const { out, means, scales } = layerNorm(input, weight, bias);
  const args = [result(out), result(means), result(scales), input, weight, bias, N, C];
  return [
    ['layernorm_forward_kernel1', args, launch(1, 32)],
    ['mean_kernel', [result(means), input, N, C, 64], launch(N, 64, 256)],
    ['rstd_kernel', [result(scales), input, Float32Array.from(means), N, C, 64], launch(N, 64, 256)],
    ['layernorm_forward_kernel3', args, launch(N / 2, 64)],
    ['layernorm_forward_kernel4', args, launch(N / 2, 64)],
    ['layernorm_forward_kernel5', args, launch(N, 64)],
    ['layernorm_forward_kernel6', args, launch(N / 2, [32, 2], 4 * C * 4)],
  ];
}

function attentionCases() {
  const [T, heads, size] = [32, 2, 16];
  const C = heads * size;
  const input = floats(T * 3 * C, 5);
  const [query, key, value] = range(3, (part) => (head, t, i) => input[(3 * t + part) * C + head * size + i]);
  const eachRow = (make) => range(heads * T, (row) => make(Math.floor(row / T), row % T));
  const scores = eachRow((head, t) =>
    range(T, (u) => (u > t ? -Infinity : sum(size, (i) => query(head, t, i) * key(head, u, i)) / Math.sqrt(size))),
  );
  const weights = scores.map(softmax);
  const attended = (head, t, i) => sum(T, (u) => weights[head * T + t][u] * value(head, u, i));
  const out = range(T * C, (index) => attended(Math.floor((index % C) / size), Math.floor(index / C), index % size));
  const [q, k, v] = [query, key, value].map((part) =>
    eachRow((head, t) => range(size, (i) => part(head, t, i))).flat(),
  );
  const [scoresIn, weightsIn] = [scores, weights].map((rows) => Float32Array.from(rows.flat()));
  const halfScores = unpack('bf16', pack('bf16', scoresIn));
  return [
    ['attention_query_key_kernel1', [result(scores.flat()), input, 1, T, C, heads], launch(heads * T, T)],
    ['attention_softmax_kernel1', [result(weights.flat()), scoresIn, 1, T, heads], launch(heads, T)],
    ['attention_value_kernel1', [result(out), weightsIn, input, 1, T, C, heads], launch(heads, T)],
    ['permute_kernel', [result(q), result(k), result(v), input, 1, T, heads, size], launch(T, C)],
    ['softmax_forward_kernel5', [result(weights.flat()), 1, scoresIn, heads, T], launch((heads * T) / 2, 64)],
    [
      'softmax_forward_kernel5_lowp',
      [result(rowsOf(halfScores, T).flatMap(softmax), 'bf16'), 1, pack('bf16', halfScores), heads, T],
      launch((heads * T) / 2, 64),
    ],
  ];
}

function geluCases() {
  const input = bfloats(1024, 6);
  const gelu = (x) => 0.5 * x * (1 + Math.tanh(Math.sqrt(2 / Math.PI) * (x + 0.044715 * x ** 3)));
  const args = [result([...input].map(gelu), 'bf16'), pack('bf16', input), 1024];
  return [
    ['gelu_forward_kernel1', args, launch(16, 64)],
    ['gelu_forward_kernel2', args, launch(2, 64)],
  ];
}

function fusedResidualCases() {
  const [N, C] = [4, 256];
  const inputs = [bfloats(N * C, 7), bfloats(N * C, 8), bfloats(C, 9), bfloats(C, 10)];
  const residual = unpack(
    'bf16',
    pack(
      'bf16',
      range(N * C, (index) => inputs[0][index] + inputs[1][index]),
    ),
  );
  const { out, means, scales } = layerNorm(residual, inputs[2], inputs[3]);
  const results = [residual, out, means, scales].map((values) => result([...values], 'bf16'));
  const args = [...results, ...inputs.map((values) => pack('bf16', values)), N, C];
  return [
    ['fused_residual_forward3', args, launch(N / 2, [32, 2])],
    ['fused_residual_forward_kernel5', args, launch(N / 2, [32, 2], 4 * C * 2)],
  ];
}

function matmulCases() {
  const [N, C] = [128, 32];
  const [input, weight, bias] = [floats(N * C, 11), floats(N * C, 12), floats(N, 13)];
  const entry = (row, column) => bias[column] + sum(C, (c) => input[row * C + c] * weight[column * C + c]);
  const args = [result(range(N * N, (index) => entry(Math.floor(index / N), index % N))), input, weight, bias];
  return [
    ['matmul_forward_kernel1', [...args, N, C, N], launch([8, 8], [16, 16])],
    ['matmul_forward_kernel4', [...args, C, N], launch(1, [16, 16])],
  ];
}

function transposeCases() {
  const input = floats(64 * 64, 14);
  const args = [result(range(64 * 64, (index) => input[(index % 64) * 64 + (index >> 6)])), input, 64, 64];
  return ['transposeCoalesced', 'transposeDiagonal'].map((name) => [name, args, launch([2, 2], [32, 16])]);
}

function scanCases() {
  const input = Uint32Array.from(range(2048, (index) => (index * index) % 97));
  const before = range(2048, (index) => sum(index % 1024, (offset) => input[(index & 1024) + offset]));
  return [['scanExclusiveShared', [result(before, 'u32'), input, 1024], launch(2, 256)]];
}

function reductionCases() {
  const input = floats(512, 15);
  const args = [input, result([sum(512, (index) => input[index])]), 512];
  const size = launch(1, 256, 1024);
  const names = [
    'reduce3<float>',
    'reduce6<float, 256, true>',
    'cg_reduce<float>',
    'multi_warp_cg_reduce<float, 256, 128>',
  ];
  return [
    ...names.map((name) => [name, args, size]),
    // Its last step has 8 lanes in the mask and adds what it shuffles from the others, which CUDA leaves undefined.
    ['reduce7<float, 256, true>', args, size, 'shuffle from an inactive lane'],
  ];
}

const LLM_C = {
  'softmax_forward.cu': softmaxCases,
  'layernorm_forward.cu': layerNormCases,
  'attention_forward.cu': attentionCases,
  'gelu_forward.cu': geluCases,
  'fused_residual_forward.cu': fusedResidualCases,
  'matmul_forward.cu': matmulCases,
};

const SAMPLES = {
  '6_Performance/transpose/transpose.cu': transposeCases,
  '2_Concepts_and_Techniques/scan/scan.cu': scanCases,
  '2_Concepts_and_Techniques/reduction/reduction_kernel.cu': reductionCases,
};

/** A bfloat16 has 8 bits, and these kernels round to it more than once. An error is relative to at least `floor`. */
const TYPES = {
  f32: { Storage: Float32Array, tolerance: 1e-4, floor: 0.1 },
  u32: { Storage: Uint32Array, tolerance: 0, floor: 0 },
  bf16: { Storage: Uint16Array, tolerance: 2 ** -6, floor: 0.5 },
};

async function runCase(program, [name, args, size, finding]) {
  const given = args.map((arg) => (arg.expected ? new TYPES[arg.type].Storage(arg.expected.length) : arg));
  const launched = offload(program.kernel(name), given, size);
  if (finding !== undefined) return rejects(launched, (error) => error.message.includes(finding));
  await launched;
  for (const [position, { expected, type }] of args.entries()) {
    if (expected === undefined) continue;
    const [got, { tolerance, floor }] = [
      type === 'bf16' ? unpack(type, given[position]) : given[position],
      TYPES[type],
    ];
    const isRight = (value, index) =>
      value === got[index] || Math.abs(value - got[index]) / Math.max(Math.abs(value), floor) <= tolerance;
    const wrong = expected.findIndex((value, index) => !isRight(value, index));
    if (wrong >= 0)
      throw new Error(`element ${wrong} of argument ${position} is ${got[wrong]}, not ${expected[wrong]}`);
  }
}

async function main() {
  const options = { include: { type: 'string', short: 'I', multiple: true, default: [] } };
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  if (positionals.length !== 2) throw new Error('give the folders of llm.c and of cuda-samples');
  const [llmC, samples] = positionals;
  const includeDirs = [...values.include, join(samples, 'Common')];
  const files = [
    ...Object.entries(LLM_C).map(([file, cases]) => [join(llmC, 'dev', 'cuda', file), cases]),
    ...Object.entries(SAMPLES).map(([file, cases]) => [join(samples, 'Samples', file), cases]),
  ];
  const failures = [];
  for (const [file, cases] of files) {
    const program = await compile(getDevice(), pathToFileURL(file), { includeDirs });
    console.log(file);
    for (const each of cases()) {
      failures.push(await runCase(program, each).catch((error) => error.message));
      console.log(`  ${each[0]}: ${failures.at(-1) ?? (each[3] ? `reported, rightly, as a ${each[3]}` : 'right')}`);
    }
    program.dispose();
  }
  console.log(`\n${failures.filter((each) => !each).length} of ${failures.length} are as expected`);
  if (failures.some(Boolean)) process.exitCode = 1;
}

main().catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
