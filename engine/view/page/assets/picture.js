// Draws the current stretch at the current time. Graphviz has already placed its boxes and arrows.

const { rowHeight: ROW, numberWidth: NUMBER_WIDTH } = data.look;
const CORNERS = { op: 10, earlier: 10, exit: 18 }; // the others are nearly square

let drawn = null; // the size of the picture, and the two ends of the current arrow
const tableStarts = new Map(); // by op, the first row on show

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const label = (className, x, y, text) => shape("text", { class: className, x, y }, text);
const classes = (flags) =>
  Object.keys(flags)
    .filter((name) => flags[name])
    .join(" ");

function asButton(group, key, onclick) {
  const spoken = Array.from(group.querySelectorAll("text"), (text) => text.textContent).join(", ");
  for (const [name, value] of Object.entries({ role: "button", tabindex: 0, "aria-label": spoken }))
    group.setAttribute(name, value);
  group.dataset.key = key;
  group.addEventListener("click", onclick);
  return group;
}

function readStretch() {
  const [, , shapeId, rows] = state.level.stretches[currentStretch()];
  const layout = data.shapes[shapeId];
  const boxes = rows.map(([kind, title, subtitle, nodes, part, table], place) => {
    const [x, y, width, height] = layout.boxes[place];
    return {
      kind,
      title,
      subtitle,
      nodes: Array.isArray(nodes) ? nodes : data.nodeLists[nodes],
      part: resolve(part),
      table,
      x,
      y,
      width,
      height,
      place,
    };
  });
  const arrows = layout.arrows.map(([from, to, index, points]) => ({
    from: boxes[from],
    to: boxes[to],
    index,
    points,
  }));
  return { width: layout.width, height: layout.height, boxes, arrows };
}

// ---- Gradients

/** The gradient of some nodes, on a shade that gives its sign and its size within the picture. */
function gradientCell(nodes, prefix, x, y, width, largest) {
  const variables = nodes.filter((node) => !constants.has(node));
  if (!isBackward() || !variables.length) return [];
  const sofar = variables.map((node) => gradientAt(node, revealed()));
  const isAsked = isAsking() && variables.includes(currentStep().operand);
  const text = isAsked ? "?" : span(sofar.map((gradient) => gradient ?? "0"));
  const cell = [
    label(
      classes({ gradient: true, empty: sofar.every((x) => x === null) && !isAsked }),
      x + width / 2,
      y + 13,
      prefix + text,
    ),
  ];
  const peak = sofar
    .map((gradient) => asNumber(gradient ?? "0"))
    .reduce((a, b) => (Math.abs(a) >= Math.abs(b) ? a : b));
  if (peak === 0 || isAsked) return cell;
  const [positive, negative, notFinite] = data.look.shades;
  const [palest, deepest] = data.look.opacities;
  const fill = !Number.isFinite(peak) ? notFinite : peak > 0 ? positive : negative;
  const opacity =
    palest + (deepest - palest) * Math.sqrt(Math.min(Math.abs(peak) / largest || 1, 1));
  return [shape("rect", { x, y, width, height: 18, rx: 4, fill, opacity }), ...cell];
}

function largestGradient(boxes) {
  let largest = 0;
  for (const node of boxes.flatMap((box) => box.nodes)) {
    const size = Math.abs(asNumber(gradientAt(node, END) ?? "0"));
    if (Number.isFinite(size)) largest = Math.max(largest, size);
  }
  return largest;
}

// ---- Boxes

const isWrong = (node) => data.held[node]?.[1] === "wrong";

function drawBox(box, picture) {
  const { kind, nodes, width, height } = box;
  const isAhead = box.part !== undefined && !box.table && timesOf(box.part, false)[1] > state.time;
  const alone = nodes.length === 1 && !box.table ? nodes[0] : null;
  const flags = {
    box: true,
    [kind]: true,
    ahead: isAhead,
    result: alone === ROOT,
    wrong: isWrong(alone),
    active: box === picture.active,
    receiving: picture.receivers.includes(box) && !box.table,
    selected: !box.table && isSelected(nodes),
  };
  const group = shape("g", { class: classes(flags), transform: `translate(${box.x} ${box.y})` });
  if (kind === "call")
    group.append(shape("rect", { class: "behind", x: 4, y: -4, width, height, rx: 3 }));
  group.append(shape("rect", { class: "frame", width, height, rx: CORNERS[kind] ?? 3 }));
  if (box.table) {
    group.append(...drawTable(box, picture));
    return group;
  }
  const middle = width / 2;
  const drop = isBackward() || !nodes.length ? 0 : 8; // until the gradient takes its row
  group.append(
    label("title", middle, 16 + drop, box.title),
    label("subtitle", middle, 30 + drop, box.subtitle),
  );
  if (nodes.length && !isAhead)
    group.append(
      label("value", middle, 44 + drop, `value ${span(nodes.map((node) => values[node]))}`),
    );
  group.append(...gradientCell(nodes, "grad ", 4, 48, width - 8, picture.largest));
  if (isWrong(alone)) group.append(label("held", middle, 83, `wrong: ${data.held[alone][0]}`));
  return asButton(group, box.place, () => clickBox(box));
}

function clickBox({ kind, nodes, part }) {
  if (kind === "call") enter(part);
  else if (kind !== "exit") select(nodes);
  else if (currentStretch() < state.level.stretches.length - 1) turnStretch(1);
  else stepOut();
}

/** The operands of a wide op. The rows on show follow the current step, or else the selection. */
function drawTable(box, picture) {
  const [rows, shown, headings, nameWidths, cells] = box.table;
  const step = currentStep()?.node === box.part ? currentStep() : null;
  const turned = tableStarts.get(box.part) ?? { first: 0 };
  if (turned.time !== state.time) {
    const isWanted = (index) =>
      step?.index === undefined ? isSelected([cells[index][0]]) : index === step.index;
    const wanted = rows.findIndex((row) => row.some(isWanted));
    if (wanted >= 0) turned.first = clamp(turned.first, wanted - shown + 1, wanted);
    tableStarts.set(box.part, Object.assign(turned, { time: state.time }));
  }
  const lefts = [4, 4 + nameWidths[0] + 2 * NUMBER_WIDTH];
  const columns = (side) => [
    nameWidths[side] / 2,
    nameWidths[side] + NUMBER_WIDTH / 2,
    nameWidths[side] + 1.5 * NUMBER_WIDTH,
  ];
  const drawCell = (index, side, line) => {
    const [node, name, value] = cells[index];
    const [nameX, valueX] = columns(side);
    const flags = { cell: true, receiving: index === step?.index, selected: isSelected([node]) };
    const cell = shape("g", {
      class: classes(flags),
      transform: `translate(${lefts[side]} ${4 + line * ROW})`,
    });
    cell.append(
      shape("rect", {
        class: "outline",
        width: nameWidths[side] + 2 * NUMBER_WIDTH,
        height: ROW,
        rx: 4,
      }),
    );
    cell.append(label(isWrong(node) ? "held" : "name", nameX, 14.5, name));
    cell.append(label("value", valueX, 14.5, madeAt(node) > state.time ? "" : value));
    if (node < 0) return cell;
    cell.append(
      ...gradientCell(
        [node],
        "",
        nameWidths[side] + NUMBER_WIDTH,
        1.5,
        NUMBER_WIDTH - 2,
        picture.largest,
      ),
    );
    return asButton(cell, `${box.place}-${index}`, () => select([node]));
  };
  const pieces = [
    ...headings.flatMap((heading, side) =>
      [heading, "value", isBackward() ? "grad" : ""].map((text, column) =>
        label("heading", lefts[side] + columns(side)[column], 18, text),
      ),
    ),
    ...rows
      .slice(turned.first, turned.first + shown)
      .flatMap((row, line) => row.map((index, side) => drawCell(index, side, line + 1))),
  ];
  if (shown < rows.length) {
    const last = turned.first + shown;
    const more = shape(
      "g",
      {},
      label(
        "more",
        box.width / 2,
        box.height - 9,
        `rows ${turned.first + 1} to ${last} of ${rows.length} · more`,
      ),
    );
    const turn = () => {
      turned.first = last === rows.length ? 0 : Math.min(last, rows.length - shown);
      show();
    };
    pieces.push(asButton(more, `${box.place}-more`, turn));
  }
  return pieces;
}

// ---- Arrows

function drawArrow({ points }, active) {
  const [start, ...curve] = points;
  const tip = curve.pop();
  return shape("path", {
    class: classes({ arrow: true, active }),
    d: `M${start}${curve.length ? `C${curve.join(" ")}` : ""}L${tip}`,
  });
}

/** The arrows that the current stop uses: all that come in, or backwards, those that carry a gradient. */
function activeArrows({ arrows, active }) {
  const incoming = arrows.filter((arrow) => arrow.to === active);
  if (!isBackward()) return incoming;
  const step = currentStep();
  if (step)
    return step.operand === undefined
      ? []
      : incoming.filter((arrow) => arrow.from.table || arrow.index === step.index);
  const first = startOfStop();
  const receives = (node) =>
    arrivals[node][countLeading(arrivals[node], (time) => time < first)] <= state.time;
  return incoming.filter((arrow) => isCall(active.part) && arrow.from.nodes.some(receives));
}

function showPicture() {
  const picture = readStretch();
  const part = state.time === SEED ? TOP.parts.at(-1) : currentPart();
  picture.active =
    part === undefined ? undefined : picture.boxes.find((box) => box.part === part && !box.table);
  const lit = state.time === SEED ? [] : activeArrows(picture);
  picture.receivers = isBackward() ? lit.map((arrow) => arrow.from) : [];
  const stretch = state.level.stretches[currentStretch()];
  picture.largest = stretch.largest ??= largestGradient(picture.boxes);

  const focused =
    byId("drawing").contains(document.activeElement) && document.activeElement.dataset.key;
  byId("canvas").setAttribute("class", isBackward() ? "backward" : "forward");
  byId("drawing").replaceChildren(
    ...picture.arrows
      .filter((arrow) => !lit.includes(arrow))
      .map((arrow) => drawArrow(arrow, false)),
    ...picture.boxes.map((box) => drawBox(box, picture)),
    ...lit.map((arrow) => drawArrow(arrow, true)),
  );
  if (focused)
    (byId("drawing").querySelector(`[data-key="${focused}"]`) ?? byId("next")).focus({
      preventScroll: true,
    });
  drawn = { ...picture, farEnds: lit.map((arrow) => arrow.from) };
}
