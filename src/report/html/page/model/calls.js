// What a selection leaves of the counted and timed calls, as in src/profile/filter.
import {NONE, functionOfFrame, page, tree, withNamesakes} from './data.js';
import {addWrittenDurations, noTiming} from './durations.js';
import {recountCalls} from './recount.js';
import {keptRows} from './rows.js';

/**
 * Counts have no stacks, so a focus keeps those of every function that it is seen to lead to.
 * @param {Run} run
 * @param {number[]} focus
 * @param {Uint8Array} isKept By row.
 * @param {number[][]} arcs
 */
function functionsBelow({rows, about}, focus, isKept, arcs) {
  const isUsed = new Uint8Array(tree.size);
  isKept.forEach((kept, row) => {
    let node = kept ? rows.unfoldedNode[row] : NONE;
    for (; node !== NONE && !isUsed[node]; node = tree.parent[node]) isUsed[node] = 1;
  });
  /** @type {Map<number, Set<number>>} */
  const callees = new Map();
  /** @type {(caller: number, callee: number) => void} */
  const link = (caller, callee) => {
    callees.set(caller, (callees.get(caller) || new Set()).add(callee));
  };
  isUsed.forEach((used, node) => {
    if (used && tree.parent[node] !== NONE) link(tree.id[tree.parent[node]], tree.id[node]);
  });
  const {places} = about.calls;
  for (const [site, entry] of arcs) {
    link(functionOfFrame(places[site][places[site].length - 1]), functionOfFrame(places[entry][0]));
  }
  const isReached = withNamesakes(focus);
  const pending = [...isReached.keys()].filter((id) => isReached[id]);
  for (const caller of pending) {
    for (const callee of callees.get(caller) || []) {
      if (!isReached[callee]) pending.push(callee);
      isReached[callee] = 1;
    }
  }
  return isReached;
}

/**
 * By place: whether it has an ignored function, and whether calls to it pass focus and ignore.
 * @param {Run} run
 * @param {number[][]} focus
 * @param {number[]} ignore
 * @param {Float64Array} amounts By row.
 */
export function judgePlaces(run, focus, ignore, amounts) {
  const {places, arcs} = run.about.calls;
  const placesWith = (/** @type {Uint8Array} */ isMarked) =>
      places.map((frames) => frames.some((frame) => isMarked[functionOfFrame(frame)]));
  const isIgnored = placesWith(withNamesakes(ignore));
  let isWanted = places.map(() => true);
  for (let step = 0; step < focus.length && places.length > 0; ++step) {
    const isKept = keptRows(run, '', focus.slice(0, step), step > 0 ? ignore : [], true, true)
                       .map((kept, row) => amounts[row] !== 0 ? kept : 0);
    const arcsLeft = arcs.filter(([, entry]) => isWanted[entry]);
    isWanted = placesWith(functionsBelow(run, focus[step], isKept, arcsLeft))
                   .map((isBelow, place) => isBelow && isWanted[place]);
  }
  return {isIgnored, isWanted: isWanted.map((wanted, place) => wanted && !isIgnored[place])};
}

/** The calls of one run that a selection keeps. */
export class KeptCalls {
  /**
   * @param {Run} run
   * @param {ReturnType<typeof judgePlaces>} verdicts
   * @param {?Uint8Array} keptThreads
   * @param {?TimeRange} range
   * @param {Shape} shape
   */
  constructor(run, {isIgnored, isWanted}, keptThreads, range, shape) {
    const {places, probed, arcs, isTraceWhole} = run.about.calls;
    this.run = run;
    this.keptThreads = keptThreads;
    this.range = range;
    this.idAt = places.map(([frame]) => functionOfFrame(frame));
    this.keepsPlace = isWanted.map((wanted, place) => wanted && !shape.isHidden[this.idAt[place]]);
    // Counts have no thread, so they stay only if all the threads that they came from do.
    this.isWhole = run.about.labelSets.map((labels) => {
      const members = [...run.threads.keys()].filter((at) => !run.threads[at].standsForAll &&
          (labels.length === 0 || String(run.threads[at].labels) === String(labels)));
      return !keptThreads || (members.length > 0 && members.every((at) => keptThreads[at]));
    });
    /** @type {Map<number, Calls>} By function. */
    this.ofFunction = new Map();
    /** @type {{caller: number, callee: number, line: number, calls: number}[]} */
    this.arcs = [];

    const keptProbes = probed.filter(({place, labelSet}) => this.keeps(place, labelSet));
    if (!range) {
      for (const {place, calls, timing} of keptProbes) this.addWritten(place, calls, timing);
      this.addArcs(
          arcs.filter(([site, entry, , set]) => this.keeps(entry, set) && !isIgnored[site]), shape);
    } else if (isTraceWhole) {
      this.addRecounted(keptProbes, range);
    }
    for (const each of run.repeats > 1 ? [...this.ofFunction.values(), ...this.arcs] : []) {
      each.calls = Math.round(each.calls / run.repeats);
    }
  }

  /** @param {number} place @param {number} labelSet */
  keeps(place, labelSet) {
    return this.keepsPlace[place] && this.isWhole[labelSet];
  }

  /** @param {number} place */
  entryAt(place) {
    const entry = this.ofFunction.get(this.idAt[place]) || {calls: 0};
    this.ofFunction.set(this.idAt[place], entry);
    return entry;
  }

  /** @param {number} place @param {number} calls @param {WrittenTiming} [written] */
  addWritten(place, calls, written) {
    const entry = this.entryAt(place);
    entry.calls += calls;
    if (!written) return;
    entry.timing = entry.timing || noTiming();
    entry.timing.total += written.total;
    entry.timing.self += written.self;
    entry.timing.isEstimate = entry.timing.isEstimate || written.isEstimate;
    addWrittenDurations(entry.timing.durations, written);
  }

  /** @param {WrittenCalls['probed']} probes @param {TimeRange} range */
  addRecounted(probes, range) {
    const timings = recountCalls(this.run, range);
    for (const {place, timing: written} of probes) {
      if (!written) continue;
      const timing = timings.get(place) || noTiming();
      Object.assign(
          this.entryAt(place),
          {calls: timing.durations.count, timing: {...timing, isEstimate: written.isEstimate}});
    }
  }

  /** @param {number[][]} arcs @param {Shape} shape */
  addArcs(arcs, shape) {
    const probedIds = new Set(this.ofFunction.keys());
    for (const [site, entry, calls] of arcs) {
      const frame = this.run.about.calls.places[site]
                        .slice(0, shape.showsInlined ? undefined : 1)
                        .filter((each) => !shape.isHidden[functionOfFrame(each)])
                        .pop();
      this.arcs.push({
        caller: frame === undefined ? page.hiddenId : functionOfFrame(frame),
        callee: this.idAt[entry],
        line: frame === undefined ? NONE : frame >> 1,
        calls,
      });
      if (!probedIds.has(this.idAt[entry])) this.entryAt(entry).calls += calls;
    }
  }

  /**
   * The calls of the arcs that have a function at one end, added up by something else.
   * @param {'caller'|'callee'|'line'} key
   * @param {'caller'|'callee'} end
   * @param {number} id
   */
  arcsBy(key, end, id) {
    /** @type {Map<number, number>} */
    const sums = new Map();
    for (const arc of this.arcs) {
      if (arc[end] === id) sums.set(arc[key], (sums.get(arc[key]) || 0) + arc.calls);
    }
    return sums;
  }

  /** Indexes into the run's spans. */
  singleCalls() {
    const {count, start, length, thread, place} = this.run.spans;
    const [from, to] = this.range || [-Infinity, Infinity];
    const kept = [];
    for (let span = 0; span < count; ++span) {
      if (start[span] + length[span] > from && start[span] < to && this.keepsPlace[place[span]] &&
          (!this.keptThreads || this.keptThreads[thread[span]])) {
        kept.push(span);
      }
    }
    return kept;
  }

  /** What a reader must know about the counts; empty if nothing. */
  caveat() {
    if (!this.run.hasCalls) return '';
    const {probed, arcs, isTraceWhole} = this.run.about.calls;
    if (!probed.some(({labelSet}) => this.isWhole[labelSet]) &&
        !arcs.some(([, , , labelSet]) => this.isWhole[labelSet])) {
      return 'calls are left out: they are not counted by thread';
    }
    if (!this.range) return '';
    return isTraceWhole ?
        'calls and their times are those of the traced calls that lie wholly within this range' :
        'call counts and call times are left out: they are known only for the whole recording, ' +
            'unless --trace has kept every call';
  }
}
