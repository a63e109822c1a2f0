// What a range and the filters leave of a run's rows, as in src/profile/filter.
import {KERNEL, NONE, RUNNABLE, USER, WAITING, WALL_TIME, countsTowards, tree, userPartOf,
        withNamesakes} from './data.js';
import {unpackAmounts} from './packing.js';

/** @typedef {{amount: Float64Array, samples: Float64Array, variance: ?Float64Array}} RowValues */

/** @type {Record<string, number[]>} */
const STATES = {
  '': [USER, KERNEL, RUNNABLE, WAITING],
  'running': [USER, KERNEL, RUNNABLE],
  'user': [USER],
  'kernel': [KERNEL],
  'runnable': [RUNNABLE],
  'waiting': [WAITING],
};

/**
 * A wait is cut to the range. A sample counts whole, where it was taken.
 * @param {Run} run
 * @param {number} event
 * @param {number} from
 * @param {number} to
 */
export function amountWithin({events}, event, from, to) {
  const time = events.time[event];
  if (events.measure[event] !== WALL_TIME) {
    return time >= from && time < to ? events.amount[event] : 0;
  }
  return Math.max(0, Math.min(time + events.amount[event], to) - Math.max(time, from));
}

/** @param {Run} run @param {number} measure */
export function wholeValues({about, events, rows}, measure) {
  const written = about.values[measure];
  const [amount, samples] = [unpackAmounts(written.amount), unpackAmounts(written.samples)];
  for (let event = 0; event < events.count; ++event) {
    if (!countsTowards(events.measure[event], written.id)) continue;
    amount[events.row[event]] += events.amount[event];
    if (events.measure[event] !== WALL_TIME) samples[events.row[event]] += 1;
  }
  const errors = written.milliError && unpackAmounts(written.milliError);
  const variance = errors ? errors.map((error) => (error / 1000) ** 2) : null;
  let [sum, inGaps] = [0, 0];
  for (let row = 0; row < rows.count; ++row) {
    sum += amount[row];
    if (rows.thread[row] === NONE) inGaps += amount[row];
  }
  return {amount, samples, variance, sum, inGaps};
}

/**
 * @param {Run} run
 * @param {number} measure
 * @param {RowValues} whole
 * @param {TimeRange} range
 * @returns {RowValues}
 */
export function valuesWithin(run, measure, whole, [from, to]) {
  const {about, events, rows} = run;
  const id = about.values[measure].id;
  const [amount, samples] = [new Float64Array(rows.count), new Float64Array(rows.count)];
  const variance = whole.variance && new Float64Array(rows.count);
  for (let event = 0; event < events.count; ++event) {
    const part = countsTowards(events.measure[event], id) ? amountWithin(run, event, from, to) : 0;
    if (part === 0) continue;
    const row = events.row[event];
    amount[row] += part;
    if (events.measure[event] !== WALL_TIME) samples[row] += 1;
    if (!variance || !whole.variance) continue;
    variance[row] +=
        part * (about.isThinned ? part : whole.variance[row] / Math.max(part, whole.amount[row]));
  }
  // A wait counts for as many samples as would have been taken during it.
  for (let row = 0; id === WALL_TIME && row < rows.count; ++row) {
    if (samples[row] === 0) samples[row] = Math.ceil(amount[row] / 1e9 * about.frequency);
  }
  return {amount, samples, variance};
}

/**
 * By node: whether its stack has any of these functions, shown or not.
 * @param {number[]} ids
 */
function nodesThrough(ids) {
  const isMatched = withNamesakes(ids);
  const isThrough = new Uint8Array(tree.size);
  for (let node = 0; node < tree.size;) {
    const next = isMatched[tree.id[node]] ? tree.end[node] : node + 1;
    if (isMatched[tree.id[node]]) isThrough.fill(1, node, next);
    node = next;
  }
  return isThrough;
}

/**
 * By row: whether it passes --state, --focus and --ignore.
 * @param {Run} run
 * @param {string} state
 * @param {number[][]} focus
 * @param {number[]} ignore
 * @param {boolean} showsKernel
 * @param {boolean} isFirstStep Only the first command of a chain sees the frames that are folded.
 */
export function keptRows({rows}, state, focus, ignore, showsKernel, isFirstStep) {
  const isKept = new Uint8Array(rows.count);
  const isWanted = Uint8Array.of(0, 1, 2, 3).map((each) => Number(STATES[state].includes(each)));
  // A gap has no stack, and running time that nobody saw may have been the kernel's.
  const keepsGaps = focus.length + ignore.length === 0 && state !== 'user';
  for (let row = 0; row < rows.count; ++row) {
    isKept[row] = keepsGaps || rows.thread[row] !== NONE ? isWanted[rows.state[row]] : 0;
  }
  /** @type {(ids: number[], wanted: number, nodes: Int32Array) => void} */
  const narrow = (ids, wanted, nodes) => {
    const isThrough = nodesThrough(ids);
    for (let row = 0; row < rows.count; ++row) {
      const node = nodes[row];
      const passes = isThrough[node] && (showsKernel || isThrough[userPartOf(node)]) ? 1 : 0;
      if (passes !== wanted) isKept[row] = 0;
    }
  };
  focus.forEach(
      (ids, step) => narrow(ids, 1, step === 0 && isFirstStep ? rows.unfoldedNode : rows.node));
  if (ignore.length > 0) narrow(ignore, 0, rows.unfoldedNode);
  return isKept;
}
