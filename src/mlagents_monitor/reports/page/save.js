// Saves what a chart shows as an SVG file for print. It has only plain attributes, which every SVG reader knows.

const PAPER = { width: 600, plotHeight: 290, margin: 14, row: 18, size: 13, font: "Helvetica, Arial, sans-serif" }; // 600 is 16 cm.
const INKS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#1b2028"];
// Without colour, a line is told by its dashes and by the signs along it.
const DASHES = ["none", "8 4", "2 3", "9 3 2 3"];
const SIGNS = ["m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0", "m-3.5-3.5h7v7h-7z", "m0-5 4.5 8h-9z", "m0-5 5 5-5 5-5-5z", "m0 5 4.5-8h-9z", "m-4-4 8 8m0-8-8 8", "m-5 0h10m-5-5v10"];
const pen = (stroke, width, dashes = "none") => ({ stroke, "stroke-width": width, "stroke-dasharray": dashes });
const PRINTED = {
  grid: pen("#e2e2e2", 1), axis: pen("#333", 1), xs: { "text-anchor": "middle" }, ys: { "text-anchor": "end" },
  level: { "stroke-width": 2 }, raw: { "stroke-width": 0.7, "stroke-dasharray": "none", opacity: 0.55 },
  rest: { "stroke-width": 0.8, "stroke-dasharray": "none" }, band: { stroke: "none", "fill-opacity": 0.2 },
  abandoned: { ...pen("#666", 1.8, "0.5 4"), "stroke-linecap": "round" }, dot: { "stroke-width": 7, "stroke-linecap": "round" },
  fall: { stroke: "none", fill: "url(#hatch)" }, plateau: { stroke: "none", fill: "#ececec" },
  lesson: pen("#a8457c", 1.5, "6 4"), resume: pen("#000", 1.5, "1.5 3"), restart: pen("#00714f", 1.5, "9 3 2 3"), non_finite: pen("#b8380a", 2),
  saved: pen("#333", 1.5), best: { ...pen("#000", 2), fill: INKS[1] },
};

// The ink, the dashes and the sign for the classes of a colour, such as `c2 d0`.
function printedAs(classes) {
  const [hue, round] = classes.match(/\bc(\d) d(\d)/)?.slice(1).map(Number) ?? [];
  return { ink: INKS[hue] ?? "#aaa", dashes: DASHES[(hue + round) % DASHES.length], sign: SIGNS[hue] };
}

// Puts attributes in the place of an element's classes.
function forPrint(element, { ink, dashes } = printedAs(element.classList.value)) {
  const kinds = [...element.classList], fill = kinds.includes("band") ? ink : "none";
  const look = Object.assign(element.matches("g") ? {} : { fill, ...pen(ink, dashes ? 1.4 : 0.8, dashes) }, ...kinds.map((kind) => PRINTED[kind]));
  for (const name of ["class", "data-run", "data-text"]) element.removeAttribute(name);
  for (const pair of Object.entries(look)) element.setAttribute(...pair);
  return element;
}

function signs(colour, places) {
  const { ink, sign } = printedAs(colour);
  return svg("path", { d: places.map(([x, y]) => `M${x.toFixed(1)} ${y.toFixed(1)}${sign}`).join(""), fill: "#fff", stroke: ink, "stroke-width": 1.4 });
}

const ruler = html("canvas", {}).getContext("2d");
const widthOf = (text) => Object.assign(ruler, { font: `${PAPER.size}px ${PAPER.font}` }).measureText(text).width;
function wrapped(text, width) {
  const lines = [""];
  for (const piece of text.match(/\S{1,20}\s*/gu) ?? []) {
    if (lines.at(-1) && widthOf(lines.at(-1) + piece) > width) lines.push("");
    lines[lines.length - 1] += piece;
  }
  return lines;
}

// The legend, in rows from `top` down, and where it ends. Each entry is its words and a sample, drawn around 0, 0.
function printedLegend(chart, signed, left, top) {
  const [named, grey] = chart.named, stroke = "M-15 0h30", area = "M-15 -6h30v12h-30z", shapes = [];
  const samples = { level: stroke, raw: stroke, rest: stroke, abandoned: stroke, band: area, fall: area, plateau: area, saved: "M0 4v-7", best: `M0 0${SIGNS[0]}` };
  const sample = (kind, d, look) => forPrint(svg("path", { class: kind, d }), look);
  const entries = [
    ...named.map(({ name, colour, band }) => [
      /^\d+$/.test(name) ? `Run ${name}` : name, // A sweep numbers its runs.
      band ? sample(`band ${colour}`, area) : "", sample(`level ${colour}`, stroke), signed ? signs(colour, [[0, 0]]) : "",
    ]),
    ...(grey ? [[`${grey} more run${grey > 1 ? "s" : ""}`, sample("line", stroke)]] : []),
    ...chart.keys(true).map(([kind, text]) => [text, sample(kind, samples[kind] ?? "M0 -7v14", { ink: signed ? "#555" : printedAs(named[0]?.colour ?? "").ink })]),
    ...(chart.cut ? [[chart.cut]] : []),
  ];
  const right = PAPER.width - PAPER.margin;
  let x = left, y = top;
  for (const [at, [text, ...drawn]] of entries.entries()) {
    const indent = drawn.length ? 36 : 0, lines = wrapped(text, right - left - indent), width = indent + widthOf(text);
    if (x > left && (x + width > right || at === named.length + Boolean(grey))) [x, y] = [left, y + PAPER.row];
    shapes.push(svg("g", { transform: `translate(${x + 15} ${y - 4})` }, ...drawn));
    shapes.push(...lines.map((line, row) => svg("text", { x: x + indent, y: y + row * PAPER.row }, line)));
    [x, y] = [Math.ceil(x + width) + 18, y + (lines.length - 1) * PAPER.row];
  }
  return [shapes, y];
}

function figureOf(chart) {
  const { width, plotHeight, margin, row } = PAPER, { view } = chart, [named] = chart.named, signed = chart.drawn.length > 1;
  const titles = wrapped(chart.title, plotHeight), numbers = all("text", chart.shapes(width, plotHeight).axes.at(-1));
  const left = Math.ceil(margin + titles.length * row + extent(numbers.map((text) => widthOf(text.textContent)))[1] + 7), plotWidth = width - left - 2 * margin;
  const { X, Y, axes, inner } = chart.shapes(plotWidth, plotHeight);
  // Each line has its signs at other steps than the next one, so that they do not cover each other.
  const marked = (signed ? named : []).map(({ colour, line }, at) => {
    const seen = line.filter((point) => isInside(point, view)), steps = [0, 1, 2, 3, 4].map((count) => view.x[0] + (span(view.x) * (count + (at + 0.5) / named.length)) / 5);
    return signs(colour, [...new Set(seen.length ? steps.map((step) => nearest(seen, step)) : [])].map(([step, value]) => [X(step), Y(value)]));
  });
  const [legend, bottom] = printedLegend(chart, signed, margin, margin + plotHeight + 64), height = bottom + margin;
  const hatch = svg("pattern", { id: "hatch", width: 6, height: 6, patternUnits: "userSpaceOnUse" }, svg("path", { d: "M0 6L6 0", ...pen("#e8a87c", 0.8) }));
  const clip = svg("clipPath", { id: "plot" }, svg("rect", { x: -1, y: -1, width: plotWidth + 8, height: plotHeight + 2 }));
  const axisName = (transform, text) => svg("text", { transform, "text-anchor": "middle" }, text);
  return svg("svg", { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": PAPER.font, "font-size": PAPER.size, "stroke-linejoin": "round" },
    svg("title", {}, `${chart.title} by step`), svg("defs", {}, hatch, clip), svg("rect", { width, height, fill: "#fff" }),
    svg("g", { transform: `translate(${left} ${margin})` },
      ...axes.map((each) => forPrint(each)), svg("g", { "clip-path": "url(#plot)" }, ...inner.map((each) => forPrint(each))), ...marked,
      axisName(`translate(${plotWidth / 2} ${plotHeight + 38})`, "Step")),
    ...titles.map((text, at) => axisName(`translate(${margin + 8 + at * row} ${margin + plotHeight / 2}) rotate(-90)`, text)), ...legend);
}

function saveFigure(chart) {
  const text = new XMLSerializer().serializeToString(figureOf(chart)).replace(/[\0-\x1f\ufffe\uffff]/g, " "); // XML forbids these.
  const { marked, runs, element } = chart.panel, whose = marked || runs.length === 1 ? runs[0].name : element.querySelector("h2").textContent.split(",")[0];
  const href = URL.createObjectURL(new Blob([text], { type: "image/svg+xml" }));
  html("a", { href, download: `${`${whose}-${chart.title}`.replace(/[^\p{L}\p{N}_]+/gu, "-").replace(/^-/, "").slice(0, 80)}.svg` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
