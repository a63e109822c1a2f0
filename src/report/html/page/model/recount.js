// Works out the calls of a range from a whole trace, as src/profile/time/recount.cpp does.
import {NONE} from './data.js';
import {addDuration, noTiming} from './durations.js';

/**
 * By the place of its entry: the figures of a function's calls that lie wholly within the range.
 * @param {Run} run
 * @param {TimeRange} range
 */
export function recountCalls({spans, threads}, [from, to]) {
  const {start, length, thread, place, isOpen} = spans;
  const counts = (/** @type {number} */ span) =>
      !isOpen[span] && start[span] >= from && start[span] + length[span] <= to;
  /** @type {Map<number, Timing>} */
  const timings = new Map();
  const callerOf = new Int32Array(spans.count);
  const latest = new Int32Array(threads.length).fill(NONE);
  /** @type {Map<number, number>} By place and thread. */
  const outermostEnds = new Map();
  for (let span = 0; span < spans.count && start[span] < to; ++span) {
    if (start[span] + length[span] <= from) continue;
    let caller = latest[thread[span]];
    while (caller !== NONE && start[caller] + length[caller] <= start[span]) {
      caller = callerOf[caller];
    }
    callerOf[span] = caller;
    latest[thread[span]] = span;
    if (!counts(span)) continue;

    const timing = timings.get(place[span]) || noTiming();
    timings.set(place[span], timing);
    addDuration(timing.durations, length[span]);
    timing.self += length[span];
    // Time in a recursive call is already part of the outer one's.
    const key = place[span] * threads.length + thread[span];
    if (start[span] >= (outermostEnds.get(key) || 0)) {
      timing.total += length[span];
      outermostEnds.set(key, start[span] + length[span]);
    }
    const callersTiming = caller !== NONE && counts(caller) && timings.get(place[caller]);
    if (callersTiming) callersTiming.self -= length[span];
  }
  for (const timing of timings.values()) {
    timing.self = Math.max(0, Math.min(timing.self, timing.total));
  }
  return timings;
}
