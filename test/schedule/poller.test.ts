import { Poller } from '../../lib/schedule/poller';
import { ManualClock } from './support';

let clock, poller;
beforeEach(() => (poller = new Poller((clock = new ManualClock()))));

/** Rings the alarm until `time`, with a hundredth of a millisecond for each turn, and gives the delays between. */
function delaysUntil(time) {
  const delays = [];
  for (; clock.time < time; clock.time += 0.01, clock.ring()) delays.push({ at: clock.time, delay: clock.delay });
  return delays;
}

it('polls until the work is idle, and then keeps nothing alive', () => {
  const answers = ['waiting', 'moved', 'idle'];
  poller.watch({ poll: () => answers.shift() });
  expect(answers).toHaveLength(3);
  for (let turn = 0; turn < 3; turn++) clock.ring();
  expect([answers, clock.delay]).toEqual([[], null]);
});

it('never sleeps for more than a fortieth of the wait so far, but for its shortest sleep', () => {
  poller.watch({ poll: () => 'waiting' });
  const delays = delaysUntil(1000);
  expect(delays.filter(({ at, delay }) => delay > Math.min(Math.max(at / 40, 0.05), 4) + 1e-9)).toEqual([]);
  expect(delays.filter(({ at, delay }) => at > 0.2 && delay === 0)).toEqual([]);
  expect(delays.length).toBeLessThan(500);
});

it('ends a long turn, and begins the next with the work that got no poll', () => {
  const polled = [];
  for (const name of 'abc') poller.watch({ poll: () => (polled.push(name), (clock.time += 0.6), 'moved') });
  const turns = [1, 2, 3].map(() => (clock.ring(), polled.splice(0).join('')));
  expect(turns).toEqual(['ab', 'ca', 'bc']);
});

it('leaves what a poll adds for the next turn, and does not poll what a poll removes', () => {
  const [added, removed] = [{ poll: jest.fn(() => 'idle') }, { poll: jest.fn(() => 'idle') }];
  poller.watch({ poll: () => (poller.watch(added), poller.unwatch(removed), 'idle') });
  poller.watch(removed);
  clock.ring();
  expect(added.poll).toHaveBeenCalledTimes(0);
  clock.ring();
  expect([added.poll.mock.calls.length, removed.poll.mock.calls.length, clock.delay]).toEqual([1, 0, null]);
});
