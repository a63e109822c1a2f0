// Adds stacks up by function, by line and by call. A stack counts once towards each, however often
// it recurs there. `sums` are running sums over the slots of a shape.
import {NONE} from './data.js';

/** @type {Part[]} */
const PARTS = ['weight', 'waiting', 'runnable', 'kernel', 'samples', 'variance'];

/** @returns {Cost} */
export function noCost() {
  return {weight: 0, waiting: 0, runnable: 0, kernel: 0, samples: 0, variance: 0};
}

/** @param {Columns} columns @param {(column: Float64Array) => Float64Array} change */
export function mapColumns(columns, change) {
  const changed = Object.entries(columns).map(([part, column]) => [part, change(column)]);
  return /** @type {Columns} */ (Object.fromEntries(changed));
}

/** @param {Columns} columns @param {(column: Float64Array) => number} pick */
export function costFrom(columns, pick) {
  const cost = noCost();
  for (const part of PARTS) {
    const column = columns[part];
    if (column) cost[part] = pick(column);
  }
  return cost;
}

/**
 * In place: from the amount of each slot, at the index after it.
 * @param {Float64Array} amounts
 */
export function toRunningSums(amounts) {
  for (let at = 1; at < amounts.length; ++at) amounts[at] += amounts[at - 1];
  return amounts;
}

/** @param {Shape} shape @param {Float64Array} sums @param {number} node */
export function totalAt({firstSlot, end}, sums, node) {
  return sums[firstSlot[end[node]]] - sums[firstSlot[node]];
}

/**
 * @param {Shape} shape
 * @param {Float64Array} sums
 * @param {Int32Array} keys
 * @param {number} count
 */
export function selfByKey({nodeOfSlot}, sums, keys, count) {
  const self = new Float64Array(count);
  for (let slot = 0; slot < nodeOfSlot.length; ++slot) {
    const key = keys[nodeOfSlot[slot]];
    if (key !== NONE) self[key] += sums[slot + 1] - sums[slot];
  }
  return self;
}

/**
 * @param {Shape} shape
 * @param {Float64Array} sums
 * @param {Int32Array} keys
 * @param {number} count
 */
export function totalByKey({size, id, end, firstSlot}, sums, keys, count) {
  const total = new Float64Array(count);
  const countedUpTo = new Int32Array(count);
  for (let node = 0; node < size;) {
    const amount = sums[firstSlot[end[node]]] - sums[firstSlot[node]];
    const key = keys[node];
    if (id[node] !== NONE && key !== NONE && node >= countedUpTo[key]) {
      total[key] += amount;
      countedUpTo[key] = end[node];
    }
    node = amount === 0 ? end[node] : node + 1;
  }
  return total;
}

/**
 * Calls `visit` for each node that is shown directly below one, and has any amount.
 * @param {Shape} shape
 * @param {Float64Array} sums
 * @param {number} above NONE for the roots.
 * @param {(node: number, amount: number) => unknown} visit
 */
export function visitCallees(shape, sums, above, visit) {
  const {id, end, size} = shape;
  for (let node = above + 1; node < (above === NONE ? size : end[above]);) {
    const amount = totalAt(shape, sums, node);
    if (amount !== 0 && id[node] !== NONE) visit(node, amount);
    node = amount !== 0 && id[node] === NONE ? node + 1 : end[node];
  }
}

/**
 * As totalByKey(), for a few nodes, in order.
 * @param {Shape} shape
 * @param {Float64Array} sums
 * @param {number[]} nodes
 * @param {(node: number) => number} keyOf
 */
export function totalsAmong(shape, sums, nodes, keyOf) {
  /** @type {Map<number, number>[]} */
  const [totals, countedUpTo] = [new Map(), new Map()];
  for (const node of nodes) {
    const [key, amount] = [keyOf(node), totalAt(shape, sums, node)];
    if (amount === 0 || node < (countedUpTo.get(key) || 0)) continue;
    countedUpTo.set(key, shape.end[node]);
    totals.set(key, (totals.get(key) || 0) + amount);
  }
  return totals;
}

/**
 * The amounts through the calls to and from a function, by the function at the other end.
 * @param {Shape} shape
 * @param {Float64Array} sums
 * @param {number} chosen
 */
export function neighboursOf(shape, sums, chosen) {
  const {id, up} = shape;
  const own = shape.nodesOf(chosen);
  /** @type {number[]} */
  const below = [];
  for (const node of own) visitCallees(shape, sums, node, (callee) => below.push(callee));
  const called = own.filter((node) => up[node] !== NONE);
  return {
    callers: totalsAmong(shape, sums, called, (node) => id[up[node]]),
    callees: totalsAmong(shape, sums, below.sort((a, b) => a - b), (node) => id[node]),
  };
}

/**
 * By slot: whether its stack shows a marked function.
 * @param {Shape} shape
 * @param {Uint8Array} isMarked
 */
export function slotsThrough({size, id, end, firstSlot, nodeOfSlot}, isMarked) {
  const isThrough = new Uint8Array(nodeOfSlot.length);
  for (let node = 0; node < size;) {
    const isHit = id[node] !== NONE && isMarked[id[node]];
    if (isHit) isThrough.fill(1, firstSlot[node], firstSlot[end[node]]);
    node = isHit ? end[node] : node + 1;
  }
  return isThrough;
}

/**
 * The running sums of only some slots.
 * @param {Float64Array} sums
 * @param {Uint8Array} isWanted
 */
export function sumsOfOnly(sums, isWanted) {
  const kept = new Float64Array(sums.length);
  for (let slot = 0; slot < isWanted.length; ++slot) {
    kept[slot + 1] = kept[slot] + (isWanted[slot] ? sums[slot + 1] - sums[slot] : 0);
  }
  return kept;
}
