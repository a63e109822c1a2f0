// The boxes of the flame chart: each selected thread's stacks, in order of time.
import {CPU_TIME, NONE, WALL_TIME, countsTowards, functions, isDiff} from '../model/data.js';
import {amountWithin} from '../model/rows.js';
import {threadTitle} from '../model/threads.js';
import {SIDE_NAMES} from '../model/track_list.js';

export const MOST_CHARTED_THREADS = 8;

/**
 * By pixel: the leaf of the thread's stack, and when that began and ended. Where a pixel has
 * several stacks, one stands for all.
 * @param {RunPart} part
 * @param {number} thread
 * @param {number} measure
 * @param {TimeRange} range
 * @param {number} width
 */
function leavesByPixel({run, shape, isKept}, thread, measure, [from, to], width) {
  const {events} = run;
  const shown = run.about.values[measure].id;
  const leaves = new Int32Array(width).fill(NONE);
  const [starts, ends] = [new Float64Array(width), new Float64Array(width)];
  const pixelAt = (/** @type {number} */ time) =>
      Math.max(Math.round((time - from) * width / (to - from)), 0);
  // Samples come a little early or late, which is no pause; and in wall time there are none.
  const slack = (shown === WALL_TIME ? 2 : 0.5) * 1e9 / (run.about.frequency || Infinity);
  let previousEnd = -Infinity;
  const last = run.firstEventOf(thread + 1);
  for (let event = run.firstEventOf(thread); event < last; ++event) {
    const kind = events.measure[event];
    if (!countsTowards(kind, shown)) continue;
    const length = kind <= WALL_TIME ? events.amount[event] : 0;
    let start = events.time[event] - (kind === CPU_TIME ? length : 0);
    const end = start + length;
    if (length > 0 && start - previousEnd < slack) start = Math.min(previousEnd, end);
    previousEnd = end;
    if (!isKept[events.row[event]] || amountWithin(run, event, from, to) === 0) continue;
    const left = Math.min(pixelAt(start), width - 1);
    const right = Math.max(pixelAt(end), leaves[left] === NONE ? left + 1 : left);
    if (left === right) continue;
    leaves.fill(shape.leafOf(run, events.row[event]), left, right);
    starts.fill(Math.max(kind === CPU_TIME ? start + 1 : start, from), left, right);
    // A sample is taken at the end of its time, and a range stops short of its end.
    ends.fill(Math.min(kind === WALL_TIME ? end : end + 1, to), left, right);
  }
  return {leaves, starts, ends};
}

/**
 * The selected threads with anything to show, heaviest first.
 * @param {Figures} figures
 */
export function threadsToChart({parts}) {
  return parts.flatMap((part, side) => [...part.ofThread.keys()]
      .filter((at) => part.ofThread[at] > 0 && (!part.keptThreads || part.keptThreads[at]))
      .map((thread) => ({part, side, thread})))
      .sort((a, b) => b.part.ofThread[b.thread] - a.part.ofThread[a.thread]);
}

/**
 * @param {Figures} figures
 * @param {number} measure
 * @param {TimeRange} range
 * @param {number} width
 */
export function chartBoxes(figures, measure, range, width) {
  /** @type {Box[][]} */
  const rows = [];
  const charted = threadsToChart(figures).slice(0, MOST_CHARTED_THREADS)
                      .sort((a, b) => a.side - b.side || a.thread - b.thread);
  for (const {part, side, thread} of charted) {
    const label = (isDiff ? `${SIDE_NAMES[side]}: ` : '') + threadTitle(part.run.threads[thread]);
    const top = rows.push([{id: NONE, row: rows.length, left: 0, width, label, range}]);
    const {leaves, starts, ends} = leavesByPixel(part, thread, measure, range, width);
    /** @type {Box[]} */
    const open = [];
    for (let x = 0; x <= width; ++x) {
      if (x > 0 && x < width && leaves[x] === leaves[x - 1]) continue;
      const path = x < width ? part.shape.pathTo(leaves[x]) : [];
      let shared = 0;
      while (shared < open.length && open[shared].id === path[shared]) ++shared;
      for (const box of open.splice(shared)) {
        box.width = x - box.left;
        box.range = [starts[box.left], ends[x - 1]];
      }
      for (const id of path.slice(shared)) {
        const box = {id, row: top + open.length, left: x, width: 0, label: functions[id].name};
        (rows[box.row] = rows[box.row] || []).push(box);
        open.push(box);
      }
    }
  }
  return rows;
}
