// The boxes of the flame chart: each selected thread's stacks, in order of time.
import {CPU_TIME, NONE, WALL_TIME, countsTowards, functions, isDiff} from '../model/data.js';
import {amountWithin} from '../model/rows.js';
import {threadTitle} from '../model/threads.js';
import {SIDE_NAMES} from '../model/track_list.js';

export const MOST_CHARTED_THREADS = 8;

/**
 * By pixel: where the stack ends that the thread was in; one of them, if there were several.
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
  const scale = width / (to - from);
  let previousEnd = -Infinity;
  const last = run.firstEventOf(thread + 1);
  for (let event = run.firstEventOf(thread); event < last; ++event) {
    const kind = events.measure[event];
    if (!countsTowards(kind, shown)) continue;
    const length = kind <= WALL_TIME ? events.amount[event] : 0;
    let start = events.time[event] - (kind === CPU_TIME ? length : 0);
    const end = start + length;
    // Samples come a little early or late, which is no pause.
    if (kind === CPU_TIME && start - previousEnd < length / 2) start = Math.min(previousEnd, end);
    previousEnd = end;
    if (!isKept[events.row[event]] || amountWithin(run, event, from, to) === 0) continue;
    const leaf = shape.leafOf(run, events.row[event]);
    const [left, right] =
        [start, end].map((time) => Math.max(Math.round((time - from) * scale), 0));
    const nearest = Math.min(left, width - 1);
    if (left < right) leaves.fill(leaf, left, right);
    else if (leaves[nearest] === NONE) leaves[nearest] = leaf;
  }
  return leaves;
}

/**
 * The selected threads with anything to show, heaviest first.
 * @param {Selected['figures']} figures
 */
export function threadsToChart({parts}) {
  return parts.flatMap((part, side) => [...part.ofThread.keys()]
      .filter((at) => part.ofThread[at] > 0 && (!part.keptThreads || part.keptThreads[at]))
      .map((thread) => ({part, side, thread})))
      .sort((a, b) => b.part.ofThread[b.thread] - a.part.ofThread[a.thread]);
}

/**
 * @param {Selected['figures']} figures
 * @param {number} measure
 * @param {TimeRange} range
 * @param {number} width
 */
export function chartBoxes(figures, measure, range, width) {
  /** @type {Box[][]} */
  const rows = [];
  const timeAt = (/** @type {number} */ x) =>
      Math.round(range[0] + x * (range[1] - range[0]) / width);
  const charted = threadsToChart(figures).slice(0, MOST_CHARTED_THREADS);
  for (const {part, side, thread} of charted.sort(
           (a, b) => a.side - b.side || a.thread - b.thread)) {
    const label = (isDiff ? `${SIDE_NAMES[side]}: ` : '') + threadTitle(part.run.threads[thread]);
    const top = rows.push([{id: NONE, row: rows.length, left: 0, width, label, range}]);
    const leaves = leavesByPixel(part, thread, measure, range, width);
    /** @type {Box[]} */
    const open = [];
    for (let x = 0; x <= width; ++x) {
      if (x > 0 && x < width && leaves[x] === leaves[x - 1]) continue;
      const path = x < width ? part.shape.pathTo(leaves[x]) : [];
      let shared = 0;
      while (shared < open.length && open[shared].id === path[shared]) ++shared;
      for (const box of open.splice(shared)) {
        Object.assign(box, {width: x - box.left, range: [timeAt(box.left), timeAt(x)]});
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
