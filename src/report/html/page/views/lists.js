// The section of tables: its tabs, and sorting.
import {changeWatch} from '../model/memo.js';
import {change} from '../state.js';
import {byId, drawMenu, drawTabs, fieldById} from './dom.js';
import {listsOffered} from './list_kinds.js';
import {Table} from './table.js';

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
      if (rank[a] === rank[b]) continue;
      return (rank[a] < rank[b]) === (typeof rank[a] === 'string') ? -1 : 1;
    }
    return a - b;
  });
  return (isReversed ? order.reverse() : order).map((at) => rows[at]);
}

/**
 * @param {Selected} selected
 * @param {import('./list_kinds.js').List<unknown>} list
 * @param {number} width
 */
function fillList({state, matches}, list, width) {
  const sortable = list.columns.filter(({rank}) => rank);
  const order = [...new Set([state.sort, ...list.sortKeys])].flatMap(
      (wanted) => sortable.filter(({key}) => key === wanted));
  const [{key, rank}] = order;
  const isText = list.rows.slice(0, 1).some((row) => rank && typeof rank(row) === 'string');
  const table = new Table(byId('list'), width, {
    ...list,
    rows: sortedRows(list.rows, order, state.reversed),
    empty: matches ? 'Nothing here matches the search.' :
                     list.empty || 'Nothing is in this selection.',
    sort: {
      key,
      isDescending: isText === state.reversed,
      by: (wanted) => change({sort: wanted, reversed: wanted === key && !state.reversed}),
    },
  });
  // The menu reaches the columns that have given way.
  const options = sortable.map((column) => [column.key, `By ${column.title.toLowerCase()}`]);
  const showsAll = sortable.every((column) => table.columns.includes(column));
  drawMenu(byId('sort'), showsAll ? [] : options, key);
  const legend = table.columns.flatMap(({title, help}) => help ? `${title}: ${help}.` : []);
  byId('list-legend').textContent = [...legend, list.legend || ''].join(' ');
  byId('list-legend').hidden = legend.length === 0 && !list.legend;
  return {table, list};
}

/** @type {?ReturnType<typeof fillList>} */
let shownList = null;
const [rowsHaveChanged, orderHasChanged, choiceHasChanged] =
    [changeWatch(), changeWatch(), changeWatch()];

/** @param {Selected} selected */
export function drawLists(selected) {
  const {state, figures, matches} = selected;
  const lists = listsOffered(state);
  const open = lists.find(({key}) => key === state.list) || lists[0];
  drawTabs(byId('list-tabs'), lists.map(({key, title}) => [key, title]), open.key,
           (list) => change({list, sort: '', reversed: false}));
  const width = byId('list').clientWidth;
  const order = [open.key, matches, state.sort, state.reversed];
  if (rowsHaveChanged(figures, width, ...order) || !shownList) {
    shownList = fillList(selected, open.make(selected, width), width);
  }
  if (orderHasChanged(figures.last.values, ...order)) byId('list').scrollTop = 0;
  const {table, list} = shownList;
  const reveals = choiceHasChanged(state.chosen, state.line) && state.chosen === selected.chosen;
  table.mark((row) => list.isCurrent(row, selected), reveals ? byId('list') : null);
}

byId('sort').onchange = () => change({sort: fieldById('sort').value, reversed: false});
