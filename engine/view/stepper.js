// Plays the frames that story.py made. All gradients are in them: this file does no calculus.

const byId = (id) => document.getElementById(id);
const { frames, titles } = JSON.parse(byId("data").textContent);
const last = frames.length - 1;
const firstBackward = frames.findIndex((frame) => frame.phase === "backward");
const stage = byId("stage");
const svg = stage.querySelector("svg");

let position = 0;
let selected = null; // the box that the user clicked
let player = null;
let quiz = false;
const verdicts = new Map(); // by frame, for the questions that have been answered

const isAsking = () => quiz && "question" in frames[position] && !verdicts.has(position);
const lastRevealed = () => (isAsking() ? position - 1 : position);

function element(tag, text, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

// ---- The picture

const boxes = Object.keys(titles).map((id) => {
  const cell = byId(`a_${id}-grad`);
  const shade = cell?.querySelector("polygon");
  const text = cell?.querySelector("text");
  if (cell) {
    const edges = Array.from(shade.points, (point) => point.x);
    text.setAttribute("x", (Math.min(...edges) + Math.max(...edges)) / 2);
    text.setAttribute("text-anchor", "middle");
  }
  const node = byId(id);
  node.setAttribute("role", "button");
  node.setAttribute("tabindex", "0");
  node.addEventListener("click", () => select(id));
  node.addEventListener("focus", () => node.matches(":focus-visible") && bringIntoView(node));
  const madeAt = frames.findIndex((frame) => frame.phase === "forward" && frame.box === id);
  return { id, node, cell, shade, text, madeAt, value: byId(`a_${id}-value`).textContent.trim() };
});

function cellsSoFar() {
  return Object.assign({}, ...frames.slice(0, lastRevealed() + 1).map((frame) => frame.cells));
}

function showPicture(frame, cells) {
  stage.className = frame.phase;
  for (const { id, node, cell, shade, text, madeAt, value } of boxes) {
    const receiving = id in (frame.cells ?? {});
    const [gradient, colour] = cells[id] ?? ["grad 0", "transparent"];
    const spoken = [titles[id], madeAt > position ? "not computed yet" : value];
    if (cell) {
      text.textContent = receiving && isAsking() ? "grad ?" : gradient;
      shade.style.fill = colour;
      cell.classList.toggle("empty", !(id in cells));
      if (frame.phase === "backward") spoken.push(text.textContent);
    }
    node.classList.toggle("ahead", madeAt > position);
    node.classList.toggle("active", id === frame.box);
    node.classList.toggle("receiving", receiving);
    node.setAttribute("aria-pressed", id === selected);
    node.setAttribute("aria-label", spoken.join(", "));
  }
  for (const edge of svg.querySelectorAll(".edge")) {
    edge.classList.toggle("active", frame.arrows?.includes(edge.id) ?? false);
  }
}

// ---- The words

function showNarration(frame) {
  const asking = isAsking();
  const clauses = (asking ? frame.question[0] : frame.clauses).map((pieces) => {
    const clause = element("span", "");
    for (const [className, text] of pieces) clause.append(element("span", text, className && { className }));
    return clause;
  });
  byId("sentence").replaceChildren(...clauses);
  byId("sample").textContent = frame.sample ? `For example: ${frame.sample}` : "";
  const why = asking ? [] : (frame.why ?? "").split(/(Why \S+\?)/);
  byId("why").replaceChildren(...why.map((text, index) => (index % 2 ? element("b", text) : text)));
  byId("verdict").textContent = (quiz && verdicts.get(position)) || "";
  const notes = (asking ? [] : (frame.notes ?? [])).map(([heading, text]) => {
    const note = element("p", text);
    note.prepend(element("b", `${heading}. `));
    return note;
  });
  byId("notes").replaceChildren(...notes);

  const wasGuessing = byId("question").contains(document.activeElement);
  byId("question").hidden = !asking;
  byId("ask").textContent = asking ? frame.question[1] : "";
  byId("guess").value = "";
  byId("guess").setCustomValidity("");
  if (asking && document.activeElement !== byId("scrubber")) byId("guess").focus();
  else if (wasGuessing) byId("next").focus();
}

function showContributions(frame, cells) {
  const id = selected ?? Object.keys(frame.gifts ?? {})[0];
  const items = frames.flatMap(({ gifts }, index) => {
    if (!gifts?.[id]) return [];
    const [giver, amount] = gifts[id];
    const waiting = index > lastRevealed();
    const text = `${giver}: ${waiting && quiz ? "?" : amount}${waiting ? " (to come)" : ""}`;
    const item = element("li", "", { className: waiting ? "waiting" : "" });
    item.append(element("button", text, { onclick: () => jump(index) }));
    return [item];
  });
  byId("inspected").textContent = id ? `Gradient of ${titles[id]}` : "";
  byId("gifts").replaceChildren(...items);
  const latest = items.findLast((item) => !item.className);
  if (latest) byId("gifts").scrollTop = latest.offsetTop - items[0].offsetTop;
  const complete = items.every((item) => !item.className);
  const sum = (cells[id]?.[0] ?? "0").replace("grad ", "");
  let total = `${complete ? "sum" : "so far"}: ${sum}`;
  if (!items.length) total = id ? "No gradient reaches it." : "Click a node to see what adds up to its gradient.";
  byId("total").textContent = total;
}

function show() {
  const frame = frames[position];
  const cells = cellsSoFar();
  showPicture(frame, cells);
  showNarration(frame);
  showContributions(frame, cells);
  byId("scrubber").value = position;
  byId("scrubber").setAttribute("aria-valuetext", `${frame.phase} pass, step ${position} of ${last}`);
  byId("counter").textContent = `${position} / ${last}`;
  byId("back").setAttribute("aria-disabled", position === 0);
  byId("next").setAttribute("aria-disabled", position === last || isAsking());
  byId("to-forward").setAttribute("aria-current", frame.phase === "forward");
  byId("to-backward").setAttribute("aria-current", frame.phase === "backward");
  byId("quiz").setAttribute("aria-pressed", quiz);
}

// ---- Moving through the frames

function go(target) {
  position = Math.max(0, Math.min(last, target));
  show();
  const { box, cells } = frames[position];
  for (const id of [box, ...Object.keys(cells ?? {})]) if (id) bringIntoView(byId(id));
  if (position === last || isAsking()) pause();
}

function jump(target) {
  pause();
  go(target);
}

function next() {
  if (isAsking()) byId("guess").focus();
  else jump(position + 1);
}

function pause() {
  clearInterval(player);
  player = null;
  byId("play").textContent = "Play";
}

function playOrPause() {
  if (player || isAsking()) return pause();
  player = setInterval(() => go(position + 1), 1400);
  byId("play").textContent = "Pause";
  go(position === last ? 0 : position + 1);
}

function select(id) {
  selected = selected === id ? null : id;
  show();
}

// ---- The quiz

function toggleQuiz() {
  if (!frames.some((frame) => frame.question)) {
    byId("verdict").textContent = "The quiz asks about single steps, and this view has none. Open a group first.";
    return;
  }
  quiz = !quiz;
  verdicts.clear();
  jump(quiz ? Math.max(position, firstBackward) : position);
}

function answer(verdict) {
  verdicts.set(position, verdict);
  show();
}

function checkGuess(event) {
  event.preventDefault();
  const typed = byId("guess").value.trim();
  const [top, bottom = 1] = typed.replaceAll("−", "-").replaceAll(",", ".").split("/");
  const guess = Number(top) / Number(bottom);
  if (!typed || !Number.isFinite(guess)) {
    byId("guess").setCustomValidity("Type a number, such as -0.5 or 1/3.");
    return byId("guess").reportValidity();
  }
  const truth = frames[position].question[2];
  const right = Math.abs(guess - truth) <= 0.02 * Math.abs(truth) + 1e-12;
  answer(right ? `✓ Right: ${typed}.` : `✗ Not ${typed}. Follow the numbers above.`);
}

// ---- Pan and zoom move the viewBox, never the layout

const view = svg.viewBox.baseVal;
const whole = { x: view.x, y: view.y, width: view.width, height: view.height };
const READABLE = 0.62; // pixels per point, at the least, when the page opens
const LARGEST_FIT = 1.7;
let fitted = true;

function lookAt(x, y, scale) {
  const [width, height] = [stage.clientWidth / scale, stage.clientHeight / scale];
  Object.assign(view, { x: x - width / 2, y: y - height / 2, width, height });
}

const currentScale = () => stage.clientWidth / view.width;
const centre = () => [view.x + view.width / 2, view.y + view.height / 2];
const fittingScale = () =>
  Math.min(stage.clientWidth / whole.width, stage.clientHeight / whole.height, LARGEST_FIT);

function fit(least = 0) {
  fitted = true;
  lookAt(whole.width / 2, whole.height / 2, Math.max(fittingScale(), least));
}

function zoom(factor, event) {
  const scale = Math.max(fittingScale() / 2, Math.min(currentScale() * factor, 6));
  const kept = currentScale() / scale;
  const [x, y] = centre();
  const pointer = event && new DOMPoint(event.clientX, event.clientY);
  const pivot = pointer ? pointer.matrixTransform(svg.getScreenCTM().inverse()) : { x, y };
  lookAt(pivot.x + (x - pivot.x) * kept, pivot.y + (y - pivot.y) * kept, scale);
  fitted = false;
}

function pan(right, down) {
  const scale = currentScale();
  view.x -= right / scale;
  view.y -= down / scale;
}

function bringIntoView(node) {
  const [inner, outer] = [node.getBoundingClientRect(), stage.getBoundingClientRect()];
  if (!outer.width) return;
  const shift = (start, end) => {
    const room = (outer[end] - outer[start]) / 4;
    if (inner[start] < outer[start]) return outer[start] - inner[start] + room;
    return inner[end] > outer[end] ? outer[end] - inner[end] - room : 0;
  };
  pan(shift("left", "right"), shift("top", "bottom"));
}

// A notebook may build the page while it is out of sight and has no size.
new ResizeObserver(() => {
  if (!stage.clientWidth || !stage.clientHeight) return;
  if (!fitted) return lookAt(...centre(), currentScale());
  fit(fittingScale() < READABLE * 0.75 ? READABLE : 0);
  bringIntoView(byId(frames[position].box ?? boxes[0].id));
}).observe(stage);

let grabbed = null;
stage.addEventListener("pointerdown", (event) => (grabbed = event));
stage.addEventListener("pointermove", (event) => {
  if (!event.buttons || !grabbed) return;
  const [right, down] = [event.clientX - grabbed.clientX, event.clientY - grabbed.clientY];
  if (!stage.hasPointerCapture(event.pointerId) && Math.hypot(right, down) < 4) return; // a click
  stage.setPointerCapture(event.pointerId);
  pan(right, down);
  [grabbed, fitted] = [event, false];
});
addEventListener("pointerup", () => (grabbed = null));
stage.addEventListener("wheel", (event) => {
  if (!event.ctrlKey && !event.metaKey) return; // the plain wheel scrolls the notebook
  event.preventDefault();
  zoom(Math.exp(-Math.max(-30, Math.min(30, event.deltaY)) / 150), event);
}, { passive: false });

// ---- Buttons and keys

// A notebook's theme need not be the system's. Bright text around the frame means a dark one.
if (window.frameElement) {
  const [red, green, blue] = (getComputedStyle(frameElement).color.match(/[\d.]+/g) ?? []).map(Number);
  document.documentElement.style.colorScheme = red + green + blue > 384 ? "dark" : "light";
}

function switchTheme() {
  const style = document.documentElement.style;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  style.colorScheme = (style.colorScheme || preferred) === "dark" ? "light" : "dark";
}

const commands = [
  ["back", ["ArrowLeft"], () => jump(position - 1)],
  ["next", ["ArrowRight"], next],
  ["play", ["p"], playOrPause],
  ["to-forward", ["Home"], () => jump(0)],
  ["to-backward", ["b"], () => jump(firstBackward)],
  [null, ["End"], () => jump(last)],
  ["quiz", ["q"], toggleQuiz],
  ["reveal", [], () => answer("")],
  ["theme", [], switchTheme],
  ["zoom-in", ["+", "="], () => zoom(1.3)],
  ["zoom-out", ["-"], () => zoom(1 / 1.3)],
  ["fit", ["0"], () => fit()],
];
for (const [id, , command] of commands) byId(id)?.addEventListener("click", command);

addEventListener("keydown", (event) => {
  const { key, target } = event;
  const typing = target === byId("guess") && (target.value || key !== "ArrowLeft");
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  let command = commands.find(([, keys]) => keys.includes(key))?.[2];
  if (target.id in titles && (key === "Enter" || key === " ")) command = () => select(target.id);
  if (!command) return;
  event.preventDefault();
  command();
});

byId("question").addEventListener("submit", checkGuess);
byId("guess").addEventListener("input", (event) => event.target.setCustomValidity(""));
byId("scrubber").addEventListener("input", (event) => jump(Number(event.target.value)));
byId("scrubber").max = last;
byId("to-forward").style.flexGrow = firstBackward;
byId("to-backward").style.flexGrow = frames.length - firstBackward;

const headings = frames.map((frame) => (frame.notes ?? []).map(([heading]) => heading));
for (const heading of new Set(headings.flat())) {
  const places = [...headings.keys()].filter((index) => headings[index].includes(heading));
  const onclick = () => jump(places.find((index) => index > position) ?? places[0]);
  byId("flags").append(element("button", heading, { onclick, title: "Go to this step" }));
}

svg.setAttribute("role", "group");
svg.setAttribute("aria-label", "The graph");
for (const edge of svg.querySelectorAll(".edge")) edge.setAttribute("aria-hidden", "true");
show();
