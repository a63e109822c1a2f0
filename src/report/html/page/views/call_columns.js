// The columns of a function's counted and timed calls.
import {isDiff} from '../model/data.js';
import {PERCENTILES, quantile} from '../model/durations.js';
import {count, duration, isTime} from '../model/format.js';
import {numberColumn} from './cells.js';

const DURATION_CHARACTERS = 7;

/** @param {RunPart} part @param {number} id */
function callsTo({calls}, id) {
  const entry = calls.ofFunction.get(id);
  return entry && entry.calls;
}

/** @param {RunPart} part @param {number} id */
export function timingOf({calls}, id) {
  const entry = calls.ofFunction.get(id);
  return entry && entry.timing;
}

/**
 * @param {RunPart} part
 * @param {Heading} heading
 * @param {(id: number) => number|undefined} timeOf
 */
function durationColumn(part, heading, timeOf) {
  return numberColumn(heading, timeOf, DURATION_CHARACTERS, (time, id) => {
    const timing = timingOf(part, id);
    return (timing && timing.isEstimate ? '~' : '') + duration(time);
  });
}

/** @param {Selected} selected */
function perCallColumns({figures: {last, measure}, isFiltered}) {
  // A filter takes samples away and leaves the counts, so they cannot be divided.
  const hasAllSamples = isTime(measure) && !isFiltered && !last.run.about.isFiltered;
  const perCall = (/** @type {number} */ id) => {
    const [timing, calls] = [timingOf(last, id), callsTo(last, id)];
    const time = timing ? timing.total : hasAllSamples ? last.total.weight[id] : 0;
    return calls && time > 0 ? time / calls : undefined;
  };
  if (![...last.calls.ofFunction.keys()].some(perCall)) return [];
  const heading = {key: 'perCall', title: 'Per call', giveWay: 6, help: 'total / calls'};
  return [durationColumn(last, heading, perCall)];
}

/** @param {Selected} selected @returns {Column<number>[]} */
export function countColumns(selected) {
  const {parts, last} = selected.figures;
  const entries = parts.flatMap(({calls}) => [...calls.ofFunction.values()]);
  if (entries.length === 0) return [];
  const characters = count(entries.reduce((most, {calls}) => Math.max(most, calls), 0)).length;
  /** @type {(part: RunPart, heading: Heading) => Column<number>} */
  const column = (part, heading) => numberColumn(heading, (id) => callsTo(part, id), characters);
  const help = 'counted, not sampled';
  if (!isDiff) {
    return [column(last, {key: 'calls', title: 'Calls', giveWay: 3, help}),
            ...perCallColumns(selected)];
  }
  const difference = (/** @type {number} */ id) => {
    const [before, after] = parts.map((part) => callsTo(part, id));
    return before === undefined || after === undefined ? undefined : after - before;
  };
  return [
    column(parts[0], {key: 'callsBefore', title: 'Calls before', giveWay: 9}),
    column(last, {key: 'calls', title: 'Calls after', giveWay: 7}),
    numberColumn({key: 'callChange', title: 'Call change', giveWay: 4, help}, difference,
                 characters + 1, (calls) => (calls > 0 ? '+' : '') + count(calls)),
  ];
}

/** @param {RunPart} part */
export function timingColumns(part) {
  const timings = [...part.calls.ofFunction.values()].flatMap(({timing}) => timing || []);
  if (timings.length === 0) return [];
  /** @type {(heading: Heading, pick: (timing: Timing) => number|undefined) => Column<number>} */
  const column = (heading, pick) => durationColumn(part, heading, (id) => {
    const timing = timingOf(part, id);
    return timing && pick(timing);
  });
  const aboutSelf = 'timed total, less that of the timed functions that it calls';
  let aboutTotal = `elapsed between entry and exit, less the probes' own cost`;
  if (timings.some(({isEstimate}) => isEstimate)) {
    aboutTotal += '; ~ marks an estimate, taken through breakpoints';
  }
  const sums = [
    column({key: 'timedSelf', title: 'Timed self', giveWay: 9, help: aboutSelf}, ({self}) => self),
    column({key: 'timedTotal', title: 'Timed total', giveWay: 7, help: aboutTotal},
           ({total}) => total),
  ];
  if (timings.every(({durations}) => durations.count === 0)) return sums;
  return [...sums, ...PERCENTILES.map(([title, fraction], at) => {
    const help = title === 'p99' ? '99% of the calls took no longer' : undefined;
    return column({key: title.toLowerCase(), title, giveWay: [12, 8, 11, 8, 10][at], help},
                  ({durations}) => durations.count ? quantile(durations, fraction) : undefined);
  })];
}
