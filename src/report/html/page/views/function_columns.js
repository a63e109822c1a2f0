// The figures that a function can have, as columns. The details show them all.
import {isDiff, functions, page} from '../model/data.js';
import {PERCENTILES, quantile} from '../model/durations.js';
import {count, duration, isTime} from '../model/format.js';
import {isWallTime} from '../model/offers.js';
import {amountColumn, changeColumns, moduleColumn, nameCell, numberColumn} from './cells.js';

/** @type {Column<number>} */
export const NAME_COLUMN =
    {key: 'name', title: 'Function', cell: (id) => nameCell(id), rank: (id) => functions[id].name};

/** @param {RunPart} part @param {number} id */
export function callsTo({calls}, id) {
  const entry = calls.ofFunction.get(id);
  return entry && entry.calls;
}

/** @param {RunPart} part @param {number} id */
export function timingOf({calls}, id) {
  const entry = calls.ofFunction.get(id);
  return entry && entry.timing;
}

/**
 * The parts of the total, by state.
 * @param {Selected} selected
 * @returns {Column<number>[]}
 */
function stateColumns({figures, state}) {
  const {whole, total} = figures.last;
  const partOf = (/** @type {Part} */ part) => (/** @type {number} */ id) =>
      (total[part] || [])[id] || 0;
  const [waiting, runnable] = [partOf('waiting'), partOf('runnable')];
  const running = (/** @type {number} */ id) =>
      functions[id].isGap ? 0 : total.weight[id] - waiting(id) - runnable(id);
  /** @type {Column<number>[]} */
  const columns = [];
  /** @type {(title: string, giveWay: number, how: string, weightOf: typeof running) => void} */
  const add = (title, giveWay, how, weightOf) => {
    const help = `the part of total spent ${how}`;
    columns.push(amountColumn(figures, {key: title.toLowerCase(), title, giveWay, help}, weightOf));
  };
  if (isWallTime(state.measure)) add('Running', 4, 'on a CPU', running);
  if (isWallTime(state.measure)) add('Waiting', 5, 'asleep', waiting);
  if (whole.runnable > 0) add('Runnable', 8, 'waiting for a CPU', runnable);
  if (whole.kernel > 0 && isTime(figures.measure)) {
    add('Kernel', 9, 'in the kernel', partOf('kernel'));
  }
  return columns;
}

/** @param {Selected} selected @param {boolean} isNarrow @returns {Column<number>[]} */
export function amountColumns(selected, isNarrow) {
  const {figures} = selected;
  const {comparison, last: {self, total}, format} = figures;
  if (!page.hasAmounts) return [];
  if (comparison) {
    const [, , totalChange] = changeColumns(
        figures, comparison, (/** @type {number} */ id) => figures.costsOf('total', id));
    return [
      ...changeColumns(
          figures, comparison, (/** @type {number} */ id) => figures.costsOf('self', id))
          .map((column) => ({
                 ...column,
                 help: {
                   self: 'in the function itself',
                   verdict: 'noise is no more than sampling alone could give',
                 }[column.key]
               })),
      {
        ...totalChange,
        key: 'total',
        title: 'Total change',
        width: 108,
        giveWay: 6,
        help: 'with all that it calls'
      },
    ];
  }
  const errors = self.variance;
  return [
    amountColumn(
        figures, {key: 'self', title: 'Self', giveWay: 1, help: 'in the function itself'},
        (/** @type {number} */ id) => self.weight[id], !isNarrow),
    ...(!errors ?
            [] :
            [numberColumn(
                {
                  key: 'error',
                  title: 'Error',
                  giveWay: 4,
                  help: 'the standard error of self, an estimate'
                },
                (/** @type {number} */ id) => errors[id] > 0 ? Math.sqrt(errors[id]) : undefined,
                (error) => `±${format.amount(error)}`, format.amount(format.total).length + 1)]),
    amountColumn(
        figures, {key: 'total', title: 'Total', giveWay: 2, help: 'with all that it calls'},
        (/** @type {number} */ id) => total.weight[id], !isNarrow),
    ...stateColumns(selected),
  ];
}

/** @param {Selected} selected @returns {Column<number>[]} */
export function countColumns({figures: {parts, last, measure}, isFiltered}) {
  const counts =
      parts.flatMap(({calls}) => [...calls.ofFunction.values()].map((each) => each.calls));
  if (counts.length === 0) return [];
  const characters = count(counts.reduce((a, b) => Math.max(a, b))).length;
  const calls = numberColumn(
      {key: 'calls', title: 'Calls', giveWay: isDiff ? 7 : 3, help: 'counted, not sampled'},
      (/** @type {number} */ id) => callsTo(last, id), count, characters);
  if (isDiff) {
    const before = numberColumn(
        {key: 'callsBefore', title: 'Calls before', giveWay: 9},
        (/** @type {number} */ id) => callsTo(parts[0], id), count, characters);
    const difference = (/** @type {number} */ id) => {
      const [first, second] = parts.map((part) => callsTo(part, id));
      return first === undefined || second === undefined ? undefined : second - first;
    };
    return [before, calls,
            numberColumn({key: 'callChange', title: 'Call change', giveWay: 4}, difference,
                         (number) => (number > 0 ? '+' : '') + count(number), characters + 1)];
  }
  // A filter takes samples away and leaves the counts, so they cannot be divided.
  const hasAllSamples = isTime(measure) && !isFiltered && !last.run.about.isFiltered;
  const perCall = (/** @type {number} */ id) => {
    const [timing, number] = [timingOf(last, id), callsTo(last, id)];
    const time = timing ? timing.total : hasAllSamples ? last.total.weight[id] : 0;
    return number && time > 0 ? time / number : undefined;
  };
  if (![...last.calls.ofFunction.keys()].some(perCall)) return [calls];
  return [
    calls,
    numberColumn(
        {key: 'perCall', title: 'Per call', giveWay: 6, help: 'total / calls'}, perCall,
        (time, id) => timedText(last, id, time), 7)
  ];
}

/** @param {RunPart} part @param {number} id @param {number} time */
function timedText(part, id, time) {
  const timing = timingOf(part, id);
  return (timing && timing.isEstimate ? '~' : '') + duration(time);
}

/** @param {RunPart} part @returns {Column<number>[]} */
export function timingColumns(part) {
  const timings = [...part.calls.ofFunction.values()].flatMap(({timing}) => timing || []);
  if (timings.length === 0) return [];
  /**
   * @type {(about: Parameters<typeof numberColumn>[0], pick: (timing: Timing) => number|undefined)
   *     => Column<number>}
   */
  const column = (about, pick) => numberColumn(about, (/** @type {number} */ id) => {
    const timing = timingOf(part, id);
    return timing && pick(timing);
  }, (time, id) => timedText(part, id, time), 7);
  const estimates = timings.some(({isEstimate}) => isEstimate) ?
      '; ~ marks an estimate, taken through breakpoints' : '';
  return [
    column({key: 'timedSelf', title: 'Timed self', giveWay: 9,
            help: 'timed total, less that of the timed functions that it calls'}, ({self}) => self),
    column({key: 'timedTotal', title: 'Timed total', giveWay: 7,
            help: `elapsed between entry and exit, less the probes' own cost${estimates}`},
           ({total}) => total),
    ...(timings.some(({durations}) => durations.count > 0) ? PERCENTILES : []).map(
        ([title, fraction], at) => column(
            {key: title.toLowerCase(), title, giveWay: [12, 8, 11, 8, 10][at],
             help: title === 'p99' ? '99% of the calls took no longer' : undefined},
            ({durations}) => durations.count > 0 ? quantile(durations, fraction) : undefined)),
  ];
}

export const MODULE_COLUMN = moduleColumn((/** @type {number} */ id) => id, 7.5);
