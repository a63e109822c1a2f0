// The state is never changed in place, so a result stands for as long as its arguments do.

/**
 * @template {unknown[]} Arguments
 * @template Result
 * @param {(...given: Arguments) => Result} compute
 * @returns {(...given: Arguments) => Result} The same, which does not repeat its last call.
 */
export function memo(compute) {
  /** @type {?{given: Arguments, result: Result}} */
  let last = null;
  return (...given) => {
    if (!last || last.given.some((each, at) => each !== given[at])) {
      last = {given, result: compute(...given)};
    }
    return last.result;
  };
}

/** @returns {(...inputs: unknown[]) => boolean} A test: whether they differ from the last time. */
export function changeWatch() {
  const tokenOf = memo((/** @type {unknown[]} */ ..._inputs) => ({isNew: true}));
  return (...inputs) => {
    const token = tokenOf(...inputs);
    const {isNew} = token;
    token.isNew = false;
    return isNew;
  };
}
