// What was recorded and how far it can be trusted; and the theme.
import {isDiff, lastRun, page, runs} from '../model/data.js';
import {countOf} from '../model/format.js';
import {SIDE_NAMES} from '../model/track_list.js';
import {adjust, drawViews} from '../state.js';
import {byId, element} from './dom.js';
import {isDark} from './palette.js';

const NOTES_IN_VIEW = 3;

/** @param {string} figure */
function figureItem(figure) {
  const space = figure.indexOf(' ');
  return element('li', {}, element('b', {}, figure.slice(0, space)), figure.slice(space));
}

/** @param {string[]} notes */
function noteList(notes) {
  return element('ul', {class: 'notes'}, ...notes.map(
      (note) => element('li', {class: note.startsWith('incomplete: ') ? 'incomplete' : ''}, note)));
}

export function showHeader() {
  byId('title').textContent = isDiff ? 'What changed' : lastRun.about.title || 'Profile';
  const notes = [...page.notes];
  runs.forEach(({about}, side) => {
    const list = element('ul', {}, ...about.figures.map(figureItem));
    if (isDiff && about.title) list.prepend(element('li', {}, about.title));
    if (isDiff) list.prepend(element('li', {class: 'side'}, element('b', {}, SIDE_NAMES[side])));
    byId('figures').append(list);
    notes.push(...about.notes.map((note) => isDiff ? `${SIDE_NAMES[side]}: ${note}` : note));
  });
  const rest = notes.splice(notes.length > NOTES_IN_VIEW + 1 ? NOTES_IN_VIEW : notes.length);
  byId('notes').append(noteList(notes));
  if (rest.length === 0) return;
  byId('notes').append(element(
      'details', {}, element('summary', {}, countOf(rest.length, 'more note')), noteList(rest)));
}

const prefersDark = window.matchMedia('(prefers-color-scheme: dark)');

/** @param {Selected} selected */
export function drawTheme({state}) {
  document.documentElement.dataset.theme = state.theme || (prefersDark.matches ? 'dark' : 'light');
  byId('theme').textContent = isDark() ? 'Light' : 'Dark';
}

export function toggleTheme() {
  // The system's own theme stays out of the address, so that a link follows its reader's.
  const theme = isDark() ? 'light' : 'dark';
  adjust({theme: isDark() !== prefersDark.matches ? '' : theme});
}

prefersDark.addEventListener('change', drawViews);
byId('theme').addEventListener('click', toggleTheme);
