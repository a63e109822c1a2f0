// How long a function's calls took, as a histogram.
import {lengthsOf} from '../model/durations.js';
import {countOf, duration} from '../model/format.js';
import {element} from './dom.js';

const BARS = 40;

/**
 * Both scales are logarithmic, or the few slow calls that one looks for could not be seen.
 * @param {Durations} durations
 * @param {number[]} scale The shortest and the longest call that it spans.
 */
export function histogramOf(durations, scale) {
  const [low, high] = scale.map((length) => Math.log(Math.max(length, 1)));
  const step = Math.max(high - low, 1e-9) / BARS;
  const calls = new Array(BARS).fill(0);
  for (const [length, number] of lengthsOf(durations)) {
    calls[Math.min(Math.floor((Math.log(Math.max(length, 1)) - low) / step), BARS - 1)] += number;
  }
  const lengthAt = (/** @type {number} */ bar) => duration(Math.exp(low + bar * step));
  const highest = Math.log1p(Math.max(...calls));
  const bars = calls.map((number, bar) => {
    const title = `${countOf(number, 'call')} of ${lengthAt(bar)} to ${lengthAt(bar + 1)}`;
    const made = element('div', {title: number > 0 ? title : undefined});
    made.style.height = `${100 * Math.log1p(number) / highest}%`;
    return made;
  });
  const summary = bars.map(({title}) => title).filter(Boolean).join('; ');
  return [
    element('div', {'class': 'histogram', 'role': 'img', 'aria-label': summary}, ...bars),
    element(
        'p', {class: 'scale'},
        ...[0, BARS / 2, BARS].map((bar) => element('span', {}, lengthAt(bar)))),
  ];
}
