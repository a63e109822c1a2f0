// Joins the parts of the page: one selection, one search and one theme for all of them.
/* global profile, byId, element, amount, share, Stacks, FlameGraph, FunctionTable, showDetails,
          showHotLines */
'use strict';

const searchBox = /** @type {HTMLInputElement} */ (byId('search'));
const threadChoice = /** @type {HTMLSelectElement} */ (byId('thread'));
const functionTable = new FunctionTable();
const flameGraph = new FlameGraph(select);

/** @param {number} id */
function select(id) {
  flameGraph.selectedId = id;
  functionTable.mark(id);
  showDetails(id);
}

function showSummary() {
  const {title, figures, notes} = profile.summary;
  byId('title').textContent = byId('title').title = title || 'Profile';
  for (const figure of figures) {
    const space = figure.indexOf(' ');
    byId('figures').append(
        element('li', '', element('b', '', figure.slice(0, space)), figure.slice(space)));
  }
  for (const note of notes) {
    byId('notes').append(element('li', note.startsWith('incomplete: ') ? 'incomplete' : '', note));
  }

  threadChoice.append(element('option', '', 'All threads'));
  for (const thread of profile.threads) {
    const weight = thread.stacks.reduce((sum, stack) => sum + stack[1], 0);
    threadChoice.append(element('option', '', `${thread.title} (${share(weight)})`));
  }
  threadChoice.hidden = profile.threads.length < 2;
  byId('flame-section').hidden = profile.threads.length === 0 && profile.listed.length === 0;
}

function showStacks() {
  const chosen = threadChoice.selectedIndex - 1;
  const threads = chosen < 0 ? profile.threads : [profile.threads[chosen]];
  const isInverted = byId('invert').getAttribute('aria-pressed') === 'true';
  flameGraph.show(new Stacks(threads.map((thread) => thread.stacks), isInverted));
  search();
}

function invert() {
  const button = byId('invert');
  button.setAttribute('aria-pressed', String(button.getAttribute('aria-pressed') !== 'true'));
  showStacks();
}

function search() {
  const wanted = searchBox.value.trim().toLowerCase();
  const matches = !wanted ? null : profile.functions.map(
      ({name, fullName}) => (fullName || name).toLowerCase().includes(wanted) ||
          name.toLowerCase().includes(wanted));
  const weight = matches ? flameGraph.stacks.weightThrough(matches) : 0;
  byId('matches').textContent =
      matches ? `${amount(weight)} (${share(weight, flameGraph.stacks.root.weight)}) matches` : '';
  flameGraph.matches = functionTable.matches = matches;
  flameGraph.draw();
  functionTable.draw();
}

/** @param {boolean} isDark */
function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? 'dark' : 'light';
  byId('theme').textContent = isDark ? 'Light' : 'Dark';
  flameGraph.draw();
}

function toggleTheme() {
  setTheme(document.documentElement.dataset.theme !== 'dark');
}

function resetZoom() {
  flameGraph.zoom(flameGraph.stacks.root);
}

/** @param {Event} event */
function rowOf(event) {
  return event.target instanceof Element ? event.target.closest('tr[data-id]') : null;
}

/** @param {Element} row */
function chooseRow(row) {
  const isInDetails = byId('details').contains(row);
  select(Number(row.getAttribute('data-id')));
  flameGraph.draw();
  // The details are drawn anew, which would drop the keyboard's place.
  if (isInDetails) byId('details').focus({preventScroll: true});
  if (byId('lines').contains(row)) byId('details').scrollIntoView({block: 'nearest'});
}

/** @param {KeyboardEvent} event @param {Element} row */
function handleRowKey(event, row) {
  const next = event.key === 'ArrowDown' ? row.nextElementSibling :
      event.key === 'ArrowUp' ? row.previousElementSibling : null;
  if (event.key === 'Enter') chooseRow(row);
  if (!(next instanceof HTMLElement)) return;
  event.preventDefault();
  next.focus();
  if (byId('functions').contains(next)) chooseRow(next);
}

/** @param {KeyboardEvent} event */
function handlePageKey(event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const row = rowOf(event);
  if (row) handleRowKey(event, row);
  if (event.target === searchBox) {
    if (event.key === 'Enter') byId('flame').focus();
    return;
  }
  /** @type {Record<string, () => void>} */
  const actions =
      {'/': () => searchBox.focus(), 'i': invert, 'd': toggleTheme, 'Escape': resetZoom};
  if (event.target === threadChoice || !(event.key in actions)) return;
  event.preventDefault();
  actions[event.key]();
}

const prefersDark = window.matchMedia('(prefers-color-scheme: dark)');
prefersDark.addEventListener('change', () => setTheme(prefersDark.matches));
byId('theme').addEventListener('click', toggleTheme);
byId('invert').addEventListener('click', invert);
byId('reset').addEventListener('click', resetZoom);
threadChoice.addEventListener('change', showStacks);
searchBox.addEventListener('input', search);
document.addEventListener('keydown', handlePageKey);
document.addEventListener('click', (event) => {
  const row = rowOf(event);
  if (row) chooseRow(row);
});

setTheme(prefersDark.matches);
showSummary();
showHotLines();
if (profile.listed.length > 0) select(profile.listed[0]);
showStacks();
