// The flame graph and the flame chart: which boxes they show, and what a click or a key does.
import {NONE, functions} from '../model/data.js';
import {duration, moment} from '../model/format.js';
import {memo} from '../model/memo.js';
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

/** @param {Selected['figures']} figures @param {Cost[]} costs */
export function costsText({comparison, format}, costs) {
  return comparison ? `${comparison.summary(costs)} ${comparison.verdict(costs)}`.trim() :
                      format.amountAndShare(costs[0].weight);
}

/** @param {number} id */
export function functionText(id) {
  const {name, module} = functions[id];
  return module ? `${name} in ${module}` : name;
}

/** @param {?Box|undefined} box */
function showStatus(box) {
  const {figures, chosen} = current;
  const name = box && box.id === NONE ? box.label : functionText(box ? box.id : chosen);
  let figure = '';
  if (box && box.frame) {
    const {stacks} = current.zoomed();
    const own = stacks.costsOf(box.frame, 'self');
    figure = costsText(figures, stacks.costsOf(box.frame, 'total'));
    if (figures.comparison && figures.comparison.trend(own) !== 0) {
      figure += `, self ${figures.comparison.difference(own)} ${figures.comparison.verdict(own)}`;
    }
    if (figures.comparison) figure += ':';
  } else if (box && box.range) {
    const [from, to] = box.range;
    const start = moment(Math.round(from / 1000) * 1000);
    figure = to - from > 1 ? `about ${duration(to - from)} from ${start}` : `at ${start}`;
  } else {
    figure = `${costsText(figures, figures.costsOf('total', chosen))} in all of`;
  }
  byId('status').textContent = `${figure} ${name}`;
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
const revealZoom = memo((/** @type {number} */ depth, /** @type {unknown[]} */ ..._inputs) => {
  flame.reveal(depth, true);
});
const revealMatches = memo((/** @type {?Uint8Array} */ matches) => {
  const box = matches && flame.widest(({id}) => matches[id] === 1);
  if (box) flame.reveal(box.row);
});

/** @param {Selected} selected */
export function drawFlame(selected) {
  const {state, figures, chosen, matches} = selected;
  let zoomDepth = 0;
  if (state.view === 'chart') {
    flame.show(
        (width) => currentChartBoxes(figures, state.measure, state.range || wholeRange, width));
  } else {
    const {stacks, frame, through} = selected.zoomed();
    flame.show((width) => currentFlameBoxes(figures, stacks, frame, through, width));
    zoomDepth = frame.depth;
  }
  if (state.view === 'chart') {
    byId('chart-axis').style.width = `${flame.scroller.clientWidth}px`;
    drawAxis(byId('chart-axis'), state.range || wholeRange);
  }
  flame.cursor = findCursor(chosen);
  flame.matches = matches;
  revealZoom(zoomDepth, state.view, state.inverted, state.zoom, state.leafZoom);
  revealMatches(matches);
  if (flame.cursor && chosen !== lastChosen && state.chosen === chosen)
    flame.reveal(flame.cursor.row);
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
  change({...chosenBy(box),
          ...(box.frame ? zoomTo(current.state, pathOf(box.frame)) :
                          box.range && box.id !== NONE && {range: box.range})});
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
