// The selected part of one run, added up.
import {KeptCalls, judgePlaces} from './calls.js';
import {costFrom, mapColumns, neighboursOf, noCost, selfByKey, toRunningSums, totalByKey,
        totalsAmong} from './costs.js';
import {CPU_TIME, KERNEL, NONE, RUNNABLE, WAITING, WALL_TIME, functions, isDiff, lines, tree,
        wasWrittenWith} from './data.js';
import {memo} from './memo.js';
import {keptRows, valuesWithin, wholeValues} from './rows.js';
import {threadTest} from './threads.js';

/** @typedef {import('./rows.js').RowValues} RowValues */

/**
 * Adds up the rows that are kept, and adds each to its slot if there are `slots`.
 * @param {RunPart} part
 * @param {{first: number, end: number}} group
 * @param {Float64Array} values By row.
 * @param {?Float64Array} slots
 */
function addGroup({run: {rows: {leaf}}, shape: {slotOf}, isKept}, {first, end}, values, slots) {
  let sum = 0;
  for (let row = first; row < end; ++row) sum += isKept[row] * values[row];
  for (let row = first; slots && sum !== 0 && row < end; ++row) {
    slots[slotOf[leaf[row]] + 1] += isKept[row] * values[row];
  }
  return sum;
}

export class RunPart {
  /**
   * @param {Run} run
   * @param {Shape} shape
   * @param {RowValues} values Those in the range.
   * @param {ReturnType<typeof wholeValues>} whole
   * @param {Uint8Array} isKept By row, whatever its thread.
   * @param {?Uint8Array} keptThreads
   * @param {?Float64Array} gapLimits By row: the most that a gap counts for.
   * @param {KeptCalls} calls
   */
  constructor(run, shape, values, whole, isKept, keptThreads, gapLimits, calls) {
    this.run = run;
    this.shape = shape;
    this.values = values;
    this.isKept = isKept;
    this.keptThreads = keptThreads;
    this.calls = calls;
    /** Of the whole run: all of it, and the gaps. */
    this.unfiltered = whole.sum;
    this.unsampled = whole.inGaps;
    /** Also of the threads that are not selected. */
    this.ofThread = new Float64Array(run.threads.length);
    /** Without the gaps. */
    this.sampled = noCost();
    /** @type {Columns} Running sums over the shape's slots. */
    this.sums = mapColumns(this.addRows(whole.hasState, gapLimits), toRunningSums);
    this.whole = costFrom(this.sums, (sums) => sums[sums.length - 1]);

    /** By function. */
    this.self = mapColumns(this.sums, (sums) => selfByKey(shape, sums, shape.id, functions.length));
    this.total =
        mapColumns(this.sums, (sums) => totalByKey(shape, sums, shape.id, functions.length));
    /** What the graph shows. */
    this.stackSums = this.sums;
    this.estimate = whole.estimate;
    if (this.estimate) this.useEstimate(this.estimate);

    /** By line. Totals are wanted only for the table of lines. */
    this.selfOfLines = memo(() => selfByKey(shape, this.sums.weight, shape.line, lines.id.length));
    this.totalOfLines =
        memo(() => totalByKey(shape, this.sums.weight, shape.line, lines.id.length));
  }

  /** @param {Uint8Array} hasState @param {?Float64Array} gapLimits */
  addRows(hasState, gapLimits) {
    const {run, shape, values, keptThreads, sampled} = this;
    const slots = () => new Float64Array(shape.nodeOfSlot.length + 1);
    const [weight, samples, variance] =
        [slots(), isDiff ? slots() : null, values.variance && slots()];
    const [kernel, waiting, runnable] =
        [KERNEL, WAITING, RUNNABLE].map((state) => hasState[state] && !isDiff ? slots() : null);
    for (const group of run.groups) {
      const {thread, state} = group;
      const ofState = [null, kernel, waiting, runnable][state];
      if (thread === NONE) {
        const asleep = state === WAITING ? waiting : null;
        if (!keptThreads) this.addGaps(group, gapLimits, weight, asleep);
        continue;
      }
      const isChosen = !keptThreads || keptThreads[thread];
      const amount = addGroup(this, group, values.amount, isChosen ? weight : null);
      this.ofThread[thread] += amount;
      if (!isChosen || amount === 0) continue;
      sampled.weight += amount;
      sampled.samples += addGroup(this, group, values.samples, samples);
      if (ofState) addGroup(this, group, values.amount, ofState);
      if (values.variance) addGroup(this, group, values.variance, variance);
    }
    const columns = Object.entries({weight, waiting, runnable, kernel, samples, variance});
    return /** @type {Columns} */ (Object.fromEntries(columns.filter(([, column]) => column)));
  }

  /**
   * @param {{first: number, end: number}} group
   * @param {?Float64Array} limits
   * @param {...?Float64Array} columns
   */
  addGaps({first, end}, limits, ...columns) {
    for (let row = first; row < end; ++row) {
      const amount = Math.min(this.values.amount[row], limits ? limits[row] : Infinity);
      const at = this.shape.slotOf[this.run.rows.leaf[row]] + 1;
      for (const column of columns) if (column && this.isKept[row]) column[at] += amount;
    }
  }

  /**
   * The total of each of a function's lines.
   * @param {number} id
   */
  totalsIn(id) {
    const {shape, sums} = this;
    return totalsAmong(shape, sums.weight, shape.nodesOf(id), (node) => shape.line[node]);
  }

  /** @param {Estimate} estimate */
  useEstimate({stacks, totals}) {
    const weight = new Float64Array(this.sums.weight.length);
    for (const [node, amount] of stacks) {
      weight[this.shape.slotOf[tree.leafIndex[node]] + 1] += amount / this.run.repeats;
    }
    this.stackSums = {weight: toRunningSums(weight)};
    this.total.weight.fill(0);
    for (const [id, amount] of totals) this.total.weight[id] += amount / this.run.repeats;
  }

  /** @param {'self'|'total'} part @param {number} id */
  costOf(part, id) {
    return costFrom(this[part], (column) => column[id]);
  }

  /** @param {number} id */
  neighbours(id) {
    const {estimate} = this;
    if (!estimate) return neighboursOf(this.shape, this.sums.weight, id);
    const edgesAt = (/** @type {number} */ near) =>
        new Map(estimate.edges.filter((edge) => edge[near] === id)
                    .map((edge) => [edge[1 - near], edge[2] / this.run.repeats]));
    return {callers: edgesAt(1), callees: edgesAt(0)};
  }
}

/**
 * Gives a function from the selection to the run's part, which redoes only the steps that differ.
 * @param {Run} run
 */
export function partMaker(run) {
  const within = memo(valuesWithin);
  const rowsOf = memo(keptRows);
  const placesOf = memo(judgePlaces);
  const threadsOf = memo((/** @type {?import('./threads.js').ThreadFilter} */ filter) =>
      filter && Uint8Array.from(run.threads.map(threadTest(filter)), Number));
  const cpuTimes = memo(() => {
    const measure = run.about.values.findIndex(({id}) => id === CPU_TIME);
    return measure < 0 ? new Float64Array(run.rows.count) : wholeValues(run, measure).amount;
  });
  const callsOf = memo((/** @type {ConstructorParameters<typeof KeptCalls>} */ ...given) =>
      new KeptCalls(...given));
  const partOf = memo((/** @type {ConstructorParameters<typeof RunPart>} */ ...given) =>
      new RunPart(...given));
  const isFirstStep = !wasWrittenWith('--focus', '--top');

  /** @type {(state: State, shape: Shape, threads: Parameters<typeof threadsOf>[0]) => RunPart} */
  return ({measure, range, state, focus, ignore, kernel}, shape, threadFilter) => {
    const whole = wholeValues(run, measure);
    const threads = threadsOf(threadFilter);
    // The rest of a gap's wall time may have been spent asleep.
    const limitsGaps = state === 'running' && run.about.values[measure].id === WALL_TIME;
    return partOf(
        run, shape, range ? within(run, measure, whole, range) : whole, whole,
        rowsOf(run, state, focus, ignore, kernel, isFirstStep), threads,
        limitsGaps ? cpuTimes() : null,
        callsOf(run, placesOf(run, focus, ignore, whole.amount), threads, range, shape));
  };
}
