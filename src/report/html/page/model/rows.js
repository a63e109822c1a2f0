// What a range and the filters leave of a run's rows, as in src/profile/filter.
import {KERNEL, NONE, RUNNABLE, USER, WAITING, WALL_TIME, countsTowards, firstWhere, tree,
        userPartOf, withNamesakes} from './data.js';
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
function addUpEvents({about, events, rows, repeats}, measure) {
  const written = about.values[measure];
  const [amount, samples] = [unpackAmounts(written.amount), unpackAmounts(written.samples)];
  for (let event = 0; event < events.count; ++event) {
    if (!countsTowards(events.measure[event], written.id)) continue;
    amount[events.row[event]] += events.amount[event];
    if (events.measure[event] !== WALL_TIME) samples[events.row[event]] += 1;
  }
  const errors = written.milliError && unpackAmounts(written.milliError);
  const variance = errors ? errors.map((error) => (error / 1000 / repeats) ** 2) : null;
  const hasState = new Uint8Array(4);
  let [sum, inGaps] = [0, 0];
  for (let row = 0; row < rows.count; ++row) {
    amount[row] /= repeats;
    sum += amount[row];
    if (rows.thread[row] === NONE) inGaps += amount[row];
    else if (amount[row] !== 0) hasState[rows.state[row]] = 1;
  }
  return {amount, samples, variance, sum, inGaps, hasState, estimate: written.estimate};
}

/** @type {Map<object, ReturnType<typeof addUpEvents>>} */
const knownValues = new Map();

/** @param {Run} run @param {number} measure */
export function wholeValues(run, measure) {
  const values = knownValues.get(run.about.values[measure]) || addUpEvents(run, measure);
  knownValues.set(run.about.values[measure], values);
  return values;
}

/**
 * Adds what some events have of a measure, within a range, to `values`.
 * @param {Run} run
 * @param {number} id
 * @param {number} first
 * @param {number} end
 * @param {TimeRange} range
 * @param {RowValues} whole
 * @param {RowValues} values
 */
function addEvents(run, id, first, end, [from, to], whole, {amount, samples, variance}) {
  const {measure, row: rowOf} = run.events;
  for (let event = first; event < end; ++event) {
    const part = countsTowards(measure[event], id) ? amountWithin(run, event, from, to) : 0;
    if (part === 0) continue;
    const row = rowOf[event];
    amount[row] += part;
    if (measure[event] !== WALL_TIME) samples[row] += 1;
    if (!variance || !whole.variance) continue;
    const perUnit = whole.variance[row] / Math.max(part, whole.amount[row]);
    variance[row] += part * (run.about.isThinned ? part : perUnit);
  }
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
  const column = () => new Float64Array(rows.count);
  const values = {amount: column(), samples: column(), variance: whole.variance && column()};
  for (let thread = 0; thread < run.threads.length; ++thread) {
    const [first, end] = [run.firstEventOf(thread), run.firstEventOf(thread + 1)];
    const firstAt = (/** @type {number} */ time) =>
        first + firstWhere(end - first, (at) => events.time[first + at] >= time);
    // A wait that began before the range can reach into it.
    addEvents(run, id, id === WALL_TIME ? first : firstAt(from), firstAt(to), [from, to], whole,
              values);
  }
  // A wait counts for as many samples as would have been taken during it.
  const {amount, samples} = values;
  for (const {state, first, end} of id === WALL_TIME ? run.groups : []) {
    for (let row = first; (state === WAITING || state === RUNNABLE) && row < end; ++row) {
      if (samples[row] === 0) samples[row] = Math.ceil(amount[row] / 1e9 * about.frequency);
    }
  }
  return values;
}

/**
 * By node: whether its stack has any of these functions, shown or not.
 * @param {number[]} ids
 * @param {boolean} showsKernel
 */
function nodesThrough(ids, showsKernel) {
  const isThrough = new Uint8Array(tree.size);
  withNamesakes(ids).forEach((isMatched, id) => {
    let node = isMatched ? tree.firstOfFunction[id] : NONE;
    for (; node !== NONE; node = tree.nextOfFunction[node]) {
      if (isThrough[node]) continue;
      isThrough.fill(1, node, tree.end[node]);
      if (showsKernel || userPartOf(node) === node) continue;
      // The kernel's frames at a leaf are gone before the filter looks.
      for (let below = node; below < tree.end[node]; ++below) {
        if (userPartOf(below) < node) isThrough[below] = 0;
      }
    }
  });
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
export function keptRows({rows, groups}, state, focus, ignore, showsKernel, isFirstStep) {
  const isKept = new Uint8Array(rows.count);
  // A gap has no stack, and running time that nobody saw may have been the kernel's.
  const keepsGaps = focus.length + ignore.length === 0 && state !== 'user';
  for (const {thread, state: own, first, end} of groups) {
    if (STATES[state].includes(own) && (keepsGaps || thread !== NONE)) isKept.fill(1, first, end);
  }
  /** @type {(ids: number[], wanted: number, nodes: Int32Array) => void} */
  const narrow = (ids, wanted, nodes) => {
    const isThrough = nodesThrough(ids, showsKernel);
    for (let row = 0; row < rows.count; ++row) isKept[row] &= isThrough[nodes[row]] ^ wanted ^ 1;
  };
  focus.forEach(
      (ids, step) => narrow(ids, 1, step === 0 && isFirstStep ? rows.unfoldedNode : rows.node));
  if (ignore.length > 0) narrow(ignore, 0, rows.unfoldedNode);
  return isKept;
}
