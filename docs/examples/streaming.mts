// Counts the byte values of a file of any size. Two pinned buffers, each with its own queue, take turns: while one
// chunk is copied and counted, the next is read. Ctrl-C cancels.
//
//   npx tsx streaming.mts FILE
import { open } from 'node:fs/promises';
import { getDevice, inout, input, kernel } from 'llvm-offload';

const CHUNK_BYTES = 1 << 20;

const tally = kernel([input('u8'), inout('u32')], (thread, bytes, counts) => {
  const i = thread.globalId.x;
  if (i < bytes.length) thread.atomicAdd(counts, bytes[i], 1);
});

async function histogram(path: string, signal: AbortSignal, onProgress: (bytes: number) => void): Promise<number[]> {
  const device = getDevice();
  const count = await tally.compile(device);
  const totals = new Array<number>(256).fill(0);
  const file = await open(path);
  let bytesDone = 0;

  async function lane(): Promise<void> {
    // Leaving early is safe: each of these is freed only when the queued work on it is over.
    using queue = device.createQueue();
    using pinned = device.allocHost('u8', CHUNK_BYTES);
    using chunk = device.alloc('u8', CHUNK_BYTES);
    using counts = device.alloc('u32', 256);
    using fetched = device.allocHost('u32', 256);
    for (;;) {
      const { bytesRead } = await file.read(pinned.data, 0, CHUNK_BYTES, null);
      if (bytesRead === 0) return;
      const part = chunk.subarray(0, bytesRead);
      await queue
        .fill(counts, 0)
        .copy(part, pinned.subarray(0, bytesRead))
        .launch(count, [part, counts], { threads: bytesRead })
        .copy(fetched, counts)
        .done({ signal });
      fetched.data.forEach((times, value) => (totals[value] += times));
      onProgress((bytesDone += bytesRead));
    }
  }

  try {
    await Promise.all([lane(), lane()]);
    return totals;
  } finally {
    await file.close();
  }
}

const cancel = new AbortController();
process.once('SIGINT', () => cancel.abort());
try {
  const totals = await histogram(process.argv[2], cancel.signal, (bytes) => console.error(`${bytes} bytes done`));
  console.log(JSON.stringify(totals));
} catch (error) {
  if (!cancel.signal.aborted) throw error;
  console.error('Cancelled');
  process.exitCode = 130;
}
