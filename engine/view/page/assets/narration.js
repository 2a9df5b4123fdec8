// The words for the current stop. Those of a backward step come from equation.py and reasons.py.

const clause = (...pieces) => element("span", "", ...pieces);
const tinted = (role, text) => element("span", role, text);

function equation(slots, parts) {
  return parts.map((part) =>
    clause(...data.equation[part].map(([role, template]) => tinted(role, fill(template, slots)))),
  );
}

function wordsOfStep(step) {
  const slots = slotsAt(state.time);
  // Stars mark the headings, and are split off before any name goes in.
  const why = data.reasons[step.reason]
    .split("*")
    .map((text, place) => element(place % 2 ? "b" : "span", "", fill(text, slots)));
  if (step.operand === undefined)
    return [[clause(tinted("upstream", slots.node), " passes nothing back")], why];
  if (isAsking())
    return [equation({ ...slots, after: "?" }, ["gradient", "chain rule", "change"]), []];
  return [
    equation(
      slots,
      Object.keys(data.equation).filter((part) => part !== "formula" || step.formula),
    ),
    why,
  ];
}

function wordsOfCall(call) {
  const title = tinted("upstream", call.title);
  const advice = "Click its box or press Into to see each one.";
  if (!isBackward()) {
    const { nodes } = drawn.active;
    const gives = `${nodes.length > 1 ? `${counted(nodes.length, "value")}: ` : ""}${span(nodes.map((node) => values[node]))}`;
    return [
      [clause(title, ` gives ${gives}`)],
      [`It runs ${counted(call.stop - call.start, "op")}. ${advice}`],
    ];
  }
  const operands = data.steps.operand.slice(startOfStop() - SEED - 1, state.time - SEED);
  const count = operands.filter((operand) => operand !== null).length;
  if (!count)
    return [[clause(title, " passes nothing back")], ["Click its box or press Into to see why."]];
  const titles = new Set(drawn.receivers.map((box) => box.title));
  const outside = new Set(drawn.receivers.flatMap((box) => box.nodes));
  const isOwn = (node) => node !== null && node < FIRST_COMPUTED && !outside.has(node);
  if (operands.some(isOwn)) titles.add("its own parameters");
  const receivers = [...titles].join(", ");
  const to = receivers ? [clause(" to ", tinted("local", receivers))] : [];
  return [
    [clause(title, ` passes its gradient back in ${counted(count, "step")}`), ...to],
    [`Each step is one use of the chain rule. ${advice}`],
  ];
}

/** The line in large type, and the sentences under it. */
function words() {
  const root = data.localNames[ROOT] || names[ROOT];
  if (state.time === 0)
    return [
      [clause(data.opening)],
      ["The forward pass starts from the inputs. Each op will remember what it was given."],
    ];
  if (state.time === END)
    return [
      data.ending[0].map((result) => clause(`${result}    `)),
      [data.epilogue.text || data.ending[1]],
    ];
  if (state.time === SEED) {
    const why = `The backward pass asks of every node: if it grows a little, how much does ${root} grow? For ${root} itself the answer is 1. All other gradients start at 0.`;
    return [[clause(tinted("upstream", `${root}.grad`), ` = ∂${root}/∂${root} = 1`)], [why]];
  }
  if (isCall(currentPart())) return wordsOfCall(currentPart());
  if (isBackward()) return wordsOfStep(currentStep());
  const [name, ...forms] = data.definitions[currentPart()];
  return [[clause(tinted("upstream", name)), ...forms.map((form) => clause(` = ${form}`))], []];
}

/** The notes of this stop. Of those inside a call, the first of each kind leads there. */
function currentNotes() {
  const first = startOfStop();
  const found = notes.slice(
    countLeading(notes, (note) => note.time < first),
    countLeading(notes, (note) => note.time <= state.time),
  );
  return Array.from(Map.groupBy(found, (note) => note.heading).values(), (alike) => {
    const [{ time, kind, heading, text }] = alike;
    const note = element("p", kind === "wrong" ? kind : "", element("b", "", `${heading}. `));
    if (isCall(currentPart()))
      note.append(
        `This call has ${counted(alike.length, "such place")}.`,
        link(() => goToTime(time), "Go there"),
      );
    else note.append(text);
    return note;
  });
}

/** A clause after the blanks that it starts with, so that a wrapped line starts flush. */
function withGapOutside(piece) {
  const [gap] = piece.firstChild.textContent.match(/^ */);
  piece.firstChild.textContent = piece.firstChild.textContent.slice(gap.length);
  return [gap, piece];
}

let askedAt = null;

function showQuestion() {
  const given = state.quiz && !isCall(currentPart()) && state.answers.get(state.time);
  byId("verdict").textContent = !given?.typed
    ? ""
    : given.right
      ? `✓ Right: ${given.typed}.`
      : `✗ Not ${given.typed}. Follow the numbers above.`;
  const wasGuessing = byId("question").contains(document.activeElement);
  byId("question").hidden = !isAsking();
  if (!isAsking()) {
    askedAt = null;
    if (wasGuessing) byId("next").focus();
  } else if (askedAt !== state.time) {
    askedAt = state.time;
    const { operandName, by } = currentStep();
    const which = by === operandName ? "" : `, which counts only the ${by.slice(1, -1)}`;
    byId("ask").textContent = `What is ${operandName}.grad after this step${which}?`;
    byId("guess").value = "";
    // A page that has just loaded must not take the keys from the notebook around it.
    if (document.hasFocus() && document.activeElement !== byId("scrubber"))
      byId("guess").focus({ preventScroll: true });
  }
}

/** The teacher's table takes the picture's place at the last step. */
function showEpilogue() {
  const { table } = data.epilogue;
  byId("epilogue").hidden = state.time !== END || !table.length;
  if (byId("epilogue").hidden) return;
  const rows = table.map((row, place) =>
    element("tr", "", ...row.map((text) => element(place ? "td" : "th", "", text))),
  );
  byId("epilogue").replaceChildren(element("table", "", ...rows));
}

function showNarration() {
  showEpilogue();
  const [sentence, why] = words();
  byId("sentence").replaceChildren(...sentence.flatMap(withGapOutside));
  byId("why").replaceChildren(...why);
  byId("notes").replaceChildren(...(isAsking() ? [] : currentNotes()));
  showQuestion();
}
