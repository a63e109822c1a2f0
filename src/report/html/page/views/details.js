// The chosen function: all its figures, its call times, its callers and callees, and its source.
import {NONE, functions, isDiff} from '../model/data.js';
import {countOf} from '../model/format.js';
import {changeWatch} from '../model/memo.js';
import {SIDE_NAMES} from '../model/track_list.js';
import {countColumns, timingColumns, timingOf} from './call_columns.js';
import {histogramOf} from './distribution.js';
import {byId, element, refill, revealIn} from './dom.js';
import {amountColumns} from './function_columns.js';
import {neighbourTables} from './neighbours.js';
import {sourceOf} from './source.js';

/**
 * Nothing gives way here, so each figure can be read at every width.
 * @param {Column<number>[]} columns
 * @param {number} id
 */
function factList(columns, id) {
  const list = element('dl', {class: 'facts'});
  for (const {title, help, cell} of columns) {
    const [term, value] = [element('dt', {}, title), element('dd', {}, cell(id))];
    if (value.textContent) list.append(element('div', {title: help}, term, value));
  }
  return list;
}

/** @param {Figures} figures @param {number} id */
function callTimesOf({parts}, id) {
  const timings = parts.map((part) => timingOf(part, id));
  const all = timings.flatMap((timing) => timing ? [timing.durations] : []);
  const scale = [Math.min(...all.map(({least}) => least)), Math.max(...all.map(({most}) => most))];
  return timings.flatMap((timing, side) => {
    if (!timing) return [];
    const {durations} = timing;
    const title = isDiff ? `Call times ${SIDE_NAMES[side].toLowerCase()}` : 'Call times';
    const hasSpread = durations.count > 0 && scale[0] < scale[1];
    const about = hasSpread ? ` ${countOf(durations.count, 'call')}, on logarithmic scales` : '';
    return [
      element('h3', {}, title, element('span', {class: 'faint aside'}, about)),
      factList(timingColumns(parts[side]), id),
      ...(hasSpread ? histogramOf(durations, scale) : []),
    ];
  });
}

/** @param {Selected} selected @param {number} width */
function detailsOf(selected, width) {
  const {figures, chosen} = selected;
  const {name, fullName, module, place} = functions[chosen];
  const about = [module, place].filter(Boolean).join(' · ');
  const hasLongerName = fullName && !name.startsWith(fullName);
  return [
    ...(hasLongerName ? [element('p', {class: 'full-name'}, fullName)] : []),
    ...(about ? [element('p', {class: 'faint'}, about)] : []),
    factList([...amountColumns(selected, Infinity), ...countColumns(selected)], chosen),
    ...callTimesOf(figures, chosen),
    ...neighbourTables(selected, width),
    ...sourceOf(figures, chosen, width),
  ];
}

const [detailsHaveChanged, functionHasChanged] = [changeWatch(), changeWatch()];

/** @param {Selected} selected */
export function drawDetails(selected) {
  const {figures, chosen, matches, state} = selected;
  byId('function').hidden = chosen === NONE;
  if (chosen === NONE) return;
  const [box, width] = [byId('details'), byId('details').clientWidth];
  if (detailsHaveChanged(figures, chosen, matches, width)) {
    byId('chosen-name').textContent = functions[chosen].name;
    refill(box, ...detailsOf(selected, width));
  }
  if (functionHasChanged(chosen)) box.scrollTop = 0;

  const marked = box.querySelector('[aria-current]');
  const row = state.line === NONE ? null : box.querySelector(`[data-line="${state.line}"]`);
  if (marked === row) return;
  if (marked) marked.removeAttribute('aria-current');
  if (!row) return;
  row.setAttribute('aria-current', 'true');
  revealIn(box, row);
}
