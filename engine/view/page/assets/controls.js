// The buttons, the keys, the breadcrumb and the search; and where the page starts.

const PLAY_INTERVAL = 1400; // milliseconds for each step
const MOST_RESULTS = 30;
const MOST_CRUMBS = 7; // of a deeper recursion, the middle is left out
let player = null;

function show() {
  showCode(); // first, as it decides how much room the picture has
  showPicture();
  showNarration();
  showInspector();
  showControls();
  follow();
  if (state.time === END || isAsking()) pause();
  remember();
}

function showControls() {
  const { level, time } = state;
  const stops = stopsOf(level);
  const [place, forward] = [
    countLeading(stops, (stop) => stop < time),
    countLeading(stops, (stop) => stop < SEED),
  ];
  const uncounted = level === TOP ? 1 : 0; // the start of the whole pass is step 0
  Object.assign(byId("scrubber"), { max: stops.length - 1, value: place });
  byId("counter").textContent = `${place + 1 - uncounted} / ${stops.length - uncounted}`;
  byId("scrubber").setAttribute(
    "aria-valuetext",
    `${isBackward() ? "backward" : "forward"} pass, step ${byId("counter").textContent}`,
  );
  byId("to-forward").style.flexGrow = forward;
  byId("to-backward").style.flexGrow = stops.length - forward;
  byId("to-forward").setAttribute("aria-current", !isBackward());
  byId("to-backward").setAttribute("aria-current", isBackward());
  byId("quiz").setAttribute("aria-pressed", state.quiz);
  const [stretch, stretches] = [currentStretch() + 1, level.stretches.length];
  byId("pager").hidden = stretches === 1;
  byId("stretch").textContent = `stretch ${stretch} of ${stretches}`;
  const disabled = {
    back: time === 0,
    next: time === END || isAsking(),
    into: !isCall(currentPart()),
    out: level === TOP,
    earlier: stretch === 1,
    later: stretch === stretches,
  };
  for (const id in disabled) byId(id).setAttribute("aria-disabled", disabled[id]);

  const crumbs = lineage(level).map((outer) => {
    const crumb = link(() => go(outer, time), outer.title);
    crumb.setAttribute("aria-current", outer === level);
    return crumb;
  });
  if (crumbs.length > MOST_CRUMBS) crumbs.splice(2, crumbs.length - MOST_CRUMBS + 1, "…");
  byId("breadcrumb").replaceChildren(
    ...crumbs.flatMap((crumb) => [element("span", "", "›"), crumb]).slice(1),
  );
}

function pause() {
  clearInterval(player);
  player = null;
  byId("play").textContent = "Play";
}

function playOrPause() {
  if (player || isAsking()) return pause();
  player = setInterval(stepOver, PLAY_INTERVAL);
  byId("play").textContent = "Pause";
  if (state.time === END) go(TOP, 0);
  else stepOver();
}

// ---- Search

let catalogue = null;

function search(query) {
  catalogue ??= [
    ...levels
      .slice(1)
      .flatMap((level) =>
        [...new Set([level.name, pathOf(level)])].map((name) => ({ name, level })),
      ),
    ...names.flatMap((best, node) => {
      const own = data.definitions[node]?.[0];
      return [...new Set([best, ...(data.aliases[node] ?? []), ...(own ? [own] : [])])].map(
        (name) => ({ name, node }),
      );
    }),
  ];
  const lower = query.toLowerCase();
  const rank = ({ name }) =>
    name === query ? 0 : name.endsWith(`.${query}`) ? 1 : name.startsWith(query) ? 2 : 3;
  const found = catalogue
    .filter(({ name }) => name.toLowerCase().includes(lower))
    .sort((a, b) => rank(a) - rank(b));
  const seen = new Set();
  return found.filter(({ level, node }) => !seen.has(level ?? node) && seen.add(level ?? node));
}

function showResults() {
  const query = byId("search").value.trim().replace(/^…/, "");
  const found = query ? search(query) : [];
  const rows = found.slice(0, MOST_RESULTS).map(({ name, level, node }) => {
    const where = level ? pathOf(level) : pathOf(homeOf(node));
    const about = level
      ? where === name
        ? "call"
        : where
      : `${values[node]}${where && ` in ${where}`}`;
    const onclick = () => {
      closeResults();
      if (level) enter(level);
      else goToNode(node);
    };
    return link(onclick, name, element("small", "", about));
  });
  if (found.length !== rows.length || !rows.length)
    rows.push(
      element("small", "", found.length ? `${found.length - rows.length} more` : "No such name"),
    );
  byId("results").replaceChildren(...rows);
  byId("results").hidden = !query;
}

function closeResults() {
  byId("results").hidden = true;
  byId("next").focus({ preventScroll: true });
}

byId("search").addEventListener("input", showResults);
byId("search").addEventListener("focus", () => {
  byId("search").select();
  showResults();
});
addEventListener(
  "pointerdown",
  ({ target }) => (byId("results").hidden ||= !byId("finder").contains(target)),
);
byId("finder").addEventListener("keydown", (event) => {
  const choices = [byId("search"), ...byId("results").querySelectorAll("button")];
  const place = choices.indexOf(event.target);
  const actions = {
    ArrowDown: () => choices[place + 1]?.focus(),
    ArrowUp: () => choices[place - 1]?.focus(),
    Enter: () => choices[place || 1]?.click(),
    Escape: closeResults,
  };
  if (event.shiftKey && event.key === "Enter") return;
  event.stopPropagation();
  if (!actions[event.key]) return;
  event.preventDefault();
  actions[event.key]();
});

// ---- Buttons and keys

function switchTheme() {
  const style = document.documentElement.style;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  style.colorScheme = (style.colorScheme || preferred) === "dark" ? "light" : "dark";
}

// A notebook's theme need not be the system's. Bright text around the frame means a dark one.
if (window.frameElement) {
  const [red, green, blue] = (getComputedStyle(frameElement).color.match(/[\d.]+/g) ?? []).map(
    Number,
  );
  document.documentElement.style.colorScheme = red + green + blue > 384 ? "dark" : "light";
}

const commands = [
  ["back", ["arrowleft"], stepBack],
  ["next", ["arrowright"], () => (isAsking() ? byId("guess").focus() : stepOver())],
  ["into", ["arrowdown", "i"], stepInto],
  ["out", ["arrowup", "o"], stepOut],
  ["play", ["p"], playOrPause],
  ["to-forward", ["home"], () => go(state.level, stopsOf(state.level)[0])],
  [
    "to-backward",
    ["b"],
    () =>
      go(
        state.level,
        stopsOf(state.level).find((stop) => stop >= SEED),
      ),
  ],
  [null, ["end"], () => go(state.level, stopsOf(state.level).at(-1))],
  ["earlier", ["pageup"], () => turnStretch(-1)],
  ["later", ["pagedown"], () => turnStretch(1)],
  [null, ["/"], () => byId("search").focus()],
  [null, ["escape"], () => select(null)],
  ["quiz", ["q"], toggleQuiz],
  ["check", [], checkGuess],
  ["reveal", [], () => answer("", false)],
  ["theme", [], switchTheme],
  ["zoom-in", ["+", "="], () => zoom(1.3)],
  ["zoom-out", ["-"], () => zoom(1 / 1.3)],
  ["fit", ["0"], fitWhole],
];
for (const [id, , command] of commands) byId(id)?.addEventListener("click", command);
addEventListener("click", ({ target }) => target === byId("play") || pause(), { capture: true });
byId("scrubber").addEventListener("input", ({ target }) => {
  pause();
  go(state.level, stopsOf(state.level)[target.value]);
});

/** Hand Shift+Enter to the notebook around the frame, so that it runs on. */
function passToNotebook({ key, code, keyCode, shiftKey }) {
  const cell = window.frameElement?.closest(".jp-Cell, .cell");
  cell?.focus();
  cell?.dispatchEvent(
    new KeyboardEvent("keydown", { key, code, keyCode, shiftKey, bubbles: true, cancelable: true }),
  );
}

addEventListener("keydown", (event) => {
  const { target } = event;
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  let command = commands.find(([, keys]) => keys.includes(key))?.[2];
  if (key === "enter" && event.shiftKey) command = () => passToNotebook(event);
  else if (target === byId("guess"))
    command = key === "enter" ? checkGuess : !target.value && /^(arrow|q)/.test(key) && command;
  else if (canvas.contains(target) && (key === "enter" || key === " "))
    command = () => target.dispatchEvent(new Event("click"));
  if (!command) return;
  event.preventDefault();
  if (command !== playOrPause) pause();
  command();
});

// ---- Flags lead to the notes, and to the calls that open= named

function addFlag(text, className, onclick) {
  byId("flags").append(Object.assign(element("button", className, text), { onclick }));
}

function goToNote({ time, node, kind }) {
  state.selected = kind === "wrong" ? [node] : null;
  goToTime(time);
}

for (const [heading, alike] of Map.groupBy(notes, (note) => note.heading)) {
  const onclick = () => goToNote(alike.find((note) => note.time > state.time) ?? alike[0]);
  addFlag(
    alike.length > 1 ? `${heading} × ${alike.length.toLocaleString("en")}` : heading,
    alike[0].kind === "wrong" ? "wrong" : "",
    onclick,
  );
}

const openers = data.start.opened.map(
  ([id, node]) =>
    () =>
      go(levels[id], madeAt(node)),
);
if (openers.length > 1 || data.start.focus >= 0)
  data.start.opened.forEach(([id, node], place) =>
    addFlag(id ? levels[id].name : names[node], "", openers[place]),
  );

// ---- A reload comes back to the same step. A sandboxed frame has no storage, and starts afresh.

function withStorage(use) {
  try {
    return use(sessionStorage, byId("data").dataset.key);
  } catch {
    return null;
  }
}

function remember() {
  withStorage((storage, key) =>
    storage.setItem(
      key,
      JSON.stringify([state.level.id, state.time, state.quiz, [...state.answers]]),
    ),
  );
}

function start() {
  const remembered = withStorage((storage, key) => JSON.parse(storage.getItem(key)));
  if (remembered) {
    const [id, time, quiz, answers] = remembered;
    Object.assign(state, { quiz, answers: new Map(answers) });
    return go(levels[id], time);
  }
  const wrong = notes.find((note) => note.kind === "wrong");
  if (data.start.focus >= 0) goToNode(data.start.focus);
  else if (openers.length) openers[0]();
  else if (wrong && !data.start.quiz) goToNote(wrong);
  else show();
  if (data.start.quiz) toggleQuiz();
}

start();
document.querySelector("main").setAttribute("aria-busy", false);
