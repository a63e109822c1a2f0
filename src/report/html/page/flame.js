// Draws frames on a canvas the size of the visible rows, and follows mouse and keyboard.
/* global profile, byId, amount, share, Stacks */
/* exported FlameGraph */
'use strict';

const ROW_HEIGHT = 20;
const NARROWEST_BOX = 0.5;
const MATCH_HUE = 295;

/** @typedef {{frame: Frame, left: number, width: number}} Box */

class FlameGraph {
  /** @param {(id: number) => void} onSelect */
  constructor(onSelect) {
    this.onSelect = onSelect;
    this.viewport = byId('flame');
    this.canvas = /** @type {HTMLCanvasElement} */ (byId('canvas'));
    this.stacks = new Stacks([], false);
    this.zoomed = this.stacks.root;
    this.cursor = this.stacks.root;
    this.selectedId = -1;
    /** @type {?boolean[]} */
    this.matches = null;
    /** @type {Box[][]} By depth. */
    this.rows = [];

    this.viewport.addEventListener('scroll', () => this.draw());
    this.viewport.addEventListener('keydown', (event) => this.handleKey(event));
    this.canvas.addEventListener('mousemove', (event) => this.describe(this.frameAt(event)));
    this.canvas.addEventListener('mouseleave', () => this.describe(this.cursor));
    this.canvas.addEventListener('click', (event) => {
      const frame = this.frameAt(event);
      if (frame) this.zoom(frame);
    });
    window.addEventListener('resize', () => this.layOut());
  }

  /** @param {Stacks} stacks */
  show(stacks) {
    this.stacks = stacks;
    this.zoom(stacks.root);
  }

  /** @param {Frame} frame */
  zoom(frame) {
    this.zoomed = frame;
    byId('reset').toggleAttribute('disabled', frame === this.stacks.root);
    this.layOut();
    this.moveTo(frame);
  }

  /** @param {Frame} frame */
  moveTo(frame) {
    this.cursor = frame;
    const top = frame.depth * ROW_HEIGHT;
    const lowest = top + ROW_HEIGHT - this.viewport.clientHeight;
    this.viewport.scrollTop = Math.min(top, Math.max(this.viewport.scrollTop, lowest));
    this.describe(frame);
    if (frame.id >= 0) this.onSelect(frame.id);
    this.draw();
  }

  layOut() {
    const extent = byId('flame-extent');
    this.placeBoxes(this.viewport.clientWidth);
    const widthBefore = this.viewport.clientWidth;
    extent.style.height = `${this.rows.length * ROW_HEIGHT}px`;
    // The new height may have brought a scroll bar, or taken it away.
    if (this.viewport.clientWidth !== widthBefore) this.placeBoxes(this.viewport.clientWidth);
    this.draw();
  }

  /** @param {number} width */
  placeBoxes(width) {
    this.rows = [];
    for (let frame = /** @type {?Frame} */ (this.zoomed); frame; frame = frame.parent) {
      this.rows[frame.depth] = [{frame, left: 0, width}];
    }
    const scale = width / this.zoomed.weight;
    for (let above = this.rows[this.zoomed.depth]; above.length > 0;) {
      /** @type {Box[]} */
      const row = [];
      for (const box of above) {
        let left = box.left;
        for (const frame of this.stacks.childrenOf(box.frame)) {
          if (frame.weight * scale < NARROWEST_BOX) break;
          row.push({frame, left, width: frame.weight * scale});
          left += frame.weight * scale;
        }
      }
      if (row.length > 0) this.rows.push(row);
      above = row;
    }
  }

  draw() {
    const {clientWidth: width, scrollTop} = this.viewport;
    const tallest = Math.ceil(parseFloat(getComputedStyle(this.viewport).maxHeight));
    const height = Math.min(this.rows.length * ROW_HEIGHT, tallest);
    const ratio = window.devicePixelRatio;
    Object.assign(this.canvas, {width: width * ratio, height: height * ratio});
    Object.assign(this.canvas.style, {width: `${width}px`, height: `${height}px`});
    const context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext('2d'));
    const style = getComputedStyle(this.canvas);
    context.scale(ratio, ratio);
    context.font = `12px ${style.getPropertyValue('--mono')}`;
    context.textBaseline = 'middle';
    context.strokeStyle = style.color;
    const letterWidth = context.measureText('m').width;

    const first = Math.floor(scrollTop / ROW_HEIGHT);
    for (const row of this.rows.slice(first, first + height / ROW_HEIGHT + 2)) {
      for (const {frame, left, width: boxWidth} of row) {
        const top = frame.depth * ROW_HEIGHT - scrollTop;
        const drawn = boxWidth > 3 ? boxWidth - 1 : boxWidth;
        context.globalAlpha = frame.depth < this.zoomed.depth ? 0.55 : 1;
        context.fillStyle = this.colourOf(frame);
        context.fillRect(left, top, drawn, ROW_HEIGHT - 1);
        if (frame.id >= 0 && frame.id === this.selectedId && drawn > 3) {
          context.lineWidth = frame === this.cursor ? 2 : 1;
          const pen = context.lineWidth;
          context.strokeRect(left + pen / 2, top + pen / 2, drawn - pen, ROW_HEIGHT - 1 - pen);
        }
        const letters = Math.floor((drawn - 8) / letterWidth);
        if (letters < 3) continue;
        context.fillStyle = style.color;
        context.fillText(FlameGraph.label(this.nameOf(frame), letters), left + 4,
                         top + ROW_HEIGHT / 2, drawn - 8);
      }
    }
  }

  /**
   * Drops the scope before it cuts the name itself.
   * @param {string} name
   * @param {number} letters
   */
  static label(name, letters) {
    if (name.length <= letters) return name;
    const scopeEnd = name.lastIndexOf('::', name.includes('(') ? name.indexOf('(') : name.length);
    const bare = scopeEnd < 0 ? name : name.slice(scopeEnd + 2);
    return bare.length <= letters ? bare : bare.slice(0, letters - 1) + '\u2026';
  }

  /** @param {Frame} frame */
  colourOf(frame) {
    const isDark = document.documentElement.dataset.theme === 'dark';
    if (this.matches && this.matches[frame.id]) {
      return `hsl(${MATCH_HUE}, 80%, ${isDark ? 42 : 76}%)`;
    }
    const hue = frame.id < 0 ? -1 : profile.functions[frame.id].hue;
    const vividness = hue < 0 ? 4 : this.matches ? 14 : hue < 60 ? 90 : 50;
    return isDark ? `hsl(${hue}, ${vividness * 0.7}%, ${hue < 0 ? 26 : 31}%)`
                  : `hsl(${hue}, ${vividness}%, ${hue < 0 ? 87 : 76}%)`;
  }

  /** @param {Frame} frame */
  nameOf(frame) {
    return frame.id < 0 ? 'all' : profile.functions[frame.id].name;
  }

  /** @param {Frame|undefined} frame */
  describe(frame = this.cursor) {
    const module = frame.id < 0 ? '' : profile.functions[frame.id].module;
    const text = `${amount(frame.weight)} (${share(frame.weight, this.stacks.root.weight)}) ` +
        this.nameOf(frame) + (module && ` in ${module}`);
    if (byId('status').textContent !== text) byId('status').textContent = text;
    this.canvas.title = text;
  }

  /** @param {MouseEvent} event */
  frameAt({offsetX, offsetY}) {
    const row = this.rows[Math.floor((offsetY + this.viewport.scrollTop) / ROW_HEIGHT)] || [];
    const box = row.find(({left, width}) => left <= offsetX && offsetX < left + width);
    return box && box.frame;
  }

  /** @param {KeyboardEvent} event */
  handleKey(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const {cursor} = this;
    const row = (this.rows[cursor.depth] || []).map((box) => box.frame);
    const below = (this.rows[cursor.depth + 1] || []).find((box) => box.frame.parent === cursor);
    /** @type {Record<string, Frame|null|undefined>} */
    const moves = {
      ArrowUp: cursor.parent,
      ArrowDown: below && below.frame,
      ArrowLeft: row[row.indexOf(cursor) - 1],
      ArrowRight: row[row.indexOf(cursor) + 1],
    };
    if (event.key in moves) {
      this.moveTo(moves[event.key] || cursor);
    } else if (event.key === 'Enter' || event.key === ' ') {
      this.zoom(cursor);
    } else if (event.key === 'Backspace') {
      this.zoom(this.zoomed.parent || this.zoomed);
    } else {
      return;
    }
    event.preventDefault();
  }
}
