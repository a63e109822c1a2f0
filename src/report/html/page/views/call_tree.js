// The call tree: rows that unfold, from the top or from the leaves.
import {digest, functionKeys} from '../address.js';
import {NONE} from '../model/data.js';
import {memo} from '../model/memo.js';
import {adjust, current} from '../state.js';
import {amountColumn, changeColumns, moduleColumn, nameCell} from './cells.js';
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

const treeTable = memo(
    /**
     * @type {(figures: Selected['figures'], stacks: Stacks, rows: TreeRow[], matches: ?Uint8Array,
     *     width: number) => Table<TreeRow>}
     */
    ((figures, stacks, rows, matches, width) => {
      const costs = (/** @type {'self'|'total'} */ part) => (/** @type {TreeRow} */ {frame}) =>
          stacks.costsOf(frame, part);
      const textWidth = Math.max(width / 2, 250);
      const levels = Math.floor((textWidth - 170) / INDENT);
      /** @type {(part: 'self'|'total', title: string, giveWay: number) => Column<TreeRow>} */
      const amount = (part, title, giveWay) => amountColumn(
          figures, {key: part, title, giveWay}, (row) => costs(part)(row)[0].weight, width > 500);
      /** @type {Table<TreeRow>} */
      const table = new Table(byId('tree'), {
        role: 'treegrid',
        rows,
        textWidth,
        limit: Math.max(300, rows.findIndex(({key}) => key === treeCursor) + 100),
        keep: figures.comparison ? 'self' : 'total',
        columns: [
          {key: 'name', title: 'Function',
           cell: ({frame}) => treeCell(frame, matches, levels)},
          ...(figures.comparison ? changeColumns(figures, figures.comparison, costs('total')) :
              stacks.isInverted  ? [{...amount('total', 'Self', 1)}] :
                                   [amount('total', 'Total', 1), amount('self', 'Self', 2)]),
          moduleColumn(({frame}) => frame.id, 9),
        ],
        keyOf: ({key}) => key,
        functionOf: ({frame}) => frame.id,
        attributesOf: ({frame, isOpen}) => ({'aria-level': frame.depth, 'aria-expanded': isOpen}),
        visit: (row) => visitTreeRow(row),
        choose: (row, {target, type}) => {
          const isOnTwisty = target instanceof Element && target.matches('.twisty');
          const folds = isOnTwisty || type === 'keydown' || row.key === treeCursor;
          visitTreeRow(row, folds ? !row.isOpen : true);
        },
        onKey: (row, key) => {
          const at = rows.indexOf(row);
          if (key === 'ArrowRight' && row.isOpen) table.moveTo(at + 1);
          else if (key === 'ArrowRight') visitTreeRow(row, true);
          else if (key !== 'ArrowLeft') return false;
          else if (row.isOpen) visitTreeRow(row, false);
          else if (row.frame.depth > 1)
            table.moveTo(rows.findIndex(({frame}) => frame === row.frame.parent));
          return true;
        },
      }, width);
      return table;
    }));

const currentTreeRows = memo(treeRows);
const markTreeRow = memo(
    /**
     * @type {(table: Table<TreeRow>, chosen: number, cursor: string, wasChosen: boolean) => void}
     */
    ((table, chosen, cursor, wasChosen) => {
      const own = table.spec.rows.filter(({frame}) => frame.id === chosen);
      const marked = own.find(({key}) => key === cursor) ||
          own.sort((a, b) => b.frame.weight - a.frame.weight)[0];
      table.mark((row) => row === marked, wasChosen ? byId('tree') : null);
    }));

/** @param {Selected} selected */
export function drawTree(selected) {
  const {state, figures, matches, chosen} = selected;
  const stacks = selected.stacks();
  const rows = currentTreeRows(stacks, state.unfolded, state.folded);
  const table = treeTable(figures, stacks, rows, matches, byId('graph').clientWidth);
  markTreeRow(table, chosen, treeCursor, state.chosen === chosen);
}
