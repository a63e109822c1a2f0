// The command that gives the figures of a selection.
import {functions, isDiff, page, runs, tree, wasWrittenWith, writtenFlags} from './data.js';
import {moment} from './format.js';
import {keyOfLabel} from './threads.js';

/** @type {Record<string, string>} */
const SAME_SUBJECT = {'--measure': '--sample-type', '--no-inline': '--inline'};

/** @param {string} word */
function shellWord(word) {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replace(/'/g, `'\\''`)}'`;
}

/** @param {string} command @param {string[]} files @param {string[][]} flags */
function commandText(command, files, flags) {
  const words = [
    ...files.map((file) => /^-./.test(file) && file !== '--vs' ? `./${file}` : file),
    ...flags.flatMap((flag) => /^-/.test(flag[1] || '') ? [flag.join('=')] : flag),
  ];
  return ['sprof', command, ...words.map(shellWord)].join(' ');
}

/** @param {string} name @param {string[]} values */
function repeated(name, values) {
  return [...new Set(values)].map((value) => [name, value]);
}

/** @param {string} name @param {number[]} ids */
function functionFlags(name, ids) {
  return repeated(name, ids.map((id) => functions[id].pattern || functions[id].name));
}

/**
 * The flags that say how the files are read.
 * @param {State} state
 */
function readingFlags({measure, kernel}) {
  const {name} = page.measures[measure];
  return [
    ...(name !== page.measure ? [['--sample-type', name]] : []),
    ...(kernel ? [['--kernel']] : []),
  ];
}

/** @param {Selected} selected */
function filterFlags({state, threadFilter}) {
  const {threads, processes, labels} = threadFilter || {threads: [], processes: [], labels: []};
  const modules = functions.filter(({module}) => state.hideModules.includes(module || ''));
  // Whether the command shows inlined frames unasked depends on whether any calls are left.
  const saysInlined = tree.hasInlined && !wasWrittenWith('--no-inline') &&
      (!state.inlined || runs.some((run) => run.hasCalls));
  return [
    ...repeated('--process', processes),
    ...repeated('--thread', threads),
    ...repeated('--label', labels),
    ...(state.range ? [['--from', moment(state.range[0])], ['--to', moment(state.range[1])]] : []),
    ...(state.state ? [['--state', state.state]] : []),
    ...functionFlags('--hide', state.hide),
    ...repeated('--hide', modules.map(({modulePattern}) => `*@${modulePattern}`)),
    ...(saysInlined ? [[state.inlined ? '--inline' : '--no-inline']] : []),
  ];
}

/**
 * The page holds only what its own command kept, so a narrower flag can replace one of those.
 * @param {string[][]} given
 * @param {string[][]} added
 */
function withFlags(given, added) {
  const subject = (/** @type {string[]} */ [name, value]) =>
      name === '--label' ? `${name} ${keyOfLabel(value)}` : SAME_SUBJECT[name] || name;
  const replaced = added.map(subject).filter((name) => name !== '--hide' && name !== '--ignore');
  return [...given.filter((flag) => !replaced.includes(subject(flag))), ...added];
}

/**
 * Several --focus flags keep the stacks through any of them, so each further narrowing takes a
 * command of its own, and a file to pass on.
 * @param {Selected} selected
 */
export function commandFor(selected) {
  const {state} = selected;
  const name = isDiff ? 'diff' : 'report';
  const files = page.request.files.length > 0 ? page.request.files : ['gmon.out'];
  const given = writtenFlags.filter(([flag]) => flag !== '--kernel');
  const reading = readingFlags(state);
  const ignore = functionFlags('--ignore', state.ignore);
  const steps = state.focus.map((ids) => functionFlags('--focus', ids));
  const cutsToTop = wasWrittenWith('--top');
  if (cutsToTop && steps.length === 0) steps.push([]);
  if (cutsToTop || wasWrittenWith('--focus') || steps.length === 0) steps.unshift([]);

  const first = cutsToTop ? writtenFlags : withFlags(given, [...reading, ...steps[0], ...ignore]);
  if (steps.length === 1) return commandText(name, files, withFlags(first, filterFlags(selected)));
  // `report` cannot write these sides to files.
  if (isDiff && (files.length !== 2 || wasWrittenWith('--measure'))) return '';

  const commands = [];
  let inputs = isDiff ? files.map((file) => [file]) : [files];
  const later = [...reading, ...(cutsToTop ? ignore : [])];
  for (let step = 0; step + 1 < steps.length; ++step) {
    const flags = step === 0 ? first : [...later, ...steps[step]];
    const outputs =
        (isDiff ? ['before', 'after'] : ['part']).map((side) => `${side}${step + 1}.pb.gz`);
    commands.push(
        ...inputs.map((each, at) => commandText('report', each, [...flags, ['-o', outputs[at]]])));
    inputs = outputs.map((output) => [output]);
  }
  const kept = given.filter(([flag]) => flag === '--full-names' || flag === '--module');
  const last = [...kept, ...later, ...steps[steps.length - 1], ...filterFlags(selected)];
  return [...commands, commandText(name, inputs.flat(), last)].join(' && ');
}
