// Rows of boxes on a canvas that scrolls, with a cursor for the keyboard.
import {NONE, functions} from '../model/data.js';
import {splitScope} from './cells.js';
import {byId, contextOf} from './dom.js';
import {KINDS, TRENDS, fadedColour, fadedInkColour, functionColour, inkColour, kindColour,
        themed} from './palette.js';

const ROW_HEIGHT = 20;
const TREND_SIGNS = ['▼ ', '▽ ', '', '△ ', '▲ '];

/**
 * Drops the scope before it cuts the name itself.
 * @param {Box} box
 * @param {number} columns
 */
function boxLabel({id, label, trend}, columns) {
  const sign = TREND_SIGNS[(trend || 0) + 2];
  const text =
      sign + (id !== NONE && sign.length + label.length > columns ? splitScope(label)[1] : label);
  return text.length <= columns ? text : `${text.slice(0, columns - 1)}…`;
}

export class FlameGraphCanvas {
  constructor() {
    this.scroller = byId('flame');
    this.canvas = /** @type {HTMLCanvasElement} */ (byId('canvas'));
    /** @type {Box[][]} */
    this.rows = [];
    /** @type {?Box} */
    this.cursor = null;
    /** @type {?Uint8Array} */
    this.matches = null;
    this.scroller.addEventListener('scroll', () => this.paint());
  }

  /** @param {(width: number) => Box[][]} layOut */
  show(layOut) {
    const width = this.scroller.clientWidth;
    this.rows = layOut(width);
    byId('flame-extent').style.height = `${this.rows.length * ROW_HEIGHT}px`;
    // A scroll bar has come or gone.
    if (this.scroller.clientWidth !== width) this.rows = layOut(this.scroller.clientWidth);
  }

  /** @param {(box: Box) => boolean} test */
  widest(test) {
    /** @type {?Box} */
    let best = null;
    for (const row of this.rows) {
      for (const box of row) if (test(box) && (!best || box.width > best.width + 1e-6)) best = box;
    }
    return best;
  }

  /** @param {MouseEvent} event */
  boxAt({clientX, clientY}) {
    const {left, top} = this.canvas.getBoundingClientRect();
    return this.covering(Math.floor((clientY - top + this.scroller.scrollTop) / ROW_HEIGHT),
                         clientX - left);
  }

  /** @param {number} row @param {number} x */
  covering(row, x) {
    return (this.rows[row] || []).find(({left, width}) => left <= x && x < left + width);
  }

  /** @param {Box} box @param {string} key */
  neighbour(box, key) {
    const row = this.rows[box.row];
    const middle = box.left + box.width / 2;
    const isBelow = (/** @type {Box} */ other) => other.row === box.row + 1 &&
        other.left < box.left + box.width - 1e-6 && other.left + other.width > box.left + 1e-6;
    switch (key) {
      case 'ArrowLeft': return row[row.indexOf(box) - 1];
      case 'ArrowRight': return row[row.indexOf(box) + 1];
      case 'ArrowUp':
        return this.covering(box.row - 1, middle) || (this.rows[box.row - 1] || [])[0];
      default:
        return this.widest(isBelow) || this.widest(({id, row: at}) => id === NONE && at > box.row);
    }
  }

  /** @param {number} row @param {boolean} [withRoomBelow] For what it calls. */
  reveal(row, withRoomBelow = false) {
    const {scrollTop, clientHeight} = this.scroller;
    const top = row * ROW_HEIGHT;
    const room = withRoomBelow ? clientHeight / 2 : ROW_HEIGHT;
    if (top >= scrollTop && top + room <= scrollTop + clientHeight) return;
    const rowsAbove = withRoomBelow ? 2 : Math.floor(clientHeight / 2 / ROW_HEIGHT);
    this.scroller.scrollTop = top - rowsAbove * ROW_HEIGHT;
  }

  paint() {
    const {clientWidth: width, clientHeight: height, scrollTop} = this.scroller;
    Object.assign(this.canvas.style, {width: `${width}px`, height: `${height}px`});
    // Out of the flow, so that it does not keep a shorter graph tall.
    this.canvas.style.marginBottom = `${-height}px`;
    const context = contextOf(this.canvas, width, height);
    context.translate(0, -scrollTop);
    context.font = `12px ${getComputedStyle(this.canvas).getPropertyValue('--mono')}`;
    context.textBaseline = 'middle';
    const letterWidth = context.measureText('m').width;
    const first = Math.floor(scrollTop / ROW_HEIGHT);
    for (const row of this.rows.slice(first, first + Math.ceil(height / ROW_HEIGHT) + 1)) {
      for (const box of row) this.paintBox(context, box, letterWidth);
    }
    if (!this.cursor) return;
    const {left, row, width: size} = this.cursor;
    context.strokeStyle = inkColour();
    context.lineWidth = 2;
    context.strokeRect(left + 1, row * ROW_HEIGHT + 1, Math.max(size - 3, 1), ROW_HEIGHT - 3);
  }

  /** @param {CanvasRenderingContext2D} context @param {Box} box @param {number} letterWidth */
  paintBox(context, box, letterWidth) {
    const {id, left, trend} = box;
    const top = box.row * ROW_HEIGHT;
    const width = box.width > 3 ? box.width - 1 : box.width;
    const isFaded = this.matches !== null && (id === NONE || !this.matches[id]);
    context.fillStyle = isFaded ? fadedColour() :
        trend !== undefined && (trend !== 0 || !this.matches) ? themed(TRENDS[trend + 2].colours) :
        id === NONE ? kindColour('marker', 0, 6) : functionColour(id);
    context.fillRect(left, top, width, ROW_HEIGHT - 1);

    context.fillStyle = isFaded ? fadedInkColour() : inkColour();
    const dashes = id !== NONE && KINDS[functions[id].kind].dashes;
    if (dashes) {
      const [dash, gap] = dashes.length > 0 ? dashes : [width, 0];
      context.globalAlpha = 0.55;
      for (let x = 0; x < width; x += dash + gap) {
        context.fillRect(left + x, top + ROW_HEIGHT - 2.5, Math.min(dash, width - x), 1.5);
      }
      context.globalAlpha = 1;
    }
    const columns = Math.floor((width - 8) / letterWidth);
    if (columns < 3) return;
    context.fillText(boxLabel(box, columns), left + 4, top + ROW_HEIGHT / 2, width - 6);
  }
}
