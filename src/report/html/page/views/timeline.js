// The timeline: a track for each thread, grouped by process. Without times, it lists the threads.
import {USER, WALL_TIME, runs} from '../model/data.js';
import {AmountFormat, countOf} from '../model/format.js';
import {changeWatch, memo} from '../model/memo.js';
import {hasTimeline, offersRange, statesIn} from '../model/offers.js';
import {activeThreads, threadKey} from '../model/threads.js';
import {allTracks} from '../model/track_list.js';
import {change, current} from '../state.js';
import {button, byId, element, refill, revealIn} from './dom.js';
import {BANDS, isDark, kindColour, legendItem, themed} from './palette.js';
import {drawAxis, drawRange, spanOf, startDrag} from './range.js';
import {LEFT_OUT, binsOf, highestBin, paintBins, paintGauge, paintShare} from './tracks.js';

const TRACKS_AT_A_TIME = 200;

/**
 * @typedef {import('../model/track_list.js').Track} Track
 * @typedef {Track & {row: HTMLElement, label: HTMLElement, sum: HTMLElement,
 *                    canvas: HTMLCanvasElement, isPainted: boolean}} ShownTrack
 */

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
  if (kind === 'gauge' || !current.offers.threads) return;
  const keys = [...new Set(threads.map((at) => threadKey(runs[side].threads[at])))];
  const others = current.state.threads.filter((key) => !keys.includes(key));
  const wasChosen = keys.every((key) => current.state.threads.includes(key));
  if (adds) change({threads: wasChosen ? others : [...others, ...keys]});
  else change({threads: wasChosen && others.length === 0 ? [] : keys});
}

/** @param {Track} track @returns {ShownTrack} */
function trackElements(track) {
  const {kind, name} = track;
  const id = String(track.id || '');
  const sum = element('span', {class: 'sum'});
  const parts = [element('span', {class: 'name'}, name), element('span', {class: 'id'}, id), sum];
  const choose = (/** @type {MouseEvent|KeyboardEvent} */ {ctrlKey, metaKey, shiftKey}) =>
      chooseTrack(track, ctrlKey || metaKey || shiftKey);
  const label = kind === 'gauge' ? element('span', {}, ...parts) :
                                   button({title: `${name} ${id}`, tabindex: -1}, choose, ...parts);
  label.onkeydown = (event) => {
    if (event.key !== 'Enter') return;
    event.preventDefault();
    choose(event);
  };
  const canvas = /** @type {HTMLCanvasElement} */ (element('canvas', {width: 1, height: 1}));
  const lane = element('div', {class: 'lane'}, ...(kind === 'process' ? [] : [canvas]));
  lane.onpointerdown = (event) => startDrag(event, () => choose(event));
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
  return binsOf(selected, selected.figures.parts[side], threads, spanOf(selected.state), width);
}

/** @param {State} state */
function isOfTime({measure}) {
  return runs[0].about.values[measure].id <= WALL_TIME;
}

const highestPixel = memo(
    /** @type {(measure: number, span: TimeRange, width: number) => number} */
    ((_measure, _span, width) => allTracks.filter(({kind}) => kind === 'thread').reduce(
         (most, track) => Math.max(most, highestBin(binsOfTrack(current, track, width))), 1)));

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
      const bins = binsOfTrack(current, track, width);
      const highest = isOfTime(state) ? 0 : highestPixel(state.measure, spanOf(state), width);
      paintBins(canvas, bins, highest);
    } else {
      const {ofThread} = figures.parts[side];
      const amount = threads.reduce((sum, at) => sum + ofThread[at], 0);
      paintShare(canvas, amount / ofThread.reduce((a, b) => a + b));
    }
    track.isPainted = true;
  }
}

/** @param {Selected} selected */
function drawStateLegend({state, figures: {measure}, matches}) {
  if (!offersRange(state.measure)) {
    const title = `Share of ${measure.title}`;
    return refill(byId('state-legend'), legendItem(title, kindColour('program')));
  }
  const bands = [...new Set(runs.flatMap((run) => statesIn(run, state.measure)))];
  if (state.state || matches || state.focus.length + state.ignore.length > 0) bands.push(LEFT_OUT);
  const titleOf = (/** @type {number} */ band) => band !== USER || isOfTime(state) ?
      BANDS[band].title : `${measure.title}, on a square-root scale`;
  refill(byId('state-legend'),
         ...bands.map((band) => legendItem(titleOf(band), themed(BANDS[band].colours))));
}

/** @param {Figures} figures */
function drawLabels({parts, format}) {
  for (const {side, threads, gauge, row, label, sum} of shownTracks) {
    if (gauge) {
      const peak = peakOf(gauge);
      sum.textContent = `peak ${new AmountFormat(gauge.unit, peak).amount(peak)}`;
      continue;
    }
    const {keptThreads, ofThread} = parts[side];
    const isKept = (/** @type {number} */ at) => !keptThreads || keptThreads[at] === 1;
    row.classList.toggle('left-out', !threads.some(isKept));
    label.setAttribute('aria-pressed', String(keptThreads !== null && threads.every(isKept)));
    const amount = threads.reduce((all, at) => all + ofThread[at], 0);
    sum.textContent = amount > 0 ? format.amount(amount) : '';
  }
}

// For a thread that was chosen elsewhere, as by one of its calls.
function revealChosenTrack() {
  const chosen = byId('tracks').querySelector('.thread [aria-pressed="true"]');
  if (chosen && !byId('tracks').matches(':hover, :focus-within')) revealIn(byId('tracks'), chosen);
}

const [labelsHaveChanged, threadsHaveChanged, paintHasChanged] =
    [changeWatch(), changeWatch(), changeWatch()];

/** @param {Selected} selected */
export function drawTimeline(selected) {
  const {state, figures, matchedSlots, offers} = selected;
  const hasGauges = hasTimeline && offers.threads && allTracks.some(({gauge}) => gauge);
  const hasTimes = offersRange(state.measure);
  const hasChoice = offers.threads && new Set(activeThreads.map(threadKey)).size > 1;
  byId('timeline').hidden = allTracks.length === 0 || (!hasTimes && !hasGauges && !hasChoice);
  if (byId('timeline').hidden) return;
  byId('timeline-title').textContent = hasTimes || hasGauges ? 'Timeline' : 'Threads';
  axisRow.hidden = !hasTimes && !hasGauges;
  drawRange(selected);
  drawStateLegend(selected);
  if (labelsHaveChanged(figures, shownTracks.length)) drawLabels(figures);
  if (!axisRow.hidden) drawAxis(axisLane, spanOf(state));
  if (threadsHaveChanged(state.threads)) revealChosenTrack();
  const painted = hasTimes ? figures.last.isKept : figures;
  const width = byId('tracks').clientWidth;
  if (paintHasChanged(state.measure, state.window, matchedSlots, painted, isDark(), width)) {
    for (const track of shownTracks) track.isPainted = false;
  }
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
