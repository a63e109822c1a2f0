// What this profile lets a reader choose. Only what the command line can repeat is offered.
import {KERNEL, RUNNABLE, USER, WAITING, WALL_TIME, lastRun, page, runs, tree,
        userPartOf, wasWrittenWith} from './data.js';
import {wholeValues} from './rows.js';

const framesWereChosen = wasWrittenWith('--hide', '--show', '--top');
const hasKernelSwitch = !framesWereChosen && !wasWrittenWith('--focus', '--ignore', '--module') &&
    tree.leaves.some((leaf) => userPartOf(leaf) !== leaf);

/** By measure. */
export const offersByMeasure = page.measures.map(({isCounted}, measure) => {
  const values = runs.map((run) => run.about.values[measure]);
  // Estimates and the noise between runs were worked out for the whole, and cannot be again.
  const isEstimate = values.some(({estimate}) => estimate);
  const hasStacks = values.every((each) => each.hasStacks);
  const filters = !isEstimate && !page.severalRuns;
  return {
    isEstimate,
    hasCallers: hasStacks || isEstimate,
    filters,
    threads: filters && !isCounted,
    hiding: filters && hasStacks,
    inlined: filters && tree.hasInlined && !framesWereChosen && !wasWrittenWith('--no-inline'),
    kernel: filters && !isCounted && hasKernelSwitch,
  };
});

/** @type {TimeRange} */
export const wholeRange = [
  page.request.from || 0,
  Math.min(page.request.to || Infinity, Math.max(...runs.map((run) => run.about.elapsed))),
];

export const hasTimeline = !page.severalRuns && wholeRange[1] > wholeRange[0] &&
    runs.every((run) => run.about.hasTimes);

/** @param {number} measure */
export function offersRange(measure) {
  return hasTimeline && offersByMeasure[measure].threads && !page.measures[measure].isLevel &&
      runs.every((run) => run.hasEventsOf[run.about.values[measure].id] ||
                     (!page.hasAmounts && run.spans.count > 0));
}

/** @param {number} measure */
export function isWallTime(measure) {
  return lastRun.about.values[measure].id === WALL_TIME;
}

/** @param {Run} run @param {number} measure */
export function statesIn(run, measure) {
  const {hasState} = wholeValues(run, measure);
  return [USER, KERNEL, RUNNABLE, WAITING].filter((state) => hasState[state]);
}

/**
 * The values of --state that would narrow it.
 * @param {number} measure
 */
export function statesOffered(measure) {
  const states = runs.map((run) => statesIn(run, measure));
  const allHave = (/** @type {number} */ state) => states.every((each) => each.includes(state));
  const hasWaits = isWallTime(measure) && states.flat().includes(WAITING);
  if (new Set(states.flat()).size < 2 || !offersByMeasure[measure].filters) return [];
  return [
    ...(hasWaits ? ['running'] : []),
    ...(allHave(KERNEL) ? ['user', 'kernel'] : []),
    ...(isWallTime(measure) && allHave(RUNNABLE) ? ['runnable'] : []),
    ...(hasWaits ? ['waiting'] : []),
  ];
}
