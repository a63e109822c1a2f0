// Who waited for whom, as src/profile/activity/lock_waits.cpp groups it.
import {NONE, WAITING, WALL_TIME, firstWhere, functions} from './data.js';
import {amountWithin} from './rows.js';

/**
 * @typedef {object} LockWaits The waits in one function for locks that one thread held.
 * @property {number} id
 * @property {number} holder
 * @property {number} time
 * @property {Set<number>} waiters
 * @property {TimeRange[]} when
 */

/** @param {RunPart} part @param {number} row */
function callerOfLockingCode({run, shape}, row) {
  const leaf = shape.leafOf(run, row);
  for (let node = leaf; node !== NONE; node = shape.up[node]) {
    const {isLocking, isMarker} = functions[shape.id[node]];
    if (!isLocking && !isMarker) return shape.id[node];
  }
  return shape.id[leaf];
}

/**
 * Longest first.
 * @param {RunPart} part
 * @param {?TimeRange} range
 */
export function lockWaits(part, range) {
  const {run, values, isKept, keptThreads} = part;
  const {rows, events} = run;
  /** @type {Map<string, LockWaits>} */
  const groups = new Map();
  /** @type {Map<number, LockWaits>} */
  const groupOfRow = new Map();
  rows.holder.forEach((holder, row) => {
    if (holder === NONE || rows.state[row] !== WAITING || values.amount[row] === 0) return;
    if (!isKept[row] || (keptThreads && !keptThreads[rows.thread[row]])) return;
    const id = callerOfLockingCode(part, row);
    const key = `${id} ${holder}`;
    const group = groups.get(key) || {id, holder, time: 0, waiters: new Set(), when: []};
    group.time += values.amount[row];
    group.waiters.add(rows.thread[row]);
    groups.set(key, group);
    groupOfRow.set(row, group);
  });
  const [from, to] = range || [-Infinity, Infinity];
  for (let event = 0; event < events.count; ++event) {
    const group = events.measure[event] === WALL_TIME && groupOfRow.get(events.row[event]);
    const length = group ? amountWithin(run, event, from, to) : 0;
    const start = Math.max(events.time[event], from);
    if (group && length > 0) group.when.push([start, start + length]);
  }
  return [...groups.values()].sort((a, b) => b.time - a.time);
}

/** @param {TimeRange[]} ranges */
function mergedRanges(ranges) {
  /** @type {TimeRange[]} */
  const merged = [];
  for (const [start, end] of [...ranges].sort((a, b) => a[0] - b[0])) {
    const last = merged[merged.length - 1];
    if (last && start <= last[1]) last[1] = Math.max(last[1], end);
    else merged.push([start, end]);
  }
  return merged;
}

/**
 * The function that the holder was in for most of the waits, whatever is selected; or NONE.
 * @param {RunPart} part
 * @param {LockWaits} waits
 */
export function holderActivity(part, {holder, when}) {
  const {run} = part;
  const {time, amount, measure, row} = run.events;
  const ranges = mergedRanges(when);
  /** @type {Map<number, number>} */
  const times = new Map();
  const last = run.firstEventOf(holder + 1);
  for (let event = run.firstEventOf(holder); event < last; ++event) {
    if (measure[event] > WALL_TIME) continue;
    const end = time[event] + (measure[event] === WALL_TIME ? amount[event] : 0);
    let at = firstWhere(ranges.length, (each) => ranges[each][1] > time[event]);
    for (; at < ranges.length && ranges[at][0] <= end; ++at) {
      const id = callerOfLockingCode(part, row[event]);
      times.set(id, (times.get(id) || 0) + amountWithin(run, event, ...ranges[at]));
    }
  }
  return [...times].reduce((best, each) => each[1] > best[1] ? each : best, [NONE, 0])[0];
}
