// The section of tables: its tabs, and sorting.
import {memo} from '../model/memo.js';
import {change, current} from '../state.js';
import {byId, drawMenu, drawTabs, fieldById} from './dom.js';
import {listsOffered} from './list_kinds.js';
import {Table} from './table.js';

const NARROW_TABLE = 480;

/**
 * @template Row
 * @param {Row[]} rows
 * @param {Column<Row>[]} columns The first decides, and the others any ties.
 * @param {boolean} isReversed
 */
function sortedRows(rows, columns, isReversed) {
  const ranks = columns.map(({rank}) => rows.map((row) => rank ? rank(row) : 0));
  const order = [...rows.keys()].sort((a, b) => {
    for (const rank of ranks) {
      if (rank[a] !== rank[b])
        return (rank[a] < rank[b]) === (typeof rank[a] === 'string') ? -1 : 1;
    }
    return a - b;
  });
  return (isReversed ? order.reverse() : order).map((at) => rows[at]);
}

const listTable = memo(
    /**
     * @param {ReturnType<typeof listsOffered>[0]['make']} make
     * @param {number} width
     * @param {unknown[]} _inputs
     */
    (make, width, ..._inputs) => {
      const {state, matches} = current;
      const list = make(current, width < NARROW_TABLE);
      const sortable = list.columns.filter(({rank}) => rank);
      const order = [state.sort, ...list.sortKeys].flatMap(
          (key) => sortable.filter((each) => each.key === key));
      const [{key, rank}] = order;
      const isText = list.rows.length > 0 && rank && typeof rank(list.rows[0]) === 'string';
      const table = new Table(
          byId('list'), {
            ...list,
            rows: sortedRows(list.rows, [...new Set(order)], state.reversed),
            empty: matches ? 'Nothing here matches the search.' :
                             list.empty || 'Nothing is in this selection.',
            sort: {
              key,
              isDescending: Boolean(isText) === state.reversed,
              by: (wanted) => change({sort: wanted, reversed: wanted === key && !state.reversed}),
            },
          },
          width);
      // The menu reaches the columns that have given way.
      const hasAll = sortable.every((column) => table.columns.includes(column));
      drawMenu(
          byId('sort'),
          hasAll ? [] : sortable.map((each) => [each.key, `By ${each.title.toLowerCase()}`]), key);
      const explained =
          table.columns.filter(({help}) => help).map(({title, help}) => `${title}: ${help}.`);
      byId('list-legend').textContent = [...explained, list.legend || ''].join(' ');
      byId('list-legend').hidden = explained.length === 0 && !list.legend;
      return {table, list};
    });

const scrollListToTop = memo((/** @type {unknown[]} */ ..._inputs) => {
  byId('list').scrollTop = 0;
});
/** @type {?string} */
let lastMarked = null;

/** @param {Selected} selected */
export function drawLists(selected) {
  const {state, figures, matches} = selected;
  const lists = listsOffered(state);
  const open = lists.find(({key}) => key === state.list) || lists[0];
  drawTabs(byId('list-tabs'), lists.map(({key, title}) => [key, title]), open.key,
           (list) => change({list, sort: '', reversed: false}));
  const {table, list} =
      listTable(open.make, byId('lists').clientWidth, figures, matches, state.sort, state.reversed);
  scrollListToTop(open.key, matches, state.sort, state.reversed, figures.last.values);
  const marked = `${state.chosen} ${state.line}`;
  const hasMoved = marked !== lastMarked && state.chosen === selected.chosen;
  lastMarked = marked;
  table.mark((row) => list.isCurrent(row, selected), hasMoved ? byId('list') : null);
}

byId('sort').onchange = () => change({sort: fieldById('sort').value, reversed: false});
