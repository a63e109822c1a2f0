// The profile, unpacked. Nothing here changes after loading.
import {unpackAmounts, unpackIndexes} from './packing.js';

export const NONE = -1;
// As ThreadState and the first two MeasureIds in src/profile.
export const [USER, KERNEL, WAITING, RUNNABLE] = [0, 1, 2, 3];
export const [CPU_TIME, WALL_TIME] = [0, 1];

/** @type {Page} */
export const page = JSON.parse(document.scripts[0].text);
export const functions = page.functions;
export const isDiff = page.runs.length === 2;

export const lines = {
  id: unpackIndexes(page.lines.id),
  file: unpackIndexes(page.lines.file),
  number: unpackIndexes(page.lines.number),
};

/**
 * A frame is twice its line, plus one if it is inlined.
 * @param {number} frame
 */
export function functionOfFrame(frame) {
  return lines.id[frame >> 1];
}

/** One profile. Its rows are the distinct threads, stacks and states. */
export class Run {
  /** @param {WrittenRun} written @param {number} repeats The runs that it is the sum of. */
  constructor(written, repeats) {
    const {rows, events, calls} = written;
    this.about = written;
    this.repeats = repeats;
    this.threads = written.threads;
    const node = unpackIndexes(rows.node);
    this.rows = {
      count: node.length,
      thread: unpackIndexes(rows.thread),
      state: unpackIndexes(rows.state),
      holder: unpackIndexes(rows.holder),
      node,
      /** Of its node, among the tree's `leaves`. */
      leaf: new Int32Array(node.length),
      unfoldedNode: rows.unfoldedNode ? unpackIndexes(rows.unfoldedNode) : node,
    };
    this.events = {
      count: events.time.count,
      time: unpackAmounts(events.time),
      row: unpackIndexes(events.row),
      amount: unpackAmounts(events.amount),
      measure: unpackIndexes(events.measure),
    };
    this.spans = {
      count: calls.spans.start.count,
      start: unpackAmounts(calls.spans.start),
      length: unpackAmounts(calls.spans.length),
      thread: unpackIndexes(calls.spans.thread),
      place: unpackIndexes(calls.spans.place),
      isOpen: unpackIndexes(calls.spans.isOpen),
    };
    this.gauges = written.gauges.map(
        (gauge) =>
            ({...gauge, time: unpackAmounts(gauge.time), value: unpackAmounts(gauge.value)}));
    this.hasCalls = calls.probed.length + calls.arcs.length > 0;

    this.groups = this.groupRows();
    this.isActive = new Uint8Array(this.threads.length);
    for (const {thread} of this.groups) {
      if (thread !== NONE && !this.threads[thread].standsForAll) this.isActive[thread] = 1;
    }
    for (const thread of this.spans.thread) this.isActive[thread] = 1;
    this.hasHolders = this.rows.holder.some((holder) => holder !== NONE);
    this.hasEventsOf = new Uint8Array(Math.max(WALL_TIME, ...written.values.map(({id}) => id)) + 1);
    for (let at = 0; at < this.events.count; ++at) this.hasEventsOf[this.events.measure[at]] = 1;
    this.hasEventsOf[WALL_TIME] |= this.hasEventsOf[CPU_TIME];
  }

  /** The runs of rows that have one thread and state. */
  groupRows() {
    const {count, thread, state} = this.rows;
    const groups = [];
    for (let first = 0, end = 0; first < count; first = end) {
      end = firstWhere(count, (row) => row > first &&
                           (thread[row] !== thread[first] || state[row] !== state[first]));
      groups.push({thread: thread[first], state: state[first], first, end});
    }
    return groups;
  }

  /**
   * The first event of this thread or of a later one.
   * @param {number} thread
   */
  firstEventOf(thread) {
    return firstWhere(this.events.count, (at) => this.rows.thread[this.events.row[at]] >= thread);
  }
}

/**
 * A binary search: the test must fail up to some index, and hold from there on.
 * @param {number} count
 * @param {(index: number) => boolean} test
 */
export function firstWhere(count, test) {
  let low = 0;
  for (let high = count; low < high;) {
    const middle = (low + high) >> 1;
    if (test(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/**
 * Whether an event of one measure counts towards another.
 * @param {number} of
 * @param {number} to
 */
export function countsTowards(of, to) {
  return of === to || (of === CPU_TIME && to === WALL_TIME);
}

export const runs = page.runs.map(
    (written, side) => new Run(written, page.severalRuns ? page.severalRuns.counts[side] : 1));
export const lastRun = runs[runs.length - 1];

// All stacks, merged from the root. The nodes below each are those after it, up to its `end`.
function unpackTree() {
  const frame = unpackIndexes(page.tree.frame);
  const rise = unpackIndexes(page.tree.rise);
  const size = frame.length;
  const parent = new Int32Array(size);
  const end = new Int32Array(size).fill(size);
  const id = new Int32Array(size);
  const line = new Int32Array(size);
  let hasInlined = false;
  for (let node = 0; node < size; ++node) {
    let above = node - 1;
    for (let level = 0; level < rise[node]; ++level, above = parent[above]) end[above] = node;
    parent[node] = above;
    id[node] = functionOfFrame(frame[node]);
    line[node] = frame[node] >> 1;
    if (frame[node] & 1) hasInlined = true;
  }
  const endsStack = new Uint8Array(size);
  for (const {rows, about} of runs) {
    for (let row = 0; row < rows.count; ++row) endsStack[rows.node[row]] = 1;
    for (const {estimate} of about.values) {
      for (const [node] of estimate ? estimate.stacks : []) endsStack[node] = 1;
    }
  }
  /** @type {number[]} */
  const leaves = [];
  const leafIndex = new Int32Array(size);
  for (let node = 0; node < size; ++node) {
    if (endsStack[node]) leafIndex[node] = leaves.push(node) - 1;
  }
  for (const {rows} of runs) {
    for (let row = 0; row < rows.count; ++row) rows.leaf[row] = leafIndex[rows.node[row]];
  }
  return {size, frame, parent, end, id, line, leaves, leafIndex, hasInlined, ...linkByFunction(id)};
}

/**
 * Chains the nodes of each function, in order.
 * @param {Int32Array} id By node.
 */
function linkByFunction(id) {
  const firstOfFunction = new Int32Array(functions.length).fill(NONE);
  const nextOfFunction = new Int32Array(id.length);
  for (let node = id.length - 1; node >= 0; --node) {
    nextOfFunction[node] = firstOfFunction[id[node]];
    firstOfFunction[id[node]] = node;
  }
  return {firstOfFunction, nextOfFunction};
}

export const tree = unpackTree();

const isKernelFunction = Uint8Array.from(functions, ({kind}) => Number(kind === 'kernel'));

/**
 * A stack without the kernel's frames at its leaf, unless it has no others.
 * @param {number} leaf
 */
export function userPartOf(leaf) {
  let node = leaf;
  while (node !== NONE && isKernelFunction[tree.id[node]]) node = tree.parent[node];
  return node === NONE ? leaf : node;
}

/**
 * The functions that the command line matches, given the patterns of these.
 * @param {number[]} ids
 */
export function withNamesakes(ids) {
  const isMatched = new Uint8Array(functions.length);
  for (const id of ids) for (const each of functions[id].namesakes || [id]) isMatched[each] = 1;
  return isMatched;
}

/** Those of the command that wrote the page. A --top that took no samples out is not among them. */
export const writtenFlags = page.request.flags.filter(
    ([name, value]) => name !== '--top' || (!isDiff && Number(value) > 0));

/**
 * Whether the command that wrote the page had any of these flags.
 * @param {...string} names
 */
export function wasWrittenWith(...names) {
  return writtenFlags.some(([name]) => names.includes(name));
}
