// The callers and the callees of the chosen function.
import {NONE, isDiff, page} from '../model/data.js';
import {change} from '../state.js';
import {amountColumn, callCountColumns, nameCell, numberColumn} from './cells.js';
import {element} from './dom.js';
import {Table} from './table.js';

/**
 * @param {Figures} figures
 * @param {Map<number, number>[]} amounts By run.
 * @returns {Column<number>[]}
 */
function edgeColumns(figures, amounts) {
  const {format} = figures;
  const [first, second] = amounts.map((each) => (/** @type {number} */ id) => each.get(id) || 0);
  if (!page.hasAmounts) return [];
  if (!isDiff) return [amountColumn(figures, {key: 'all', title: 'Through the call'}, first, true)];
  return [
    amountColumn(figures, {key: 'before', title: 'Before', giveWay: 3}, first),
    amountColumn(figures, {key: 'after', title: 'After', giveWay: 1}, second),
    numberColumn({key: 'change', title: 'Change'}, (id) => second(id) - first(id),
                 format.characters() + 1, (weight) => format.signed(weight)),
  ];
}

/**
 * @param {Selected} selected
 * @param {string} title
 * @param {Map<number, number>[]} amounts By run.
 * @param {Map<number, number>} calls
 * @param {number} width
 */
function neighbourTable({figures, matches}, title, amounts, calls, width) {
  /** @type {(maps: Map<number, number>[], id: number) => number} */
  const sumOf = (maps, id) => maps.reduce((sum, each) => sum + (each.get(id) || 0), 0);
  const rows = [...new Set([...amounts, calls].flatMap((each) => [...each.keys()]))];
  if (rows.length === 0) return [];
  rows.sort((a, b) =>
      sumOf(amounts, b) - sumOf(amounts, a) || sumOf([calls], b) - sumOf([calls], a));
  const box = element('div', {class: `neighbours ${title.toLowerCase()}`});
  new Table(box, width, {
    rows,
    limit: 8,
    textWidth: 150,
    columns: [
      {key: 'name', title, cell: (id) => nameCell(id, matches)},
      ...edgeColumns(figures, amounts),
      ...callCountColumns(calls, (/** @type {number} */ id) => id),
    ],
    keyOf: (id) => `${title} ${id}`,
    functionOf: (id) => id,
    choose: (id) => change({chosen: id, line: NONE}),
  });
  return [box];
}

/** @param {Selected} selected @param {number} width */
export function neighbourTables(selected, width) {
  const {figures: {parts, last}, chosen} = selected;
  const amounts = parts.map((part) => part.neighbours(chosen));
  return [
    ...neighbourTable(selected, 'Callers', amounts.map(({callers}) => callers),
                      last.calls.arcsBy('caller', 'callee', chosen), width),
    ...neighbourTable(selected, 'Callees', amounts.map(({callees}) => callees),
                      last.calls.arcsBy('callee', 'caller', chosen), width),
  ];
}
