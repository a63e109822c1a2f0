// The tracks of the timeline: processes, their threads, and levels such as the heap's size.
import {isDiff, runs} from './data.js';

export const SIDE_NAMES = ['Before', 'After'];

/**
 * @typedef {object} Track
 * @property {'process'|'thread'|'gauge'} kind
 * @property {number} side Its run.
 * @property {number[]} threads A thread that changed its name is several.
 * @property {string} name
 * @property {number} id Its pid or tid; zero if unknown.
 * @property {Run['gauges'][0]} [gauge]
 */

/** @param {number[]} threads @param {(thread: number) => unknown} keyOf */
function groupedBy(threads, keyOf) {
  /** @type {Map<string, number[]>} */
  const groups = new Map();
  for (const thread of threads) {
    const group = groups.get(String(keyOf(thread))) || [];
    group.push(thread);
    groups.set(String(keyOf(thread)), group);
  }
  return [...groups.values()];
}

/** @param {Run} run @param {number} side @returns {Track[]} */
function tracksOf(run, side) {
  const all = run.threads;
  const active = [...all.keys()].filter((at) => run.isActive[at])
                     .sort((a, b) => all[a].pid - all[b].pid || all[a].tid - all[b].tid);
  /** @type {(threads: number[], which: 'name'|'process') => string|undefined} */
  const lastName = (threads, which) => threads.map((at) => all[at][which]).filter(Boolean).pop();
  const prefix = isDiff ? `${SIDE_NAMES[side]}: ` : '';

  /** @type {Track[]} */
  const tracks = run.gauges.filter(({time}) => time.length > 0).map((gauge) => {
    const name = prefix + [gauge.name, ...run.about.labelSets[gauge.labelSet]].join(' ');
    return {kind: 'gauge', side, threads: [], name, id: gauge.pid, gauge};
  });
  for (const members of groupedBy(active, (at) => [all[at].pid, all[at].labels])) {
    const {pid, labels} = all[members[0]];
    const groups = groupedBy(members, (at) => all[at].tid || all[at].name);
    const name = prefix + [lastName(members, 'process') || 'process', ...labels].join(' ');
    // A lone thread needs no heading.
    if (isDiff || groups.length > 1 || members.length < active.length) {
      tracks.push({kind: 'process', side, threads: members, name, id: isDiff ? 0 : pid});
    }
    for (const threads of groups) {
      tracks.push({kind: 'thread', side, threads, name: lastName(threads, 'name') || 'thread',
                   id: all[threads[0]].tid});
    }
  }
  return tracks;
}

export const allTracks = runs.flatMap(tracksOf);
