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
 * The amounts through the calls to and from a function, by the function at the other end.
 * @param {Shape} shape
 * @param {Float64Array} sums
 * @param {number} chosen
 */
export function neighboursOf(shape, sums, chosen) {
  const {size, id, up, end} = shape;
  const edges = () => {
    /** @type {Map<number, number>[]} */
    const [amounts, countedUpTo] = [new Map(), new Map()];
    /** @type {(other: number, node: number) => void} */
    const add = (other, node) => {
      const amount = totalAt(shape, sums, node);
      if (amount === 0 || node < (countedUpTo.get(other) || 0)) return;
      countedUpTo.set(other, end[node]);
      amounts.set(other, (amounts.get(other) || 0) + amount);
    };
    return {amounts, add};
  };
  const [callers, callees] = [edges(), edges()];
  for (let node = 0; node < size; ++node) {
    if (id[node] === NONE || up[node] === NONE) continue;
    if (id[node] === chosen) callers.add(id[up[node]], node);
    if (id[up[node]] === chosen) callees.add(id[node], node);
  }
  return {callers: callers.amounts, callees: callees.amounts};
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
