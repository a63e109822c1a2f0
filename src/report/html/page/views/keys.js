// The keys that work anywhere in the page.
import {NONE} from '../model/data.js';
import {change, current} from '../state.js';
import {actionsOn, functionAt} from './actions.js';
import {toggleKernel} from './controls.js';
import {byId, fieldById} from './dom.js';
import {resetZoom, toggleInverted} from './graph.js';
import {toggleTheme} from './header.js';
import {toggleMagnified} from './range.js';

const helpDialog = /** @type {HTMLDialogElement} */ (byId('help'));

/** @type {Record<string, () => void>} */
const PAGE_KEYS = {
  '/': () => fieldById('search').select(),
  '?': () => helpDialog.showModal(),
  'd': toggleTheme,
  'i': toggleInverted,
  'k': toggleKernel,
  'z': toggleMagnified,
  'Escape': resetZoom,
};

document.addEventListener('keydown', (event) => {
  const {target, key} = event;
  const isTyping = target instanceof HTMLInputElement || target instanceof HTMLSelectElement;
  if (isTyping || helpDialog.open || event.altKey || event.ctrlKey || event.metaKey) return;
  const id = functionAt(event) !== NONE ? functionAt(event) : current.chosen;
  const action = actionsOn(current.state, id).find((each) => each.key === key);
  if (action) change(action.changes);
  else if (key in PAGE_KEYS) PAGE_KEYS[key]();
  else return;
  event.preventDefault();
});
byId('help-button').onclick = PAGE_KEYS['?'];
