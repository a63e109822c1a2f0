// The one state of the page. Views draw it and ask for changes; the address follows it.
import {fragmentOf, readFragment} from './address.js';
import {NONE, functions, isDiff, lastRun, page, wasWrittenWith} from './model/data.js';
import {offersByMeasure, offersRange, statesOffered, wholeRange} from './model/offers.js';
import {Selected} from './model/selected.js';
import {activeThreads, threadKey} from './model/threads.js';

/** @type {State} */
const FIRST_STATE = {
  measure: page.measures.findIndex(({name}) => name === page.measure),
  state: '',
  threads: [],
  range: null,
  focus: [],
  ignore: [],
  hide: [],
  hideModules: [],
  kernel: wasWrittenWith('--kernel'),
  inlined: page.showsInlined,
  search: '',
  view: 'flame',
  inverted: false,
  zoom: [],
  leafZoom: [],
  unfolded: [],
  folded: [],
  widths: 'both',
  window: null,
  list: page.hasAmounts || isDiff || !lastRun.hasCalls ? 'functions' : 'calls',
  sort: page.request.sort || '',
  reversed: false,
  chosen: NONE,
  line: NONE,
  theme: '',
};

/** @param {?TimeRange} range @returns {?TimeRange} */
function withinRecording(range) {
  if (!range || (range[0] >= wholeRange[0] && range[1] <= wholeRange[1])) return range;
  const [from, to] = [Math.max(range[0], wholeRange[0]), Math.min(range[1], wholeRange[1])];
  return from < to ? [from, to] : null;
}

/**
 * Drops what the profile or the measure does not allow, as an address may ask for anything.
 * @param {State} wanted
 * @returns {State}
 */
function allowed(wanted) {
  const measure = wanted.measure < 0 ? FIRST_STATE.measure : wanted.measure;
  /** @type {<Item>(list: Item[], test: (item: Item) => boolean) => Item[]} */
  const only = (list, test) => list.every(test) ? list : list.filter(test);
  const offers = offersByMeasure[measure];
  const hasTimes = offersRange(measure);
  const views = ['tree', ...(hasTimes ? ['chart'] : [])];
  return {
    ...wanted,
    measure,
    state: statesOffered(measure).includes(wanted.state) ? wanted.state : '',
    threads: only(wanted.threads, (key) =>
        offers.threads && activeThreads.some((thread) => threadKey(thread) === key)),
    range: hasTimes ? withinRecording(wanted.range) : null,
    window: withinRecording(wanted.window),
    focus: only(wanted.focus, (ids) => offers.filters && ids.length > 0),
    ignore: only(wanted.ignore, () => offers.filters),
    hide: only(wanted.hide, (id) => offers.hiding && !functions[id].isGap),
    hideModules: only(wanted.hideModules,
                      (name) => offers.hiding && functions.some(({module}) => module === name)),
    kernel: offers.kernel ? wanted.kernel : FIRST_STATE.kernel,
    inlined: offers.inlined ? wanted.inlined : FIRST_STATE.inlined && !offers.isEstimate,
    view: views.includes(wanted.view) ? wanted.view : 'flame',
    widths: isDiff && ['before', 'after'].includes(wanted.widths) ? wanted.widths : 'both',
    theme: ['light', 'dark'].includes(wanted.theme) ? wanted.theme : '',
  };
}

function stateInAddress() {
  return allowed({...FIRST_STATE, ...readFragment(location.hash.slice(1))});
}

/** The state, and what is worked out from it. */
export let current = new Selected(stateInAddress());

/** @type {((selected: Selected) => void)[]} */
const views = [];

/** @param {(selected: Selected) => void} draw */
export function addView(draw) {
  views.push(draw);
}

export function drawViews() {
  for (const draw of views) draw(current);
}

/** @param {'pushState'|'replaceState'} method */
function writeAddress(method) {
  const fragment = fragmentOf(current.state, FIRST_STATE);
  const isWritten = () => location.hash.slice(1) === fragment;
  if (isWritten()) return;
  try {
    history[method](null, '', `${location.href.split('#')[0]}#${fragment}`);
  } catch (error) {
    return;  // A preview in a sandbox has no address of its own.
  }
  // Browsers ignore addresses that come as fast as a held key makes them.
  if (!isWritten()) setTimeout(() => writeAddress('replaceState'), 1000);
}

/** @param {Partial<State>} changes @param {'pushState'|'replaceState'} method */
function applyChanges(changes, method) {
  current = new Selected(allowed({...current.state, ...changes}));
  writeAddress(method);
  drawViews();
}

/**
 * A step that Back undoes.
 * @param {Partial<State>} changes
 */
export function change(changes) {
  applyChanges(changes, 'pushState');
}

/**
 * One too small for the history, such as a letter or a row.
 * @param {Partial<State>} changes
 */
export function adjust(changes) {
  applyChanges(changes, 'replaceState');
}

window.addEventListener('popstate', () => {
  // What is equal stays the same object, so that it is not worked out again.
  const state = stateInAddress();
  const same = Object.entries(current.state).filter(([name, value]) =>
      JSON.stringify(value) === JSON.stringify(state[/** @type {keyof State} */ (name)]));
  current = new Selected({...state, ...Object.fromEntries(same)});
  drawViews();
});
