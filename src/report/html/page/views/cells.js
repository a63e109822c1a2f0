// The cells and columns that several tables have.
import {functions, lines, page} from '../model/data.js';
import {count} from '../model/format.js';
import {element} from './dom.js';
import {KINDS} from './palette.js';

export const NARROW_TABLE = 480;  // Below this, shares give way.

/**
 * A name's scope, and the rest: "std::map::" and "find(int)".
 * @param {string} name
 */
export function splitScope(name) {
  let [at, depth] = [0, 0];
  for (let next = 0; next < name.length && !name.startsWith('operator', at); ++next) {
    if ('<(['.includes(name[next])) ++depth;
    if ('>)]'.includes(name[next])) --depth;
    if (depth === 0 && name.startsWith('::', next)) at = next + 2;
  }
  const javaScope = at === 0 && /^(\w+\.){2,}(?=[\w$<>]+\()/.exec(name);
  if (javaScope) at = javaScope[0].length;
  return [name.slice(0, at), name.slice(at)];
}

/** @param {string} start Which is cut first. @param {string} end */
function pieces(start, end) {
  const cell = element('span', {class: 'pieces', title: start + end});
  if (start) cell.append(element('span', {class: 'start'}, start));
  cell.append(element('span', {class: 'end'}, end));
  return cell;
}

/** @param {number} id @param {?Uint8Array} [matches] */
export function nameCell(id, matches) {
  const {name, kind} = functions[id];
  const [scope, rest] = splitScope(name);
  const cell = pieces(scope, rest);
  const tag = kind === 'python' ? 'py' : kind;
  if (KINDS[kind].dashes) cell.append(element('span', {class: 'tag'}, tag));
  if (matches && matches[id]) cell.classList.add('match');
  return cell;
}

/** @param {number} line */
export function placeCell(line) {
  return pieces(page.files[lines.file[line]].shortPath, `:${lines.number[line]}`);
}

/**
 * The width in pixels of a column for this many characters.
 * @param {number} characters
 */
function widthFor(characters) {
  return Math.ceil(characters * 7.25) + 13;
}

/**
 * @template Row
 * @param {Figures} figures
 * @param {Heading} heading
 * @param {(row: Row) => number} weightOf
 * @param {boolean} [hasShare]
 * @returns {Column<Row>}
 */
export function amountColumn({format}, heading, weightOf, hasShare = false) {
  const characters = format.characters() + (hasShare ? 8 : 0);
  return {
    ...heading,
    width: widthFor(Math.max(characters, heading.title.length + 1)),
    className: 'number',
    rank: weightOf,
    bar: hasShare ? (row) => format.fraction(weightOf(row)) : undefined,
    cell: (row) => {
      const weight = weightOf(row);
      if (weight === 0) return '';
      if (!hasShare) return format.amount(weight);
      return element('span', {}, format.amount(weight),
                     element('span', {class: 'share'}, ` ${format.share(weight).padStart(6)}`));
    },
  };
}

/**
 * @template Row
 * @param {Heading} heading
 * @param {(row: Row) => number|undefined} numberOf
 * @param {number} characters
 * @param {(number: number, row: Row) => string} [print]
 * @returns {Column<Row>}
 */
export function numberColumn(heading, numberOf, characters, print = count) {
  return {
    ...heading,
    width: widthFor(Math.max(characters, heading.title.length + 1)),
    className: 'number',
    rank: (row) => {
      const number = numberOf(row);
      return number === undefined ? -1 : Math.abs(number);
    },
    cell: (row) => {
      const number = numberOf(row);
      return number === undefined ? '' : print(number, row);
    },
  };
}

/**
 * @template Row
 * @param {(row: Row) => number} idOf
 * @param {number} giveWay
 * @returns {Column<Row>}
 */
export function moduleColumn(idOf, giveWay) {
  const moduleOf = (/** @type {Row} */ row) => (functions[idOf(row)] || {}).module || '';
  return {key: 'module', title: 'Module', width: 130, className: 'faint', giveWay, cell: moduleOf,
          rank: moduleOf};
}

/**
 * @template Row
 * @param {Map<number, number>} calls
 * @param {(row: Row) => number} keyOf
 * @returns {Column<Row>[]} None if there are no calls.
 */
export function callCountColumns(calls, keyOf) {
  if (calls.size === 0) return [];
  const heading = {key: 'calls', title: 'Calls', giveWay: page.hasAmounts ? 2 : undefined};
  const most = [...calls.values()].reduce((a, b) => Math.max(a, b));
  return [numberColumn(heading, (row) => calls.get(keyOf(row)), count(most).length)];
}

/**
 * @template Row
 * @param {Figures} figures
 * @param {Comparison} comparison
 * @param {(row: Row) => Cost[]} pairOf
 * @returns {Record<'before'|'after'|'difference'|'relative'|'verdict', Column<Row>>}
 */
export function changeColumns(figures, comparison, pairOf) {
  const {format} = figures;
  /** @type {(text: 'difference'|'relative'|'verdict') => (row: Row) => Node} */
  const toned = (text) => (row) => {
    const pair = pairOf(row);
    const tone = ['less', 'faint', 'more'][comparison.trend(pair) + 1];
    return element('span', {class: tone}, comparison[text](pair));
  };
  // Real changes come first, as in the text.
  const rank = (/** @type {Row} */ row) => {
    const pair = pairOf(row);
    return Math.abs(pair[1].weight - pair[0].weight) + (comparison.trend(pair) ? format.total : 0);
  };
  /** @type {(at: number, heading: Heading) => Column<Row>} */
  const side = (at, heading) => ({
    ...amountColumn(figures, heading, (row) => pairOf(row)[at].weight),
    // Beside an amount, a zero is news.
    cell: (row) =>
        pairOf(row).some(({weight}) => weight) ? format.amount(pairOf(row)[at].weight) : '',
  });
  return {
    before: side(0, {key: 'before', title: 'Before', giveWay: 3}),
    after: side(1, {key: 'after', title: 'After', giveWay: 2}),
    difference: {key: 'self', title: 'Change', className: 'number', giveWay: 1, rank,
                 width: widthFor(Math.max(format.characters() + 1, 9)), cell: toned('difference')},
    relative: {key: 'relative', title: '%', className: 'number', giveWay: 5, width: widthFor(9),
               cell: toned('relative')},
    verdict: {key: 'verdict', title: 'Verdict', giveWay: 1, width: widthFor(7),
              cell: toned('verdict')},
  };
}
