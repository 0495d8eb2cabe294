import * as c from '../../../lib/c';
import { alloc } from '../../../lib/openmp';
import { counting, DEVICES, refusal, RELEASE } from '../../openmp/support';
import { evaluate } from '../../support/child';

describe('devices', () => {
  it('numbers the host after the others', () => {
    const count = c.omp_get_num_devices();
    expect(count).toBeGreaterThanOrEqual(4);
    expect([c.omp_get_initial_device(), c.omp_is_initial_device()]).toEqual([count, 1]);
    expect(c.omp_get_device_num()).toBe(count);
  });

  it('allocates on the default device that has been set', () => {
    const before = c.omp_get_default_device();
    c.omp_set_default_device(2);
    try {
      expect(() => c.omp_set_default_device(99)).toThrow(refusal(/deviceNum is 99/));
      using array = alloc('u8', 1);
      expect(c.omp_target_memset(array.address, 0, 1, 2)).toBe(array.address);
    } finally {
      c.omp_set_default_device(before);
    }
  });

  it('follows OMP_DEFAULT_DEVICE, as the first call of a process', () => {
    const script = `return require('llvm-offload/c').omp_get_default_device();`;
    expect(evaluate(script, { env: { OMP_DEFAULT_DEVICE: '3' } })).toBe(3);
  });

  if (RELEASE >= 22) {
    it('finds each device by its UID', () => {
      const numbers = [...counting(c.omp_get_num_devices())];
      expect(numbers.map(c.omp_get_uid_from_device).map(c.omp_get_device_from_uid)).toEqual(numbers);
      expect(['no such device', null].map(c.omp_get_device_from_uid)).toEqual([
        c.omp_invalid_device,
        c.omp_invalid_device,
      ]);
      expect(() => c.omp_get_uid_from_device(99)).toThrow(refusal(/deviceNum is 99/));
    });

    it('tells what the host can access', () => {
      expect([counting(2), null].map((memory) => c.omp_target_is_accessible(memory, 8, -1))).toEqual([1, 0]);
      expect(() => c.omp_target_is_accessible(counting(2), 9, -1)).toThrow(refusal(/9 bytes do not fit/));
    });
  } else {
    it.each(['omp_get_uid_from_device', 'omp_get_device_from_uid', 'omp_target_is_accessible'])(
      'names the release that has %s',
      (name) => {
        expect(c[name]).toThrow(
          expect.objectContaining({ code: 'OL_ERRC_UNSUPPORTED', message: expect.stringContaining('LLVM 22') }),
        );
      },
    );
  }
});

describe.each(DEVICES)('memory of %s', (_, device) => {
  it('gives null for 0 bytes, frees null, and throws when memory runs out', () => {
    expect(c.omp_target_alloc(0, device())).toBeNull();
    c.omp_target_free(null, device());
    const failure = {
      code: 'OFFLOAD_FAIL',
      origin: 'runtime',
      message: expect.stringMatching(/out of memory.*1125899906842624/),
    };
    expect(() => c.omp_target_alloc(2 ** 50, device())).toThrow(expect.objectContaining(failure));
    expect(() => c.omp_target_alloc(1.5, device())).toThrow(refusal(/size is 1.5/));
  });

  it('refuses to free a block wrongly, or twice', () => {
    const pointer = c.omp_target_alloc(16, device());
    expect(() => c.omp_target_free(pointer + 4n, device())).toThrow(refusal(/4 bytes into its allocation/));
    expect(() => c.omp_target_free(pointer, -1)).toThrow(refusal(/was allocated on device \d+, but deviceNum is -1/));
    expect(() => c.llvm_omp_target_free_host(pointer, device())).toThrow(refusal(/use omp_target_free/));
    c.omp_target_free(pointer, device());
    expect(() => c.omp_target_free(pointer, device())).toThrow(refusal(/no live allocation/));
  });

  it.each([16, 4 << 20])('refuses to free %d bytes twice, though as many were allocated in between', (size) => {
    const first = c.omp_target_alloc(size, device());
    c.omp_target_free(first, device());
    const second = c.omp_target_alloc(size, device());
    expect(() => c.omp_target_free(first, device())).toThrow(refusal(/no live allocation/));
    expect(c.omp_target_memset(second, 0, 16, device())).toBe(second);
    c.omp_target_free(second, device());
  });

  it('disposes an array whose pointer is freed', () => {
    const array = alloc('u8', 4, device());
    c.omp_target_free(array.handle, device());
    expect(array.disposed).toBe(true);
    array.dispose();
  });

  it.each(['host', 'shared'])(
    "lets the host view a block of LLVM's %s allocator, and copies it under either number",
    async (kind) => {
      const pointer = c[`llvm_omp_target_alloc_${kind}`](8, device());
      const remote = c.llvm_omp_target_alloc_device(8, device());
      const values = c.view(pointer, 'i32', 2);
      values.set([1, 2]);
      c.omp_target_memcpy(remote, pointer, 8, 0, 0, device(), -1);
      c.omp_target_memcpy_async(pointer, remote, 4, 0, 4, device(), device(), 0, null);
      await c.taskwait();
      expect([...values]).toEqual([2, 2]);
      c[`llvm_omp_target_free_${kind}`](pointer, device());
      c.llvm_omp_target_free_device(remote, device());
      expect(values).toHaveLength(0);
    },
  );

  it('associates host memory with a block', () => {
    const [values, pointer] = [counting(4), c.omp_target_alloc(24, device())];
    const state = () => [c.omp_target_is_present(values, device()), c.omp_get_mapped_ptr(values.subarray(1), device())];
    expect(state()).toEqual([0, null]);
    expect(() => c.omp_target_associate_ptr(values, pointer, 16, 9, device())).toThrow(refusal(/do not fit devicePtr/));
    expect(() => c.omp_target_associate_ptr(values, pointer, 20, 0, device())).toThrow(refusal(/do not fit hostPtr/));
    expect(() => c.omp_target_associate_ptr(values, pointer, 16, 0, -1)).toThrow(refusal(/names the host/));

    expect(c.omp_target_associate_ptr(values, pointer, 16, 8, device())).toBe(0);
    expect(c.omp_target_associate_ptr(values, pointer, 16, 8, device())).toBe(0);
    expect(() => c.omp_target_associate_ptr(values.subarray(3), pointer, 4, 0, device())).toThrow(
      refusal(/already associated/),
    );
    expect(state()).toEqual([1, pointer + 12n]);

    expect(c.omp_target_disassociate_ptr(values, device())).toBe(0);
    expect(state()).toEqual([0, null]);
    expect(() => c.omp_target_disassociate_ptr(values, device())).toThrow(refusal(/no association/));
    c.omp_target_free(pointer, device());
  });
});

it('allocates on the host, where everything is present', () => {
  const pointer = c.omp_target_alloc(4, -1);
  c.omp_target_memset(pointer, 1, 4, c.omp_get_initial_device());
  expect([...c.view(pointer, 'u8', 4)]).toEqual([1, 1, 1, 1]);
  expect([c.omp_target_is_present(pointer, -1), c.omp_get_mapped_ptr(pointer, -1)]).toEqual([1, pointer]);
  expect([c.omp_target_is_present(null, -1), c.omp_get_mapped_ptr(null, -1)]).toEqual([0, null]);
  c.omp_target_free(pointer, c.omp_get_initial_device());
});
