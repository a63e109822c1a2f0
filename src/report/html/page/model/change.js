// Tells a change from sampling noise, as src/profile/compare/diff.cpp does.
import {functions} from './data.js';
import {AmountFormat, isTime, measureTitle} from './format.js';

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
    this.knowsNoise = parts.every(({sampled}) => sampled.weight === 0 || sampled.samples > 0);
  }

  /** @param {Cost} cost @param {RunPart} part */
  varianceOf(cost, {sampled, run}) {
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
    const variance = this.varianceOf(before, this.parts[0]) + this.varianceOf(after, this.parts[1]);
    return this.knowsNoise ? Math.round(this.deviations * Math.sqrt(variance)) : 0;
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
    return [less, this.knowsNoise ? 'noise' : '', more][this.trend(pair) + 1];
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
    const pair = this.parts.map(({whole}) => whole);
    const text = `${measureTitle(this.measure)} went from ${this.summary(pair)}`;
    if (!this.knowsNoise) return `${text}; with no sample counts, noise cannot be told from change`;
    return `${text}, ${this.trend(pair) === 0 ? 'within' : 'beyond'} the sampling noise of ` +
        this.format.amount(this.noise(pair));
  }
}
