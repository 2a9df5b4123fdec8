// Where the reader is, and the ways to move: over a call, into it and out of it. Also the quiz.

const state = {
  level: TOP,
  time: 0, // always one of the level's stops
  selected: null, // the nodes of the box that was clicked
  quiz: false,
  answers: new Map(), // by time: what was typed ("" for "Show me"), and whether it was right
};

const isBackward = () => state.time >= SEED;
const currentPlace = () =>
  nodeAt(state.time) === undefined ? -1 : placeOf(state.level, nodeAt(state.time));
const currentPart = () => state.level.parts[currentPlace()];

/** The step of one of this level's own ops that is on show, if it is one. */
const currentStep = () => (isCall(currentPart()) ? null : stepAt(state.time));

/** The first moment that the current stop covers. That of a call covers all its steps. */
const startOfStop = () =>
  isCall(currentPart()) ? timesOf(currentPart(), isBackward())[0] : state.time;

/** Show a time in a level, or in the nearest level around it that is at work then. */
function go(level, time) {
  time = clamp(time, 0, END);
  while (level !== TOP && !holds(level, nodeAt(time))) level = level.parent;
  const stops = stopsOf(level);
  time = stops[countLeading(stops, (stop) => stop < time)];
  // No way of moving may pass a question, as what follows gives its answer away.
  if (state.quiz) time = Math.min(time, stops.find((stop) => isOpenQuestion(level, stop)) ?? END);
  Object.assign(state, { level, time });
  show();
}

const goToTime = (time) => go(homeOf(nodeAt(time)), time);
const enter = (call) => go(call, timesOf(call, isBackward())[0]);
const stepOver = () => go(state.level, state.time + 1);
const stepBack = () => go(state.level, startOfStop() - 1);
const stepInto = () => isCall(currentPart()) && enter(currentPart());
const stepOut = () => state.level.parent && go(state.level.parent, state.time);
const goToPart = (part) => go(state.level, timesOf(part, isBackward())[0]);

/** Select a node and show it: where it is made, or for a leaf, where it first gets a gradient. */
function goToNode(node) {
  state.selected = [node];
  if (node >= FIRST_COMPUTED) goToTime(timesOf(node, isBackward())[0]);
  else goToTime(arrivals[node][0] ?? (firstStepOf[data.firstUsers[node]] || 0));
}

const isSelected = (nodes) =>
  nodes.length === state.selected?.length &&
  nodes.every((node, place) => node === state.selected[place]);

function select(nodes) {
  state.selected = nodes && !isSelected(nodes) ? nodes : null;
  show();
}

// ---- Stretches

function currentStretch() {
  const { stretches } = state.level;
  if (state.time === SEED) return stretches.length - 1;
  return Math.max(0, countLeading(stretches, ([start]) => start <= currentPlace()) - 1);
}

function turnStretch(by) {
  const [start, stop] = state.level.stretches[currentStretch() + by] ?? [];
  if (stop) goToPart(state.level.parts[isBackward() ? stop - 1 : start]);
}

// ---- The quiz

const TOLERANCE = 0.02; // of the right answer, so that rounded arithmetic passes

const canBeAsked = (time) => Number.isFinite(asNumber(stepAt(time)?.after ?? "nan"));

function isOpenQuestion(level, time) {
  return canBeAsked(time) && !state.answers.has(time) && homeOf(nodeAt(time)) === level;
}

const isAsking = () => state.quiz && isOpenQuestion(state.level, state.time);

/** The latest time whose numbers may be seen. */
const revealed = () => (isAsking() ? state.time - 1 : state.time);

/** Start at this level's first question, or else at the first one inside its boxes. */
function toggleQuiz() {
  state.quiz = !state.quiz;
  state.answers.clear();
  const [first, last] = state.level === TOP ? [SEED, END] : timesOf(state.level, true);
  if (!state.quiz) return show();
  const own = stopsOf(state.level).find((stop) => isOpenQuestion(state.level, stop));
  if (own) return go(state.level, own);
  for (let time = first; time <= last; time++) if (canBeAsked(time)) return goToTime(time);
  state.quiz = false;
  show();
  byId("verdict").textContent = "No gradient flows here, so the quiz has nothing to ask.";
}

/** A number such as -0.5, 2e-3 or 1/3; NaN for anything else. */
function parseGuess(typed) {
  const pieces = typed
    .replaceAll("−", "-")
    .replaceAll(",", ".")
    .split("/")
    .map((piece) => piece.trim());
  if (
    pieces.length > 2 ||
    !pieces.every((piece) => /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(piece))
  )
    return NaN;
  return Number(pieces[0]) / Number(pieces[1] ?? 1);
}

function checkGuess() {
  const typed = byId("guess").value.trim();
  const [guess, truth] = [parseGuess(typed), asNumber(stepAt(state.time).after)];
  if (Number.isFinite(guess))
    answer(typed, Math.abs(guess - truth) <= TOLERANCE * Math.abs(truth) + 1e-12);
  else byId("verdict").textContent = "Type one number, such as -0.5 or 1/3.";
}

function answer(typed, right) {
  state.answers.set(state.time, { typed, right });
  show();
}
