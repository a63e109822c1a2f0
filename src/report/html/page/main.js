// Starts the page. Each view draws the whole state, and skips what has not changed.
import {addView, drawViews} from './state.js';
import {drawActions} from './views/actions.js';
import {drawControls} from './views/controls.js';
import {drawDetails} from './views/details.js';
import {drawGraph} from './views/graph.js';
import {drawTheme, showHeader} from './views/header.js';
import './views/keys.js';
import {drawLists} from './views/lists.js';
import {drawSearch} from './views/search_box.js';
import {drawTimeline} from './views/timeline.js';

showHeader();
[drawTheme, drawControls, drawSearch, drawTimeline, drawGraph, drawDetails, drawLists, drawActions]
    .forEach(addView);
drawViews();
window.addEventListener('resize', drawViews);
