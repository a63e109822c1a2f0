// Colours, for both themes. None carries a meaning alone: there is always a word, a sign, a
// pattern or a clear step in lightness with it.
import {digest} from '../address.js';
import {functions} from '../model/data.js';
import {element} from './dom.js';

/** @type {Record<Kind, {title: string, hue: number, saturation: number, dashes?: number[]}>} */
export const KINDS = {
  program: {title: 'Program', hue: 28, saturation: 90},
  library: {title: 'Library', hue: 165, saturation: 42},
  python: {title: 'Python', hue: 52, saturation: 80, dashes: []},
  jit: {title: 'JIT', hue: 318, saturation: 55, dashes: [6, 3]},
  kernel: {title: 'Kernel', hue: 2, saturation: 75, dashes: [2, 2]},
  runnable: {title: 'Waiting for a CPU', hue: 268, saturation: 60},
  waiting: {title: 'Waiting', hue: 212, saturation: 75},
  marker: {title: 'Not a function', hue: 30, saturation: 5},
};

export function isDark() {
  return document.documentElement.dataset.theme === 'dark';
}

/** @param {[string, string]} colours For the light theme and the dark. */
export function themed(colours) {
  return colours[isDark() ? 1 : 0];
}

export const inkColour = () => themed(['#1c1917', '#f5f1ec']);
export const fadedColour = () => themed(['#efedea', '#2b2826']);
export const fadedInkColour = () => themed(['#6b655e', '#a8a29a']);

/** @param {Kind} kind @param {number} [shift] Of the hue. @param {number} [shade] */
export function kindColour(kind, shift = 0, shade = 0) {
  const {hue, saturation} = KINDS[kind];
  // Yellow is the brightest hue, and must be darker for white text.
  const darkLightness = kind === 'python' ? 25 : 31;
  return isDark() ? `hsl(${hue + shift} ${saturation * 0.8}% ${darkLightness + shade}%)` :
                    `hsl(${hue + shift} ${saturation}% ${76 + shade}%)`;
}

/**
 * Each library has a hue of its own, and neighbours differ a little.
 * @param {number} id
 */
export function functionColour(id) {
  const {kind, name, module} = functions[id];
  /** @type {(text: string, most: number) => number} */
  const spread = (text, most) => parseInt(digest(text), 36) % (2 * most + 1) - most;
  const shift = kind === 'library' ? spread(module || '', 22) : spread(name, 3);
  return kindColour(kind, shift, spread(name, 3));
}

/**
 * By Box.trend, from -2.
 * @type {{title: string, colours: [string, string]}[]}
 */
export const TRENDS = [
  {title: '▼ Self shrank', colours: ['#7fb0f7', '#2458a8']},
  {title: '▽ Callees shrank', colours: ['#d6e6fd', '#273a57']},
  {title: 'Within noise', colours: ['#e7e5e4', '#3a3633']},
  {title: '△ Callees grew', colours: ['#fdd9d5', '#57302c']},
  {title: '▲ Self grew', colours: ['#f8897f', '#a8342a']},
];

/**
 * In a track, from the bottom. The first four are by state.
 * @type {typeof TRENDS}
 */
export const BANDS = [
  {title: 'Running', colours: ['#f0933b', '#e08a36']},
  {title: 'In the kernel', colours: ['#8f1d14', '#ffd9cf']},
  {title: 'Waiting', colours: ['#c9dff7', '#27405f']},
  {title: 'Waiting for a CPU', colours: ['#7c5cc4', '#8468cf']},
  {title: 'Left out', colours: ['#e2dfda', '#35312e']},
];

/** @param {string} title @param {string} colour @param {string} [className] */
export function legendItem(title, colour, className = '') {
  const swatch = element('span', {class: `swatch ${className}`});
  swatch.style.background = colour;
  return element('li', {}, swatch, title);
}
