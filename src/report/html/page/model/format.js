// Numbers as text, the same as src/profile/units.cpp makes them.

/** @param {Measure} measure */
export function isTime(measure) {
  return measure.unit === 'nanoseconds';
}

/** @param {number} fraction */
export function percent(fraction) {
  return `${(fraction < 1 - 1e-9 ? Math.min(fraction * 100, 99.9) : fraction * 100).toFixed(1)}%`;
}

const withCommas = new Intl.NumberFormat('en');

/** @param {number} number */
export function count(number) {
  return withCommas.format(number);
}

/** @param {number} number @param {string} noun */
export function countOf(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? '' : 's'}`;
}

/**
 * Three digits: "21.0ns", "1.20s".
 * @param {number} nanoseconds
 */
export function duration(nanoseconds) {
  let [value, unit] = [nanoseconds / 1e9, 's'];
  for (const smaller of ['ms', 'us', 'ns']) {
    if (value >= 0.9995 || value === 0) break;
    [value, unit] = [value * 1000, smaller];
  }
  return value.toFixed(value >= 99.95 || value === 0 ? 0 : value >= 9.995 ? 1 : 2) + unit;
}

/**
 * Exact, and as --from takes it: "1.25s".
 * @param {number} nanoseconds
 */
export function moment(nanoseconds) {
  return `${(nanoseconds / 1e9).toFixed(9).replace(/\.?0+$/, '')}s`;
}

/**
 * The reverse, in any unit; NaN for other text.
 * @param {string} text
 */
export function parseMoment(text) {
  const [, number, unit] = /^\s*(\d+\.?\d*|\.\d+)\s*(ns|us|µs|ms|s|)\s*$/.exec(text) || [];
  /** @type {Record<string, number>} */
  const factors = {'ns': 1, 'us': 1e3, 'µs': 1e3, 'ms': 1e6, 's': 1e9, '': 1e9};
  return Math.round(Number(number) * factors[unit]);
}

/** Prints amounts in one unit, which suits their total, so that a column can be scanned. */
export class AmountFormat {
  /** @param {string} unit @param {number} total */
  constructor(unit, total) {
    this.total = total;
    /** @type {[number, number, string]} Divisor, decimals and suffix. */
    this.scale = [1, 0, ''];
    if (unit === 'nanoseconds') {
      this.scale = total > 0 && total < 1e8 ? [1e6, total < 1e7 ? 3 : 1, 'ms'] :
                                              [1e9, total < 1e11 ? 3 : 1, 's'];
    } else if (unit === 'bytes') {
      this.scale = total >= 100 * 2 ** 20 ? [2 ** 20, 1, 'MiB'] :
          total >= 100 * 2 ** 10          ? [2 ** 10, 1, 'KiB'] : [1, 0, 'B'];
    }
  }

  /** @param {number} weight */
  amount(weight) {
    const [divisor, decimals, suffix] = this.scale;
    return !suffix ? count(Math.round(weight)) : (weight / divisor).toFixed(decimals) + suffix;
  }

  /** The most that an amount takes. */
  characters() {
    return this.amount(this.total).length;
  }

  /** @param {number} weight */
  signed(weight) {
    return (weight > 0 ? '+' : '') + this.amount(weight);
  }

  /** @param {number} weight */
  fraction(weight) {
    return this.total > 0 ? weight / this.total : 0;
  }

  /** @param {number} weight */
  share(weight) {
    return percent(this.fraction(weight));
  }

  /** @param {number} weight */
  amountAndShare(weight) {
    return `${this.amount(weight)} (${this.share(weight)})`;
  }
}
