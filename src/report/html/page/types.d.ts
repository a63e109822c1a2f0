// What the page's modules share. Times are in nanoseconds. An `id` is an index into `functions`.

// ---- The data, as html.cpp and its neighbours write it.

interface Packed {
  count: number;
  factor: number;
  digits: string;
  isChanges?: boolean;
}

type Kind = 'program'|'library'|'python'|'jit'|'kernel'|'waiting'|'runnable'|'marker';

interface Func {
  name: string;
  kind: Kind;
  fullName?: string;
  module?: string;
  modulePattern?: string;
  place?: string;
  /** For --focus and --hide, unless the name will do. */
  pattern?: string;
  /** All that the pattern matches, if that is more than this function. */
  namesakes?: number[];
  isMarker?: boolean;
  /** Time without a stack, which no pattern matches. */
  isGap?: boolean;
  /** A marker that --hide leaves in place. */
  tellsOfLoss?: boolean;
  /** Outside --module. */
  isUnlisted?: boolean;
  isLocking?: boolean;
}

interface Measure {
  name: string;
  title: string;
  unit: string;
  /** By probes, so it has no samples, stacks, threads or events. */
  isCounted: boolean;
  isEstimate: boolean;
  isLevel: boolean;
}

interface Thread {
  pid: number;
  tid: number;
  name: string;
  process: string;
  /** Its names as --thread and --process take them, the best first. */
  patterns: string[];
  processPatterns: string[];
  /** No real thread: counted measures are credited to it. */
  standsForAll: boolean;
  labels: string[];
}

interface WrittenTiming {
  total: number;
  self: number;
  isEstimate: boolean;
  least: number;
  most: number;
  firstBucket: number;
  buckets: Packed;
}

interface WrittenCalls {
  /** The frames at each call site or entry, outermost first. */
  places: number[][];
  probed: {place: number, calls: number, labelSet: number, timing?: WrittenTiming}[];
  /** Call site, entry, calls and label set. */
  arcs: number[][];
  /** Single calls by start, a caller before its callees. */
  spans: Record<'start'|'length'|'thread'|'place'|'isOpen', Packed>;
  completeFrom: number;
  isTraceWhole: boolean;
}

/** Without stacks, gprof's: [node, amount], [id, total] and [caller, callee, amount]. */
type Estimate = Record<'stacks'|'totals'|'edges', number[][]>;

interface WrittenRun {
  title: string;
  figures: string[];
  notes: string[];
  elapsed: number;
  frequency: number;
  hasTimes: boolean;
  isFiltered: boolean;
  isThinned: boolean;
  threads: Thread[];
  labelSets: string[][];
  gauges: {name: string, unit: string, pid: number, labelSet: number, time: Packed,
           value: Packed}[];
  /** By thread. Gaps come last, with thread -1. */
  rows: Record<'thread'|'state'|'holder'|'node', Packed>&{unfoldedNode?: Packed};
  /** By measure: what each row has beyond its events. */
  values: {id: number, amount: Packed, samples: Packed, milliError?: Packed, hasStacks: boolean,
           estimate?: Estimate}[];
  /** By thread, and then by time. */
  events: Record<'time'|'row'|'amount'|'measure', Packed>;
  calls: WrittenCalls;
}

interface Excerpt {
  id: number;
  path: string;
  warning: string;
  rows: [number, string][];
}

interface Page {
  request: {files: string[], flags: string[][], from: number|null, to: number|null,
            sort: string|null};
  measures: Measure[];
  measure: string;
  showsInlined: boolean;
  hasAmounts: boolean;
  notes: string[];
  functions: Func[];
  hiddenId: number;
  files: {path: string, shortPath: string}[];
  lines: Record<'id'|'file'|'number', Packed>;
  tree: Record<'rise'|'frame', Packed>;
  runs: WrittenRun[];
  excerpts: Excerpt[];
  /** In a diff with --vs, each of the runs is the sum of several. Noises are [id, self, total]. */
  severalRuns?: {counts: number[], headline: string, wholeNoise: number, noises: number[][]};
}

// ---- The state.

type TimeRange = [number, number];

interface State {
  // The selection: what the figures are about.
  measure: number;
  state: string;
  threads: string[];
  range: TimeRange|null;
  /** Each step narrows to the stacks through any of its functions. */
  focus: number[][];
  ignore: number[];
  hide: number[];
  hideModules: string[];
  kernel: boolean;
  inlined: boolean;
  search: string;

  // How it is shown.
  view: string;
  inverted: boolean;
  /** Paths of functions: from the root, and from a leaf. */
  zoom: number[];
  leafZoom: number[];
  /** Rows of the call tree that differ from the default, by the keys of their paths. */
  unfolded: string[];
  folded: string[];
  /** In a diff: both, before or after. */
  widths: string;
  /** The part of the recording that the timeline spans. */
  window: TimeRange|null;
  list: string;
  sort: string;
  reversed: boolean;
  /** A function and a line; -1 for the heaviest, and for none. */
  chosen: number;
  line: number;
  theme: string;
}

// ---- What is worked out from both.

type Part = 'weight'|'waiting'|'runnable'|'kernel'|'samples'|'variance';
/** `noise` is that of the change to this cost, where the page was given it. */
type Cost = Record<Part, number>&{noise?: number};
/** A list of numbers for each part of a cost that the profile has. */
type Columns = {weight: Float64Array}&Partial<Record<Part, Float64Array>>;

interface Durations {
  buckets: Map<number, number>;
  count: number;
  least: number;
  most: number;
}

interface Timing {
  total: number;
  self: number;
  isEstimate: boolean;
  durations: Durations;
}

interface Calls {
  calls: number;
  timing?: Timing;
}

/** A frame of the flame graph, or a row of the call tree. */
interface Frame {
  /** Negative for the frame of everything. */
  id: number;
  parent: Frame|null;
  depth: number;
  weight: number;
  /** From the top: its nodes. Inverted: the node that the stack of each of `slots` has got to. */
  nodes: number[];
  slots: number[];
  children?: Frame[];
}

/** A rectangle of the flame graph or chart, in pixels. */
interface Box {
  id: number;
  row: number;
  left: number;
  width: number;
  label: string;
  frame?: Frame;
  range?: TimeRange;
  /** In a diff: from -2, for less by itself, to 2. */
  trend?: number;
}

interface Heading {
  key: string;
  title: string;
  help?: string;
  /** Where there is no room for all columns, the highest goes first. */
  giveWay?: number;
}

interface Column<Row> extends Heading {
  /** In pixels. Columns of text have none: they share what is left. */
  width?: number;
  className?: string;
  cell: (row: Row) => string|Node;
  /** The length of a bar behind the cell, from 0 to 1. */
  bar?: (row: Row) => number;
  /** Makes it sortable: numbers from the largest, text from A. */
  rank?: (row: Row) => number|string;
}

type Run = import('./model/data.js').Run;
type Shape = import('./model/shape.js').Shape;
type Stacks = import('./model/stacks.js').Stacks;
type RunPart = import('./model/run_part.js').RunPart;
type Comparison = import('./model/change.js').Comparison;
type Figures = import('./model/selected.js').Figures;
type Selected = import('./model/selected.js').Selected;
