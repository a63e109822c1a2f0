// The stacks as they are shown: without hidden, inlined or kernel frames, as the reader chose.
import {NONE, functions, page, tree, userPartOf, withNamesakes} from './data.js';

const [HAS_CODE, LOST_FRAMES] = [1, 2];

/** @param {number[]} ids @param {string[]} modules */
function hiddenFunctions(ids, modules) {
  const isHidden = withNamesakes(ids);
  functions.forEach(({module, tellsOfLoss}, id) => {
    if (module && modules.includes(module)) isHidden[id] = 1;
    if (tellsOfLoss) isHidden[id] = 0;
  });
  return isHidden;
}

/** @param {Int32Array} numbers @param {number[]} more */
function extended(numbers, more) {
  if (more.length === 0) return numbers;
  const all = new Int32Array(numbers.length + more.length);
  all.set(numbers);
  all.set(more, numbers.length);
  return all;
}

/**
 * The nodes are those of `tree`, so nothing is merged again; those that are not shown have no id.
 * Each node at which a stack ends has a slot. The slots below a node are consecutive, so its total
 * is the difference of two running sums.
 */
export class Shape {
  /**
   * @param {number[]} hide
   * @param {string[]} hideModules
   * @param {boolean} showsKernel
   * @param {boolean} showsInlined
   */
  constructor(hide, hideModules, showsKernel, showsInlined) {
    this.isHidden = hiddenFunctions(hide, hideModules);
    this.showsInlined = showsInlined;
    this.id = new Int32Array(tree.size);
    /** The nearest caller that is shown. */
    this.up = new Int32Array(tree.size);
    this.end = tree.end;
    this.line = tree.line;
    const marks = this.chooseNodes();
    const shownLeaves = this.moveLeaves(marks, showsKernel);
    this.size = this.id.length;

    /** @type {number[]} */
    this.nodeOfSlot = [];
    /** By node: the slots before it. */
    this.firstSlot = new Int32Array(this.size + 1);
    this.numberSlots(shownLeaves);
    /** By a row's leaf. */
    this.slotOf = Int32Array.from(shownLeaves, (node) => this.firstSlot[node]);
  }

  /** Gives, by node, what has become of the stack up to it. */
  chooseNodes() {
    const {id, up, isHidden, showsInlined} = this;
    const {parent, frame, size, id: recordedId} = tree;
    const codeMark = Uint8Array.from(functions, ({isMarker}) => isMarker ? 0 : HAS_CODE);
    const marks = new Uint8Array(size);
    for (let node = 0; node < size; ++node) {
      const above = parent[node];
      up[node] = above === NONE || id[above] !== NONE ? above : up[above];
      marks[node] = above === NONE ? 0 : marks[above];
      id[node] = NONE;
      if (!showsInlined && frame[node] & 1) continue;
      if (isHidden[recordedId[node]]) {
        marks[node] |= LOST_FRAMES;
      } else {
        id[node] = recordedId[node];
        marks[node] |= codeMark[id[node]];
      }
    }
    return marks;
  }

  /**
   * Where each of the tree's stacks now ends. One that has lost all its code gets new nodes: its
   * markers under "[hidden]", as in hidden_frames.cpp.
   * @param {Uint8Array} marks
   * @param {boolean} showsKernel
   */
  moveLeaves(marks, showsKernel) {
    /** @type {Record<'id'|'up'|'end', number[]>} */
    const added = {id: [], up: [], end: []};
    /** @type {Map<string, number>} */
    const standIns = new Map();
    const leaves = tree.leaves.map((leaf) => {
      const last = showsKernel ? leaf : userPartOf(leaf);
      const shown = this.id[last] !== NONE ? last : this.up[last];
      if (marks[last] !== LOST_FRAMES) return shown;
      const path = this.pathTo(shown);
      const isCut = path.length > 0 && functions[path[0]].name === '[truncated]';
      path.splice(isCut ? 1 : 0, 0, page.hiddenId);
      const first = tree.size + added.id.length;
      if (!standIns.has(String(path))) {
        standIns.set(String(path), first + path.length - 1);
        added.id.push(...path);
        added.up.push(...path.map((_, at) => at === 0 ? NONE : first + at - 1));
        added.end.push(...path.map(() => first + path.length));
      }
      return Number(standIns.get(String(path)));
    });
    this.id = extended(this.id, added.id);
    this.up = extended(this.up, added.up);
    this.end = extended(this.end, added.end);
    this.line = extended(this.line, added.id.map(() => NONE));
    return leaves;
  }

  /** @param {number[]} leaves */
  numberSlots(leaves) {
    const {firstSlot, nodeOfSlot, size} = this;
    for (const node of leaves) firstSlot[node + 1] = 1;
    for (let node = 0; node < size; ++node) {
      if (firstSlot[node + 1] === 1) nodeOfSlot.push(node);
      firstSlot[node + 1] = nodeOfSlot.length;
    }
  }

  /**
   * Those that are shown, in order.
   * @param {number} id
   */
  nodesOf(id) {
    const nodes = [];
    for (let node = tree.firstOfFunction[id]; node !== NONE; node = tree.nextOfFunction[node]) {
      if (this.id[node] !== NONE) nodes.push(node);
    }
    for (let node = tree.size; node < this.size; ++node) if (this.id[node] === id) nodes.push(node);
    return nodes;
  }

  /**
   * The functions from the root to a node that is shown.
   * @param {number} last
   */
  pathTo(last) {
    const path = [];
    for (let node = last; node !== NONE; node = this.up[node]) path.push(this.id[node]);
    return path.reverse();
  }

  /**
   * Where the stack of a row ends.
   * @param {Run} run
   * @param {number} row
   */
  leafOf(run, row) {
    return this.nodeOfSlot[this.slotOf[run.rows.leaf[row]]];
  }
}
