// The columns of a function's sampled amounts.
import {functions, page} from '../model/data.js';
import {isTime} from '../model/format.js';
import {isWallTime} from '../model/offers.js';
import {NARROW_TABLE, amountColumn, changeColumns, numberColumn} from './cells.js';

const ABOUT_SELF = 'in the function itself';
const ROOM_FOR_STATES = 700;

/** @param {Selected} selected */
function aboutTotal({offers}) {
  return offers.hasCallers ? 'with all that it calls' :
                             'with what was inlined into it, but not its calls';
}

/**
 * The parts of the total, by state.
 * @param {Selected} selected
 */
function stateColumns({figures, state}) {
  const {whole, total} = figures.last;
  /** @type {(part: Part) => (id: number) => number} */
  const partOf = (part) => (id) => (total[part] || [])[id] || 0;
  const [waiting, runnable] = [partOf('waiting'), partOf('runnable')];
  const running = (/** @type {number} */ id) =>
      functions[id].isGap ? 0 : total.weight[id] - waiting(id) - runnable(id);
  /** @type {Column<number>[]} */
  const columns = [];
  /** @type {(title: string, giveWay: number, how: string, weightOf: typeof running) => void} */
  const add = (title, giveWay, how, weightOf) => {
    const help = `the part of total spent ${how}`;
    columns.push(amountColumn(figures, {key: title.toLowerCase(), title, giveWay, help}, weightOf));
  };
  if (isWallTime(state.measure)) {
    add('Running', 2.5, 'on a CPU', running);
    add('Waiting', 5, 'asleep', waiting);
  }
  if (whole.runnable > 0) add('Runnable', 8, 'waiting for a CPU', runnable);
  if (whole.kernel > 0 && isTime(figures.measure)) {
    add('Kernel', 9, 'in the kernel', partOf('kernel'));
  }
  return columns;
}

/** @param {Figures} figures @returns {Column<number>[]} */
function errorColumns({last: {self: {variance}}, format}) {
  if (!variance) return [];
  const help = 'the standard error of self, which is an estimate';
  return [numberColumn({key: 'error', title: 'Error', giveWay: 4, help},
                       (id) => variance[id] > 0 ? Math.sqrt(variance[id]) : undefined,
                       format.characters() + 1, (error) => `±${format.amount(error)}`)];
}

/** @param {Selected} selected @param {Comparison} comparison */
function diffColumns(selected, comparison) {
  const {figures} = selected;
  /** @type {(part: 'self'|'total') => ReturnType<typeof changeColumns<number>>} */
  const columnsOf = (part) => changeColumns(figures, comparison, (id) => figures.costsOf(part, id));
  const chance = page.severalRuns ? 'the differences between runs' : 'sampling alone';
  const {before, after, difference, relative, verdict} = columnsOf('self');
  return [
    before, after, {...difference, help: ABOUT_SELF}, relative,
    {...verdict, help: `noise is no more than ${chance} could give`},
    {...columnsOf('total').difference, key: 'total', title: 'Total change', width: 108, giveWay: 6,
     help: aboutTotal(selected)},
  ];
}

/** @param {Selected} selected @param {number} width @returns {Column<number>[]} */
export function amountColumns(selected, width) {
  const {figures} = selected;
  const {comparison, last: {self, total}} = figures;
  if (!page.hasAmounts) return [];
  if (comparison) return diffColumns(selected, comparison);
  const totalHasShare =
      width >= (isWallTime(selected.state.measure) ? ROOM_FOR_STATES : NARROW_TABLE);
  return [
    amountColumn(figures, {key: 'self', title: 'Self', giveWay: 1, help: ABOUT_SELF},
                 (id) => self.weight[id], width >= NARROW_TABLE),
    ...errorColumns(figures),
    amountColumn(figures, {key: 'total', title: 'Total', giveWay: 2, help: aboutTotal(selected)},
                 (id) => total.weight[id], totalHasShare),
    ...stateColumns(selected),
  ];
}
