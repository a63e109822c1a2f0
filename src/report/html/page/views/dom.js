// Small helpers for making and finding elements.

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
export function fieldById(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * Text only ever enters the page through here or textContent, so it is never taken for markup.
 * @param {string} tag
 * @param {Record<string, string|number|boolean|undefined>} attributes
 * @param {...(string|Node)} children
 */
export function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) made.setAttribute(name, String(value));
  }
  made.append(...children);
  return made;
}

/**
 * @param {Parameters<typeof element>[1]} attributes
 * @param {(event: MouseEvent) => void} act
 * @param {...(string|Node)} children
 */
export function button(attributes, act, ...children) {
  const made = element('button', {type: 'button', ...attributes}, ...children);
  made.addEventListener('click', act);
  return made;
}

/**
 * Keeps the keyboard's place: on what has the same data-key, or else near it.
 * @param {HTMLElement} parent
 * @param {...(string|Node)} children
 */
export function refill(parent, ...children) {
  const focused = document.activeElement;
  const hadFocus = focused instanceof HTMLElement && focused !== parent && parent.contains(focused);
  parent.replaceChildren(...children);
  if (!hadFocus) return;
  const keyed = /** @type {HTMLElement[]} */ ([...parent.querySelectorAll('[data-key]')]);
  const next = keyed.find((each) => each.dataset.key === focused.dataset.key) ||
      (parent.tabIndex === 0 ? parent : keyed.find((each) => each.tagName === focused.tagName &&
                                                       each.tabIndex === 0));
  if (next) next.focus({preventScroll: true});
}

/**
 * @param {HTMLElement} menu
 * @param {string[][]} options Values and titles.
 * @param {string} value
 */
export function drawMenu(menu, options, value) {
  if (menu.dataset.options !== String(options)) {
    menu.dataset.options = String(options);
    refill(menu, ...options.map(([each, title]) => element('option', {value: each}, title)));
  }
  /** @type {HTMLSelectElement} */ (menu).value = value;
  menu.hidden = options.length < 2;
}

/**
 * @param {HTMLElement} list
 * @param {string[][]} tabs Keys and titles.
 * @param {string} open
 * @param {(key: string) => void} choose
 */
export function drawTabs(list, tabs, open, choose) {
  refill(list, ...tabs.map(([key, title]) => button(
      {'role': 'tab', 'aria-selected': key === open, 'tabindex': key === open ? 0 : -1,
       'data-key': key},
      () => choose(key), title)));
  list.onkeydown = (event) => {
    const step = {ArrowLeft: -1, ArrowRight: 1}[event.key];
    if (!step || event.altKey) return;
    const next = (tabs.findIndex(([key]) => key === open) + step + tabs.length) % tabs.length;
    /** @type {HTMLElement} */ (list.children[next]).focus();
    choose(tabs[next][0]);
  };
}

/**
 * Scrolls the box alone, not the page.
 * @param {HTMLElement} box
 * @param {Element} item
 */
export function revealIn(box, item) {
  const top = item.getBoundingClientRect().top - box.getBoundingClientRect().top;
  const headerHeight = 26;
  if (top < headerHeight || top + item.clientHeight > box.clientHeight) {
    box.scrollTop += top - box.clientHeight / 2;
  }
}

/**
 * A cleared context that draws in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function contextOf(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}
