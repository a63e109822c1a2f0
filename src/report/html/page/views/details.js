// The chosen function: all its figures, its call times, its callers and callees, and its source.
import {NONE, functions, isDiff, page} from '../model/data.js';
import {count, countOf} from '../model/format.js';
import {memo} from '../model/memo.js';
import {SIDE_NAMES} from '../model/track_list.js';
import {change, current} from '../state.js';
import {amountColumn, nameCell, numberColumn} from './cells.js';
import {histogramOf} from './distribution.js';
import {byId, element, refill, revealIn} from './dom.js';
import {amountColumns, countColumns, timingColumns, timingOf} from './function_columns.js';
import {sourceOf} from './source.js';
import {Table} from './table.js';

/**
 * Nothing gives way here, so each figure can be read at every width.
 * @param {Column<number>[]} columns
 * @param {number} id
 */
function factList(columns, id) {
  return element('dl', {class: 'facts'}, ...columns.flatMap(({title, help, cell}) => {
    const value = element('dd', {}, cell(id));
    return value.textContent ? [element('div', {title: help}, element('dt', {}, title), value)] :
                               [];
  }));
}

/** @param {Selected['figures']} figures @param {number} id */
function callTimesOf({parts}, id) {
  const timings = parts.map((part) => timingOf(part, id));
  const all =
      timings.flatMap((timing) => timing && timing.durations.count > 0 ? [timing.durations] : []);
  const scale = [Math.min(...all.map(({least}) => least)), Math.max(...all.map(({most}) => most))];
  return timings.flatMap((timing, side) => {
    if (!timing) return [];
    const {durations} = timing;
    const title = isDiff ? `Call times ${SIDE_NAMES[side].toLowerCase()}` : 'Call times';
    const hasSpread = durations.count > 0 && scale[0] < scale[1];
    const about = hasSpread ? ` ${countOf(durations.count, 'call')}, on logarithmic scales` : '';
    return [
      element('h3', {}, title, element('span', {class: 'faint aside'}, about)),
      factList(timingColumns(parts[side]), id),
      ...(hasSpread ? histogramOf(durations, scale) : []),
    ];
  });
}

/** @param {Selected} selected @param {number} width */
function neighbourTables({figures, chosen, matches}, width) {
  const {parts, format, last} = figures;
  const neighbours = parts.map((part) => part.neighbours(chosen));
  return /** @type {const} */ (['callers', 'callees']).flatMap((which) => {
    const [near, far] = /** @type {('caller'|'callee')[]} */ (
        which === 'callers' ? ['callee', 'caller'] : ['caller', 'callee']);
    /** @type {Map<number, number>} */
    const calls = new Map();
    for (const arc of last.calls.arcs) {
      if (arc[near] === chosen) calls.set(arc[far], (calls.get(arc[far]) || 0) + arc.calls);
    }
    const [before, after] = [0, parts.length - 1].map(
        (side) => (/** @type {number} */ id) => neighbours[side][which].get(id) || 0);
    const rows =
        [...new Set([...neighbours.flatMap((each) => [...each[which].keys()]), ...calls.keys()])]
            .sort(
                (a, b) => after(b) + before(b) - after(a) - before(a) ||
                    (calls.get(b) || 0) - (calls.get(a) || 0));
    if (rows.length === 0) return [];
    const amounts = !isDiff ?
        [amountColumn(figures, {key: 'total', title: 'Through the call'}, after, true)] :
        [
          amountColumn(figures, {key: 'before', title: 'Before', giveWay: 3}, before),
          amountColumn(figures, {key: 'after', title: 'After', giveWay: 1}, after),
          numberColumn(
              {key: 'change', title: 'Change'},
              (/** @type {number} */ id) => after(id) - before(id),
              (weight) => format.signed(weight), format.amount(format.total).length + 1),
        ];
    const box = element('div', {class: `neighbours ${which}`});
    new Table(
        box, {
          rows,
          limit: 8,
          textWidth: 150,
          columns: [
            {
              key: 'name',
              title: which === 'callers' ? 'Callers' : 'Callees',
              cell: (id) => nameCell(id, matches)
            },
            ...(page.hasAmounts ? amounts : []),
            ...(calls.size === 0 ? [] : [numberColumn(
                                            {key: 'calls', title: 'Calls', giveWay: 2},
                                            (/** @type {number} */ id) => calls.get(id), count,
                                            count(Math.max(...calls.values())).length)]),
          ],
          keyOf: (id) => `${which} ${id}`,
          functionOf: (id) => id,
          choose: (id) => change({chosen: id, line: NONE}),
        },
        width);
    return [box];
  });
}

const fillDetails = memo(
    /**
     * @type {(figures: Selected['figures'], id: number, matches: ?Uint8Array, width: number) =>
     *     void}
     */
    ((figures, id, _matches, width) => {
      const {name, fullName, module, place} = functions[id];
      const about = [module, place].filter(Boolean).join(' · ');
      const isAnother = byId('details').dataset.id !== String(id);
      byId('details').dataset.id = String(id);
      byId('chosen-name').textContent = name;
      refill(
          byId('details'),
          ...(fullName && !name.startsWith(fullName) ?
                  [element('p', {class: 'full-name'}, fullName)] :
                  []),
          ...(about ? [element('p', {class: 'faint'}, about)] : []),
          factList([...amountColumns(current, false), ...countColumns(current)], id),
          ...callTimesOf(figures, id), ...neighbourTables(current, width),
          ...sourceOf(figures, id, width));
      if (isAnother) byId('details').scrollTop = 0;
    }));

/** @param {Selected} selected */
export function drawDetails({figures, chosen, matches, state}) {
  byId('function').hidden = chosen === NONE;
  if (chosen === NONE) return;
  const box = byId('details');
  fillDetails(figures, chosen, matches, byId('function').clientWidth);
  const [marked, row] =
      ['[aria-current]', `[data-line="${state.line}"]`].map((each) => box.querySelector(each));
  if (marked && marked !== row) marked.removeAttribute('aria-current');
  if (!row || state.line === NONE || marked === row) return;
  row.setAttribute('aria-current', 'true');
  revealIn(box, row);
}
