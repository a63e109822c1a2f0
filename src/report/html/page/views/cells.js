// The cells and columns that several tables have.
import {functions, lines, page} from '../model/data.js';
import {element} from './dom.js';
import {KINDS} from './palette.js';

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
  if (KINDS[kind].dashes)
    cell.append(element('span', {class: 'tag'}, kind === 'python' ? 'py' : kind));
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
export function widthFor(characters) {
  return Math.ceil(characters * 7.25) + 13;
}

/**
 * @template Row
 * @param {Selected['figures']} figures
 * @param {Pick<Column<Row>, 'key'|'title'|'help'|'giveWay'>} about
 * @param {(row: Row) => number} weightOf
 * @param {boolean} [hasShare]
 * @returns {Column<Row>}
 */
export function amountColumn({format}, about, weightOf, hasShare = false) {
  const characters = format.amount(format.total).length + (hasShare ? 8 : 0);
  return {
    ...about,
    width: widthFor(Math.max(characters, about.title.length + 1)),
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
 * @param {Pick<Column<Row>, 'key'|'title'|'help'|'giveWay'>} about
 * @param {(row: Row) => number|undefined} numberOf
 * @param {(number: number, row: Row) => string} print
 * @param {number} characters
 * @returns {Column<Row>}
 */
export function numberColumn(about, numberOf, print, characters) {
  return {
    ...about,
    width: widthFor(Math.max(characters, about.title.length + 1)),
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
 * Before, after, change and verdict.
 * @template Row
 * @param {Selected['figures']} figures
 * @param {import('../model/change.js').Comparison} comparison
 * @param {(row: Row) => Cost[]} pairOf
 * @returns {Column<Row>[]}
 */
export function changeColumns(figures, comparison, pairOf) {
  const {format} = figures;
  /** @type {(text: (pair: Cost[]) => string) => (row: Row) => Node} */
  const toned = (text) => (row) => element(
      'span', {class: ['less', 'faint', 'more'][comparison.trend(pairOf(row)) + 1]},
      text(pairOf(row)));
  // Real changes come first, as in the text.
  const rank = (/** @type {Row} */ row) => {
    const pair = pairOf(row);
    return Math.abs(pair[1].weight - pair[0].weight) + (comparison.trend(pair) ? format.total : 0);
  };
  return [
    amountColumn(
        figures, {key: 'before', title: 'Before', giveWay: 3}, (row) => pairOf(row)[0].weight),
    amountColumn(
        figures, {key: 'after', title: 'After', giveWay: 2}, (row) => pairOf(row)[1].weight),
    {
      key: 'self',
      title: 'Change',
      className: 'number',
      giveWay: 1,
      rank,
      width: widthFor(Math.max(format.amount(format.total).length + 1, 9)),
      cell: toned((pair) => comparison.difference(pair))
    },
    {
      key: 'relative',
      title: '%',
      className: 'number',
      width: widthFor(8),
      giveWay: 5,
      cell: toned((pair) => comparison.relative(pair))
    },
    {
      key: 'verdict',
      title: 'Verdict',
      width: widthFor(7),
      giveWay: 1,
      cell: toned((pair) => comparison.verdict(pair))
    },
  ];
}
