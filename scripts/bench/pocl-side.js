// One side of the comparison with PoCL, in a process of its own: PoCL brings another LLVM and its own signal handlers.
const { createHash } = require('node:crypto');
const { C_SOURCE, JOBS, OPENCL_SOURCE } = require('./pocl-jobs');

async function startEmulator() {
  const { compile, getDevice } = require('../../dist/lib');
  const device = getDevice('emulator');
  const program = await compile(device, C_SOURCE);
  const queue = device.createQueue();
  return JOBS.map(({ kernel: name, scalars, arrays, threads, groupSize }) => {
    const kernel = program.kernel(name);
    const args = [...scalars.map(([value]) => value), ...arrays().map((array) => device.from(array))];
    return { run: () => queue.launch(kernel, args, { threads, groupSize }).sync(), read: () => args.at(-1).read() };
  });
}

function check(status, what) {
  if (status !== 0) throw new Error(`${what} failed with OpenCL error ${status}`);
}

/** The handle of PoCL's CPU device, or null. */
function findPocl(library) {
  const [PLATFORM_NAME, DEVICE_TYPE_CPU] = [0x902, 2];
  const [platforms, device, name] = [new BigUint64Array(16), new BigUint64Array(1), Buffer.alloc(256)];
  library.func('int clGetPlatformIDs(unsigned int, void *, void *)')(platforms.length, platforms, null);
  const describe = library.func('int clGetPlatformInfo(void *, unsigned int, size_t, void *, void *)');
  const getDevices = library.func('int clGetDeviceIDs(void *, uint64_t, unsigned int, void *, void *)');
  for (const platform of platforms.filter(Boolean)) {
    check(describe(platform, PLATFORM_NAME, name.length, name, null), 'clGetPlatformInfo');
    if (!name.toString().startsWith('Portable Computing Language')) continue;
    if (getDevices(platform, DEVICE_TYPE_CPU, 1, device, null) === 0) return device[0];
  }
  return null;
}

function startPocl() {
  const COPY_HOST_POINTER = 32;
  let library;
  try {
    library = require('koffi').load('libOpenCL.so.1');
  } catch {
    return null;
  }
  const device = findPocl(library);
  if (device === null) return null;
  const checked = (name, parameters) => {
    const call = library.func(`int ${name}(${parameters})`);
    return (...args) => check(call(...args), name);
  };
  const create = (name, parameters, ...args) => {
    const status = new Int32Array(1);
    const handle = library.func(`void *${name}(${parameters}, void *)`)(...args, status);
    check(status[0], name);
    return handle;
  };
  const waitList = 'unsigned int, void *, void *';
  const setArgument = checked('clSetKernelArg', 'void *, unsigned int, size_t, void *');
  const launch = checked('clEnqueueNDRangeKernel', `void *, void *, unsigned int, void *, void *, void *, ${waitList}`);
  const read = checked('clEnqueueReadBuffer', `void *, void *, unsigned int, size_t, size_t, void *, ${waitList}`);
  const finish = checked('clFinish', 'void *');
  const build = checked('clBuildProgram', 'void *, unsigned int, void *, void *, void *, void *');

  const devices = BigUint64Array.of(device);
  const context = create(
    'clCreateContext',
    'void *, unsigned int, void *, void *, void *',
    null,
    1,
    devices,
    null,
    null,
  );
  const queue = create('clCreateCommandQueue', 'void *, void *, uint64_t', context, device, 0);
  const program = create(
    'clCreateProgramWithSource',
    'void *, unsigned int, const char **, void *',
    context,
    1,
    [OPENCL_SOURCE],
    null,
  );
  build(program, 1, devices, null, null, null);
  const upload = (array) =>
    create('clCreateBuffer', 'void *, uint64_t, size_t, void *', context, COPY_HOST_POINTER, array.byteLength, array);
  return JOBS.map((job) => {
    const kernel = create('clCreateKernel', 'void *, const char *', program, job.kernel);
    const arrays = job.arrays();
    const buffers = arrays.map(upload);
    const args = [...job.scalars, ...buffers.map((buffer) => BigUint64Array.of(buffer))];
    args.forEach((bytes, index) => setArgument(kernel, index, bytes.byteLength, bytes));
    const [threads, groupSize] = [job.threads, job.groupSize].map((sizes) => BigUint64Array.from(sizes, BigInt));
    return {
      run() {
        launch(queue, kernel, threads.length, null, threads, groupSize, 0, null, null);
        finish(queue);
      },
      read() {
        read(queue, buffers.at(-1), 1, 0, arrays.at(-1).byteLength, arrays.at(-1), 0, null, null);
        return arrays.at(-1);
      },
    };
  });
}

/** Milliseconds for one launch and its wait. Unless it is slow, a first one only takes the caches back. */
function sample({ run }) {
  const [LAUNCHES, SLOW_MILLISECONDS] = [3, 20];
  const time = (launches) => {
    const start = performance.now();
    for (let i = 0; i < launches; i++) run();
    return (performance.now() - start) / launches;
  };
  const first = time(1);
  return first > SLOW_MILLISECONDS ? first : time(LAUNCHES);
}

function digest({ run, read }) {
  run();
  return createHash('sha256').update(read()).digest('hex');
}

async function serve(side) {
  const jobs = await { pocl: startPocl, emulator: startEmulator }[side]();
  process.on('message', ({ index, wants }) => process.send((wants === 'digest' ? digest : sample)(jobs[index])));
  process.send(jobs !== null);
}

serve(process.argv[2]);
