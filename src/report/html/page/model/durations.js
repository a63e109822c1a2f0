// The lengths of a function's calls, in the buckets of src/profile/distribution.hpp.
import {unpackAmounts} from './packing.js';

const BUCKETS_PER_DOUBLING = 64;

/** @type {[string, number][]} */
export const PERCENTILES =
    [['Least', 0], ['Median', 0.5], ['p90', 0.9], ['p99', 0.99], ['Most', 1]];

/** @returns {Timing} */
export function noTiming() {
  const durations = {buckets: new Map(), count: 0, least: Infinity, most: 0};
  return {total: 0, self: 0, isEstimate: false, durations};
}

/** @param {Durations} durations @param {number} bucket @param {number} calls */
function addToBucket(durations, bucket, calls) {
  if (calls > 0) durations.buckets.set(bucket, (durations.buckets.get(bucket) || 0) + calls);
  durations.count += calls;
}

/** @param {Durations} durations @param {number} length */
export function addDuration(durations, length) {
  let [shift, top] = [0, Math.max(length, 0)];
  for (; top >= 2 * BUCKETS_PER_DOUBLING; ++shift) top = Math.floor(top / 2);
  addToBucket(durations, shift * BUCKETS_PER_DOUBLING + top, 1);
  durations.least = Math.min(durations.least, length);
  durations.most = Math.max(durations.most, length);
}

/** @param {Durations} durations @param {WrittenTiming} timing */
export function addWrittenDurations(durations, {buckets, firstBucket, least, most}) {
  if (buckets.count === 0) return;
  unpackAmounts(buckets).forEach((calls, at) => addToBucket(durations, firstBucket + at, calls));
  durations.least = Math.min(durations.least, least);
  durations.most = Math.max(durations.most, most);
}

/**
 * Pairs of a length and its calls, shortest first.
 * @param {Durations} durations
 */
export function lengthsOf({buckets, least, most}) {
  return [...buckets].sort((a, b) => a[0] - b[0]).map(([bucket, calls]) => {
    const shift = Math.max(Math.floor(bucket / BUCKETS_PER_DOUBLING), 1) - 1;
    const middle = Math.floor((bucket - shift * BUCKETS_PER_DOUBLING + 0.5) * 2 ** shift);
    return [Math.min(Math.max(middle, least), most), calls];
  });
}

/** @param {Durations} durations @param {number} fraction */
export function quantile(durations, fraction) {
  // 0.99 * 100 comes out a hair above 99.
  const rank = Math.ceil(fraction * durations.count * (1 - 1e-12));
  if (rank <= 1 && fraction < 1) return durations.least;
  let seen = 0;
  for (const [length, calls] of rank < durations.count ? lengthsOf(durations) : []) {
    seen += calls;
    if (seen >= rank) return length;
  }
  return durations.most;
}
