// What adds up to one node's gradient, the values of a box that holds many, and the quiz's score.

const PAGE = 100; // rows of a long list that are shown at once
let paged = { key: null, first: 0 };

/** The rows of a list around the one that is `wanted`, with buttons for the rest. */
function pageOf(items, wanted, drawRow) {
  const key = `${items.length} ${items[0]} ${wanted}`;
  if (paged.key !== key) paged = { key, first: Math.max(0, wanted - (wanted % PAGE)) };
  const { first } = paged;
  const turn = (by, text) =>
    element(
      "li",
      "",
      link(() => {
        paged.first += by;
        show();
      }, text),
    );
  const later = items.length - first - PAGE;
  return [
    ...(first ? [turn(-PAGE, `${first.toLocaleString("en")} before…`)] : []),
    ...items.slice(first, first + PAGE).map(drawRow),
    ...(later > 0 ? [turn(PAGE, `${later.toLocaleString("en")} more…`)] : []),
  ];
}

function contribution(node, time) {
  const isWaiting = time > revealed();
  let [from, amount] = ["as the result", "1"];
  if (time !== SEED) {
    const slots = slotsAt(time);
    const home = homeOf(nodeAt(time));
    from = home === state.level || home === TOP ? `from ${slots.node}` : `in ${pathOf(home)}`;
    amount = equation(slots, ["numbers", "product"])
      .map((piece) => piece.textContent)
      .join("")
      .slice(" = ".length);
  }
  const onclick = () => {
    state.selected = [node];
    goToTime(time);
  };
  const flags = { waiting: isWaiting, current: time === state.time && !isCall(currentPart()) };
  return element(
    "li",
    classes(flags),
    link(onclick, clause(from), clause(isWaiting && state.quiz ? "?" : amount)),
  );
}

/** A node's name in the whole graph, after the one that its box has here, if that is another. */
function bothNames(node) {
  const isItsBox = ({ kind, nodes }) => kind !== "call" && nodes.length === 1 && nodes[0] === node;
  const here = drawn.boxes.find(isItsBox)?.title.replace(/^…/, "");
  return here && !names[node].endsWith(here) ? `${here} (${names[node]})` : names[node];
}

function inspectNode(node) {
  const times = arrivals[node];
  const done = countLeading(times, (time) => time <= revealed());
  const sum = `${done === times.length ? "sum" : "so far"}: ${gradientAt(node, revealed()) ?? 0}`;
  const total = [
    constants.has(node)
      ? "A constant has no gradient."
      : times.length
        ? sum
        : "No gradient reaches it.",
  ];
  const [held, status] = data.held[node] ?? [];
  if (held) total.push(element("span", status === "wrong" ? status : "", ` · .grad holds ${held}`));
  if (node >= FIRST_COMPUTED && !drawn.boxes.some((box) => box.part === node))
    total.unshift(link(() => goToNode(node), "Where it is made"));
  return [
    `Gradient of ${bothNames(node)}`,
    pageOf(times, Math.max(done - 1, 0), (time) => contribution(node, time)),
    total,
  ];
}

function inspectMany(nodes) {
  const row = (node) => {
    const gradient = isBackward() ? `, grad ${gradientAt(node, revealed()) ?? 0}` : "";
    return element(
      "li",
      "",
      link(() => select([node]), clause(names[node]), clause(`${values[node]}${gradient}`)),
    );
  };
  return [`Pick one of ${counted(nodes.length, "value")}`, pageOf(nodes, 0, row), []];
}

function showScore() {
  byId("score").hidden = !state.quiz;
  const misses = [...state.answers]
    .filter(([, { right }]) => !right)
    .map(([time, { typed }]) => {
      const { operand, after } = slotsAt(time);
      return link(
        () => goToTime(time),
        `✗ ${operand}.grad was ${after}${typed ? `, not ${typed}` : " (shown)"}`,
      );
    });
  const score = `Score: ${state.answers.size - misses.length} of ${state.answers.size}`;
  byId("score").replaceChildren(element("b", "", score), ...misses);
}

function showInspector() {
  const operand = state.time === SEED ? ROOT : currentStep()?.operand;
  const outputs = isCall(currentPart()) ? drawn.active.nodes : null;
  const nodes = state.selected ?? (operand === undefined ? outputs : [operand]);
  const idle = ["", [], ["Click a value to see what adds up to its gradient."]];
  const [title, rows, total] = !nodes
    ? idle
    : nodes.length > 1
      ? inspectMany(nodes)
      : inspectNode(nodes[0]);
  const list = byId("contributions");
  const hadFocus = byId("inspector").contains(document.activeElement);
  byId("inspected").textContent = title;
  byId("total").replaceChildren(...total);
  list.replaceChildren(...rows);
  showScore();
  const current = list.querySelector(".current");
  list.scrollTop = current ? current.offsetTop - (list.clientHeight - current.offsetHeight) / 2 : 0;
  if (hadFocus)
    ((current ?? list).querySelector("button") ?? byId("next")).focus({ preventScroll: true });
}
