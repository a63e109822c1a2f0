// The timeline's axis, and the ways to select a range on it.
import {moment, parseMoment} from '../model/format.js';
import {offersRange, wholeRange} from '../model/offers.js';
import {change, current} from '../state.js';
import {byId, element, fieldById, refill} from './dom.js';

const PIXELS_PER_TICK = 90;
const LEAST_DRAG = 4;
const trackBox = byId('tracks');
const rangeFields = [fieldById('from'), fieldById('to')];

/**
 * What the timeline spans.
 * @param {State} state
 */
export function spanOf(state) {
  return state.window || wholeRange;
}

/**
 * A range with some room on either side.
 * @param {TimeRange} range
 * @returns {TimeRange}
 */
export function windowAround([from, to]) {
  const margin = Math.ceil((to - from) / 4);
  return [from - margin, to + margin];
}

/** @param {HTMLElement} lane @param {TimeRange} span */
export function drawAxis(lane, [from, to]) {
  const width = lane.clientWidth;
  const digits = moment(to).length > 7 && to - from < to / 50 ? 1.25 : 1;
  const rough = Math.max((to - from) * digits * Math.min(PIXELS_PER_TICK / width, 1 / 4), 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => power * factor >= rough) || 10);
  const ticks = [];
  for (let time = Math.ceil(from / step) * step; time < to; time += step) {
    const [left, label] = [width * (time - from) / (to - from), moment(time)];
    if (left + 7 * label.length + 4 > width) break;
    ticks.push(element('span', {class: 'tick'}, label));
    ticks[ticks.length - 1].style.left = `${left}px`;
  }
  refill(lane, ...ticks);
}

/** @param {?TimeRange} range */
function showRange(range) {
  const [from, to] = spanOf(current.state);
  trackBox.classList.toggle('has-range', range !== null);
  rangeFields.forEach((field, side) => {
    field.value = range ? moment(range[side]) : '';
    field.placeholder = moment(side === 0 ? wholeRange[0] : Math.round(wholeRange[1] / 1e6) * 1e6);
    field.setCustomValidity('');
    const fraction = range ? (range[side] - from) / (to - from) : 0;
    trackBox.style.setProperty(
        `--${field.id}`, `${100 * Math.max(-0.1, Math.min(fraction, 1.1))}%`);
  });
}

/** @param {Selected} selected */
export function drawRange({state}) {
  const hasTimes = offersRange(state.measure);
  trackBox.classList.toggle('has-times', hasTimes);
  byId('range-fields').hidden = !hasTimes;
  byId('magnify').hidden = !hasTimes;
  fieldById('magnify').disabled = !state.range;
  byId('whole-run').hidden = !state.window;
  showRange(state.range);
}

export function toggleMagnified() {
  const {range, window: shown} = current.state;
  change({window: range && !shown ? windowAround(range) : null});
}

function readRangeFields() {
  const [from, to] =
      rangeFields.map(({value}, side) => value.trim() ? parseMoment(value) : wholeRange[side]);
  if (from < to && from < wholeRange[1] && to > wholeRange[0]) {
    change({range: rangeFields.some(({value}) => value.trim()) ? [from, to] : null});
    return;
  }
  const field = rangeFields[Number.isNaN(from) || from >= wholeRange[1] ? 0 : 1];
  field.setCustomValidity(
      `Give times such as 1.5 or 200ms, in order, up to ${moment(wholeRange[1])}`);
  field.reportValidity();
}

/**
 * A click that is no drag calls `click`.
 * @param {PointerEvent} down
 * @param {() => void} click
 */
export function startDrag(down, click) {
  const lane = /** @type {HTMLElement} */ (down.currentTarget);
  if (down.button !== 0) return;
  const {left, width} = lane.getBoundingClientRect();
  const [from, to] = spanOf(current.state);
  // No more digits than a pixel can tell.
  const unit = 10 ** Math.max(Math.floor(Math.log10((to - from) / width)), 0);
  const timeAt = (/** @type {number} */ x) => Math.max(
      from, Math.min(Math.round((from + (to - from) * (x - left) / width) / unit) * unit, to));
  /** @type {(event: PointerEvent) => ?TimeRange} */
  const rangeTo = ({clientX}) => {
    const [start, end] = [timeAt(down.clientX), timeAt(clientX)].sort((a, b) => a - b);
    const isDrag = Math.abs(clientX - down.clientX) >= LEAST_DRAG && start < end;
    return isDrag && offersRange(current.state.measure) ? [start, end] : null;
  };
  lane.setPointerCapture(down.pointerId);
  lane.onpointermove = (event) => showRange(rangeTo(event) || current.state.range);
  lane.onpointerup = lane.onpointercancel = (event) => {
    lane.onpointermove = lane.onpointerup = lane.onpointercancel = null;
    const range = rangeTo(event);
    if (event.type === 'pointercancel') showRange(current.state.range);
    else if (range) change({range});
    else click();
  };
}

for (const field of rangeFields) field.onchange = readRangeFields;
byId('magnify').onclick = () =>
    change({window: current.state.range && windowAround(current.state.range)});
byId('whole-run').onclick = () => {
  change({window: null});
  rangeFields[0].focus({preventScroll: true});
};
