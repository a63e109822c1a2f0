// The profile as html.cpp writes it, and small helpers for the scripts that follow.
/* exported profile, byId, element, amount, share, amountAndShare */
'use strict';

/**
 * @typedef {object} Summary
 * @property {string} title
 * @property {string[]} figures
 * @property {string[]} notes
 * @property {number} total What 100% stands for.
 * @property {number} divisor With the next two, how a weight is printed.
 * @property {number} decimals
 * @property {string} suffix
 * @property {boolean} hasTime
 * @property {boolean} hasWaiting
 * @property {boolean} hasRunnable
 * @property {string} sort
 *
 * @typedef {object} Func
 * @property {string} name
 * @property {string} [fullName]
 * @property {string} module
 * @property {string} [place]
 * @property {number} hue Negative for grey.
 * @property {number} self
 * @property {number} total
 * @property {number} waiting
 * @property {number} [runnable]
 * @property {number} [calls]
 * @property {number} [timed]
 * @property {string} [timedText]
 *
 * @typedef {{line: number, text: string, self: number, total: number, calls: ?number}} SourceRow
 *
 * @typedef {object} Profile
 * @property {Summary} summary
 * @property {Func[]} functions An index into this is a function's id.
 * @property {number[]} listed The ids in the table.
 * @property {[number, number, number, ?number][]} edges Caller, callee, weight and calls.
 * @property {number[]} tree Two numbers a node: how far back its parent is (0 for a root), and
 *     its function.
 * @property {{title: string, stacks: [number, number][]}[]} threads Nodes with their own weight.
 * @property {{id: number, path: string, warning: string, rows: SourceRow[]}[]} excerpts
 * @property {(SourceRow & {id: number, path: string, shortPath: string})[]} hotLines
 */

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @type {Profile} */
const profile = JSON.parse(byId('data').textContent || '');

/**
 * Text only ever enters the page through here, so it is never taken for markup.
 * @param {string} tag
 * @param {string} className
 * @param {...(string|Node)} children
 */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** @param {number} weight */
function amount(weight) {
  const {divisor, decimals, suffix} = profile.summary;
  return (weight / divisor).toFixed(decimals) + suffix;
}

/** @param {number} weight @param {number} whole */
function share(weight, whole = profile.summary.total) {
  const percent = whole > 0 ? 100 * weight / whole : 0;
  return (weight < whole ? Math.min(percent, 99.9) : percent).toFixed(1) + '%';
}

/** @param {number} weight */
function amountAndShare(weight) {
  return `${amount(weight)} ${share(weight).padStart(6)}`;
}
