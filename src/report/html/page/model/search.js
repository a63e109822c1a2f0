// Which functions a search means. It looks only at names as they are shown.
import {functions} from './data.js';

/**
 * A shell pattern as a list of tests for one character each, and null for each star.
 * @param {string} glob
 * @returns {(?(character: string) => boolean)[]}
 */
function globParts(glob) {
  return (glob.match(/\[[!^]?.[^\]]*\]|\\?./gs) || []).map((part) => {
    if (part === '*') return null;
    if (part === '?') return () => true;
    const [, negation, set] = /^\[([!^]?)(.+)\]$/s.exec(part) || [];
    if (!set) return (character) => character === part[part.length - 1];
    const ranges = set.match(/.-.|./gs) || [];
    return (character) => Boolean(negation) !==
        ranges.some((range) => range[0] <= character && character <= range[range.length - 1]);
  });
}

// Not a regular expression, which can take exponential time over many stars.
/** @param {ReturnType<typeof globParts>} parts @param {string} name */
function globMatches(parts, name) {
  let [part, lastStar, retryFrom] = [0, -1, 0];
  for (let at = 0; at < name.length;) {
    const test = parts[part];
    if (test === null) [lastStar, retryFrom, part] = [part, at, part + 1];
    else if (test && test(name[at])) [part, at] = [part + 1, at + 1];
    else if (lastStar >= 0) [part, at] = [lastStar + 1, ++retryFrom];
    else return false;
  }
  return parts.slice(part).every((test) => test === null);
}

/**
 * By function: whether the text is part of its name or, as a glob, all of it. Null for no search.
 * @param {string} text
 */
export function functionsMatching(text) {
  const wanted = text.trim().toLowerCase();
  if (!wanted) return null;
  const parts = /[*?[]/.test(wanted) ? globParts(wanted) : null;
  return Uint8Array.from(functions, ({name}) => {
    const shown = name.toLowerCase();
    return Number(shown.includes(wanted) || (parts !== null && globMatches(parts, shown)));
  });
}
