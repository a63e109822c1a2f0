// The state as the fragment of an address. It names functions and threads, and does not number
// them, so that a link still means the same after the page is written again.
import {NONE, functions, lines, page} from './model/data.js';
import {moment, parseMoment} from './model/format.js';

/**
 * A short stand-in for a text.
 * @param {string} text
 */
export function digest(text) {
  let hash = 2166136261;
  for (let at = 0; at < text.length; ++at) hash = Math.imul(hash ^ text.charCodeAt(at), 16777619);
  return (hash >>> 0).toString(36);
}

/** @type {Map<string, number>} */
const idsByKey = new Map();
export const functionKeys = functions.map(({name, module}, id) => {
  const key = [name, `${name}@${module}`].find((each) => !idsByKey.has(each)) || `${name}#${id}`;
  idsByKey.set(key, id);
  return key;
});

/**
 * @template Value
 * @typedef {{write: (value: Value) => string[], read: (texts: string[]) => Value}} Field
 */

/** @param {(number|undefined)[]} ids */
function known(ids) {
  return /** @type {number[]} */ (ids.filter((id) => id !== undefined));
}

/** @type {Field<string>} */
const textField = {write: (text) => [text], read: ([text]) => text};
/** @type {Field<string[]>} */
const textsField = {write: (texts) => texts, read: (texts) => texts};
/** @type {Field<string[]>} */
const digestsField = {write: (keys) => [keys.join('.')], read: ([text]) => text.split('.')};
/** @type {Field<boolean>} */
const switchField = {write: (isOn) => [isOn ? '1' : '0'], read: ([text]) => text === '1'};
/** @type {Field<number[]>} */
const functionsField = {
  write: (ids) => ids.map((id) => functionKeys[id]),
  read: (keys) => known(keys.map((key) => idsByKey.get(key))),
};
/** @type {Field<number[]>} */
const pathField = {
  write: (ids) => [ids.map((id) => digest(functionKeys[id])).join('.')],
  read: ([text]) => {
    const ids = new Map(functionKeys.map((key, id) => [digest(key), id]));
    return known(text.split('.').map((each) => ids.get(each)));
  },
};
/** @type {Field<?TimeRange>} */
const rangeField = {
  write: (range) => range ? [range.map(moment).join('-')] : [],
  read: ([text]) => {
    const [from, to] = text.split('-').map(parseMoment);
    return from < to ? [from, to] : null;
  },
};

/** @param {number} line */
function lineKey(line) {
  const file = page.files[lines.file[line]];
  return `${digest(functionKeys[lines.id[line]] + (file ? file.path : ''))}.${lines.number[line]}`;
}

/** @type {{[Key in keyof State]: Field<State[Key]>}} */
const FIELDS = {
  measure: {
    write: (measure) => [page.measures[measure].name],
    read: ([text]) => page.measures.findIndex(({name}) => name === text),
  },
  state: textField,
  threads: textsField,
  range: rangeField,
  focus: {
    write: (steps) => steps.map((ids) => functionsField.write(ids).join('\n')),
    read: (texts) => texts.map((text) => functionsField.read(text.split('\n'))),
  },
  ignore: functionsField,
  hide: functionsField,
  hideModules: textsField,
  kernel: switchField,
  inlined: switchField,
  search: textField,
  view: textField,
  inverted: switchField,
  zoom: pathField,
  leafZoom: pathField,
  unfolded: digestsField,
  folded: digestsField,
  widths: textField,
  window: rangeField,
  list: textField,
  sort: textField,
  reversed: switchField,
  chosen: {
    write: (id) => id === NONE ? [] : [functionKeys[id]],
    read: (keys) => [...functionsField.read(keys), NONE][0],
  },
  line: {
    write: (line) => line === NONE ? [] : [lineKey(line)],
    read: ([text]) => lines.number.findIndex(
        (number, line) => text.endsWith(`.${number}`) && lineKey(line) === text),
  },
  theme: textField,
};
const FIELD_NAMES = /** @type {(keyof State)[]} */ (Object.keys(FIELDS));

/**
 * Holds only what differs from the first view.
 * @param {State} state
 * @param {State} first
 */
export function fragmentOf(state, first) {
  const fragment = new URLSearchParams();
  for (const name of FIELD_NAMES) {
    if (String(state[name]) === String(first[name])) continue;
    const field = /** @type {Field<unknown>} */ (FIELDS[name]);
    for (const text of field.write(state[name])) fragment.append(name, text);
  }
  return String(fragment);
}

/** @param {string} text @returns {Partial<State>} */
export function readFragment(text) {
  const fragment = new URLSearchParams(text);
  return Object.fromEntries(FIELD_NAMES.filter((name) => fragment.has(name))
                                .map((name) => [name, FIELDS[name].read(fragment.getAll(name))]));
}
