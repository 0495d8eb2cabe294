// A query over a table of columns, with no kernel written:
//
//   SELECT shop, SUM(price * quantity) FROM sales WHERE quantity >= 3 GROUP BY shop ORDER BY 2 DESC LIMIT 3
import assert from 'node:assert/strict';
import { getDevice } from 'llvm-offload';
import { gather, map, random, reduceByKey, select, sort, topK } from 'llvm-offload/algorithms';

const ROWS = 100_000;
const SHOPS = 500;
const column = (seed: number, count: number) =>
  Uint32Array.from({ length: ROWS }, (_, row) => random(seed, row) * count);
const table = { shop: column(1, SHOPS), price: column(2, 10_000), quantity: column(3, 6) };

const device = getDevice();
using shop = device.from(table.shop);
using price = device.from(table.price);
using quantity = device.from(table.quantity);

// Filter: number the rows that pass, and keep those numbers.
using marks = device.alloc('i32', ROWS);
using passed = device.alloc('i32', ROWS);
using revenue = device.alloc('f64', ROWS);
// Calls run in the order in which they are made, so only a count needs to be waited for.
void map(revenue, [price, quantity], (cents, units) => cents * units);
void map(marks, [quantity], (units, row) => (units >= 3 ? row : -1));
const count = await select(passed, marks, (row) => row >= 0);

// Group: bring the rows of each shop together, and add them up.
using keys = device.alloc('u32', count);
using amounts = device.alloc('f64', count);
using shops = device.alloc('u32', SHOPS);
using totals = device.alloc('f64', SHOPS);
void gather(keys, shop, passed.subarray(0, count));
void gather(amounts, revenue, passed.subarray(0, count));
void sort(keys, { values: amounts });
const groups = await reduceByKey(shops, totals, keys, amounts, 'sum');

// Rank.
const best = await topK(totals.subarray(0, groups), 3);
const names = new Uint32Array(3);
await gather(names, shops, best.indices);
const ranking = Array.from(names, (name, place) => [name, best.values[place]]);
for (const [name, total] of ranking) console.log(`Shop ${name}: ${total} cents`);

// The same in plain JavaScript.
const sums = new Float64Array(SHOPS);
table.quantity.forEach((units, row) => (sums[table.shop[row]] += units >= 3 ? table.price[row] * units : 0));
assert.deepEqual(ranking, [...sums.entries()].sort((a, b) => b[1] - a[1]).slice(0, 3));
console.log(`The same as a loop over the ${ROWS} rows, of which ${count} pass`);
