// The source of the current level. The expression at work is lit, and a click selects its node.

const sources = data.sources.map(([listing, line, column, endLine, endColumn]) => ({
  listing,
  line,
  column,
  endLine,
  endColumn,
}));
let listed = { level: null, pieces: [] };

function covers(source, { listing, line, column }) {
  if (source?.listing !== listing || line < source.line || line > source.endLine) return false;
  return (
    (line > source.line || column >= source.column) &&
    (line < source.endLine || column < source.endColumn)
  );
}

const isWithin = (inner, outer) =>
  covers(outer, inner) &&
  covers(outer, { ...inner, line: inner.endLine, column: inner.endColumn - 1 });

/** Go to what the innermost expression here made. In a loop, each click goes to the next round. */
function clickCode(innermost) {
  const { parts, sources: ids } = state.level;
  const places = [...ids.keys()].filter((place) => sources[ids[place]] === innermost);
  const [start, stop] = state.level.stretches[currentStretch()];
  const now = currentPlace();
  const onShow = places.includes(now)
    ? undefined
    : places.find((place) => start <= place && place < stop);
  const part = parts[onShow ?? places.find((place) => place > now) ?? places[0]];
  state.selected = isCall(part) ? null : [part];
  goToPart(part);
}

/** One line, cut wherever an expression starts or ends. Columns count whole characters. */
function drawLine(listing, line, text, used, margin) {
  const letters = Array.from(text);
  const indent = text.length - text.trimStart().length;
  const cuts = new Set([Math.min(margin, indent), indent, letters.length]);
  for (const source of used) {
    if (source.line === line) cuts.add(source.column);
    if (source.endLine === line) cuts.add(source.endColumn);
  }
  const sorted = [...cuts].sort((a, b) => a - b);
  const spans = sorted.slice(1).map((end, place) => {
    const piece = { listing, line, column: sorted[place] };
    const words = letters
      .slice(piece.column, end)
      .join("")
      .split(/(?<=[([])/);
    // A long line may wrap after an opening bracket.
    const breakable = (word) => (/[([]$/.test(word) ? [word, element("wbr")] : [word]);
    piece.span = element("span", "", ...words.flatMap(breakable));
    const covering = end > indent ? used.filter((source) => covers(source, piece)) : [];
    if (covering.length) {
      piece.span.className = "part";
      piece.span.onclick = () => clickCode(covering.reduce((a, b) => (isWithin(b, a) ? b : a)));
      listed.pieces.push(piece);
    }
    return piece.span;
  });
  const body = element("span", "text", ...spans);
  // A line that wraps goes on under its own start.
  Object.assign(body.style, {
    paddingLeft: `${indent - margin + 2}ch`,
    textIndent: `${margin - indent - 2}ch`,
  });
  return element("div", "line", element("span", "number", line), body);
}

function listLevel() {
  listed = { level: state.level, pieces: [] };
  const used = [...new Set(state.level.sources)].filter((id) => id >= 0).map((id) => sources[id]);
  const listings = Array.from(
    Map.groupBy(used, (source) => source.listing),
    ([id, inside]) => {
      const [, firstLine, lines] = data.listings[id];
      const margin = Math.min(
        ...lines.filter((text) => text.trim()).map((text) => text.search(/\S/)),
      );
      return element(
        "div",
        "listing",
        ...lines.map((text, place) => drawLine(id, firstLine + place, text, inside, margin)),
      );
    },
  );
  byId("code").replaceChildren(...listings);
  byId("code").hidden = !listings.length;
  document.querySelector("main").classList.toggle("with-code", listings.length > 0);
}

/** Put the code beside the picture if every picture can still be read there, and else below it. */
function makeRoomForCode() {
  const PANE_SHARE = 0.31; // of the width
  const widest = data.shapes.reduce((most, { width }) => Math.max(most, width), 0) + 2 * MARGIN;
  const fits = widest * readableScale() <= (1 - PANE_SHARE) * innerWidth;
  document.querySelector("main").classList.toggle("roomy", fits || innerWidth >= WIDE_SCREEN);
}

makeRoomForCode();
addEventListener("resize", makeRoomForCode);

function showCode() {
  if (listed.level !== state.level) listLevel();
  const { level, selected } = state;
  const current = sources[level.sources[currentPlace()]];
  const chosen =
    selected?.length === 1 && holds(level, selected[0])
      ? sources[level.sources[placeOf(level, selected[0])]]
      : null;
  for (const piece of listed.pieces) {
    piece.span.classList.toggle("lit", covers(current, piece));
    piece.span.classList.toggle("selected", covers(chosen, piece));
  }
  const [pane, lit] = [byId("code"), byId("code").querySelector(".lit")];
  if (
    lit &&
    (lit.offsetTop < pane.scrollTop || lit.offsetTop + 40 > pane.scrollTop + pane.clientHeight)
  ) {
    pane.scrollTop = lit.offsetTop - pane.clientHeight / 2;
  }
}
