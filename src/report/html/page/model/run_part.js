// The selected part of one run, added up.
import {KeptCalls, judgePlaces} from './calls.js';
import {costFrom, mapColumns, neighboursOf, noCost, selfByKey, toRunningSums,
        totalByKey} from './costs.js';
import {CPU_TIME, KERNEL, NONE, RUNNABLE, WAITING, WALL_TIME, functions, isDiff, lines,
        wasWrittenWith} from './data.js';
import {memo} from './memo.js';
import {keptRows, valuesWithin, wholeValues} from './rows.js';
import {threadTest} from './threads.js';

/** @typedef {import('./rows.js').RowValues} RowValues */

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
    this.sums = mapColumns(this.addRows(gapLimits), toRunningSums);
    this.whole = costFrom(this.sums, (sums) => sums[sums.length - 1]);

    /** By function. */
    this.self = mapColumns(this.sums, (sums) => selfByKey(shape, sums, shape.id, functions.length));
    this.total =
        mapColumns(this.sums, (sums) => totalByKey(shape, sums, shape.id, functions.length));
    /** What the graph shows. */
    this.stackSums = this.sums;
    if (run.about.estimate) this.useEstimate(run.about.estimate);

    this.lineCosts = memo(() => ({
      self: selfByKey(shape, this.sums.weight, shape.line, lines.id.length),
      total: totalByKey(shape, this.sums.weight, shape.line, lines.id.length),
    }));
  }

  /** @param {?Float64Array} gapLimits */
  addRows(gapLimits) {
    const {run: {rows, hasState}, shape, values, isKept, keptThreads, ofThread} = this;
    const slots = () => new Float64Array(shape.nodeOfSlot.length + 1);
    const weight = slots();
    const [waiting, runnable, kernel] =
        [WAITING, RUNNABLE, KERNEL].map((state) => hasState[state] && !isDiff ? slots() : null);
    const ofState = [null, kernel, waiting, runnable];
    const samples = isDiff ? slots() : null;
    const variance = values.variance && slots();
    let [sampledWeight, sampleCount] = [0, 0];
    for (let row = 0; row < rows.count; ++row) {
      let amount = values.amount[row];
      if (amount === 0 || !isKept[row]) continue;
      const thread = rows.thread[row];
      if (thread !== NONE) ofThread[thread] += amount;
      if (keptThreads && (thread === NONE || !keptThreads[thread])) continue;
      if (thread !== NONE) sampledWeight += amount;
      else if (gapLimits) amount = Math.min(amount, gapLimits[row]);
      const at = shape.slotOf[rows.node[row]] + 1;
      weight[at] += amount;
      sampleCount += values.samples[row];
      const part = thread !== NONE || rows.state[row] === WAITING ? ofState[rows.state[row]] : null;
      if (part) part[at] += amount;
      if (samples) samples[at] += values.samples[row];
      if (variance && values.variance) variance[at] += values.variance[row];
    }
    Object.assign(this.sampled, {weight: sampledWeight, samples: sampleCount});
    const columns = Object.entries({weight, waiting, runnable, kernel, samples, variance});
    return /** @type {Columns} */ (Object.fromEntries(columns.filter(([, column]) => column)));
  }

  /** @param {NonNullable<WrittenRun['estimate']>} estimate */
  useEstimate({stacks, totals}) {
    const weight = new Float64Array(this.sums.weight.length);
    for (const [node, amount] of stacks) weight[this.shape.slotOf[node] + 1] += amount;
    this.stackSums = {weight: toRunningSums(weight)};
    this.total.weight.fill(0);
    for (const [id, amount] of totals) this.total.weight[id] += amount;
  }

  /** @param {'self'|'total'} part @param {number} id */
  costOf(part, id) {
    return costFrom(this[part], (column) => column[id]);
  }

  /** @param {number} id */
  neighbours(id) {
    const {estimate} = this.run.about;
    if (!estimate) return neighboursOf(this.shape, this.sums.weight, id);
    const edgesAt = (/** @type {number} */ near) =>
        new Map(estimate.edges.filter((edge) => edge[near] === id)
                    .map((edge) => [edge[1 - near], edge[2]]));
    return {callers: edgesAt(1), callees: edgesAt(0)};
  }
}

/**
 * Gives a function from the selection to the run's part, which redoes only the steps that differ.
 * @param {Run} run
 */
export function partMaker(run) {
  const wholeOf = memo(wholeValues);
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
    const whole = wholeOf(run, measure);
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
