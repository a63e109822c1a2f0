// The section that shows stacks: its tabs, switches and legend.
import {NONE, functions, isDiff, page} from '../model/data.js';
import {count} from '../model/format.js';
import {changeWatch} from '../model/memo.js';
import {offersRange} from '../model/offers.js';
import {change, current} from '../state.js';
import {drawTree} from './call_tree.js';
import {MOST_CHARTED_THREADS, threadsToChart} from './chart_layout.js';
import {byId, drawTabs, element, fieldById, refill} from './dom.js';
import {drawFlame, showStatus} from './flame.js';
import {KINDS, TRENDS, isDark, kindColour, legendItem, themed} from './palette.js';

/** @param {Figures} figures @param {string} view */
function graphLegend(figures, view) {
  if (view === 'tree') return [];
  const isSampled = (/** @type {number} */ id) => figures.parts.some(({total}) => total.weight[id]);
  const present = new Set(figures.listed.filter(isSampled).map((id) => functions[id].kind));
  const kinds = /** @type {Kind[]} */ (Object.keys(KINDS)).filter((kind) => present.has(kind));
  if (isDiff && view === 'flame') {
    const lined = kinds.filter((kind) => KINDS[kind].dashes);
    return [...TRENDS.map(({title, colours}) => legendItem(title, themed(colours))),
            ...lined.map((kind) => legendItem(KINDS[kind].title, 'none', kind))];
  }
  const items = kinds.map((kind) => legendItem(KINDS[kind].title, kindColour(kind), kind));
  const threads = view === 'chart' ? threadsToChart(figures).length : 0;
  if (threads <= MOST_CHARTED_THREADS) return items;
  const warning = `The ${MOST_CHARTED_THREADS} heaviest of ${count(threads)} threads; ` +
      'choose others in the timeline';
  return [element('li', {class: 'warning'}, warning), ...items];
}

const legendHasChanged = changeWatch();

/** @param {Selected} selected */
export function drawGraph(selected) {
  const {state, figures, chosen} = selected;
  const {view} = state;
  byId('graph').hidden = !page.hasAmounts;
  if (!page.hasAmounts) return;
  drawTabs(byId('graph-tabs'), [
    ['flame', 'Flame graph'],
    ...(offersRange(state.measure) ? [['chart', 'Flame chart']] : []),
    ['tree', 'Call tree'],
  ], view, (key) => change({view: key}));
  byId('invert').hidden = view === 'chart';
  byId('invert').setAttribute('aria-pressed', String(state.inverted));
  byId('widths').hidden = !isDiff || view === 'chart';
  fieldById('widths').value = state.widths;
  byId('reset').hidden = view !== 'flame';
  fieldById('reset').disabled = state.zoom.length + state.leafZoom.length === 0;
  if (legendHasChanged(figures, view, isDark())) {
    refill(byId('kind-legend'), ...graphLegend(figures, view));
  }

  const isEmpty = figures.isEmpty || (view !== 'chart' && selected.stacks().root.weight === 0);
  byId('graph-message').hidden = !isEmpty;
  byId('graph-message').textContent =
      selected.isFiltered ? 'No sample is in this selection.' : 'Nothing was sampled.';
  byId('graph-footer').hidden = isEmpty || chosen === NONE;
  byId('flame').hidden = isEmpty || view === 'tree';
  byId('chart-axis').hidden = isEmpty || view !== 'chart';
  byId('tree').hidden = isEmpty || view !== 'tree';
  if (isEmpty || chosen === NONE) return;
  if (view !== 'tree') return drawFlame(selected);
  drawTree(selected);
  showStatus(null);
}

export function toggleInverted() {
  if (current.state.view !== 'chart') change({inverted: !current.state.inverted});
}

export function resetZoom() {
  change({zoom: [], leafZoom: []});
}

byId('invert').onclick = toggleInverted;
byId('widths').onchange = () => change({widths: fieldById('widths').value});
byId('reset').onclick = () => {
  resetZoom();
  byId('flame').focus({preventScroll: true});
};
