// The stacks of the chosen threads, as frames that are worked out only when they are looked at.
/* global profile */
/* exported Stacks */
'use strict';

const NO_NODE = -1;
const nodeCount = profile.tree.length / 2;

/** @param {number} node */
function parentOf(node) {
  const back = profile.tree[2 * node];
  return back === 0 ? NO_NODE : node - back;
}

/** @param {number} node */
function functionOf(node) {
  return profile.tree[2 * node + 1];
}

// firstChild is indexed by node plus one, so that the roots are the children of NO_NODE.
const firstChild = new Int32Array(nodeCount + 1).fill(NO_NODE);
const nextSibling = new Int32Array(nodeCount);
for (let node = 0; node < nodeCount; ++node) {
  nextSibling[node] = firstChild[parentOf(node) + 1];
  firstChild[parentOf(node) + 1] = node;
}

/**
 * @typedef {object} Frame One box of the flame graph.
 * @property {number} id Its function; negative for the box of everything.
 * @property {number} weight
 * @property {number} depth
 * @property {?Frame} parent
 * @property {number[]} nodes From the top: its one node. Inverted: where each of its stacks has
 *     got to, each followed by that stack's weight.
 * @property {Frame[]} [children]
 */

class Stacks {
  /** @param {[number, number][][]} sets @param {boolean} isInverted */
  constructor(sets, isInverted) {
    this.isInverted = isInverted;
    this.self = new Float64Array(nodeCount);
    let weight = 0;
    for (const set of sets) {
      for (const [node, own] of set) {
        this.self[node] += own;
        weight += own;
      }
    }
    this.total = this.self.slice();
    for (let node = nodeCount - 1; node >= 0; --node) {
      if (parentOf(node) !== NO_NODE) this.total[parentOf(node)] += this.total[node];
    }
    /** @type {Frame} */
    this.root = {id: -1, weight, depth: 0, parent: null, nodes: [NO_NODE]};
  }

  /**
   * Heaviest first.
   * @param {Frame} frame
   */
  childrenOf(frame) {
    if (!frame.children) {
      frame.children = this.isInverted ? this.callersOf(frame) : this.calleesOf(frame);
      frame.children.sort((a, b) => b.weight - a.weight);
    }
    return frame.children;
  }

  /** @param {Frame} parent @returns {Frame[]} */
  calleesOf(parent) {
    const frames = [];
    for (let node = firstChild[parent.nodes[0] + 1]; node !== NO_NODE; node = nextSibling[node]) {
      const weight = this.total[node];
      if (weight === 0) continue;
      frames.push({id: functionOf(node), weight, depth: parent.depth + 1, parent, nodes: [node]});
    }
    return frames;
  }

  /** @param {Frame} parent */
  callersOf(parent) {
    /** @type {Map<number, Frame>} */
    const frames = new Map();
    const add = (/** @type {number} */ node, /** @type {number} */ weight) => {
      if (node === NO_NODE || weight === 0) return;
      const id = functionOf(node);
      const frame = frames.get(id) || {id, weight: 0, depth: parent.depth + 1, parent, nodes: []};
      frames.set(id, frame);
      frame.weight += weight;
      frame.nodes.push(node, weight);
    };
    if (parent === this.root) {
      this.self.forEach((weight, node) => add(node, weight));
    } else {
      for (let at = 0; at < parent.nodes.length; at += 2) {
        add(parentOf(parent.nodes[at]), parent.nodes[at + 1]);
      }
    }
    return [...frames.values()];
  }

  /**
   * The weight of the stacks through any marked function.
   * @param {boolean[]} isMarked
   */
  weightThrough(isMarked) {
    const isBelowMark = new Uint8Array(nodeCount);
    let weight = 0;
    for (let node = 0; node < nodeCount; ++node) {
      if (!isMarked[functionOf(node)] && !isBelowMark[parentOf(node)]) continue;
      isBelowMark[node] = 1;
      weight += this.self[node];
    }
    return weight;
  }
}
