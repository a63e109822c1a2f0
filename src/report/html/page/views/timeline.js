// The timeline: a track for each thread, grouped by process. Without times, it lists the threads.
import {KERNEL, RUNNABLE, USER, WAITING, WALL_TIME, isDiff, runs} from '../model/data.js';
import {AmountFormat, countOf, measureTitle} from '../model/format.js';
import {memo} from '../model/memo.js';
import {hasTimeline, isWallTime, offers, offersRange} from '../model/offers.js';
import {activeThreads, threadKey, threadTitle} from '../model/threads.js';
import {change, current} from '../state.js';
import {button, byId, element, refill, revealIn} from './dom.js';
import {SIDE_NAMES} from './header.js';
import {BANDS, isDark, legendItem, themed} from './palette.js';
import {drawAxis, drawRange, spanOf, startDrag} from './range.js';
import {LEFT_OUT, binsOf, highestBin, paintBins, paintGauge, paintShare} from './tracks.js';

const TRACKS_AT_A_TIME = 200;

/**
 * @typedef {object} Track
 * @property {'process'|'thread'|'gauge'} kind
 * @property {number} side Its run.
 * @property {number[]} threads
 * @property {string} name
 * @property {string} id
 * @property {Run['gauges'][0]} [gauge]
 *
 * @typedef {Track & {row: HTMLElement, label: HTMLElement, sum: HTMLElement,
 *                    canvas: HTMLCanvasElement, isPainted: boolean}} ShownTrack
 */

/** @param {Run} run @param {number} side @returns {Track[]} */
function tracksOf(run, side) {
  /** @type {Map<string, number[]>} */
  const processes = new Map();
  const order = [...run.threads.keys()].filter((at) => run.isActive[at]).sort((a, b) =>
      run.threads[a].pid - run.threads[b].pid || run.threads[a].tid - run.threads[b].tid);
  for (const at of order) {
    const key = [run.threads[at].pid, ...run.threads[at].labels].join(' ');
    (processes.get(key) || processes.set(key, []).get(key) || []).push(at);
  }
  return [...processes.values()].flatMap((threads) => {
    const {pid, process, labels} = run.threads[threads[0]];
    const gauges = run.gauges.filter((gauge) => gauge.pid === pid && gauge.time.length > 0 &&
        run.about.labelSets[gauge.labelSet].every((label) => labels.includes(label)));
    const name = [isDiff && `${SIDE_NAMES[side]}:`, process || 'process', ...labels];
    /** @type {Track[]} */
    const tracks = [
      {kind: 'process', side, threads, name: name.filter(Boolean).join(' '), id: String(pid || '')},
    ];
    for (const gauge of gauges) {
      tracks.push({kind: 'gauge', side, threads, name: gauge.name, id: '', gauge});
    }
    for (const at of threads) {
      const thread = run.threads[at];
      tracks.push({kind: 'thread', side, threads: [at], name: thread.name || 'thread',
                   id: String(thread.tid || '')});
    }
    // A lone thread needs no heading.
    return tracks.slice(activeThreads.length === 1 ? 1 : 0);
  });
}

const allTracks = runs.flatMap(tracksOf);
/** @type {ShownTrack[]} */
const shownTracks = [];
const axisLane = element('div', {class: 'lane'});
const axisRow = element('div', {class: 'track axis'}, element('span', {}), axisLane);
const moreTracks = button({class: 'show-more'}, () => {
  const first = shownTracks.length;
  addTracks();
  drawTimeline(current);
  shownTracks[first].label.focus();
});

/** @param {Track} track @param {boolean} adds To the selection, or takes it out again. */
function chooseTrack({side, threads, kind}, adds) {
  if (kind === 'gauge' || !offers.filters) return;
  const keys = [...new Set(threads.map((at) => threadKey(runs[side].threads[at])))];
  const others = current.state.threads.filter((key) => !keys.includes(key));
  const wasChosen = keys.every((key) => current.state.threads.includes(key));
  if (adds) change({threads: wasChosen ? others : [...others, ...keys]});
  else change({threads: wasChosen && others.length === 0 ? [] : keys});
}

/** @param {MouseEvent|KeyboardEvent} event */
function addsToSelection({ctrlKey, metaKey, shiftKey}) {
  return ctrlKey || metaKey || shiftKey;
}

/** @param {Track} track @returns {ShownTrack} */
function trackElements(track) {
  const {kind, name, id, side, threads} = track;
  const sum = element('span', {class: 'sum'});
  const parts = [element('span', {class: 'name'}, name), element('span', {class: 'id'}, id), sum];
  const title = kind === 'thread' ? threadTitle(runs[side].threads[threads[0]]) : `${name} ${id}`;
  const label = kind === 'gauge' ?
      element('span', {}, ...parts) :
      button(
          {title, tabindex: -1}, (event) => chooseTrack(track, addsToSelection(event)), ...parts);
  label.onkeydown = (event) => {
    if (event.key !== 'Enter') return;
    event.preventDefault();
    chooseTrack(track, addsToSelection(event));
  };
  const canvas = /** @type {HTMLCanvasElement} */ (element('canvas', {width: 1, height: 1}));
  const lane = element('div', {class: 'lane'}, ...(kind === 'process' ? [] : [canvas]));
  lane.onpointerdown = (event) =>
      startDrag(event, () => chooseTrack(track, addsToSelection(event)));
  const row = element('div', {class: `track ${kind}`}, label, lane);
  return {...track, row, label, sum, canvas, isPainted: false};
}

function addTracks() {
  const added = allTracks.slice(shownTracks.length, shownTracks.length + TRACKS_AT_A_TIME)
                    .map(trackElements);
  shownTracks.push(...added);
  moreTracks.before(...added.map(({row}) => row));
  moreTracks.hidden = shownTracks.length === allTracks.length;
  moreTracks.textContent = `Show ${countOf(allTracks.length - shownTracks.length, 'more track')}`;
}

/** @param {Run['gauges'][0]} gauge */
function peakOf({value}) {
  return value.reduce((a, b) => Math.max(a, b), 0);
}

/** @param {Selected} selected @param {Track} track @param {number} width */
function binsOfTrack(selected, {side, threads}, width) {
  return binsOf(selected, selected.figures.parts[side], threads[0], spanOf(selected.state), width);
}

// Time fills a pixel by itself. Other measures are drawn to the scale of the highest pixel of all.
const fullPixel = memo(
    /** @type {(measure: number, span: TimeRange, width: number) => number} */
    ((measure, span, width) => runs[0].about.values[measure].id <= WALL_TIME ? 1 :
         allTracks.filter(({kind}) => kind === 'thread').reduce(
             (most, track) => Math.max(most, highestBin(binsOfTrack(current, track, width))), 0)));

/** Only those in view: there may be thousands. */
function paintTracks() {
  const {state, figures} = current;
  const box = byId('tracks');
  const inView = shownTracks.filter(({row, isPainted, kind}) => !isPainted && kind !== 'process' &&
      row.offsetTop + row.offsetHeight > box.scrollTop &&
      row.offsetTop < box.scrollTop + box.clientHeight);
  for (const track of inView) {
    const {canvas, gauge, side, threads} = track;
    const width = canvas.clientWidth;
    if (gauge) {
      paintGauge(canvas, gauge, spanOf(state), peakOf(gauge));
    } else if (offersRange(state.measure)) {
      paintBins(canvas, binsOfTrack(current, track, width),
                fullPixel(state.measure, spanOf(state), width));
    } else {
      const {ofThread} = figures.parts[side];
      paintShare(canvas, ofThread[threads[0]] / ofThread.reduce((a, b) => Math.max(a, b), 1));
    }
    track.isPainted = true;
  }
}

/** @param {Selected} selected */
function drawStateLegend({state, figures: {measure}, matches}) {
  const isOfTime = runs[0].about.values[state.measure].id <= WALL_TIME;
  const bands = [USER, KERNEL, ...(isWallTime(state.measure) ? [RUNNABLE, WAITING] : [])].filter(
      (band) => runs.some(({hasState}) => hasState[band]));
  if (state.state || matches || state.focus.length + state.ignore.length > 0) bands.push(LEFT_OUT);
  refill(
      byId('state-legend'),
      ...(!offersRange(state.measure) ?
              [] :
              bands.map(
                  (band) => legendItem(
                      band === USER && !isOfTime ? measureTitle(measure) : BANDS[band].title,
                      themed(BANDS[band].colours)))));
}

const drawLabels = memo(
    /** @type {(figures: Selected['figures'], tracks: number) => void} */
    (({parts, format}) => {
      for (const {side, threads, gauge, row, label, sum} of shownTracks) {
        const {keptThreads, ofThread} = parts[side];
        const isKept = (/** @type {number} */ at) => !keptThreads || keptThreads[at] === 1;
        row.classList.toggle('left-out', !threads.some(isKept));
        if (gauge) {
          const peak = peakOf(gauge);
          sum.textContent = `peak ${new AmountFormat(gauge.unit, peak).amount(peak)}`;
          continue;
        }
        label.setAttribute('aria-pressed', String(keptThreads !== null && threads.every(isKept)));
        const amount = threads.reduce((all, at) => all + ofThread[at], 0);
        sum.textContent = amount > 0 ? format.amount(amount) : '';
      }
    }));

const forgetPaint = memo((/** @type {unknown[]} */ ..._inputs) => {
  for (const track of shownTracks) track.isPainted = false;
});

const revealChosenTrack = memo((/** @type {string[]} */ _threads) => {
  const chosen = byId('tracks').querySelector('.thread [aria-pressed="true"]');
  if (chosen && !byId('tracks').matches(':hover, :focus-within')) revealIn(byId('tracks'), chosen);
});

/** @param {Selected} selected */
export function drawTimeline(selected) {
  const {state, figures, matchedSlots} = selected;
  const hasGauges = hasTimeline && allTracks.some(({gauge}) => gauge);
  const hasTimes = offersRange(state.measure);
  const hasChoice = offers.filters && new Set(activeThreads.map(threadKey)).size > 1;
  byId('timeline').hidden = allTracks.length === 0 || (!hasTimes && !hasGauges && !hasChoice);
  if (byId('timeline').hidden) return;
  byId('timeline-title').textContent = hasTimes || hasGauges ? 'Timeline' : 'Threads';
  axisRow.hidden = !hasTimes && !hasGauges;
  drawRange(selected);
  drawStateLegend(selected);
  drawLabels(figures, shownTracks.length);
  if (!axisRow.hidden) drawAxis(axisLane, spanOf(state));
  revealChosenTrack(state.threads);
  forgetPaint(state.measure, state.window, matchedSlots, isDark(), byId('tracks').clientWidth,
              hasTimes ? figures.last.isKept : figures);
  paintTracks();
}

byId('tracks').append(axisRow, moreTracks);
addTracks();
axisLane.addEventListener('pointerdown', (event) => startDrag(event, () => change({range: null})));
byId('tracks').onscroll = paintTracks;

// Tab enters and leaves the tracks in one step, and the arrows move within them.
const trackButtons = () => shownTracks.filter(({gauge}) => !gauge).map(({label}) => label);
for (const first of trackButtons().slice(0, 1)) first.tabIndex = 0;
byId('tracks').addEventListener('keydown', (event) => {
  const labels = trackButtons();
  const at = labels.indexOf(/** @type {HTMLElement} */ (event.target));
  const next = labels[at + ({ArrowDown: 1, ArrowUp: -1}[event.key] || NaN)];
  if (at < 0 || !next) return;
  event.preventDefault();
  for (const label of labels) label.tabIndex = label === next ? 0 : -1;
  next.focus();
});
