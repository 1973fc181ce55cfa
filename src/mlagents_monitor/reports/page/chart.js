// Draws the charts. Text from a run's files is only ever set as text, never as markup.
"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const MEANINGS = new Map(Object.entries(JSON.parse(byId("meanings").textContent)));
const MARKS = {
  fall: "fall", plateau: "plateau", lesson: "new lesson", resume: "resumed", restart: "restarted", non_finite: "NaN",
  saved: "checkpoint", best: "model to use",
};

function html(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

function svg(name, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const pair of Object.entries(attributes)) made.setAttribute(...pair);
  made.append(...children);
  return made;
}

// A curve is a list of [step, value]. `_packed` in __init__.py says how it is packed.
function unpack(text) {
  let step = 0, gap = 0;
  return (text ? text.split(" ") : []).map((piece) => {
    const parts = piece.split(":");
    if (parts.length > 1) gap = Number(parts[0]);
    return [(step += gap), Number(parts.at(-1))];
  });
}

const unpacked = new Map();
function dataOf(id) {
  if (!unpacked.has(id)) {
    const data = JSON.parse(byId(id).querySelector("script").textContent);
    const curves = (stats) => new Map(Object.entries(stats).map(([tag, text]) => [tag, unpack(text)]));
    unpacked.set(id, { ...data, level: unpack(data.level), stats: curves(data.stats), abandoned: data.abandoned.map(curves) });
  }
  return unpacked.get(id);
}

function meaningOf(tag) {
  if (MEANINGS.has(tag)) return MEANINGS.get(tag);
  if (/^Environment\/Lesson/.test(tag)) return [tag.replace("Environment/", ""), "The number of the curriculum's lesson, from 0."];
  if (/^(Policy|Losses)\//.test(tag)) return [tag, "One more figure from the trainer, for a reward signal or a method in your settings."];
  return [tag, "A stat that your game records with StatsRecorder."];
}

// The stretches of a curve that have data. No line and no shade crosses a gap between them.
function stretches(points) {
  if (!points.length) return [];
  const gaps = points.slice(1).map(([step], at) => step - points[at][0]).sort((a, b) => a - b);
  const widest = Math.max(8 * gaps[gaps.length >> 1], (points.at(-1)[0] - points[0][0]) / 15);
  const found = [[]];
  points.forEach((point, at) => (at && point[0] - points[at - 1][0] > widest ? found.push([point]) : found.at(-1).push(point)));
  return found;
}

const span = ([low, high]) => high - low;
const extent = (values) => values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);

// The range of one axis, given each run's values on it. A few runs that would flatten the rest are cut at the edge.
// The first run is the leader, and is cut only if it is `leaderFactor` times as wide as the rest.
function fit(runs, leaderFactor) {
  const ranges = runs.filter((values) => values.length).map(extent), whole = extent(ranges.flat());
  const centre = ranges.flat().sort((a, b) => a - b)[ranges.length];
  const reach = ([low, high]) => Math.max(high - centre, centre - low);
  const wildest = [...ranges].sort((a, b) => reach(b) - reach(a));
  for (let cut = Math.ceil(ranges.length / 4); cut > 0 && ranges.length > 1; cut--) {
    const rest = extent(wildest.slice(cut).flat()), next = extent(wildest.slice(cut - 1).flat());
    const factor = wildest.slice(0, cut).includes(ranges[0]) ? leaderFactor : ranges.length > 2 ? 4 : 10;
    if (!(span(rest) > 0 && span(next) > factor * span(rest))) continue;
    const room = span(rest) / 2;
    return extent(runs.flat().filter((value) => value >= rest[0] - room && value <= rest[1] + room));
  }
  return whole;
}

function roundNumbers([low, high], most) {
  const unit = 10 ** Math.floor(Math.log10((high - low) / most));
  const gap = unit * [1, 2, 5, 10].find((factor) => (high - low) / (unit * factor) < most + 0.001);
  const first = Math.ceil(low / gap);
  return Array.from({ length: Math.floor(high / gap) - first + 1 }, (_, count) => (first + count) * gap + 0);
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 7 });
const exact = new Intl.NumberFormat("en", { maximumSignificantDigits: 6 });
function figure(value, format = exact) {
  const size = Math.abs(value);
  if (size >= 1e15 || (size && size < 1e-3)) return Number(value.toPrecision(6)).toExponential().replace("+", "");
  return format.format(value).replace("K", "k");
}

// The steps that all the charts of a panel show, before any zoom. One run's charts also have room for its marks.
function stepsOf({ runs, marked }, whole) {
  const reaches = runs.map(({ id, colour }) => {
    const { level, stats, abandoned, marks, saved, best } = dataOf(id);
    const curves = [level, ...[stats, ...(runs.length > 1 ? [] : abandoned)].flatMap((each) => [...each.values()])];
    const [first, last] = extent(curves.flatMap((points) => (points.length ? [points[0][0], points.at(-1)[0]] : [])));
    const others = marked ? [...marks.map(([, step]) => step), ...saved, best?.[0] ?? last] : [];
    return { colour, first, ends: [0, last, ...others] };
  }).filter(({ first }) => first < Infinity);
  const counted = whole ? reaches : leading(reaches), ends = counted.map(({ ends }) => ends);
  const last = Math.max(1, (whole ? extent(ends.flat()) : fit(ends, Infinity))[1]), [first] = extent(reaches.map(({ first }) => first));
  return [first > last / 4 && first < last ? first : 0, last];
}

// The others make room for the runs in colour, and may be cut.
function leading(runs) {
  const coloured = runs.filter(({ colour }) => colour);
  return coloured.length > 2 ? coloured : runs;
}

// The points within a range of steps, and their neighbours, to which the line goes on.
const inRange = (points, [from, to]) => points.filter((_, at) => (points[at + 1] ?? points[at])[0] >= from && (points[at - 1] ?? points[at])[0] <= to);
const isInside = ([step, value], { x, y }) => step >= x[0] && step <= x[1] && value >= y[0] && value <= y[1];

// A curve's value at a step, on the straight line between two of its points.
function valueAt(points, step) {
  let before = 0, after = points.length - 1;
  while (after - before > 1) {
    const middle = (before + after) >> 1;
    if (points[middle][0] > step) after = middle;
    else before = middle;
  }
  const [[first, from], [last, to]] = [points[before], points[after]];
  return step >= last ? to : from + (to - from) * Math.max(0, (step - first) / (last - first || 1));
}

// A chart shows one stat of its panel's runs.
class Chart {
  static of = new WeakMap();

  constructor(panel, tag) {
    Object.assign(this, { panel, tag, title: meaningOf(tag)[0], stale: true });
    this.plot = html("div", { className: "chart", tabIndex: 0, id: `${panel.id}-${encodeURIComponent(tag)}` });
    this.plot.setAttribute("role", "application");
    this.plot.setAttribute("aria-label", `${this.title} by step. Left and right read the values, and up and down choose a curve. Plus and minus zoom, and 0 resets.`);
    // What a key does on the chart needs no tab stop of its own.
    const button = (text, title, act, tabIndex = -1) => html("button", { title, tabIndex, onclick: () => (drawCharts(), act()) }, text);
    this.reset = button("Reset", "Undo the zoom", () => resetZoom(this));
    [this.legend, this.note] = ["legend", "note"].map((className) => html("p", { className }));
    const buttons = [button("+", "Zoom in", () => zoomBy(this, 0.6, 0.6)), button("−", "Zoom out", () => zoomBy(this, 1 / 0.6, 1 / 0.6))];
    const save = Object.assign(button("Save", "Save as an SVG file", () => saveFigure(this), 0), { className: "save", ariaLabel: `Save ${this.title} as SVG` });
    const head = html("div", { className: "head" }, html("h4", { title: tag }, this.title), this.reset, ...buttons, save);
    this.element = html("figure", {}, head, html("p", { className: "meaning" }, meaningOf(tag)[1]), this.plot, html("div", {}, this.legend, this.note));
    for (const [kind, handle] of GESTURES) this.plot.addEventListener(kind, (event) => this.view && handle(event, this), { passive: false });
    Chart.of.set(this.plot, this);
  }

  // For each run: the points as logged, its level if this stat is its metric, and which of them is its `line`.
  curves() {
    return withMeans(this.panel.runs.map((run) => {
      const data = dataOf(run.id), logged = data.stats.get(this.tag) ?? [], level = data.metric === this.tag ? data.level : [];
      const abandoned = run.colour ? data.abandoned.map((stats) => stats.get(this.tag)).filter(Boolean) : [];
      return { ...run, data, logged, level, abandoned, line: level.length ? level : logged, raw: run.colour && level.length ? logged : [] };
    }).filter(({ line }) => line.length));
  }

  frame() {
    const zoom = zoomOf(this.panel), alone = this.panel.runs.length === 1, x = zoom.x ?? stepsOf(this.panel, zoom.whole);
    const values = (curves) => curves.map(({ line, raw, abandoned, band }) =>
      (band ?? (alone ? [line, raw, ...abandoned] : [line])).flatMap((points) => inRange(points, x).map(([, value]) => value)));
    let [low, high] = zoom.whole ? extent(values(this.drawn).flat()) : fit(values(leading(this.drawn)), 50);
    if (!(low <= high)) [low, high] = [0, 1];
    const flat = high - low <= Math.abs(high) * 1e-5, margin = (flat ? Math.abs(high) * 0.25 : (high - low) * 0.06) || 1;
    const y = zoom.y[this.tag] ?? [low - margin, high + margin];
    const outside = this.drawn.filter(({ line, band }) => (band?.flat() ?? line).some((point) => !isInside(point, { x, y })));
    return { x, y, outside: zoom.x || zoom.y[this.tag] ? [] : [...new Set(outside.map(({ name }) => name))] };
  }

  draw() {
    this.stale = false;
    this.drawn = this.curves();
    if (!this.drawn.length) return;
    dropOldZoom(this.panel);
    this.view = this.frame();
    const { width, height } = this.plot.getBoundingClientRect(), { X, Y, axes, inner } = this.shapes(width, height);
    Object.assign(this, { X, Y });
    const box = { x: -4, y: -4, width: width + 12, height: height + 8, viewBox: `-4 -4 ${width + 12} ${height + 8}` };
    this.plot.replaceChildren(svg("svg", {}, ...axes, svg("svg", { class: "inner", ...box }, ...inner)));
    this.explain();
  }

  // What is in view, at any size: for the screen, or for a file.
  shapes(width, height) {
    const { x, y } = this.view;
    const X = (step) => clamp((width * (step - x[0])) / span(x), -1e7, 1e7), Y = (value) => clamp((height * (y[1] - value)) / span(y), -1e7, 1e7);
    const parts = (points) => stretches(points).map((part) => inRange(part, x)).filter((part) => part.length);
    const joined = (points) => `M${points.map(([step, value]) => `${X(step).toFixed(1)} ${Y(value).toFixed(1)}`).join(" ")}h0`;
    const path = (kind, points, run) => svg("path", { class: `${kind}${points.length === 1 ? " dot" : ""}`, d: parts(points).map(joined).join(""), "data-run": run });
    const around = ([lows, highs]) => lows.map((low, at) => `${joined([...low, ...highs[at].reverse()])}z`).join("");
    const bands = this.drawn.filter(({ band }) => band).map(({ colour, band }) => svg("path", { class: `band ${colour}`, d: around(band.map(parts)) }));
    const lines = [...this.drawn].reverse().flatMap(({ id, colour = "", raw, level, abandoned, line, band, rest }) => [
      ...abandoned.map((points) => path(`abandoned ${colour}`, points, id)),
      ...(raw.length ? [path(`raw ${colour}`, raw, id)] : []),
      path(`line ${colour}${rest ? " rest" : colour && (band || level.length) ? " level" : ""}`, line, id),
    ]);
    const across = roundNumbers(x, clamp(Math.floor(width / 65), 2, 7)).filter(Number.isInteger), up = roundNumbers(y, 5);
    const axes = [
      svg("path", { class: "grid", d: up.map((value) => `M0 ${Y(value)}H${width}`).join("") }),
      svg("path", { class: "axis", d: `M0 ${height}H${width}` }),
      svg("g", { class: "xs" }, ...across.map((step) => svg("text", { x: X(step), y: height + 17 }, figure(step, compact)))),
      svg("g", { class: "ys" }, ...up.map((value) => svg("text", { x: -7, y: Y(value) + 4 }, figure(value, Math.abs(value) < 1e4 ? exact : compact)))),
    ];
    const marks = this.marks(), shown = (best) => marks.filter(({ kind }) => (kind === "best") === best).map((mark) => this.markShape(mark, X, Y, height));
    return { X, Y, axes, inner: [...shown(false), ...bands, ...lines, ...shown(true)] };
  }

  // The marks in view. Only the main chart of a run's own view has them.
  marks() {
    const [{ data }] = this.drawn, { x } = this.view, [step, score, worth] = data.best ?? [];
    if (!this.panel.marked || data.metric !== this.tag) return [];
    return [
      ...data.marks.map(([kind, from, to, text]) => ({ kind, from, to, text })),
      ...data.saved.map((from) => ({ kind: "saved", from, to: null, text: `Checkpoint of step ${from.toLocaleString("en")}` })),
      ...(worth ? [{ kind: "best", from: step, to: null, score, text: `Model to use\n${worth}` }] : []),
    ].filter(({ from, to }) => from <= x[1] && (to ?? from) >= x[0]);
  }

  markShape({ kind, from, to, score, text }, X, Y, height) {
    const names = { class: `mark ${kind}`, "data-text": text };
    if (kind === "best") return svg("circle", { ...names, cx: X(from), cy: Y(score), r: 6 });
    if (to === null) return svg("path", { ...names, d: `M${X(from)} ${height}V${kind === "saved" ? height - 7 : 0}` });
    const shaded = stretches(this.drawn[0].line).map((points) => [Math.max(from, points[0][0]), Math.min(to, points.at(-1)[0])]);
    const shade = ([first, last]) => (first <= last ? `M${X(first)} ${height}V0H${Math.max(X(last), X(first) + 2)}V${height}z` : "");
    return svg("path", { ...names, d: shaded.map(shade).join("") });
  }

  // The curves that the legend names, and how many grey ones it does not.
  get named() {
    return [this.drawn.filter(({ colour, rest }) => colour && !rest), this.drawn.filter(({ colour }) => !colour).length];
  }

  // What each kind of line and mark means, as [kind, words]. `levels` adds the thick and the thin line.
  keys(levels) {
    const some = (has) => this.drawn.some(has), kinds = new Set(this.marks().map(({ kind }) => kind));
    return [
      levels && some(({ data }) => data.metric === this.tag && data.level.length) && ["level", "level (a running median)"],
      levels && some(({ raw }) => raw.length) && ["raw", "as logged"],
      some(({ band }) => band) && ["band", "band: from the lowest run to the highest"],
      some(({ rest }) => rest) && ["rest", "one run, where not all of its group have data"],
      ...[...kinds].map((kind) => [kind, MARKS[kind]]),
      some(({ abandoned }) => abandoned.length) && ["abandoned", "abandoned: it went back to an earlier model"],
    ].filter(Boolean);
  }

  get cut() {
    const [first, ...others] = this.view.outside;
    return first === undefined ? "" : `${first} ${others.length ? `and ${others.length} more go` : "goes"} past the edge.`;
  }

  // Under the chart: whose its curves are, what its marks are, and what is cut at its edge. Only the main legend has links.
  explain() {
    const zoom = zoomOf(this.panel), { marked, tag } = this.panel, main = tag === this.tag, [named, grey] = this.named;
    const swatch = (colour = "") => html("i", { className: `swatch ${colour}` });
    const entries = named.map(({ id, name, colour, band }) => {
      const entry = html(main && !band ? "a" : "span", { href: `#${id}` }, swatch(colour), name);
      entry.dataset.run = id;
      return entry;
    });
    if (grey) entries.push(html("span", {}, swatch(), `${grey} more${main ? ". Tick runs in the table to see only those." : ""}`));
    this.legend.replaceChildren(...(marked ? [] : entries));
    this.reset.hidden = !(zoom.x || zoom.y[this.tag] || zoom.whole);
    this.note.replaceChildren(...this.keys(marked).map(([kind, text]) => html("span", { className: `key ${kind}` }, text)));
    const showAll = html("button", { onclick: () => (setZoom(this, { whole: true }), this.plot.focus()) }, "Show all");
    if (this.cut) this.note.append(html("span", { className: "cut" }, `${this.cut} `, showAll));
  }
}

// Only the charts near the screen are drawn, so that a page of many runs stays quick.
function drawCharts(everywhere = false) {
  const near = ({ top, bottom, width }) => width > 0 && (everywhere || (bottom > -innerHeight && top < 2 * innerHeight));
  const plots = all(".chart").filter((plot) => Chart.of.get(plot).stale && !plot.closest("details:not([open])"));
  for (const plot of plots.filter((plot) => near(plot.getBoundingClientRect()))) Chart.of.get(plot).draw();
}

function redraw(charts = all(".chart").map((plot) => Chart.of.get(plot))) {
  for (const chart of charts) chart.stale = true;
  drawCharts();
}
