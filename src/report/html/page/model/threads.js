// From the threads that a reader picked to the flags that pick them.
import {isDiff, runs} from './data.js';

/** @typedef {{threads: string[], processes: string[], labels: string[]}} ThreadFilter */

// Ids mean nothing across runs, so a diff goes by name.
/** @param {number} id @param {string[]} patterns */
function patternFor(id, patterns) {
  return (isDiff || id === 0) && patterns[0] ? patterns[0] : String(id);
}

/**
 * What stands for it in the state.
 * @param {Thread} thread
 */
export function threadKey(thread) {
  return [patternFor(thread.tid, thread.patterns), ...(isDiff ? [] : thread.labels)].join(' ');
}

/** @param {Thread} thread */
export function threadTitle({name, tid, labels}) {
  return [name, tid || '', ...labels.map((label) => `[${label}]`)].filter(Boolean).join(' ') ||
      'all';
}

export const activeThreads = runs.flatMap((run) => run.threads.filter((_, at) => run.isActive[at]));

/** @param {string} label */
export function keyOfLabel(label) {
  return label.slice(0, label.indexOf('='));
}

/**
 * As is_chosen() in src/profile/filter.
 * @param {ThreadFilter} filter
 * @returns {(thread: Thread) => boolean}
 */
export function threadTest(filter) {
  const [threads, processes] = [new Set(filter.threads), new Set(filter.processes)];
  const labels = new Set(filter.labels);
  const labelKeys = [...new Set(filter.labels.map(keyOfLabel))];
  /** @type {(wanted: Set<string>, id: number, patterns: string[]) => boolean} */
  const isAmong = (wanted, id, patterns) =>
      wanted.size === 0 || [String(id), ...patterns].some((each) => wanted.has(each));
  return (thread) => isAmong(threads, thread.tid, thread.patterns) &&
      isAmong(processes, thread.pid, thread.processPatterns) &&
      labelKeys.every((key) => thread.labels.some(
                          (label) => keyOfLabel(label) === key && labels.has(label)));
}

/**
 * The simplest filter that keeps just these, or else the closest. Null for all threads.
 * @param {string[]} keys
 * @returns {?ThreadFilter}
 */
export function threadFilterFor(keys) {
  const wanted = activeThreads.filter((thread) => keys.includes(threadKey(thread)));
  if (wanted.length === 0 || wanted.length === activeThreads.length) return null;
  const distinct = (/** @type {(thread: Thread) => string|string[]} */ pick) =>
      [...new Set(wanted.flatMap(pick))];
  const threads = distinct((thread) => patternFor(thread.tid, thread.patterns));
  const processes = distinct((thread) => patternFor(thread.pid, thread.processPatterns));
  const labels = distinct((thread) => thread.labels);
  const closest = {threads, processes: [], labels};
  return [
    {threads: [], processes, labels: []},
    {threads, processes: [], labels: []},
    {threads: [], processes, labels},
  ].find((filter) => activeThreads.filter(threadTest(filter)).length === wanted.length) || closest;
}
