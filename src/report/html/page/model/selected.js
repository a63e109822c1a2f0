// Everything that the views draw, worked out from the state.
import {Comparison, givenNoise} from './change.js';
import {slotsThrough, sumsOfOnly} from './costs.js';
import {NONE, functions, isDiff, page, runs} from './data.js';
import {AmountFormat} from './format.js';
import {memo} from './memo.js';
import {offersByMeasure} from './offers.js';
import {partMaker} from './run_part.js';
import {functionsMatching} from './search.js';
import {Shape} from './shape.js';
import {Stacks} from './stacks.js';
import {threadFilterFor} from './threads.js';

/** The figures of a selection, which stand while only the way of showing them changes. */
export class Figures {
  /** @param {Measure} measure @param {...RunPart} parts */
  constructor(measure, ...parts) {
    this.measure = measure;
    this.parts = parts;
    /** The run whose lines and source are shown. */
    this.last = parts[parts.length - 1];
    this.shape = this.last.shape;
    this.comparison = isDiff ? new Comparison(parts, measure) : null;
    this.format = this.comparison ? this.comparison.format :
                                    new AmountFormat(measure.unit, this.last.whole.weight);
    this.isEmpty = parts.every(({whole}) => whole.weight === 0);

    const callers = new Set(parts.flatMap(({calls}) => calls.arcs.map(({caller}) => caller)));
    /** @type {(id: number) => boolean} */
    this.has = (id) => callers.has(id) ||
        parts.some(({total, calls}) => total.weight[id] > 0 || calls.ofFunction.has(id));
    /** The functions of the tables. */
    this.listed = [...functions.keys()].filter((id) => !functions[id].isUnlisted && this.has(id));
  }

  /**
   * By run.
   * @param {'self'|'total'} part
   * @param {number} id
   */
  costsOf(part, id) {
    const costs = this.parts.map((each) => each.costOf(part, id));
    if (this.comparison) costs[1].noise = givenNoise(part, id);
    return costs;
  }

  /** What the details show until the reader chooses. */
  heaviest() {
    const [first, last] = [this.parts[0], this.last];
    const rank = (/** @type {number} */ id) => functions[id].isMarker ? -1 :
        this.isEmpty ? (last.calls.ofFunction.get(id) || {calls: 0}).calls :
                       Math.abs(last.self.weight[id] - (isDiff ? first.self.weight[id] : 0));
    return this.listed.reduce(
        (best, id) => best === NONE || rank(id) > rank(best) ? id : best, NONE);
  }
}

const partMakers = runs.map(partMaker);
const currentThreadFilter = memo(threadFilterFor);
const currentMatches = memo(functionsMatching);
const currentShape =
    memo((/** @type {ConstructorParameters<typeof Shape>} */ ...given) => new Shape(...given));
const currentFigures =
    memo((/** @type {ConstructorParameters<typeof Figures>} */ ...given) => new Figures(...given));
const currentHeaviest = memo((/** @type {Figures} */ figures) => figures.heaviest());
const currentMatchedSlots = memo(slotsThrough);

const currentStacks = memo(
    /** @type {(figures: Figures, widths: string, isInverted: boolean) => Stacks} */
    (({parts, shape}, widths, isInverted) => {
      const sums = parts.map(({stackSums}) => stackSums);
      const [before, after] = [sums[0].weight, sums[sums.length - 1].weight];
      const shown = widths === 'before' ? before :
          widths === 'after' || !isDiff ? after : before.map((sum, at) => (sum + after[at]) / 2);
      return new Stacks(shape, sums, shown, isInverted);
    }));

// A zoom that was made the other way up still holds, as a choice of stacks.
const currentZoomable = memo(
    /** @type {(stacks: Stacks, otherZoom: number[]) => {stacks: Stacks, through: number}} */
    ((stacks, otherZoom) => {
      const other = new Stacks(stacks.shape, stacks.sums, stacks.widths, !stacks.isInverted);
      const frame = other.frameAt(otherZoom);
      return {stacks: frame === other.root ? stacks : other.turnedOver(frame), through: frame.id};
    }));

export class Selected {
  /** @param {State} state */
  constructor(state) {
    this.state = state;
    this.offers = offersByMeasure[state.measure];
    this.threadFilter = currentThreadFilter(state.threads);
    const shape = currentShape(state.hide, state.hideModules, state.kernel, state.inlined);
    this.figures = currentFigures(
        page.measures[state.measure],
        ...partMakers.map((partOf) => partOf(state, shape, this.threadFilter)));
    this.matches = currentMatches(state.search);
    this.matchedSlots = this.matches && currentMatchedSlots(shape, this.matches);
    this.chosen = this.figures.has(state.chosen) ? state.chosen : currentHeaviest(this.figures);
    /** Whether samples were left out. */
    this.isFiltered = Boolean(state.state || state.range || this.threadFilter ||
                              state.focus.length + state.ignore.length);
  }

  /** For the call tree, which has no zoom. */
  stacks() {
    return currentStacks(this.figures, this.state.widths, this.state.inverted);
  }

  /** For the flame graph. `through` is the function that all its stacks have, or NONE. */
  zoomed() {
    const {inverted, zoom, leafZoom} = this.state;
    const {stacks, through} = currentZoomable(this.stacks(), inverted ? zoom : leafZoom);
    return {stacks, through, frame: stacks.frameAt(inverted ? leafZoom : zoom)};
  }

  /** The functions that the search finds in the selection, heaviest first. */
  matchedFunctions() {
    const {matches, figures: {listed, last}} = this;
    return listed.filter((id) => matches && matches[id])
        .sort((a, b) => last.total.weight[b] - last.total.weight[a]);
  }

  /** By run: the amount in the stacks through any match. */
  matchedWeights() {
    const slots = this.matchedSlots || new Uint8Array(this.figures.shape.nodeOfSlot.length);
    return this.figures.parts.map(
        ({stackSums}) => sumsOfOnly(stackSums.weight, slots)[slots.length]);
  }
}
