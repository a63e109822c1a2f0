// What can be done to a function: by buttons, by keys, and in a menu on any frame or row.
import {NONE, functions, page} from '../model/data.js';
import {offersByMeasure} from '../model/offers.js';
import {change, current} from '../state.js';
import {button, byId, refill} from './dom.js';

/** @typedef {{key: string, title: string, help: string, changes: Partial<State>}} Action */

/** @param {State} state @param {number} id @returns {Action[]} */
export function actionsOn(state, id) {
  if (id === NONE || functions[id].isGap || id === page.hiddenId) return [];
  const offers = offersByMeasure[state.measure];
  const {module, tellsOfLoss} = functions[id];
  const isFocused = state.focus.some((ids) => String(ids) === String(id));
  return [
    offers.filters && !isFocused &&
        {key: 'f', title: 'Focus', help: 'Keep only the stacks through it',
         changes: {focus: [...state.focus, [id]], chosen: id}},
    offers.filters &&
        {key: 'x', title: 'Ignore', help: 'Drop the stacks through it',
         changes: {ignore: [...state.ignore, id]}},
    offers.hiding && !tellsOfLoss &&
        {key: 'h', title: 'Hide', help: 'Take it out of stacks; its time goes to its callers',
         changes: {hide: [...state.hide, id], zoom: state.zoom.filter((each) => each !== id)}},
    offers.hiding && module !== undefined &&
        {key: 'm', title: 'Hide module', help: `Take all of ${module} out of stacks`,
         changes: {hideModules: [...state.hideModules, module],
                   zoom: state.zoom.filter((each) => functions[each].module !== module)}},
  ].flatMap((action) => action || []);
}

/** @param {Action} action @param {string} [role] */
function actionButton({key, title, help, changes}, role) {
  return button({role, 'title': `${help} (${key})`, 'aria-keyshortcuts': key, 'data-key': key},
                () => change(changes), title);
}

/** @param {Selected} selected */
export function drawActions({state, chosen}) {
  for (const place of ['graph-actions', 'function-actions']) {
    refill(byId(place), ...actionsOn(state, chosen).map((action) => actionButton(action)));
  }
}

/**
 * The function of the row that an event happened in, or NONE.
 * @param {Event} event
 */
export function functionAt({target}) {
  const row = target instanceof Element && target.closest('[data-function]');
  return row ? Number(row.getAttribute('data-function')) : NONE;
}

const actionMenu = byId('menu');
/** @type {?Element} */
let focusBeforeMenu = null;

function closeMenu() {
  if (actionMenu.hidden) return;
  actionMenu.hidden = true;
  if (focusBeforeMenu instanceof HTMLElement) focusBeforeMenu.focus({preventScroll: true});
}

/** @param {MouseEvent} event @param {number} id */
export function openMenu(event, id) {
  const items = actionsOn(current.state, id).map((action) => actionButton(action, 'menuitem'));
  if (items.length === 0) return;
  event.preventDefault();
  focusBeforeMenu = document.activeElement;
  refill(actionMenu, ...items);
  actionMenu.hidden = false;
  actionMenu.setAttribute('aria-label', functions[id].name);
  actionMenu.dataset.function = String(id);
  actionMenu.style.left = `${Math.min(event.clientX, innerWidth - actionMenu.offsetWidth - 20)}px`;
  actionMenu.style.top = `${Math.min(event.clientY, innerHeight - actionMenu.offsetHeight - 4)}px`;
  items[0].focus({preventScroll: true});
}

document.addEventListener('contextmenu', (event) => openMenu(event, functionAt(event)));
document.addEventListener('pointerdown', ({target}) => {
  if (!(target instanceof Node && actionMenu.contains(target))) closeMenu();
});
// Before the item acts, so that the keyboard is back in its table when that is drawn again.
actionMenu.addEventListener('click', closeMenu, true);
actionMenu.addEventListener('keydown', (event) => {
  const item = /** @type {HTMLElement} */ (event.target);
  const next = {ArrowDown: item.nextSibling, ArrowUp: item.previousSibling}[event.key];
  if (next instanceof HTMLElement) next.focus();
  if (next !== undefined || event.key === 'Escape') {
    event.preventDefault();
    event.stopPropagation();
  }
  if (next === undefined && event.key !== 'Enter' && event.key !== ' ') closeMenu();
});
