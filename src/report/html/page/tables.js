// The function table, the details of one function, and the hot lines.
/* global profile, byId, element, amount, amountAndShare */
/* exported FunctionTable, showDetails, showHotLines */
'use strict';

const ROWS_AT_ONCE = 200;

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {string} kind A class of style.css; "weight" also draws a bar.
 * @property {(row: Row) => string|number|null|undefined} value
 * @property {(row: Row) => string|undefined} [text] By default, the value.
 */

/** @template Row @param {Column<Row>} column @param {Row} row */
function cellOf(column, row) {
  const value = column.value(row);
  const cell = element('td', column.kind);
  if (column.kind !== 'weight') {
    const text = column.text ? column.text(row) : value;
    cell.textContent = text === null || text === undefined ? '' : String(text);
    if (typeof value === 'string') cell.title = value;
  } else if (value) {
    cell.textContent = amountAndShare(Number(value));
    cell.style.setProperty('--share', `${100 * Number(value) / profile.summary.total}%`);
  }
  return cell;
}

/**
 * Rows that name a function are one tab stop, with the arrow keys between them.
 * @template Row
 * @param {HTMLElement} table
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {(row: Row) => number} [idOf]
 */
function fillTable(table, columns, rows, idOf) {
  const shown = columns.filter(({kind}) => kind !== 'weight' || profile.summary.hasTime);
  const titles = shown.map((column) => element('th', column.kind, column.title));
  const body = element('tbody', '');
  for (const row of rows) {
    const line = element('tr', '', ...shown.map((column) => cellOf(column, row)));
    if (idOf) {
      line.dataset.id = String(idOf(row));
      line.tabIndex = body.firstChild ? -1 : 0;
    }
    body.append(line);
  }
  table.replaceChildren(element('thead', '', element('tr', '', ...titles)), body);
  return table;
}

/** @template Row @param {Column<Row>} column @param {Row[]} rows */
function ifAnyKnown(column, rows) {
  return rows.some((row) => typeof column.value(row) === 'number') ? [column] : [];
}

class FunctionTable {
  constructor() {
    const {functions, listed, summary} = profile;
    /** @type {Column<number>[]} */
    this.columns = [
      {title: 'Self', kind: 'weight', value: (id) => functions[id].self},
      {title: 'Total', kind: 'weight', value: (id) => functions[id].total},
      ...ifAnyKnown({
        title: 'Runnable',
        kind: 'number',
        value: (id) => summary.hasRunnable ? functions[id].runnable || 0 : null,
        text: (id) => amount(functions[id].runnable || 0),
      }, listed),
      ...ifAnyKnown({
        title: 'Waiting',
        kind: 'number',
        value: (id) => summary.hasWaiting ? functions[id].waiting : null,
        text: (id) => amount(functions[id].waiting),
      }, listed),
      ...ifAnyKnown({title: 'Calls', kind: 'number', value: (id) => functions[id].calls}, listed),
      ...ifAnyKnown({
        title: 'Timed',
        kind: 'number',
        value: (id) => functions[id].timed,
        text: (id) => functions[id].timedText,
      }, listed),
      {title: 'Name', kind: 'name', value: (id) => functions[id].name},
      {title: 'Module', kind: 'module', value: (id) => functions[id].module},
    ];
    this.sorted =
        this.columns.find(({title}) => title.toLowerCase() === summary.sort) || this.columns[0];
    this.isAscending = summary.sort === 'name';
    this.limit = ROWS_AT_ONCE;
    this.selectedId = -1;
    /** @type {?boolean[]} */
    this.matches = null;
    byId('more').addEventListener('click', () => {
      this.limit += 5 * ROWS_AT_ONCE;
      this.draw();
    });
  }

  /** @param {Column<number>} column */
  sortBy(column) {
    const isText = column.kind === 'name' || column.kind === 'module';
    this.isAscending = column === this.sorted ? !this.isAscending : isText;
    this.sorted = column;
    this.draw();
    /** @type {HTMLElement} */ (document.querySelector('th[aria-sort] button')).focus();
  }

  draw() {
    const {matches, sorted} = this;
    const ids = profile.listed.filter((id) => !matches || matches[id]);
    const direction = this.isAscending ? 1 : -1;
    ids.sort((a, b) => {
      const [left, right] = [sorted.value(a) || 0, sorted.value(b) || 0];
      return left === right ? 0 : left < right || !left ? -direction : direction;
    });
    const table = fillTable(byId('functions'), this.columns, ids.slice(0, this.limit), (id) => id);
    for (const heading of table.querySelectorAll('th')) {
      const column = this.columns.find(({title}) => title === heading.textContent) || sorted;
      const button = element('button', '', column.title);
      button.addEventListener('click', () => this.sortBy(column));
      heading.replaceChildren(button);
      if (column !== sorted) continue;
      heading.setAttribute('aria-sort', this.isAscending ? 'ascending' : 'descending');
    }
    byId('more').hidden = ids.length <= this.limit;
    byId('function-count').textContent =
        (matches ? `${ids.length} of ` : '') + profile.listed.length;
    this.mark(this.selectedId);
  }

  /** @param {number} id */
  mark(id) {
    this.selectedId = id;
    for (const row of byId('functions').querySelectorAll('tbody tr')) {
      row.setAttribute('aria-current', String(row.getAttribute('data-id') === String(id)));
    }
  }
}

/** @param {string} title @param {typeof profile.edges} edges @param {0|1} end */
function neighbourTable(title, edges, end) {
  if (edges.length === 0) return [];
  edges.sort((a, b) => b[2] - a[2] || (b[3] || 0) - (a[3] || 0));
  const rest = edges.length - ROWS_AT_ONCE;
  return [
    element('h3', '', title + (rest > 0 ? ` (${rest} lighter ones not shown)` : '')),
    fillTable(element('table', title.toLowerCase()), [
      {title: 'Through the call', kind: 'weight', value: (edge) => edge[2]},
      ...ifAnyKnown({title: 'Calls', kind: 'number', value: (edge) => edge[3]}, edges),
      {title: 'Name', kind: 'name', value: (edge) => profile.functions[edge[end]].name},
      {title: 'Module', kind: 'module', value: (edge) => profile.functions[edge[end]].module},
    ], edges.slice(0, ROWS_AT_ONCE), (edge) => edge[end]),
  ];
}

/** @param {Profile['excerpts'][0]} excerpt */
function sourceTable({path, warning, rows}) {
  const table = fillTable(element('table', 'source'), [
    {title: 'Total', kind: 'weight', value: (row) => row.total},
    ...ifAnyKnown({title: 'Calls', kind: 'number', value: (row) => row.calls}, rows),
    {title: 'Line', kind: 'line', value: (row) => row.line},
    {title: '', kind: 'code', value: (row) => row.text},
  ], rows);
  table.querySelectorAll('tbody tr').forEach((line, index) => {
    line.classList.toggle('after-gap', index > 0 && rows[index].line !== rows[index - 1].line + 1);
  });
  return [element('h3', '', path), ...warning ? [element('p', 'warning', warning)] : [], table];
}

/** @param {number} id */
function showDetails(id) {
  const {name, fullName, module, place} = profile.functions[id];
  byId('selected-name').textContent = name;
  byId('selected-name').title = fullName || name;
  const about = [module, place, fullName].filter(Boolean).join(' \u00b7 ');
  byId('details').replaceChildren(
      Object.assign(element('p', 'about', about), {title: about}),
      ...neighbourTable('Callers', profile.edges.filter((edge) => edge[1] === id), 0),
      ...neighbourTable('Callees', profile.edges.filter((edge) => edge[0] === id), 1),
      ...profile.excerpts.filter((excerpt) => excerpt.id === id).flatMap(sourceTable));
  byId('details').scrollTop = 0;
}

function showHotLines() {
  byId('lines-section').hidden = profile.hotLines.length === 0;
  fillTable(byId('lines'), [
    {title: 'Self', kind: 'weight', value: (row) => row.self},
    {
      title: 'Line',
      kind: 'module',
      value: (row) => `${row.path}:${row.line}`,
      text: (row) => `${row.shortPath}:${row.line}`,
    },
    {title: 'Function', kind: 'module', value: (row) => profile.functions[row.id].name},
    {title: 'Source', kind: 'code', value: (row) => row.text.trim()},
  ], profile.hotLines, (row) => row.id);
}
