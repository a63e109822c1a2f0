// What this profile lets a reader choose. Only what the command line can repeat is offered.
import {KERNEL, RUNNABLE, USER, WAITING, WALL_TIME, isEstimate, lastRun, page, runs, tree,
        userPartOf, wasWrittenWith} from './data.js';
import {wholeValues} from './rows.js';

const framesWereChosen = wasWrittenWith('--hide', '--show', '--top');

export const offers = {
  // Without stacks, totals are worked out from the calls of the whole run.
  filters: !isEstimate,
  hiding: runs.every((run) => run.about.hasStacks),
  inlined: tree.hasInlined && !isEstimate && !framesWereChosen && !wasWrittenWith('--no-inline'),
  kernel: !framesWereChosen && !wasWrittenWith('--focus', '--ignore', '--module') &&
      tree.leaves.some((leaf) => userPartOf(leaf) !== leaf),
};

/** @type {TimeRange} */
export const wholeRange = [
  page.request.from || 0,
  Math.min(page.request.to || Infinity, Math.max(...runs.map((run) => run.about.elapsed))),
];

export const hasTimeline = wholeRange[1] > wholeRange[0] && runs.every((run) => run.about.hasTimes);

/** @param {number} measure */
export function offersRange(measure) {
  return hasTimeline && offers.filters && !page.measures[measure].isLevel &&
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
  if (new Set(states.flat()).size < 2) return [];
  return !offers.filters ? [] : [
    ...(hasWaits ? ['running'] : []),
    ...(allHave(KERNEL) ? ['user', 'kernel'] : []),
    ...(isWallTime(measure) && allHave(RUNNABLE) ? ['runnable'] : []),
    ...(hasWaits ? ['waiting'] : []),
  ];
}
