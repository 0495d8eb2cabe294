import { AsyncLocalStorage } from 'node:async_hooks';
import { alloc, depobj, memcpyAsync, memsetAsync, task, taskwait } from '../../lib/openmp';
import { counting, gate, refusal, staysPending, turns } from './support';

const KINDS = ['in', 'out', 'inout', 'mutexinoutset', 'inoutset'] as const;
const on = (kind, target) => ({ depend: [depobj(kind, target)] });
const throwing = (error) => () => {
  throw error;
};

describe('task', () => {
  it('gives the result of a plain or an async function, and never runs it inside the call', async () => {
    let ran = false;
    const plain = task(() => ((ran = true), 1));
    expect(ran).toBe(false);
    expect(plain).toBeInstanceOf(Promise);
    expect(await Promise.all([plain, task(async () => (await turns(), 2))])).toEqual([1, 2]);
  });

  it("runs in its submitter's asynchronous context", async () => {
    const storage = new AsyncLocalStorage();
    const token = {};
    const results = ['a', 'b'].map((name) =>
      storage.run(name, () => task(() => storage.getStore(), on('inout', token))),
    );
    expect(await Promise.all(results)).toEqual(['a', 'b']);
    storage.disable();
  });

  it('keeps a thousand open at once', async () => {
    let started = 0;
    let allStarted;
    const barrier = new Promise((resolve) => (allStarted = resolve));
    for (let index = 0; index < 1000; index++) task(() => (++started === 1000 && allStarted(), barrier));
    await taskwait();
    expect(started).toBe(1000);
  });

  it('can await copies and tasks of its own', async () => {
    const back = new Int32Array(2);
    const outer = task(async () => {
      await memcpyAsync(back, counting(2, 4));
      return task(() => back[1]);
    });
    expect(await outer).toBe(5);
  });
});

describe('dependences', () => {
  const followers = {
    task: (options) => task(() => {}, options),
    copy: (options) => memcpyAsync(counting(1), counting(1), options),
  };
  const pairs = KINDS.flatMap((first) =>
    KINDS.flatMap((second) => Object.keys(followers).map((what) => [first, what, second])),
  );

  it.each(pairs)('orders a task with %s and a %s with %s as OpenMP says', async (first, what, second) => {
    const token = {};
    let open;
    await new Promise((started) => task(() => new Promise((resolve) => started((open = resolve))), on(first, token)));
    const follower = followers[what](on(second, token));
    const concurrent = first === second && (first === 'in' || first === 'inoutset');
    if (concurrent) await follower;
    expect(await staysPending(follower)).toBe(!concurrent);
    open();
    await taskwait();
  });

  it.each(Object.keys(followers))(
    'lets a %s of a mutexinoutset pass a member that waits for something else',
    async (what) => {
      const [held, mutex] = [gate(), depobj('mutexinoutset', {})];
      const first = task(() => 'first', { depend: [mutex, ...held.depend] });
      await followers[what]({ depend: [mutex] });
      expect(await staysPending(first)).toBe(true);
      held.open();
      expect(await first).toBe('first');
    },
  );

  it('runs the members of a mutexinoutset one at a time, while each awaits copies', async () => {
    using counter = alloc('i32', 1);
    await memsetAsync(counter, 0);
    const depend = Array.from({ length: 6 }, () => depobj('mutexinoutset', {}));
    const increment = async () => {
      const value = new Int32Array(1);
      await memcpyAsync(value, counter);
      await memcpyAsync(counter, Int32Array.of(value[0] + 1));
    };
    for (let index = 0; index < 300; index++) task(increment, { depend: index % 2 ? depend : depend.toReversed() });
    await taskwait();
    expect(counter.read()[0]).toBe(300);
  });

  it('takes two kinds on one address as a write', async () => {
    const token = {};
    const held = gate(depobj('in', token));
    const both = followers.copy({ depend: [depobj('in', token), depobj('mutexinoutset', token)] });
    const reader = followers.task(on('in', token));
    expect(await staysPending(Promise.race([both, reader]))).toBe(true);
    held.open();
    await taskwait();
  });

  it('names the whole allocation or buffer by any view of it', async () => {
    using array = alloc('i32', 8);
    const host = counting(8);
    const views = [
      [array.subarray(0, 2), array.subarray(4).subarray(1)],
      [array.subarray(3), array.address],
      [host.subarray(6), new Uint8Array(host.buffer, 1, 0)],
      [host.buffer, new DataView(host.buffer, 4)],
    ];
    for (const [first, second] of views) {
      const held = gate(depobj('out', first));
      expect(await staysPending(followers.task(on('in', second)))).toBe(true);
      held.open();
      await taskwait();
    }
  });

  it('keeps addresses, tokens and empty arrays apart', async () => {
    const targets = [1n, 2n, {}, {}, () => {}, new Int32Array(0), new Int32Array(0), alloc('u8', 0), alloc('u8', 0)];
    const started = [];
    let open;
    const opened = new Promise((resolve) => (open = resolve));
    for (const target of targets)
      task(() => (started.push(target) === targets.length && open(), opened), on('out', target));
    await taskwait();
    expect(started).toHaveLength(targets.length);
  });

  it('uses an updated kind from then on', async () => {
    const target = {};
    const [held, changing] = [gate(depobj('in', target)), depobj('in', target)];
    await followers.copy({ depend: [changing] });
    changing.update('out');
    expect(changing.kind).toBe('out');
    expect(await staysPending(followers.copy({ depend: [changing] }))).toBe(true);
    held.open();
    await taskwait();
  });
});

describe('taskwait', () => {
  it('waits for what a task with its depobjs would wait for, and no more', async () => {
    const token = {};
    const [writer, reader] = [gate(depobj('out', token)), gate(depobj('in', token))];
    const [toRead, toWrite] = [taskwait(on('in', token)), taskwait(on('out', token))];
    const later = gate(depobj('in', token));
    await Promise.all([taskwait(on('out', {})), taskwait({ depend: [] })]);
    expect(await staysPending(toRead)).toBe(true);
    writer.open();
    await toRead;
    expect(await staysPending(toWrite)).toBe(true);
    reader.open();
    await toWrite;
    later.open();
    await taskwait();
  });

  it('covers only what came before it', async () => {
    const [first, second] = [gate(), gate()];
    const wait = taskwait();
    const later = gate();
    second.open();
    expect(await staysPending(wait)).toBe(true);
    first.open();
    await wait;
    later.open();
    await taskwait();
  });

  it('rejects with the failure that was submitted first, once, and the dependents still run', async () => {
    const [token, back] = [{}, new Int32Array(1)];
    const held = gate(depobj('out', token));
    task(throwing(new Error('first')), on('out', token));
    task(throwing(new Error('second'))).catch(() => held.open());
    memcpyAsync(back, counting(1, 9), on('in', token));
    await expect(taskwait()).rejects.toThrow('first');
    expect(back[0]).toBe(9);
    await expect(taskwait()).resolves.toBeUndefined();
  });

  it('reports a refusal, and a failure that is long past', async () => {
    memcpyAsync(counting(1), counting(2));
    await expect(taskwait()).rejects.toEqual(refusal(/1 elements and the source has 2/));
    task(throwing(undefined));
    await turns();
    await expect(taskwait()).rejects.toBeUndefined();
  });

  describe.each([
    ['failure', (options) => task(throwing(new Error('the source')), options)],
    ['refusal', (options) => memcpyAsync(counting(1), null, options)],
  ])('after a %s', (_, failing) => {
    it.each([
      ['an empty catch', (promise) => void promise.catch(() => {})],
      ['an empty catch that is awaited', (promise) => promise.catch(() => {})],
      ['an empty catch further down', (promise) => void promise.then(String).catch(() => {})],
      ['a catch that nobody awaits', (promise) => void promise.catch((error) => error)],
    ])('reports it turns later if its promise has no handler, and not if it has %s', async (_, attach) => {
      for (const covering of [() => undefined, (token) => on('in', token)]) {
        const token = {};
        failing(on('out', token));
        await turns();
        await expect(taskwait(covering(token))).rejects.toThrow(/the source/);
        await attach(failing(on('out', token)));
        await turns();
        await expect(taskwait(covering(token))).resolves.toBeUndefined();
      }
    });

    it.each([
      ['its promise', (promise) => promise.then(String, (error) => error)],
      ['a catch', (promise) => promise.catch((error) => error)],
      ['a chain', (promise) => promise.then(String).catch((error) => error)],
      ['allSettled', async (promise) => (await Promise.allSettled([promise]))[0].reason],
    ])('does not repeat it once the caller has got it by awaiting %s', async (_, receive) => {
      expect((await receive(failing(undefined))).message).toMatch(/the source/);
      await expect(taskwait()).resolves.toBeUndefined();
    });
  });

  it('rejects every wait that covered the failure when it began', async () => {
    const token = {};
    const failing = task(throwing(new Error('shared')), on('out', token));
    const results = await Promise.allSettled([failing, taskwait(), taskwait(on('in', token))]);
    expect(results.map((result) => result.reason?.message)).toEqual(['shared', 'shared', 'shared']);
  });

  it.each([
    ['failure', (options) => task(throwing(new Error('the source')), options)],
    ['refusal', (options) => memcpyAsync(counting(1), null, options)],
  ])('with depobjs, reports a %s that it comes after, even through others, and no other', async (_, failing) => {
    const [first, second, earlier] = [{}, {}, {}];
    const held = gate(depobj('in', first), depobj('out', earlier));
    failing(on('inoutset', first));
    held.open();
    await turns();
    memcpyAsync(counting(1), counting(1), { depend: [depobj('in', first), depobj('out', second)] });
    await taskwait(on('in', earlier));
    await expect(taskwait(on('in', second))).rejects.toThrow(/the source/);
    await expect(taskwait()).resolves.toBeUndefined();
  });

  it('ends at its signal, and leaves the failure for a later wait', async () => {
    const [held, controller] = [gate(), new AbortController()];
    task(throwing(new Error('late')), { depend: held.depend });
    const waits = [{}, { depend: held.depend }].map((options) => taskwait({ ...options, signal: controller.signal }));
    controller.abort('too slow');
    expect((await Promise.allSettled(waits)).map(({ reason }) => reason)).toEqual(['too slow', 'too slow']);
    await expect(taskwait({ signal: controller.signal })).rejects.toBe('too slow');
    held.open();
    await turns();
    await expect(taskwait({ signal: new AbortController().signal })).rejects.toThrow('late');
    await expect(taskwait({ signal: 5 })).rejects.toEqual(refusal(/signal is 5/));
  });

  it('takes a promise that lost a race as received', async () => {
    const held = gate();
    expect(await Promise.race([task(throwing(new Error('late')), { depend: held.depend }), 'timeout'])).toBe('timeout');
    held.open();
    await turns();
    await expect(taskwait()).resolves.toBeUndefined();
  });

  describe('inside a task', () => {
    const deadlock = refusal(/would wait for the task that it is called in/);

    it('rejects if it covers everything, even after an await', async () => {
      await expect(task(() => taskwait())).rejects.toEqual(deadlock);
      await expect(task(() => turns().then(() => taskwait()))).rejects.toEqual(deadlock);
    });

    it("rejects if it covers the task or one of the task's dependents", async () => {
      const [own, next] = [{}, {}];
      const waits = () => Promise.allSettled([taskwait(on('in', own)), taskwait(on('in', next))]);
      const results = task(waits, on('out', own));
      memsetAsync(counting(1), 0, { depend: [depobj('in', own), depobj('out', next)] });
      expect((await results).map((result) => result.reason)).toEqual([deadlock, deadlock]);
      await taskwait();
    });

    it('rejects if it covers a task that needs its lock', async () => {
      const [mutex, next] = [depobj('mutexinoutset', {}), depobj('out', {})];
      const body = () => (task(() => {}, { depend: [mutex, next] }), taskwait({ depend: [next] }));
      await expect(task(body, { depend: [mutex] })).rejects.toEqual(deadlock);
      await taskwait();
    });

    it('rejects one of two that wait for each other', async () => {
      const [first, second] = [on('out', {}), on('out', {})];
      const results = await Promise.allSettled([
        task(() => taskwait(second), first),
        task(() => taskwait(first), second),
      ]);
      expect(results.map((result) => result.reason)).toContainEqual(deadlock);
    });

    it('works for other depobjs, and from a callback that outlives the task', async () => {
      const back = new Int32Array(1);
      let afterwards;
      const body = async () => {
        memcpyAsync(back, counting(1, 3), on('out', back));
        await taskwait(on('in', back));
        afterwards = turns().then(() => taskwait());
        return back[0];
      };
      expect(await task(body, on('out', {}))).toBe(3);
      await expect(afterwards).resolves.toBeUndefined();
    });
  });
});

describe('a task that awaits what waits for it', () => {
  const copy = (options) => memcpyAsync(counting(1), counting(1), options);

  it.each<[string, (options) => unknown]>([
    ['by returning it', copy],
    ['with await', async (options) => void (await copy(options))],
    ['through a chain', async (options) => await copy(options).then(String).finally(String)],
    ['behind a callback', (options) => new Promise((resolve, reject) => copy(options).then(resolve, reject))],
    ['among others', (options) => Promise.all([copy(undefined), copy(options)])],
    [
      'behind another copy',
      ({ depend }) => {
        const next = depobj('out', {});
        copy({ depend: [...depend, next] });
        return copy({ depend: [next] });
      },
    ],
  ])('rejects, naming both: %s', async (_, body) => {
    for (const kind of ['out', 'mutexinoutset']) {
      const options = on(kind, {});
      const exchange = () => body(options);
      await expect(task(exchange, options)).rejects.toEqual(
        refusal(/the task exchange awaits omp_target_memcpy_async, which waits for that task/),
      );
      await taskwait();
    }
  });

  it('rejects when it awaits a task that does, or a taskwait that covers it', async () => {
    for (const wait of [copy, taskwait]) {
      const options = on('out', {});
      await expect(task(() => task(() => wait(options)), options)).rejects.toEqual(refusal(/a deadlock/));
      // If the outer await was the one to be refused, the inner taskwait passes that failure on.
      await taskwait().catch((error) => expect(error).toEqual(refusal(/a deadlock/)));
    }
  });

  it('is not taken for one that attaches handlers and ends by the next turn', async () => {
    const options = on('out', {});
    let later;
    const body = async () => {
      later = [copy(options).then(() => 1), Promise.all([copy(options)]), (async () => await copy(options))()];
      await new Promise(setImmediate);
    };
    await task(body, options);
    expect(await Promise.all(later)).toEqual([1, [undefined], undefined]);
  });
});

it("works under jest's fake timers", async () => {
  jest.useFakeTimers();
  try {
    const back = new Int32Array(1);
    memcpyAsync(back, counting(1, 6), on('out', back));
    expect(await task(() => back[0], on('in', back))).toBe(6);
  } finally {
    jest.useRealTimers();
  }
});

it('works beside another copy of the module, whose tasks are blocked', async () => {
  let other;
  jest.isolateModules(() => (other = require('../../lib/openmp')));
  let open;
  const [depend, back] = [[other.depobj('out', {})], new Int32Array(1)];
  await new Promise((started) => other.task(() => new Promise((resolve) => started((open = resolve))), { depend }));
  const copy = other.memcpyAsync(back, counting(1, 2), { depend });
  // Enough tokens to have libomp's table of addresses replaced, were nothing pending.
  for (let index = 0; index < 5000; index++) memsetAsync(counting(1), 0, on('out', {}));
  await taskwait();
  await task(() => {});
  const reader = other.task(() => back[0], { depend });
  expect(await staysPending(Promise.race([copy, reader]))).toBe(true);
  open();
  expect(await reader).toBe(2);
});
