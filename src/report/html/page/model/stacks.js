// The selected stacks as a tree of frames, which are worked out only when they are looked at.
import {costFrom, mapColumns, sumsOfOnly, totalAt, visitCallees} from './costs.js';
import {NONE} from './data.js';

/**
 * The functions from the root to it.
 * @param {Frame} last
 */
export function pathOf(last) {
  const path = [];
  for (let frame = last; frame.parent; frame = frame.parent) path.push(frame.id);
  return path.reverse();
}

export class Stacks {
  /**
   * @param {Shape} shape
   * @param {Columns[]} sums By run.
   * @param {Float64Array} widths The running sums that frames get their weights from.
   * @param {boolean} isInverted
   */
  constructor(shape, sums, widths, isInverted) {
    this.shape = shape;
    this.sums = sums;
    this.widths = widths;
    this.isInverted = isInverted;
    const weight = widths[widths.length - 1];
    /** @type {Frame} */
    this.root = {id: NONE, parent: null, depth: 0, weight, nodes: [NONE], slots: []};
  }

  /**
   * Heaviest first.
   * @param {Frame} parent
   */
  childrenOf(parent) {
    if (parent.children) return parent.children;
    /** @type {Map<number, Frame>} */
    const frames = new Map();
    /** @type {(node: number, weight: number) => Frame} */
    const add = (node, weight) => {
      const id = this.shape.id[node];
      let frame = frames.get(id);
      if (!frame) {
        frame = {id, parent, depth: parent.depth + 1, weight: 0, nodes: [], slots: []};
        frames.set(id, frame);
      }
      frame.weight += weight;
      frame.nodes.push(node);
      return frame;
    };
    if (this.isInverted) this.findCallers(parent, add);
    else for (const node of parent.nodes) visitCallees(this.shape, this.widths, node, add);
    parent.children = [...frames.values()].sort((a, b) => b.weight - a.weight || a.id - b.id);
    return parent.children;
  }

  /** @param {Frame} parent @param {(node: number, weight: number) => Frame} add */
  findCallers(parent, add) {
    const {widths, shape: {nodeOfSlot, up}} = this;
    const isRoot = parent === this.root;
    for (let at = 0; at < (isRoot ? nodeOfSlot : parent.slots).length; ++at) {
      const slot = isRoot ? at : parent.slots[at];
      const node = isRoot ? nodeOfSlot[slot] : up[parent.nodes[at]];
      const weight = widths[slot + 1] - widths[slot];
      if (node !== NONE && weight !== 0) add(node, weight).slots.push(slot);
    }
  }

  /**
   * Without working them out.
   * @param {Frame} frame
   */
  hasChildren(frame) {
    if (this.isInverted) return frame.nodes.some((node) => this.shape.up[node] !== NONE);
    return this.childrenOf(frame).length > 0;
  }

  /**
   * As far along the path as there are frames.
   * @param {number[]} path
   */
  frameAt(path) {
    let frame = this.root;
    for (const id of path) {
      const child = this.childrenOf(frame).find((each) => each.id === id);
      if (!child) break;
      frame = child;
    }
    return frame;
  }

  /**
   * @param {Frame} frame
   * @param {'self'|'total'} part Inverted, only a leaf has any self.
   * @param {(first: number, end: number) => void} visit
   */
  visitSlots(frame, part, visit) {
    const {firstSlot, end, nodeOfSlot} = this.shape;
    if (frame === this.root) {
      if (part === 'total') visit(0, nodeOfSlot.length);
    } else if (!this.isInverted) {
      for (const node of frame.nodes) {
        visit(firstSlot[node], firstSlot[part === 'total' ? end[node] : node + 1]);
      }
    } else if (part === 'total' || frame.depth === 1) {
      for (const slot of frame.slots) visit(slot, slot + 1);
    }
  }

  /**
   * By run.
   * @param {Frame} frame
   * @param {'self'|'total'} part
   */
  costsOf(frame, part) {
    return this.sums.map((columns) => costFrom(columns, (sums) => {
      let amount = 0;
      this.visitSlots(frame, part, (first, end) => {
        amount += sums[end] - sums[first];
      });
      return amount;
    }));
  }

  /**
   * The stacks of one frame, the other way up.
   * @param {Frame} frame
   */
  turnedOver(frame) {
    const isWanted = new Uint8Array(this.shape.nodeOfSlot.length);
    this.visitSlots(frame, 'total', (first, end) => isWanted.fill(1, first, end));
    const only = (/** @type {Float64Array} */ sums) => sumsOfOnly(sums, isWanted);
    return new Stacks(this.shape, this.sums.map((columns) => mapColumns(columns, only)),
                      only(this.widths), !this.isInverted);
  }

  /**
   * The path to a heavy frame of this function; empty if it has none.
   * @param {number} wanted
   */
  pathToFunction(wanted) {
    const {shape, widths} = this;
    /** @type {(items: number[], weightOf: (item: number) => number) => number} */
    const heaviest = (items, weightOf) =>
        items.reduce((best, item) => weightOf(item) > weightOf(best) ? item : best);
    const weightAt = (/** @type {number} */ node) => totalAt(shape, widths, node);
    const nodes = shape.nodesOf(wanted).filter(weightAt);
    if (nodes.length === 0) return [];
    const node = heaviest(nodes, weightAt);
    if (!this.isInverted) return shape.pathTo(node);
    const slots =
        [...shape.nodeOfSlot.keys()].slice(shape.firstSlot[node], shape.firstSlot[shape.end[node]]);
    const slot = heaviest(slots, (at) => widths[at + 1] - widths[at]);
    const fromLeaf = shape.pathTo(shape.nodeOfSlot[slot]).reverse();
    return fromLeaf.slice(0, fromLeaf.indexOf(wanted) + 1);
  }
}
