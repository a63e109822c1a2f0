// The boxes of the flame graph.
import {NONE, functions} from '../model/data.js';
import {pathOf} from '../model/stacks.js';

const NARROWEST_BOX = 0.5;

/** @param {State} state @param {number[]} path @returns {Partial<State>} */
export function zoomTo({inverted}, path) {
  return inverted ? {leafZoom: path} : {zoom: path};
}

/**
 * Row by row. The callers of the zoomed frame are as wide as it is.
 * @param {Figures} figures
 * @param {Stacks} stacks
 * @param {Frame} zoomed
 * @param {number} through
 * @param {number} width
 */
export function flameBoxes({comparison}, stacks, zoomed, through, width) {
  /** @type {(frame: Frame, left: number, size: number) => Box} */
  const boxOf = (frame, left, size) => {
    const {id, depth: row} = frame;
    const whole = through === NONE ? 'all' : `all stacks through ${functions[through].name}`;
    const trend = !comparison ? undefined : 2 * comparison.trend(stacks.costsOf(frame, 'self')) ||
        comparison.trend(stacks.costsOf(frame, 'total'));
    return {
      id,
      row,
      left,
      width: size,
      frame,
      trend,
      label: id === NONE ? whole : functions[id].name
    };
  };
  /** @type {Box[][]} */
  const rows = [];
  for (let frame = /** @type {?Frame} */ (zoomed); frame; frame = frame.parent) {
    rows.push([boxOf(frame, 0, width)]);
  }
  rows.reverse();
  const scale = width / zoomed.weight;
  for (let parents = rows[zoomed.depth]; parents.length > 0;) {
    const row = [];
    for (const parent of parents) {
      let left = parent.left;
      for (const child of stacks.childrenOf(/** @type {Frame} */ (parent.frame))) {
        const size = child.weight * scale;
        if (size < NARROWEST_BOX) break;
        row.push(boxOf(child, left, size));
        left += size;
      }
    }
    if (row.length > 0) rows.push(row);
    parents = row;
  }
  return rows;
}

/**
 * The least change of zoom after which a frame of this function is wide enough to read.
 * @param {Selected} selected
 * @param {number} id
 * @returns {Partial<State>}
 */
export function zoomToShow(selected, id) {
  const zoomed = selected.zoomed();
  const isInside = zoomed.stacks.pathToFunction(id).length > 0;
  const stacks = isInside ? zoomed.stacks : selected.stacks();
  const frame = stacks.frameAt(stacks.pathToFunction(id));
  const isReadableIn = (/** @type {Frame} */ outer) => frame.weight >= outer.weight / 12;
  let outer = frame;
  while (outer.parent && outer !== zoomed.frame && isReadableIn(outer.parent)) outer = outer.parent;
  return {...(!isInside && {zoom: [], leafZoom: []}), ...zoomTo(selected.state, pathOf(outer))};
}
