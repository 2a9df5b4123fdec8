// What passes.py and pictures.py wrote, and the one clock that runs through it.
// Every number and every formula is in the data: these scripts do no calculus.

const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const link = (onclick, ...children) =>
  Object.assign(element("button", "link", ...children), { onclick });
const counted = (count, thing) => `${count.toLocaleString("en")} ${thing}${count === 1 ? "" : "s"}`;
const clamp = (x, low, high) => Math.max(low, Math.min(high, x));

/** How many of the leading items pass the test, in a list where those come first. */
function countLeading(items, test) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(items[middle])) low = middle + 1;
    else high = middle;
  }
  return low;
}

async function unpack(text) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let place = 0; place < bytes.length; place++) bytes[place] = letters.charCodeAt(place);
  return new Response(
    new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")),
  ).json();
}

const data = await unpack(byId("data").textContent);
const { names, values, levels } = data;
const constants = new Set(data.constants);

// ---- The clock

const FIRST_COMPUTED = data.firstUsers.length; // the leaves come before
const ROOT = names.length - 1;
const SEED = 1 + names.length - FIRST_COMPUTED;
const END = SEED + 1 + data.steps.node.length;

const madeAt = (node) => Math.max(0, 1 + node - FIRST_COMPUTED);
const firstStepOf = new Int32Array(names.length);
const lastStepOf = new Int32Array(names.length);
const arrivals = names.map(() => []); // for each node, the times at which its gradient grows
arrivals[ROOT].push(SEED);
data.steps.node.forEach((node, place) => {
  const time = SEED + 1 + place;
  firstStepOf[node] ||= time;
  lastStepOf[node] = time;
  arrivals[data.steps.operand[place]]?.push(time);
});

/** The backward step at a time, if any. It has no operand if its node passes nothing back. */
function stepAt(time) {
  const place = time - SEED - 1;
  if (!(place in data.steps.node)) return null;
  const step = {};
  for (const field in data.steps) step[field] = data.steps[field][place] ?? undefined;
  step.by ||= step.operandName;
  return step;
}

/** The node that is at work at a time. None is at the start, the seed and the end. */
const nodeAt = (time) =>
  time > 0 && time < SEED ? FIRST_COMPUTED + time - 1 : data.steps.node[time - SEED - 1];

/** A node's gradient once the step at this time is done, or null if nothing has reached it. */
function gradientAt(node, time) {
  const latest = arrivals[node][countLeading(arrivals[node], (arrival) => arrival <= time) - 1];
  return latest === SEED ? "1" : (data.steps.after[latest - SEED - 1] ?? null);
}

/** The words and numbers that fill the equation and the reasons. */
function slotsAt(time) {
  const step = stepAt(time);
  const upstream = gradientAt(step.node, time) ?? "0";
  return {
    ...step,
    node: data.localNames[step.node],
    operand: step.operandName,
    root: data.localNames[ROOT],
    upstream,
    factor: upstream.startsWith("-") ? `(${upstream})` : upstream,
    before: step.operand === undefined ? "" : (gradientAt(step.operand, time - 1) ?? "0"),
  };
}

const fill = (template, slots) => template.replace(/\{(\w+)\}/g, (_, name) => slots[name]);
const asNumber = (text) => (text === "inf" ? Infinity : text === "-inf" ? -Infinity : Number(text));

/** One number, or the range of several. */
function span(texts) {
  if (texts.includes("nan")) return "nan";
  let [low, high] = [texts[0], texts[0]];
  let [least, most] = [Infinity, -Infinity];
  for (const text of texts) {
    const x = asNumber(text);
    if (x < least) [least, low] = [x, text];
    if (x > most) [most, high] = [x, text];
  }
  const short = (text) => {
    const x = asNumber(text);
    if (!x || !Number.isFinite(x)) return text;
    return Math.abs(x) < 1e-3 || Math.abs(x) >= 1e5
      ? x.toExponential(0)
      : String(Number(x.toPrecision(2)));
  };
  return low === high ? low : `${short(low)} … ${short(high)}`;
}

// ---- The tree of calls. A part of a level is a node's number, or another level.

const isCall = (part) => typeof part === "object";
const resolve = (part) => (isCall(part) ? levels[part.level] : part);
const TOP = levels[0];
TOP.title = data.title || TOP.title;
levels.forEach((level, id) => {
  level.id = id;
  level.parts = level.parts.map(resolve);
  for (const part of level.parts) if (isCall(part)) part.parent = level;
});

const holds = (level, node) => level.start <= node && node < level.stop;
const placeOf = (level, node) =>
  countLeading(level.parts, (part) => (part.start ?? part) <= node) - 1;

function lineage(level) {
  const outwards = [];
  for (; level; level = level.parent) outwards.push(level);
  return outwards.reverse();
}

const pathOf = (level) =>
  lineage(level)
    .slice(1)
    .map((around) => around.title)
    .join(" / ");

/** The level that has this node among its own ops. */
function homeOf(node) {
  let level = TOP;
  for (let part; node !== undefined && isCall((part = level.parts[placeOf(level, node)]));)
    level = part;
  return level;
}

/** The first and the last moment that a part is at work, in one of the passes. */
function timesOf(part, backward) {
  const [oldest, newest] = isCall(part) ? [part.start, part.stop - 1] : [part, part];
  return backward ? [firstStepOf[newest], lastStepOf[oldest]] : [madeAt(oldest), madeAt(newest)];
}

/** The times at which a level stops: each step of its own ops, and the end of each call. */
function stopsOf(level) {
  if (!level.stops) {
    const forward = level.parts.map((part) => timesOf(part, false)[1]);
    const backward = level.parts.toReversed().flatMap((part) => {
      const [first, last] = timesOf(part, true);
      return isCall(part)
        ? [last]
        : Array.from({ length: last - first + 1 }, (_, ticks) => first + ticks);
    });
    level.stops =
      level === TOP ? [0, ...forward, SEED, ...backward, END] : [...forward, ...backward];
  }
  return level.stops;
}

// ---- Notes, in the order of time

function timeOfNote(moment, node, operand) {
  if (moment === "end") return END;
  if (moment === "forward") return madeAt(node);
  if (moment === "complete") return arrivals[node].at(-1) ?? (firstStepOf[node] || END);
  return arrivals[operand]?.find((time) => nodeAt(time) === node) ?? (firstStepOf[node] || END);
}

const notes = data.notes
  .map(([moment, node, operand, kind, heading, text]) => ({
    time: timeOfNote(moment, node, operand),
    node,
    kind,
    heading,
    text,
  }))
  .sort((a, b) => a.time - b.time);
