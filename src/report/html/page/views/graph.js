// The section that shows stacks: its tabs, switches and legend.
import {NONE, functions, isDiff, page} from '../model/data.js';
import {count} from '../model/format.js';
import {memo} from '../model/memo.js';
import {offersRange} from '../model/offers.js';
import {change, current} from '../state.js';
import {drawTree} from './call_tree.js';
import {MOST_CHARTED_THREADS, threadsToChart} from './chart_layout.js';
import {byId, drawTabs, element, fieldById, refill} from './dom.js';
import {costsText, drawFlame, functionText} from './flame.js';
import {KINDS, TRENDS, isDark, kindColour, legendItem, themed} from './palette.js';

const drawKindLegend = memo(
    /** @type {(figures: Selected['figures'], view: string, isDark: boolean) => void} */
    ((figures, view) => {
      const kinds = new Set(figures.listed.filter((id) => figures.parts.some(
          ({total}) => total.weight[id] > 0)).map((id) => functions[id].kind));
      const showsTrends = isDiff && view === 'flame';
      const items = /** @type {Kind[]} */ (Object.keys(KINDS))
                        .filter((kind) => kinds.has(kind) && (!showsTrends || KINDS[kind].dashes))
                        .map(
                            (kind) => legendItem(
                                KINDS[kind].title, showsTrends ? 'none' : kindColour(kind), kind));
      if (showsTrends)
        items.unshift(...TRENDS.map(({title, colours}) => legendItem(title, themed(colours))));
      const threads = view === 'chart' ? threadsToChart(figures).length : 0;
      if (threads > MOST_CHARTED_THREADS) {
        items.unshift(element('li', {class: 'warning'}, `The ${MOST_CHARTED_THREADS} heaviest of ` +
            `${count(threads)} threads; choose others in the timeline`));
      }
      refill(byId('kind-legend'), ...(view === 'tree' ? [] : items));
    }));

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
  drawKindLegend(figures, view, isDark());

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
  byId('status').textContent =
      `${costsText(figures, figures.costsOf('total', chosen))} in all of ${functionText(chosen)}`;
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
