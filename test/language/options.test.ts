import { kernel, local, type KernelOptions } from '../../lib';
import { kernelOf } from './support';

test('a kernel needs whole groups if it has barriers, shared arrays or warp operations', () => {
  const needs = (body: string) => kernelOf([], `(t) => { ${body} }`).needsWholeGroups;
  const together = ['t.barrier()', "t.shared('f32', 4)", 't.shuffle(1, 0)', 't.ballot(true)', '(() => t.barrier())()'];
  expect(together.filter((body) => !needs(body))).toEqual([]);
  expect(['t.globalId.x', "t.array('f32', 4)", 'const unused = () => t.barrier()'].filter(needs)).toEqual([]);
  expect(kernel([local('f32')], () => {}).needsWholeGroups).toBe(true);
});

test('a kernel keeps the group size that it was declared with', () => {
  const axes: [number, number] = [16, 8];
  const tiled = kernel([], () => {}, { groupSize: axes });
  axes[0] = 1;
  expect(tiled.groupSize).toEqual([16, 8]);
  expect(kernel([], () => {}, { groupSize: 128 }).groupSize).toBe(128);
  expect(kernel([], () => {}).groupSize).toBeUndefined();
});

test.each([0, 1.5, 1025, [], [64, 64], [1, 1, 1, 1], '64', null].map((size) => [size]))(
  'a group size of %j is refused',
  (groupSize) => expect(() => kernel([], () => {}, { groupSize } as KernelOptions)).toThrow(/^groupSize is/),
);

test('unchecked takes only a boolean', () => {
  expect(() => kernel([], () => {}, { unchecked: 'no' as never })).toThrow('give true or false');
});
