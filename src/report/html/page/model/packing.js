// Reads the lists of numbers that packed_numbers.cpp writes.

const DIGIT_BASE = 45;

/**
 * @template {Int32Array|Float64Array} List
 * @param {Packed} packed
 * @param {List} numbers Zeros, as many as it has.
 */
function unpackInto({digits, factor, isChanges}, numbers) {
  let count = 0;
  let number = 0;
  let place = 1;
  let isRunOfZeros = false;
  for (let at = 0; at < digits.length; ++at) {
    const code = digits.charCodeAt(at);
    const digit = code - 35 - (code > 60 ? 1 : 0) - (code > 92 ? 1 : 0);
    if (digit >= DIGIT_BASE) {
      number += (digit - DIGIT_BASE) * place;
      place *= DIGIT_BASE;
      continue;
    }
    number += digit * place;
    if (isRunOfZeros) {
      count += number;
    } else if (number !== 0) {
      const half = Math.floor(number / 2);
      numbers[count++] = factor * (half * 2 === number ? half : -half - 1);
    }
    isRunOfZeros = !isRunOfZeros && number === 0;
    number = 0;
    place = 1;
  }
  for (let at = 1; isChanges && at < count; ++at) numbers[at] += numbers[at - 1];
  return numbers;
}

/** @param {Packed} packed */
export function unpackIndexes(packed) {
  return unpackInto(packed, new Int32Array(packed.count));
}

/** @param {Packed} packed */
export function unpackAmounts(packed) {
  return unpackInto(packed, new Float64Array(packed.count));
}
