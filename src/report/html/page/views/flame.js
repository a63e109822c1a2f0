// The flame graph and the flame chart: which boxes they show, and what a click or a key does.
import {NONE, functions} from '../model/data.js';
import {duration, moment} from '../model/format.js';
import {changeWatch, memo} from '../model/memo.js';
import {wholeRange} from '../model/offers.js';
import {pathOf} from '../model/stacks.js';
import {adjust, change, current} from '../state.js';
import {openMenu} from './actions.js';
import {chartBoxes} from './chart_layout.js';
import {byId} from './dom.js';
import {FlameGraphCanvas} from './flame_canvas.js';
import {flameBoxes, zoomTo} from './flame_layout.js';
import {drawAxis} from './range.js';

const flame = new FlameGraphCanvas();
const currentFlameBoxes = memo(flameBoxes);
const currentChartBoxes = memo(chartBoxes);

/** @param {Figures} figures @param {Cost[]} costs */
function costsText({comparison, format}, costs) {
  return comparison ? `${comparison.summary(costs)} ${comparison.verdict(costs)}`.trim() :
                      format.amountAndShare(costs[0].weight);
}

/** @param {number} id */
function functionText(id) {
  const {name, module} = functions[id];
  return module ? `${name} in ${module}` : name;
}

/** @param {Selected} selected @param {Frame} frame */
function frameText(selected, frame) {
  const {figures} = selected;
  const {comparison} = figures;
  const {stacks} = selected.zoomed();
  const text = costsText(figures, stacks.costsOf(frame, 'total'));
  if (!comparison) return text;
  const self = stacks.costsOf(frame, 'self');
  if (comparison.trend(self) === 0) return `${text}:`;
  return `${text}, self ${comparison.difference(self)} ${comparison.verdict(self)}:`;
}

/** @param {TimeRange} range */
function spanText([from, to]) {
  const start = moment(Math.round(from / 1000) * 1000);
  return to - from > 1 ? `about ${duration(to - from)} from ${start}` : `at ${start}`;
}

/**
 * The figures of a box or, without one, of the chosen function.
 * @param {?Box} box
 */
export function showStatus(box) {
  const {figures, chosen} = current;
  if (!box) {
    const total = costsText(figures, figures.costsOf('total', chosen));
    byId('status').textContent = `${functionText(chosen)}, over all its stacks: ${total}`;
    return;
  }
  const figure = box.frame ? frameText(current, box.frame) : box.range && spanText(box.range);
  byId('status').textContent = `${figure} ${box.id === NONE ? box.label : functionText(box.id)}`;
}

/**
 * The box that is most like the cursor's, if that is still on the chosen function.
 * @param {number} chosen
 */
function findCursor(chosen) {
  const old = flame.cursor;
  const id = old && old.id === NONE && chosen === lastChosen ? NONE : chosen;
  const path = old && old.frame && String(pathOf(old.frame));
  const same = old && old.id === id && (flame.rows[old.row] || []).find((box) =>
      box === old || (box.id === id && box.frame && String(pathOf(box.frame)) === path));
  return same || flame.widest((box) => box.id === chosen);
}

let lastChosen = NONE;
const [zoomHasChanged, matchesHaveChanged] = [changeWatch(), changeWatch()];

/** @param {Selected} selected */
export function drawFlame(selected) {
  const {state, figures, chosen, matches} = selected;
  let zoomDepth = 0;
  if (state.view === 'chart') {
    const range = state.range || wholeRange;
    flame.show((width) => currentChartBoxes(figures, state.measure, range, width));
    byId('chart-axis').style.width = `${flame.scroller.clientWidth}px`;
    drawAxis(byId('chart-axis'), range);
  } else {
    const {stacks, frame, through} = selected.zoomed();
    flame.show((width) => currentFlameBoxes(figures, stacks, frame, through, width));
    zoomDepth = frame.depth;
  }
  flame.cursor = findCursor(chosen);
  flame.matches = matches;
  if (zoomHasChanged(zoomDepth, state.view, state.inverted, state.zoom, state.leafZoom)) {
    flame.reveal(zoomDepth, true);
  }
  const match = matchesHaveChanged(matches) && matches && flame.widest(({id}) => matches[id] === 1);
  const wasJustChosen = chosen !== lastChosen && state.chosen === chosen;
  const wanted = (wasJustChosen && flame.cursor) || match;
  if (wanted) flame.reveal(wanted.row);
  lastChosen = chosen;
  flame.paint();
  showStatus(flame.cursor);
}

/** @param {Box} box */
function chosenBy(box) {
  flame.cursor = box;
  return box.id === NONE ? {} : {chosen: box.id, line: NONE};
}

/** @param {Box} box */
function zoomToBox(box) {
  if (box.frame) change({...chosenBy(box), ...zoomTo(current.state, pathOf(box.frame))});
  else if (box.id !== NONE) change({...chosenBy(box), range: box.range});
}

/** @param {KeyboardEvent} event */
function handleFlameKey(event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const {cursor, rows} = flame;
  if (event.key.startsWith('Arrow')) {
    const next = cursor ? flame.neighbour(cursor, event.key) : rows[0][0];
    if (next) flame.reveal(next.row);
    if (next) adjust(chosenBy(next));
  } else if (event.key === 'Home') {
    flame.reveal(0);
    adjust(chosenBy(rows[0][0]));
  } else if (event.key === 'Enter' && cursor) {
    zoomToBox(cursor);
  } else if (event.key === 'Backspace' && current.state.view === 'flame') {
    change(zoomTo(current.state, pathOf(current.zoomed().frame).slice(0, -1)));
  } else {
    return;
  }
  event.preventDefault();
}

flame.scroller.onkeydown = handleFlameKey;
flame.canvas.addEventListener(
    'mousemove', (event) => showStatus(flame.boxAt(event) || flame.cursor));
flame.canvas.onmouseleave = () => showStatus(flame.cursor);
flame.canvas.addEventListener('click', (event) => {
  const box = flame.boxAt(event);
  // In the chart a zoom changes the range, and so every figure: that takes a double click.
  if (box && box.frame) zoomToBox(box);
  else if (box) adjust(chosenBy(box));
});
flame.canvas.addEventListener('dblclick', (event) => {
  const box = flame.boxAt(event);
  if (box && !box.frame) zoomToBox(box);
});
flame.canvas.addEventListener('contextmenu', (event) => {
  const box = flame.boxAt(event);
  if (box) openMenu(event, box.id);
});
