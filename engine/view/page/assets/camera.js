// Keeps both ends of the current arrow in view at a size that can be read, and pans and zooms.

const canvas = byId("canvas");
const WIDE_SCREEN = 1100; // pixels; wider than a notebook's cell
const MARGIN = 8; // around what must be seen
const LARGEST_FIT = 1.6; // a small picture is enlarged no more than this
const PIN_GAP = 44; // between a box and a far end that has been brought beside it

const camera = { x: 0, y: 0, scale: 1, chosenScale: null }; // the top left corner, in the picture

// The smallest text is 12 pixels high at a scale of 1. A cell or a phone makes do with 10.
const readableScale = () => (innerWidth >= WIDE_SCREEN ? 1 : 10 / 12 + 0.01);
const viewSize = () => [canvas.clientWidth / camera.scale, canvas.clientHeight / camera.scale];

const fittingScale = () =>
  Math.min(
    canvas.clientWidth / (drawn.width + 2 * MARGIN),
    canvas.clientHeight / (drawn.height + 2 * MARGIN),
    LARGEST_FIT,
  );

function aim() {
  canvas.setAttribute("viewBox", [camera.x, camera.y, ...viewSize()].join(" "));
}

function around(boxes) {
  const [x, y] = [Math.min(...boxes.map((box) => box.x)), Math.min(...boxes.map((box) => box.y))];
  const right = Math.max(...boxes.map((box) => box.x + box.width));
  const bottom = Math.max(...boxes.map((box) => box.y + box.height));
  return { x, y, width: right - x, height: bottom - y };
}

function fitsInView({ width, height }) {
  const [viewWidth, viewHeight] = viewSize();
  return width + 2 * MARGIN <= viewWidth + 0.01 && height + 2 * MARGIN <= viewHeight + 0.01;
}

/** Move as little as will show `wanted`, and centre a picture that is smaller than the view. */
function bringIntoView(wanted) {
  const along = (corner, view, whole, start, size) => {
    corner =
      whole + 2 * MARGIN <= view
        ? (whole - view) / 2
        : clamp(corner, -MARGIN, whole + MARGIN - view);
    return clamp(corner, start + size + MARGIN - view, start - MARGIN);
  };
  const [viewWidth, viewHeight] = viewSize();
  camera.x = along(camera.x, viewWidth, drawn.width, wanted.x, wanted.width);
  camera.y = along(camera.y, viewHeight, drawn.height, wanted.y, wanted.height);
  aim();
}

/** Draw a far end again right beside the near one: to its left, or above it on a narrow screen. */
function pin(far, near) {
  if (far.table && !fitsInView(far)) {
    // The screen is too small for the whole table, so the one operand gets a box.
    const { operand, operandName } = currentStep();
    far = {
      ...far,
      kind: "input",
      table: null,
      title: operandName,
      subtitle: "in the table",
      nodes: [operand],
      width: near.width,
      height: near.height,
    };
  }
  const beside = {
    ...far,
    x: near.x - PIN_GAP - far.width,
    y: near.y + (near.height - far.height) / 2,
  };
  const above = {
    ...far,
    x: near.x + (near.width - far.width) / 2,
    y: near.y - PIN_GAP - far.height,
  };
  const isBeside =
    fitsInView(around([beside, near])) || !fitsInView({ ...around([above, near]), width: 0 });
  const moved = isBeside ? beside : above;
  const [middleX, middleY] = [near.x + near.width / 2, near.y + near.height / 2];
  const points = isBeside
    ? [
        [near.x - PIN_GAP, middleY],
        [near.x, middleY],
      ]
    : [
        [middleX, near.y - PIN_GAP],
        [middleX, near.y],
      ];
  const picture = { ...drawn, receivers: [moved] };
  byId("pinned").append(
    drawBox(moved, picture),
    drawBox(near, picture),
    drawArrow({ points }, true),
  );
  return around([moved, near]);
}

function follow() {
  byId("pinned").replaceChildren();
  if (!canvas.clientWidth || !canvas.clientHeight) return; // a notebook builds it out of sight
  camera.scale = camera.chosenScale ?? Math.max(fittingScale(), readableScale());
  const { active, farEnds } = drawn;
  const near = active ?? drawn.boxes[0];
  let wanted = around([near, ...farEnds]);
  if (!fitsInView(wanted))
    wanted = currentStep() && farEnds.length && !camera.chosenScale ? pin(farEnds[0], near) : near;
  bringIntoView(wanted);
}

function fitWhole() {
  camera.chosenScale =
    fittingScale() < readableScale() && camera.chosenScale !== fittingScale()
      ? fittingScale()
      : null;
  follow();
}

/** Zoom about a point of the screen, or else about the middle of the view. */
function zoom(factor, { clientX, clientY } = {}) {
  const { left, top, width, height } = canvas.getBoundingClientRect();
  const [x, y] = [
    clientX === undefined ? width / 2 : clientX - left,
    clientY === undefined ? height / 2 : clientY - top,
  ];
  const scale = clamp(camera.scale * factor, fittingScale() / 2, 6);
  camera.x += x / camera.scale - x / scale;
  camera.y += y / camera.scale - y / scale;
  camera.scale = camera.chosenScale = scale;
  aim();
}

// ---- One finger drags, and two pinch

const pointers = new Map();
const distance = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);

canvas.addEventListener("pointerdown", (event) => pointers.set(event.pointerId, event));
for (const ending of ["pointerup", "pointercancel"])
  addEventListener(ending, (event) => pointers.delete(event.pointerId));
canvas.addEventListener("pointermove", (event) => {
  const before = pointers.get(event.pointerId);
  if (!before || !event.buttons) return;
  if (!canvas.hasPointerCapture(event.pointerId) && distance(event, before) < 5) return; // still a click
  canvas.setPointerCapture(event.pointerId);
  const other = [...pointers.values()].find((pointer) => pointer !== before);
  pointers.set(event.pointerId, event);
  if (other) return zoom(distance(event, other) / (distance(before, other) || 1), other);
  camera.x -= (event.clientX - before.clientX) / camera.scale;
  camera.y -= (event.clientY - before.clientY) / camera.scale;
  aim();
});
canvas.addEventListener(
  "wheel",
  (event) => {
    if (!event.ctrlKey && !event.metaKey) return; // the plain wheel scrolls the notebook
    event.preventDefault();
    zoom(Math.exp(-clamp(event.deltaY, -30, 30) / 150), event);
  },
  { passive: false },
);
byId("drawing").addEventListener("focusin", ({ target }) => {
  if (target.matches(":focus-visible")) bringIntoView(drawn.boxes[parseInt(target.dataset.key)]);
});

addEventListener("beforeprint", () => {
  const [width, height] = [drawn.width + 2 * MARGIN, drawn.height + 2 * MARGIN];
  canvas.setAttribute("viewBox", [-MARGIN, -MARGIN, width, height].join(" "));
  canvas.style.aspectRatio = width / height;
});
addEventListener("afterprint", () => {
  canvas.style.aspectRatio = "";
  follow();
});
new ResizeObserver(() => drawn && !canvas.style.aspectRatio && follow()).observe(byId("stage"));
