// The call tree: rows that unfold, from the top or from the leaves.
import {digest, functionKeys} from '../address.js';
import {NONE} from '../model/data.js';
import {changeWatch, memo} from '../model/memo.js';
import {adjust, current} from '../state.js';
import {NARROW_TABLE, amountColumn, changeColumns, moduleColumn, nameCell} from './cells.js';
import {byId, element} from './dom.js';
import {Table} from './table.js';

const UNFOLDED_SHARE = 0.1;  // Heavier rows start unfolded, if they are not too deep.
const UNFOLDED_DEPTH = 40;
const INDENT = 12;

/** @typedef {{frame: Frame, key: string, isOpen: boolean|undefined}} TreeRow */

/** @param {string} parentKey @param {number} id */
function treeKey(parentKey, id) {
  return digest(`${parentKey} ${functionKeys[id]}`);
}

/** @param {Stacks} stacks @param {Frame} frame */
function startsUnfolded({root, isInverted}, {weight, depth}) {
  return !isInverted && weight >= UNFOLDED_SHARE * root.weight && depth < UNFOLDED_DEPTH;
}

/** @param {Stacks} stacks @param {string[]} unfolded @param {string[]} folded */
function treeRows(stacks, unfolded, folded) {
  const [opened, closed] = [new Set(unfolded), new Set(folded)];
  /** @type {TreeRow[]} */
  const rows = [];
  const pending = [{frame: stacks.root, key: String(stacks.isInverted)}];
  for (let row = pending.pop(); row; row = pending.pop()) {
    const {frame, key} = row;
    const isRoot = frame === stacks.root;
    const isOpen = isRoot || opened.has(key) || (!closed.has(key) && startsUnfolded(stacks, frame));
    if (!isRoot) rows.push({frame, key, isOpen: stacks.hasChildren(frame) ? isOpen : undefined});
    for (const child of isOpen ? [...stacks.childrenOf(frame)].reverse() : []) {
      pending.push({frame: child, key: treeKey(key, child.id)});
    }
  }
  return rows;
}

/** @param {string[]} keys @param {boolean} opens @returns {Partial<State>} */
function unfolding(keys, opens) {
  const {unfolded, folded} = current.state;
  const without = (/** @type {string[]} */ list) => list.filter((key) => !keys.includes(key));
  return opens ? {unfolded: [...without(unfolded), ...keys], folded: without(folded)} :
                 {unfolded: without(unfolded), folded: [...without(folded), ...keys]};
}

/**
 * What brings a row of this function into view.
 * @param {Selected} selected
 * @param {number} id
 */
export function unfoldingTo(selected, id) {
  const stacks = selected.stacks();
  let key = String(stacks.isInverted);
  return unfolding(
      stacks.pathToFunction(id).slice(0, -1).map((each) => (key = treeKey(key, each))), true);
}

/** The row that the reader last used: a function can have many. */
let treeCursor = '';

/** @param {TreeRow} row @param {boolean} [opens] */
function visitTreeRow({frame, key, isOpen}, opens) {
  treeCursor = key;
  const folds = opens !== undefined && isOpen !== undefined && opens !== isOpen;
  adjust({chosen: frame.id, line: NONE, ...(folds && unfolding([key], opens))});
}

/** @param {Frame} frame @param {?Uint8Array} matches @param {number} levels That fit. */
function treeCell({id, depth}, matches, levels) {
  const cell = nameCell(id, matches);
  const twisty = element('span', {class: 'twisty'});
  cell.prepend(twisty);
  // Deeper than there is room for, a number takes over from the indentation.
  if (depth > levels) twisty.before(element('span', {class: 'depth'}, String(depth)));
  cell.style.marginLeft = `${INDENT * (Math.min(depth, levels) - 1)}px`;
  return cell;
}

/** @param {Figures} figures @param {Stacks} stacks @param {number} width */
function treeAmountColumns(figures, stacks, width) {
  /** @type {(part: 'self'|'total') => (row: TreeRow) => Cost[]} */
  const costsOf = (part) => ({frame}) => stacks.costsOf(frame, part);
  if (figures.comparison) {
    return Object.values(changeColumns(figures, figures.comparison, costsOf('total')));
  }
  /** @type {(part: 'self'|'total', title: string, giveWay: number) => Column<TreeRow>} */
  const column = (part, title, giveWay) => amountColumn(
      figures, {key: part, title, giveWay}, (row) => costsOf(part)(row)[0].weight,
      width >= NARROW_TABLE);
  // Inverted, each row has the part of its leaf's own amount that came through it.
  if (stacks.isInverted) return [column('total', 'Self', 1)];
  return [column('total', 'Total', 1), column('self', 'Self', 2)];
}

/** @param {Table<TreeRow>} table @param {TreeRow} row @param {string} key */
function handleTreeKey(table, row, key) {
  const {rows} = table.spec;
  const parent = rows.findIndex(({frame}) => frame === row.frame.parent);
  if (key === 'ArrowRight' && row.isOpen) table.moveTo(rows.indexOf(row) + 1);
  else if (key === 'ArrowRight') visitTreeRow(row, true);
  else if (key !== 'ArrowLeft') return false;
  else if (row.isOpen) visitTreeRow(row, false);
  else if (parent >= 0) table.moveTo(parent);
  return true;
}

/**
 * @param {Figures} figures
 * @param {Stacks} stacks
 * @param {TreeRow[]} rows
 * @param {?Uint8Array} matches
 * @param {number} width
 */
function treeTable(figures, stacks, rows, matches, width) {
  const textWidth = Math.max(width / 2, 250);
  const levels = Math.floor((textWidth - 170) / INDENT);
  /** @type {Table<TreeRow>} */
  const table = new Table(byId('tree'), width, {
    role: 'treegrid',
    rows,
    textWidth,
    limit: Math.max(300, rows.findIndex(({key}) => key === treeCursor) + 100),
    keep: figures.comparison ? 'self' : 'total',
    columns: [
      {key: 'name', title: 'Function', cell: ({frame}) => treeCell(frame, matches, levels)},
      ...treeAmountColumns(figures, stacks, width),
      moduleColumn(({frame}) => frame.id, 9),
    ],
    keyOf: ({key}) => key,
    functionOf: ({frame}) => frame.id,
    attributesOf: ({frame, isOpen}) => ({'aria-level': frame.depth, 'aria-expanded': isOpen}),
    visit: (row) => visitTreeRow(row),
    // The first click on a name only opens, so that choosing a function hides nothing.
    choose: (row, {target, type}) => {
      const isOnTwisty = target instanceof Element && target.matches('.twisty');
      const toggles = isOnTwisty || type === 'keydown' || row.key === treeCursor;
      visitTreeRow(row, toggles ? !row.isOpen : true);
    },
    onKey: (row, key) => handleTreeKey(table, row, key),
  });
  return table;
}

const [currentTreeRows, currentTreeTable] = [memo(treeRows), memo(treeTable)];
const treeMarkHasChanged = changeWatch();

/** @param {Selected} selected */
export function drawTree(selected) {
  const {state, figures, matches, chosen} = selected;
  const stacks = selected.stacks();
  const rows = currentTreeRows(stacks, state.unfolded, state.folded);
  const table = currentTreeTable(figures, stacks, rows, matches, byId('tree').clientWidth);
  if (!treeMarkHasChanged(table, chosen, treeCursor)) return;
  const own = rows.filter(({frame}) => frame.id === chosen);
  const marked = own.find(({key}) => key === treeCursor) ||
      own.sort((a, b) => b.frame.weight - a.frame.weight)[0];
  table.mark((row) => row === marked, state.chosen === chosen ? byId('tree') : null);
}
