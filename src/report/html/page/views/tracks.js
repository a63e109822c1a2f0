// Paints one track of the timeline: a thread's states, or a level such as the heap's size.
import {CPU_TIME, KERNEL, RUNNABLE, USER, WAITING, WALL_TIME, countsTowards,
        firstWhere} from '../model/data.js';
import {contextOf} from './dom.js';
import {BANDS, kindColour, themed} from './palette.js';

export const LEFT_OUT = 4;
const FROM_THE_BOTTOM = [USER, KERNEL, RUNNABLE, WAITING, LEFT_OUT];

/**
 * The amount in each band of each pixel. What the filters or the search leave out has its own.
 * @param {Selected} selected
 * @param {RunPart} part
 * @param {number[]} threads
 * @param {TimeRange} span
 * @param {number} width
 */
export function binsOf({state, matchedSlots}, {run, shape, isKept}, threads, [from, to], width) {
  const {events: {time, amount, measure, row}, rows} = run;
  const shown = run.about.values[state.measure].id;
  const bins = new Float64Array(width * BANDS.length);
  const scale = width / (to - from);
  /** @param {number} event */
  const add = (event) => {
    // CPU time was used before its sample. Other measures take no time.
    const length = measure[event] <= WALL_TIME ? amount[event] * scale : 0;
    const left = (time[event] - from) * scale - (measure[event] === CPU_TIME ? length : 0);
    if (left >= width || left + length < 0) return;
    const isIn = isKept[row[event]] &&
        (!matchedSlots || matchedSlots[shape.slotOf[rows.leaf[row[event]]]]);
    const band = isIn ? rows.state[row[event]] : LEFT_OUT;
    if (length === 0) bins[Math.floor(left) * BANDS.length + band] += amount[event];
    const right = Math.min(left + length, width);
    for (let x = Math.max(Math.floor(left), 0); length > 0 && x < right; ++x) {
      bins[x * BANDS.length + band] += Math.min(right, x + 1) - Math.max(left, x);
    }
  };
  for (const thread of threads) {
    const last = run.firstEventOf(thread + 1);
    for (let event = run.firstEventOf(thread); event < last; ++event) {
      if (countsTowards(measure[event], shown)) add(event);
    }
  }
  return bins;
}

/** @param {Float64Array} bins @param {number} x */
function binHeight(bins, x) {
  return FROM_THE_BOTTOM.reduce((sum, band) => sum + bins[x * BANDS.length + band], 0);
}

/** @param {Float64Array} bins */
export function highestBin(bins) {
  let highest = 0;
  for (let x = 0; x < bins.length / BANDS.length; ++x) {
    highest = Math.max(highest, binHeight(bins, x));
  }
  return highest;
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Float64Array} bins
 * @param {number} highest Zero for time, which fills a pixel by itself. Other measures come in
 *     bursts, which on a linear scale would flatten the rest.
 */
export function paintBins(canvas, bins, highest) {
  const [width, height] = [bins.length / BANDS.length, canvas.clientHeight];
  const context = contextOf(canvas, width, height);
  const floors = new Float64Array(width).fill(height);
  const scales = floors.map((_, x) => height /
      (highest > 0 ? Math.sqrt(highest * binHeight(bins, x)) : Math.max(1, binHeight(bins, x))));
  const least = highest > 0 ? 3 : 1;  // Pixels, so that nothing is too small to see.
  for (const band of FROM_THE_BOTTOM) {
    context.fillStyle = themed(BANDS[band].colours);
    for (let x = 0; x < width; ++x) {
      const amount = bins[x * BANDS.length + band];
      if (amount === 0) continue;
      const size = Math.max(amount * scales[x], floors[x] < height ? 0 : least);
      floors[x] -= size;
      context.fillRect(x, floors[x], 1, size);
    }
  }
}

/**
 * For a measure without times.
 * @param {HTMLCanvasElement} canvas
 * @param {number} fraction
 */
export function paintShare(canvas, fraction) {
  const context = contextOf(canvas, canvas.clientWidth, canvas.clientHeight);
  context.fillStyle = kindColour('program');
  context.fillRect(0, 0, fraction * canvas.clientWidth, canvas.clientHeight);
}

/**
 * Each pixel has the highest level of its time.
 * @param {HTMLCanvasElement} canvas
 * @param {Run['gauges'][0]} gauge
 * @param {TimeRange} span
 * @param {number} peak
 */
export function paintGauge(canvas, {time, value}, [from, to], peak) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const context = contextOf(canvas, width, height);
  const [area, edge] = [kindColour('library'), themed(['#1f7a63', '#6fd0b5'])];
  let next = firstWhere(time.length, (point) => time[point] > from);
  for (let x = 0; x < width; ++x) {
    let level = next > 0 ? value[next - 1] : 0;
    for (; next < time.length && time[next] <= from + (x + 1) * (to - from) / width; ++next) {
      level = Math.max(level, value[next]);
    }
    if (level <= 0) continue;
    const top = (height - 1) * (1 - level / peak);
    context.fillStyle = area;
    context.fillRect(x, top, 1, height - top);
    context.fillStyle = edge;
    context.fillRect(x, top, 1, 1);
  }
}
