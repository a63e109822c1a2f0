// The selection: its menus, what it adds up to, the trail that undoes it, and its command.
import {commandFor} from '../model/command.js';
import {functions, page, runs} from '../model/data.js';
import {countOf, duration, isTime, moment, percent} from '../model/format.js';
import {hasTimeline, offersRange, statesOffered} from '../model/offers.js';
import {activeThreads, threadKey, threadTest, threadTitle} from '../model/threads.js';
import {change, current} from '../state.js';
import {button, byId, drawMenu, element, fieldById, refill} from './dom.js';

const FEW_SAMPLES = 50;

/** @type {Record<string, string>} */
const STATE_TITLES = {
  '': 'All states',
  'running': 'Running',
  'user': 'In user code',
  'kernel': 'In the kernel',
  'runnable': 'Waiting for a CPU',
  'waiting': 'Waiting',
};

/** @param {Selected} selected */
function amountText({figures, isFiltered}) {
  const {comparison, format, last, measure} = figures;
  if (comparison) {
    return [element('b', {}, page.hasAmounts ? comparison.headline() :
                                 'Time is not compared: that needs samples in both profiles')];
  }
  if (!page.hasAmounts) return ['Calls were counted, and nothing was sampled'];
  const {weight, variance} = last.whole;
  return [
    element('b', {}, format.amount(weight)),
    variance > 0 ? ` ±${format.amount(Math.sqrt(variance))}` : '',
    ` ${isTime(measure) || measure.unit === 'bytes' ? 'of ' : ''}${measure.title}`,
    isFiltered && last.unfiltered > 0 ? `, ${percent(weight / last.unfiltered)} of the profile` :
                                        '',
    isFiltered && last.sampled.samples > 0 ? `, ${countOf(last.sampled.samples, 'sample')}` : '',
  ];
}

/** @param {Selected} selected @returns {[string, string, Partial<State>][]} */
function threadSteps({state, threadFilter}) {
  if (!threadFilter) return [];
  const threads = activeThreads.filter(threadTest(threadFilter));
  const isProcess = threadFilter.processes.length === 1 && threads.length > 1;
  if (isProcess) return [['Process', `${threads[0].process} ${threads[0].pid}`, {threads: []}]];
  if (state.threads.length > 4) return [['Threads', String(threads.length), {threads: []}]];
  return state.threads.map((key) => {
    const same = threads.filter((thread) => threadKey(thread) === key);
    return ['Thread', same.length > 1 ? same[0].name : threadTitle(same[0]),
            {threads: state.threads.filter((each) => each !== key)}];
  });
}

/**
 * Each filter: what it is, what it names, and what undoes it.
 * @param {Selected} selected
 */
function trailSteps(selected) {
  const {state} = selected;
  const steps = threadSteps(selected);
  if (state.range) {
    const [from, to] = state.range;
    steps.push(['Range', `${moment(from)} to ${moment(to)} (${duration(to - from)})`,
                {range: null, window: null}]);
  }
  if (state.state) steps.push(['State', STATE_TITLES[state.state], {state: ''}]);
  const nameOf = (/** @type {number} */ id) => functions[id].name;
  /**
   * @type {<Item>(title: string, key: keyof State, items: Item[], name: (item: Item) => string) =>
   *     void}
   */
  const add = (title, key, items, name) => items.forEach(
      (item) => steps.push([title, name(item), {[key]: items.filter((each) => each !== item)}]));
  add('Focus', 'focus', state.focus,
      (ids) => ids.length > 1 ? countOf(ids.length, 'function') : nameOf(ids[0]));
  add('Ignore', 'ignore', state.ignore, nameOf);
  add('Hide', 'hide', state.hide, nameOf);
  add('Hide module', 'hideModules', state.hideModules, String);
  return steps;
}

/** @param {Selected} selected */
function drawTrail(selected) {
  const steps = trailSteps(selected);
  /** @param {Partial<State>} changes */
  const undo = (changes) => {
    change(changes);
    if (byId('trail').hidden) byId('copy').focus({preventScroll: true});
  };
  const buttons = steps.map(([title, name, changes]) => button(
      {'class': 'step', 'title': 'Undo', 'data-key': `${title} ${name}`}, () => undo(changes),
      `${title} `, element('b', {}, name)));
  if (steps.length > 1) {
    buttons.push(button({class: 'quiet'}, () => undo({
      threads: [], range: null, window: null, state: '', focus: [], ignore: [], hide: [],
      hideModules: [],
    }), 'Clear all'));
  }
  refill(byId('trail'), ...buttons);
  byId('trail').hidden = steps.length === 0;
  byId('hint').hidden = steps.length > 0 || !selected.offers.filters;
  byId('hint').textContent = offersRange(selected.state.measure) ?
      'To narrow it, drag across the timeline, choose a thread, or focus on a function.' :
      'To narrow it, focus on a function.';
}

/** @param {Selected} selected */
function caveatsOf({state, figures: {parts, last, measure, isEmpty}, isFiltered, offers}) {
  const picksStacks = state.focus.length + state.ignore.length > 0;
  const hasCalls = parts.some(({calls}) => calls.ofFunction.size > 0);
  const dropsGaps = isFiltered && last.whole.weight === last.sampled.weight;
  const gapShare = last.unsampled / Math.max(last.unfiltered, 1);
  const namesakes = [...state.focus.flat(), ...state.ignore, ...state.hide].find(
      (id) => functions[id].namesakes);
  const samples = Math.min(...parts.map(({sampled}) => sampled.samples));
  return [...new Set([
    offers.isEstimate && 'this measure has no stacks: callers share it by their numbers of ' +
        'calls, as in gprof, and the page cannot filter it; the command can',
    measure.isCounted && !offers.hasCallers &&
        'this measure has no stacks, so the graph shows only what was inlined into each function',
    page.severalRuns && 'figures are the means of several runs, which the page cannot filter; ' +
        'the command can',
    hasTimeline && offers.filters && measure.isLevel && !offersRange(state.measure) &&
        `${measure.name} is the state at one moment, so it has no ranges`,
    isFiltered && !isEmpty && samples > 0 && samples < FEW_SAMPLES &&
        `only ${countOf(samples, 'sample')}: shares are rough`,
    dropsGaps && gapShare > 0.1 && `no sample covers ${percent(gapShare)} of the profile, so ` +
        'the selection leaves that out wherever it was spent',
    state.range && runs.some(({about}) => about.isThinned) &&
        'the timeline is thinned, so the figures of a range are estimates',
    namesakes !== undefined &&
        `other functions answer to the name ${functions[namesakes].name} too, and go with it`,
    ...parts.map(({calls}) => calls.caveat()),
    picksStacks && hasCalls && `a function's calls are still those from all its callers`,
  ])].flatMap((text) => text || []);
}

/** @param {Selected} selected */
export function drawControls(selected) {
  const {state, offers} = selected;
  drawMenu(byId('measure'), page.measures.map((each, at) => [String(at), each.title]),
           String(state.measure));
  drawMenu(byId('state'),
           ['', ...statesOffered(state.measure)].map((each) => [each, STATE_TITLES[each]]),
           state.state);
  for (const name of /** @type {const} */ (['kernel', 'inlined'])) {
    byId(name).hidden = !offers[name];
    byId(name).setAttribute('aria-pressed', String(state[name]));
  }
  refill(byId('amount'), ...amountText(selected));
  drawTrail(selected);
  const caveats = caveatsOf(selected);
  refill(byId('caveats'), ...caveats.map((text) => element('li', {}, text)));
  byId('caveats').hidden = caveats.length === 0;
  const command = commandFor(selected);
  byId('command').textContent = command || 'No command gives this selection of these files.';
  byId('copy').textContent = 'Copy';
  byId('copy').hidden = !command;
}

async function copyCommand() {
  try {
    await navigator.clipboard.writeText(byId('command').textContent || '');
    byId('copy').textContent = 'Copied';
  } catch (error) {
    // Pages that come over plain HTTP have no clipboard.
    /** @type {Selection} */ (getSelection()).selectAllChildren(byId('command'));
    byId('copy').textContent = 'Press Ctrl-C';
  }
}

export function toggleKernel() {
  change({kernel: !current.state.kernel});
}

byId('measure').onchange = () => change({measure: Number(fieldById('measure').value)});
byId('state').onchange = () => change({state: fieldById('state').value});
byId('kernel').onclick = toggleKernel;
byId('inlined').onclick = () => change({inlined: !current.state.inlined});
byId('copy').onclick = copyCommand;
