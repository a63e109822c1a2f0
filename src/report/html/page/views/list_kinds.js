// The tables below the graph: what each lists, and what choosing a row does.
import {NONE, functions, isDiff, lastRun, lines, page, runs} from '../model/data.js';
import {countOf, duration} from '../model/format.js';
import {holderActivity, lockWaits} from '../model/locks.js';
import {isWallTime} from '../model/offers.js';
import {threadKey, threadTitle} from '../model/threads.js';
import {adjust, change} from '../state.js';
import {countColumns, timingColumns} from './call_columns.js';
import {NARROW_TABLE, amountColumn, moduleColumn, nameCell, numberColumn,
        placeCell} from './cells.js';
import {byId} from './dom.js';
import {amountColumns} from './function_columns.js';
import {windowAround} from './range.js';
import {hasPlace, textOfLine} from './source.js';

/**
 * @template Row
 * @typedef {import('./table.js').TableSpec<Row> & {
 *     sortKeys: string[], legend?: string,
 *     isCurrent: (row: Row, selected: Selected) => boolean}} List
 * `sortKeys` are the columns to sort by unless told: the first that there is, then for ties.
 */

/** @template Row @param {(row: Row) => number} idOf @returns {Column<Row>} */
function nameColumn(idOf) {
  return {key: 'name', title: 'Function', cell: (row) => nameCell(idOf(row)),
          rank: (row) => functions[idOf(row)].name};
}

const itself = (/** @type {number} */ id) => id;

/**
 * @param {Selected} selected
 * @param {number[]} ids
 * @param {Column<number>[]} columns
 * @param {string[]} sortKeys
 * @returns {List<number>}
 */
function functionList({matches}, ids, columns, sortKeys) {
  const choose = (/** @type {number} */ id) => adjust({chosen: id, line: NONE});
  return {
    rows: ids.filter((id) => !matches || matches[id]),
    columns: [nameColumn(itself), ...columns],
    sortKeys,
    keyOf: itself,
    functionOf: itself,
    choose,
    visit: choose,
    isCurrent: (id, {chosen}) => id === chosen,
  };
}

/** @param {Selected} selected @param {number} width */
function allFunctions(selected, width) {
  const counts = countColumns(selected).filter(({key}) => key !== 'callsBefore');
  const columns = [...amountColumns(selected, width), ...counts, moduleColumn(itself, 7.5)];
  return functionList(selected, selected.figures.listed, columns,
                      ['self', 'total', 'callChange', 'calls', 'name']);
}

/** @param {Selected} selected @param {number} width */
function countedFunctions(selected, width) {
  const {listed, parts, last} = selected.figures;
  const ids = listed.filter((id) => parts.some(({calls}) => calls.ofFunction.has(id)));
  const columns =
      [...countColumns(selected), ...(isDiff ? [] : timingColumns(last)), moduleColumn(itself, 20)];
  return {
    ...functionList(selected, ids, columns, ['timedTotal', 'callChange', 'calls', 'name']),
    textWidth: width < NARROW_TABLE ? 160 : undefined,
    empty: last.calls.caveat() && 'This selection has no call counts; the note above says why.',
  };
}

/** @param {Selected} selected @param {number} width @returns {List<number>} */
function hotLines({figures, matches}, width) {
  const [self, total] = [figures.last.selfOfLines(), figures.last.totalOfLines()];
  const visit = (/** @type {number} */ line) => adjust({chosen: lines.id[line], line});
  return {
    rows: [...self.keys()].filter(
        (line) => self[line] > 0 && hasPlace(line) && (!matches || matches[lines.id[line]])),
    columns: [
      {key: 'place', title: 'Line', cell: placeCell},
      nameColumn((line) => lines.id[line]),
      {key: 'text', title: 'Source', className: 'faint', giveWay: 3, cell: textOfLine},
      amountColumn(figures, {key: 'self', title: 'Self', giveWay: 1}, (line) => self[line],
                   width >= NARROW_TABLE),
      amountColumn(figures, {key: 'total', title: 'Total', giveWay: 4}, (line) => total[line]),
    ],
    textWidth: 160,
    sortKeys: ['self', 'total'],
    legend: (isDiff ? 'Lines move between builds, so these are those of the run after. ' : '') +
        'Code without line numbers is not listed.',
    keyOf: (line) => line,
    functionOf: (line) => lines.id[line],
    visit,
    choose: (line) => {
      visit(line);
      const row = byId('details').querySelector('[aria-current]');
      if (row) row.scrollIntoView({block: 'nearest'});
    },
    isCurrent: (line, {state}) => line === state.line,
  };
}

/** @param {Selected} selected @returns {List<number>} */
function slowestCalls({figures: {last: {run, calls}}, matches}) {
  const {start, length, thread, place, isOpen} = run.spans;
  const idOf = (/** @type {number} */ span) => calls.idAt[place[span]];
  /** @type {(span: number) => TimeRange} */
  const rangeOf = (span) => [Math.max(start[span], 0), start[span] + Math.max(length[span], 1)];
  const startText = (/** @type {number} */ time) => `${(time / 1e9).toFixed(4)}s`;
  const {completeFrom} = run.about.calls;
  return {
    rows: calls.singleCalls().filter((span) => !matches || matches[idOf(span)]),
    columns: [
      nameColumn(idOf),
      numberColumn({key: 'length', title: 'Took'}, (span) => length[span], 7,
                   (time, span) => (isOpen[span] ? '>' : '') + duration(time)),
      numberColumn({key: 'start', title: 'At', giveWay: 1}, (span) => start[span],
                   startText(run.about.elapsed).length, startText),
      {key: 'thread', title: 'Thread', width: 170, className: 'faint', giveWay: 2,
       cell: (span) => threadTitle(run.threads[thread[span]])},
    ],
    sortKeys: ['length'],
    legend: 'Choose a call to select its thread and its range. ' +
        (isOpen.includes(1) ? '> marks a call that had not returned. ' : '') +
        (completeFrom > 0 ? `Every call of ${duration(completeFrom)} or more was kept.` : ''),
    keyOf: (span) => span,
    functionOf: idOf,
    choose: (span) => change({
      threads: [threadKey(run.threads[thread[span]])],
      range: rangeOf(span),
      window: windowAround(rangeOf(span)),
      chosen: idOf(span),
      line: NONE
    }),
    isCurrent: (span, {state: {range}}) =>
        range !== null && rangeOf(span).every((time, side) => time === range[side]),
  };
}

/** @param {Selected} selected @returns {List<import('../model/locks.js').LockWaits>} */
function lockHolders({figures, matches, state}) {
  const {last} = figures;
  const titleOf = (/** @type {number} */ thread) => threadTitle(last.run.threads[thread]);
  return {
    rows: lockWaits(last, state.range).filter(({id}) => !matches || matches[id]),
    columns: [
      {key: 'name', title: 'Waiting in', cell: ({id}) => nameCell(id)},
      {key: 'waiter', title: 'Waiter', className: 'faint', giveWay: 3, cell: ({waiters}) =>
          waiters.size > 1 ? countOf(waiters.size, 'thread') : titleOf([...waiters][0])},
      {key: 'holder', title: 'Lock holder', cell: ({holder}) => titleOf(holder)},
      {key: 'activity', title: 'Holder was mostly in', giveWay: 2, cell: (waits) => {
        const id = holderActivity(last, waits);
        return id === NONE ? '' : nameCell(id);
      }},
      amountColumn(figures, {key: 'time', title: 'Waited'}, ({time}) => time),
    ],
    textWidth: 135,
    limit: 30,
    sortKeys: ['time'],
    legend: 'Time asleep on a mutex or rwlock whose holder could be read. ' +
        'Choose a row to see the holder during the longest of its waits.',
    keyOf: ({id, holder}) => `${id} ${holder}`,
    functionOf: ({id}) => id,
    choose: ({holder, when}) => {
      const [range] = [...when].sort((a, b) => (b[1] - b[0]) - (a[1] - a[0]));
      change({
        threads: [threadKey(last.run.threads[holder])],
        list: 'functions',
        chosen: NONE,
        state: '',
        focus: [],
        search: '',
        ...(range && {range, window: windowAround(range)})
      });
    },
    isCurrent: () => false,
  };
}

const hasLines = lines.id.some((_, line) => hasPlace(line));

/**
 * @param {State} state
 * @returns {{key: string, title: string,
 *            make: (selected: Selected, width: number) => List<any>}[]}
 */
export function listsOffered({measure}) {
  return [
    {key: 'functions', title: 'Functions', make: allFunctions},
    runs.some((run) => run.hasCalls) && {key: 'calls', title: 'Calls', make: countedFunctions},
    page.hasAmounts && hasLines && {key: 'lines', title: 'Hot lines', make: hotLines},
    !isDiff && lastRun.spans.count > 0 &&
        {key: 'slowest', title: 'Slowest calls', make: slowestCalls},
    !isDiff && lastRun.hasHolders && isWallTime(measure) &&
        {key: 'locks', title: 'Lock holders', make: lockHolders},
  ].flatMap((list) => list || []);
}
