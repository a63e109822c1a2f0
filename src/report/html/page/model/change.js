// Tells a change from sampling noise, as src/profile/compare/diff.cpp does.
import {functions, page} from './data.js';
import {AmountFormat, isTime} from './format.js';

const givenNoises =
    new Map((page.severalRuns ? page.severalRuns.noises : []).map(([id, ...both]) => [id, both]));

/**
 * Only for a diff of several runs a side.
 * @param {'self'|'total'} part
 * @param {number} id
 */
export function givenNoise(part, id) {
  return (givenNoises.get(id) || [])[part === 'self' ? 0 : 1];
}

/** Methods take a pair of costs: before and after. */
export class Comparison {
  /** @param {RunPart[]} parts @param {Measure} measure */
  constructor(parts, measure) {
    this.parts = parts;
    this.measure = measure;
    this.format = new AmountFormat(measure.unit, Math.max(...parts.map(({whole}) => whole.weight)));
    const compared = functions.filter((_, id) => parts.some(({self}) => self.weight[id] > 0));
    // Wide enough that chance alone flags any one of all the functions in under 1 diff of 50.
    this.deviations = Math.sqrt(2 * Math.log(20 * (compared.length + 1)));
    this.hasSampleCounts = parts.every(({sampled}) => sampled.weight === 0 || sampled.samples > 0);
    // A frame is taken to vary between runs as the whole does.
    this.runNoiseShare =
        page.severalRuns ? page.severalRuns.wholeNoise / Math.max(this.format.total, 1) : 0;
  }

  /** @param {Cost} cost @param {RunPart} part */
  varianceOf(cost, {sampled, run}) {
    if (this.measure.isCounted || !this.hasSampleCounts) return 0;
    if (this.measure.isEstimate) return Math.max(cost.variance, 0);
    const isCountedExactly = !isTime(this.measure) && run.about.hasTimes &&
        (this.measure.unit === 'bytes' || sampled.samples === sampled.weight);
    const gauge = cost.samples > 0 ? cost : sampled;
    return isCountedExactly || gauge.samples === 0 ? 0 : cost.weight * gauge.weight / gauge.samples;
  }

  /**
   * The largest difference that chance would explain.
   * @param {Cost[]} pair
   */
  noise([before, after]) {
    if (after.noise !== undefined) return after.noise;
    const variance = this.varianceOf(before, this.parts[0]) + this.varianceOf(after, this.parts[1]);
    return Math.round(Math.max(this.deviations * Math.sqrt(variance),
                               this.runNoiseShare * Math.max(before.weight, after.weight)));
  }

  /**
   * 1 for more, -1 for less, and 0 within noise.
   * @param {Cost[]} pair
   */
  trend(pair) {
    const difference = pair[1].weight - pair[0].weight;
    return Math.abs(difference) > this.noise(pair) ? Math.sign(difference) : 0;
  }

  /** @param {Cost[]} pair */
  difference([before, after]) {
    return this.format.signed(after.weight - before.weight);
  }

  /** @param {Cost[]} pair */
  relative([before, after]) {
    if (before.weight === 0) return after.weight === 0 ? '' : 'new';
    if (after.weight === 0) return 'gone';
    const change = 100 * (after.weight - before.weight) / before.weight;
    return `${change >= 0 ? '+' : ''}${change.toFixed(1)}%`;
  }

  /** @param {Cost[]} pair */
  verdict(pair) {
    if (pair.every(({weight}) => weight === 0)) return '';
    const [less, more] = isTime(this.measure) ? ['faster', 'slower'] : ['less', 'more'];
    return [less, this.noise(pair) > 0 ? 'noise' : '', more][this.trend(pair) + 1];
  }

  /**
   * "0.300s to 0.600s: +0.300s (+100.0%)".
   * @param {Cost[]} pair
   */
  summary(pair) {
    const [before, after] = pair.map(({weight}) => this.format.amount(weight));
    const relative = pair[0].weight > 0 ? ` (${this.relative(pair)})` : '';
    return `${before} to ${after}: ${this.difference(pair)}${relative}`;
  }

  headline() {
    if (page.severalRuns) return page.severalRuns.headline;
    const {measure} = this;
    const pair = this.parts.map(({whole}) => whole);
    const text = `${measure.title} went from ${this.summary(pair)}`;
    if (!this.hasSampleCounts && !(measure.isCounted && !isTime(measure))) {
      return `${text}; with no sample counts, noise cannot be told from change`;
    }
    if (this.noise(pair) === 0 && !isTime(measure)) return text;
    return `${text}, ${this.trend(pair) === 0 ? 'within' : 'beyond'} the sampling noise of ` +
        this.format.amount(this.noise(pair));
  }
}
