// The search box: what it finds, and the way from one match to the next.
import {functions, page} from '../model/data.js';
import {countOf} from '../model/format.js';
import {adjust, change, current} from '../state.js';
import {unfoldingTo} from './call_tree.js';
import {byId, fieldById} from './dom.js';
import {zoomToShow} from './flame_layout.js';

const MOST_TO_FOCUS_ON = 50;  // The command names each.
const searchBox = fieldById('search');

/** @param {Selected} selected */
function focusableMatches(selected) {
  return selected.matchedFunctions().filter((id) => !functions[id].isGap && id !== page.hiddenId);
}

/** @param {Selected} selected */
export function drawSearch(selected) {
  const {state, matches, offers, figures: {format}} = selected;
  if (searchBox.value !== state.search) searchBox.value = state.search;
  const found = matches ? selected.matchedFunctions().length : 0;
  const weights = found > 0 && page.hasAmounts ? selected.matchedWeights() : [];
  const amount = weights.length === 1 ? format.amountAndShare(weights[0]) :
                                        weights.map((each) => format.amount(each)).join(' to ');
  byId('matches').textContent =
      found > 0 ? `${amount && `${amount} in `}${countOf(found, 'function')}` : 'No matches';
  byId('matches').hidden = !matches;
  byId('focus-matches').hidden = !offers.filters || found === 0 || found > MOST_TO_FOCUS_ON ||
      focusableMatches(selected).length === 0;
}

/** @param {number} step */
function goToMatch(step) {
  const found = current.matchedFunctions();
  if (found.length === 0) return;
  const at = found.indexOf(current.state.chosen);
  const id = found[at < 0 ? 0 : (at + step + found.length) % found.length];
  const {view} = current.state;
  adjust({
    chosen: id,
    ...(view === 'flame' && zoomToShow(current, id)),
    ...(view === 'tree' && unfoldingTo(current, id)),
  });
}

// Back then undoes a whole search, and not each letter of it.
searchBox.oninput = () =>
    (current.state.search && searchBox.value ? adjust : change)({search: searchBox.value});
searchBox.addEventListener('keydown', (event) => {
  if (event.key === 'Enter') goToMatch(event.shiftKey ? -1 : 1);
});
byId('focus-matches').onclick = () => {
  change({focus: [...current.state.focus, focusableMatches(current)], search: ''});
  searchBox.focus();
};
