// A table that puts names first: as it narrows, columns of numbers give way.
import {count} from '../model/format.js';
import {button, element, refill, revealIn} from './dom.js';

const ROWS_AT_A_TIME = 60;

/** @param {number} width Of the table. */
function usualTextWidth(width) {
  return Math.max(Math.min(0.55 * width, 230), 0.35 * width);
}

/**
 * @template Row
 * @typedef {object} TableSpec
 * @property {Column<Row>[]} columns
 * @property {Row[]} rows
 * @property {(row: Row) => string|number} keyOf
 * @property {(row: Row) => number} [functionOf] For the menu and the keys that act on one.
 * @property {(row: Row, event: Event) => void} [choose] At a click or Enter.
 * @property {(row: Row) => void} [visit] When the arrow keys reach it.
 * @property {(row: Row, key: string) => boolean} [onKey] Whether it took the key.
 * @property {(row: Row) => Parameters<typeof element>[1]} [attributesOf]
 * @property {{key: string, isDescending: boolean, by: (key: string) => void}} [sort]
 * @property {string} [keep] A column that must stay, if not the one that is sorted by.
 * @property {number} [textWidth] What its text needs, if not the usual.
 * @property {number} [limit]
 * @property {string} [role]
 * @property {string} [empty] What to say if there are no rows.
 */

/** @template Row @param {TableSpec<Row>} spec @param {number} width */
function columnsThatFit({columns, sort, keep, textWidth: wanted}, width) {
  const textWidth = wanted || usualTextWidth(width);
  const kept = [...columns];
  const mayGo = columns.filter(({giveWay, key}) => giveWay && key !== (sort ? sort.key : keep))
                    .sort((a, b) => Number(a.giveWay) - Number(b.giveWay));
  const needed = () => kept.reduce((sum, column) => sum + (column.width || textWidth), 12);
  for (let last = mayGo.pop(); last && needed() > width; last = mayGo.pop()) {
    kept.splice(kept.indexOf(last), 1);
  }
  return kept;
}

/** @template Row */
export class Table {
  /** @param {HTMLElement} box Which it fills. @param {number} width @param {TableSpec<Row>} spec */
  constructor(box, width, spec) {
    this.spec = spec;
    this.columns = columnsThatFit(spec, width);
    this.body = element('tbody', {});
    this.body.addEventListener('click', (event) => {
      const row = this.rowAt(event);
      if (row !== undefined && spec.choose) spec.choose(row, event);
    });
    this.body.addEventListener('keydown', (event) => this.handleKey(event));
    this.body.addEventListener('focusin', ({target}) => this.setTabStop(target));
    this.more = button({'class': 'show-more', 'data-key': 'more'}, () => {
      const first = this.body.children.length;
      this.showUpTo(first * 2);
      /** @type {HTMLElement} */ (this.body.children[first]).focus();
    });
    this.showUpTo(spec.limit || ROWS_AT_A_TIME);
    const head = element('tr', {}, ...this.columns.map((column) => this.heading(column)));
    const table = element('table', {role: spec.role}, element('thead', {}, head), this.body);
    if (spec.rows.length > 0) refill(box, table, this.more);
    else refill(box, element('p', {class: 'message'}, spec.empty || ''));
  }

  /** @param {Column<Row>} column */
  heading(column) {
    const {key, title, help, width, className, rank} = column;
    const {sort} = this.spec;
    const order = sort && sort.key === key ? (sort.isDescending ? 'descending' : 'ascending') :
                                             undefined;
    const cell = element(
        'th', {'class': className, 'title': help, 'aria-sort': order, 'scope': 'col'},
        sort && rank ? button({'data-key': `sort ${key}`}, () => sort.by(key), title) : title);
    const isAtEdge = column === this.columns[0] || column === this.columns[this.columns.length - 1];
    if (width) cell.style.width = `${width + (isAtEdge ? 6 : 0)}px`;
    return cell;
  }

  /** @param {number} limit */
  showUpTo(limit) {
    const {rows, keyOf, functionOf, choose, attributesOf} = this.spec;
    for (let at = this.body.children.length; at < Math.min(limit, rows.length); ++at) {
      const row = rows[at];
      const attributes = {
        'data-key': keyOf(row),
        'data-function': functionOf && functionOf(row),
        'tabindex': choose && (at === 0 ? 0 : -1),
        ...(attributesOf && attributesOf(row)),
      };
      this.body.append(element('tr', attributes, ...this.columns.map(({className, cell, bar}) => {
        const made = element('td', {class: className}, cell(row));
        if (bar) made.classList.add('bar');
        if (bar) made.style.setProperty('--share', `${100 * bar(row)}%`);
        return made;
      })));
    }
    this.more.hidden = limit >= rows.length;
    this.more.textContent = `Show more (${count(Math.max(rows.length - limit, 0))} left)`;
  }

  /** @param {Event} event */
  rowAt({target}) {
    const row = target instanceof Element ? target.closest('tr') : null;
    return row ? this.spec.rows[row.sectionRowIndex] : undefined;
  }

  /**
   * Tab enters and leaves the table in one step, at the row that was last used.
   * @param {?EventTarget} row
   */
  setTabStop(row) {
    if (!(row instanceof HTMLTableRowElement) || !this.spec.choose) return;
    for (const other of this.body.querySelectorAll('[tabindex="0"]')) {
      other.setAttribute('tabindex', '-1');
    }
    row.tabIndex = 0;
  }

  /** @param {number} at */
  moveTo(at) {
    const {rows, visit} = this.spec;
    const index = Math.max(0, Math.min(at, rows.length - 1));
    if (index >= this.body.children.length) this.showUpTo(index + ROWS_AT_A_TIME);
    const row = /** @type {HTMLElement} */ (this.body.children[index]);
    row.focus({preventScroll: true});
    row.scrollIntoView({block: 'nearest'});
    if (visit) visit(rows[index]);
  }

  /** @param {KeyboardEvent} event */
  handleKey(event) {
    const {target, key} = event;
    if (!(target instanceof HTMLTableRowElement) || event.altKey) return;
    const {rows, choose, onKey} = this.spec;
    const at = target.sectionRowIndex;
    const next = {ArrowDown: at + 1, ArrowUp: at - 1, PageDown: at + 15, PageUp: at - 15, Home: 0,
                  End: this.body.children.length - 1}[key];
    if (next !== undefined) this.moveTo(next);
    else if ((key === 'Enter' || key === ' ') && choose) choose(rows[at], event);
    else if (!onKey || !onKey(rows[at], key)) return;
    event.preventDefault();
  }

  /**
   * Marks the first row that passes.
   * @param {(row: Row) => boolean} test
   * @param {?HTMLElement} scroller To show it in.
   */
  mark(test, scroller) {
    for (const row of this.body.querySelectorAll('[aria-current]')) {
      row.removeAttribute('aria-current');
    }
    const index = this.spec.rows.findIndex(test);
    if (scroller && index < 15 * ROWS_AT_A_TIME && index >= this.body.children.length) {
      this.showUpTo(index + ROWS_AT_A_TIME);
    }
    const row = this.body.children[index];
    if (!row) return;
    row.setAttribute('aria-current', 'true');
    if (!this.body.contains(document.activeElement)) this.setTabStop(row);
    if (scroller) revealIn(scroller, row);
  }
}
