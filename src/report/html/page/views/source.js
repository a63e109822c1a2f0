// The source of a function, with the amount of each line.
import {NONE, functions, isDiff, lines, page} from '../model/data.js';
import {amountColumn, callCountColumns} from './cells.js';
import {element} from './dom.js';
import {Table} from './table.js';

/** @typedef {{number: number, text: string, line: number, followsGap: boolean}} SourceRow */

const ROOM_FOR_SHARES = 520;
const NO_EXCERPT = 'The page has the source of the heaviest functions only.';

const excerptsByPlace = new Map(page.excerpts.map((each) => [`${each.id} ${each.path}`, each]));

/** @param {number} line */
function excerptWith(line) {
  return excerptsByPlace.get(`${lines.id[line]} ${page.files[lines.file[line]].path}`);
}

/** @param {number} line */
export function hasPlace(line) {
  return lines.file[line] !== NONE && lines.number[line] > 0;
}

/**
 * Empty unless the page has it.
 * @param {number} line
 */
export function textOfLine(line) {
  const excerpt = excerptWith(line);
  const row = excerpt && excerpt.rows.find(([number]) => number === lines.number[line]);
  return row ? row[1].trim() : '';
}

/**
 * @param {number[]} own The function's lines in one file.
 * @param {(line: number) => boolean} isUsed
 */
function sourceRows(own, isUsed) {
  const excerpt = excerptWith(own[0]);
  const hasText = excerpt && excerpt.rows.some(([, text]) => text);
  const lineAt = new Map(own.map((line) => [lines.number[line], line]));
  const texts = new Map(hasText ? excerpt.rows : []);
  for (const line of own.filter(isUsed)) {
    if (!texts.has(lines.number[line])) texts.set(lines.number[line], '');
  }
  // Indentation that all lines share would only make them wrap.
  const indent = Math.min(...[...texts.values()].filter((text) => text.trim())
                              .map((text) => text.search(/\S/)));
  return [...texts].sort((a, b) => a[0] - b[0]).map(([number, text], at, all) => ({
    number,
    text: text.slice(indent),
    line: lineAt.has(number) ? Number(lineAt.get(number)) : NONE,
    followsGap: Boolean(hasText) && at > 0 && all[at - 1][0] + 1 < number,
  }));
}

/**
 * @param {Figures} figures
 * @param {Map<number, number>} totals By line, as are the calls.
 * @param {Map<number, number>} calls
 * @param {number} width
 * @returns {Column<SourceRow>[]}
 */
function sourceColumns(figures, totals, calls, width) {
  const self = figures.last.selfOfLines();
  /** @type {Column<SourceRow>[]} */
  const amounts = [
    amountColumn(figures, {key: 'self', title: 'Self', giveWay: 3}, ({line}) => self[line] || 0),
    amountColumn(figures, {key: 'total', title: 'Total'}, ({line}) => totals.get(line) || 0,
                 width > ROOM_FOR_SHARES),
  ];
  return [
    {key: 'line', title: 'Line', width: 50, className: 'number faint',
     cell: ({number}) => String(number)},
    {key: 'text', title: '', className: 'code', cell: ({text}) => text},
    ...(page.hasAmounts ? amounts : []),
    ...callCountColumns(calls, (/** @type {SourceRow} */ {line}) => line),
  ];
}

/**
 * A heading and a table for each of its files.
 * @param {Figures} figures
 * @param {number} id
 * @param {number} width
 */
export function sourceOf(figures, id, width) {
  const totals = figures.last.totalsIn(id);
  const calls = figures.last.calls.arcsBy('line', 'caller', id);
  const isUsed = (/** @type {number} */ line) => totals.has(line) || calls.has(line);
  const own = [...lines.id.keys()].filter((line) => lines.id[line] === id && hasPlace(line));
  const isHome = (/** @type {number} */ file) =>
      Number((functions[id].place || '').startsWith(page.files[file].path));
  const files = new Set(own.filter((line) => isUsed(line) || isHome(lines.file[line]))
                            .map((line) => lines.file[line]));
  return [...files].sort((a, b) => isHome(b) - isHome(a)).flatMap((file) => {
    const inFile = own.filter((line) => lines.file[line] === file);
    const rows = sourceRows(inFile, isUsed);
    if (rows.length === 0) return [];
    const box = element('div', {class: 'source'});
    new Table(box, width, {
      columns: sourceColumns(figures, totals, calls, width),
      rows,
      limit: rows.length,
      textWidth: 330,
      keyOf: ({number}) => number,
      attributesOf: ({followsGap, line}) =>
          ({'class': followsGap ? 'after-gap' : undefined, 'data-line': line}),
    });
    const {warning} = excerptWith(inFile[0]) || {warning: NO_EXCERPT};
    const side = element('span', {class: 'faint aside'}, isDiff ? ' in the run after' : '');
    return [element('h3', {}, page.files[file].path, side),
            ...(warning ? [element('p', {class: 'warning'}, warning)] : []), box];
  });
}
