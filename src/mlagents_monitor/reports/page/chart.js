// Draws the charts. Text from a run's files is only ever set as text, never as markup.
"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const MEANINGS = new Map(Object.entries(JSON.parse(byId("meanings").textContent)));
const MARKS = { fall: "fall", plateau: "plateau", lesson: "new lesson", resume: "resumed", restart: "restarted", non_finite: "NaN" };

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

// A curve is a list of [step, value]. chart_data.py says how it is packed.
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

// A chart shows one stat of its panel's runs. All the charts of a panel have the same steps in view.
class Chart {
  static of = new WeakMap();

  constructor(panel, tag) {
    Object.assign(this, { panel, tag, title: meaningOf(tag)[0], stale: true });
    this.plot = html("div", { className: "chart", tabIndex: 0, id: `${panel.id}-${encodeURIComponent(tag)}` });
    this.plot.setAttribute("role", "application");
    this.plot.setAttribute("aria-label", `${this.title} by step. Plus and minus zoom, the arrows move, and 0 resets.`);
    const button = (text, title, act) => html("button", { title, onclick: () => (drawCharts(), act()) }, text);
    this.reset = button("Reset", "Undo the zoom", () => resetZoom(this));
    this.note = html("p", { className: "note" });
    const buttons = [button("+", "Zoom in", () => zoomBy(this, 0.6, 0.6)), button("−", "Zoom out", () => zoomBy(this, 1 / 0.6, 1 / 0.6))];
    const head = html("div", { className: "head" }, html("h4", { title: tag }, this.title), this.reset, ...buttons);
    this.element = html("figure", {}, head, html("p", { className: "meaning" }, meaningOf(tag)[1]), this.plot, this.note);
    for (const [kind, handle] of GESTURES) this.plot.addEventListener(kind, (event) => this.view && handle(event, this), { passive: false });
    Chart.of.set(this.plot, this);
  }

  // For each run: the points as logged, its level if this stat is its metric, and which of them is its `line`.
  curves() {
    return this.panel.runs.map((run) => {
      const data = dataOf(run.id), logged = data.stats.get(this.tag) ?? [], level = data.metric === this.tag ? data.level : [];
      const abandoned = run.colour ? data.abandoned.map((stats) => stats.get(this.tag)).filter(Boolean) : [];
      return { ...run, data, logged, level, abandoned, line: level.length ? level : logged };
    }).filter(({ line }) => line.length);
  }

  frame() {
    const zoom = zoomOf(this.panel), alone = this.panel.runs.length === 1;
    const points = this.drawn.map(({ line, logged, abandoned }) => (alone ? [line, logged, ...abandoned].flat() : line));
    // The others make room for the runs in colour, and may be cut.
    const leading = points.filter((_, at) => this.drawn[at].colour), counted = leading.length > 2 ? leading : points;
    const steps = counted.map((run) => [0, ...run.map(([step]) => step)]);
    if (alone && this.drawn[0].data.best) steps[0].push(this.drawn[0].data.best[0]);
    const last = Math.max(1, (zoom.whole ? extent(points.flat().map(([step]) => step)) : fit(steps, Infinity))[1]);
    const first = extent(points.map((run) => run[0][0]))[0], x = zoom.x ?? [first > last / 4 && first < last ? first : 0, last];
    const inView = (run) => run.filter((_, at) => (run[at + 1] ?? run[at])[0] >= x[0] && (run[at - 1] ?? run[at])[0] <= x[1]);
    const values = (runs) => runs.map((run) => inView(run).map(([, value]) => value));
    let [low, high] = zoom.whole ? extent(values(points).flat()) : fit(values(counted), 50);
    if (!(low <= high)) [low, high] = [0, 1];
    const flat = high - low <= Math.abs(high) * 1e-5, margin = (flat ? Math.abs(high) * 0.25 : (high - low) * 0.06) || 1;
    const y = zoom.y[this.tag] ?? [low - margin, high + margin];
    const outside = this.drawn.filter(({ line }) => line.some(([step, value]) => step > x[1] || value < y[0] || value > y[1]));
    return { x, y, outside: zoom.x || zoom.y[this.tag] ? [] : outside };
  }

  draw() {
    this.stale = false;
    this.drawn = this.curves();
    if (!this.drawn.length) return;
    const { width, height } = this.plot.getBoundingClientRect(), { x, y, outside } = (this.view = this.frame());
    const X = (this.X = (step) => clamp((width * (step - x[0])) / span(x), -1e7, 1e7));
    const Y = (this.Y = (value) => clamp((height * (y[1] - value)) / span(y), -1e7, 1e7));
    const joined = (points) => `M${points.map(([step, value]) => `${X(step).toFixed(1)} ${Y(value).toFixed(1)}`).join(" ")}h0`;
    const path = (kind, points, run) =>
      svg("path", { class: `${kind}${points.length === 1 ? " dot" : ""}`, d: stretches(points).map(joined).join(""), "data-run": run });
    const lines = [...this.drawn].reverse().flatMap(({ id, colour = "", logged, level, abandoned, line }) => [
      ...abandoned.map((points) => path(`abandoned ${colour}`, points, id)),
      ...(colour && level.length ? [path(`raw ${colour}`, logged, id)] : []),
      path(`line ${colour}${level.length ? " level" : ""}`, line, id),
    ]);
    const across = roundNumbers(x, clamp(Math.floor(width / 65), 2, 7)).filter(Number.isInteger), up = roundNumbers(y, 5);
    this.plot.replaceChildren(svg("svg", {},
      svg("path", { class: "grid", d: up.map((value) => `M0 ${Y(value)}H${width}`).join("") }),
      svg("path", { class: "axis", d: `M0 ${height}H${width}` }),
      svg("g", { class: "xs" }, ...across.map((step) => svg("text", { x: X(step), y: height + 17 }, figure(step, compact)))),
      svg("g", { class: "ys" }, ...up.map((value) => svg("text", { x: -7, y: Y(value) + 4 }, figure(value, Math.abs(value) < 1e4 ? exact : compact)))),
      svg("svg", { class: "inner", x: -4, y: -4, width: width + 12, height: height + 8, viewBox: `-4 -4 ${width + 12} ${height + 8}` },
        ...this.marks(height), ...lines, ...this.bestModel())));
    this.explain(outside);
  }

  get own() {
    return this.panel.marked && this.drawn[0].data.metric === this.tag ? this.drawn[0] : null;
  }

  marks(height) {
    if (!this.own) return [];
    const { X, own: { data, line } } = this, withData = stretches(line).map((points) => [points[0][0], points.at(-1)[0]]);
    const shade = (from, to) => withData.map(([first, last]) => [Math.max(from, first), Math.min(to, last)])
      .filter(([first, last]) => first <= last).map(([first, last]) => `M${X(first)} ${height}V0H${Math.max(X(last), X(first) + 2)}V${height}z`).join("");
    const marks = data.marks.map(([kind, from, to, text]) =>
      svg("path", { class: `mark ${kind}`, "data-text": text, d: to === null ? `M${X(from)} 0V${height}` : shade(from, to) }));
    return [...marks, svg("path", { class: "saved", d: data.saved.map((step) => `M${X(step)} ${height}v-7`).join("") })];
  }

  bestModel() {
    const [step, score, text] = this.own?.data.best ?? [];
    return text ? [svg("circle", { class: "mark best", cx: this.X(step), cy: this.Y(score), r: 6, "data-text": `Model to use\n${text}` })] : [];
  }

  // Under the chart: what is cut at its edge, and what its marks are.
  explain(outside) {
    const zoom = zoomOf(this.panel), key = (kind, text) => html("span", { className: `key ${kind}` }, text);
    this.reset.hidden = !(zoom.x || zoom.y[this.tag] || zoom.whole);
    this.note.replaceChildren();
    if (this.own) {
      const { data, logged } = this.own, kinds = [...new Set(data.marks.map(([kind]) => kind))];
      this.note.append(key("level", "level"), ...kinds.map((kind) => key(kind, MARKS[kind])));
      for (const [shown, kind, text] of [[logged.length, "raw", "as logged"], [data.saved.length, "saved", "checkpoint"], [data.best, "best", "model to use"]]) {
        if (shown) this.note.append(key(kind, text));
      }
    }
    if (this.drawn.some(({ abandoned }) => abandoned.length)) this.note.append(key("abandoned", "abandoned: it went back to an earlier model"));
    if (!outside.length) return;
    const who = outside.length > 1 ? `${outside[0].name} and ${outside.length - 1} more go` : `${outside[0].name} goes`;
    const showAll = html("button", { onclick: () => setZoom(this, { whole: true }) }, "Show all");
    this.note.append(html("span", { className: "cut" }, `${who} past the edge. `, showAll));
  }

  // What to tell of a place in the chart: a mark, and the logged point of the nearest curve.
  at(x, y) {
    const { X, Y } = this, nearest = (points) => points.reduce((a, b) => (Math.abs(X(b[0]) - x) < Math.abs(X(a[0]) - x) ? b : a));
    const valueAt = (points, step) => {
      const after = Math.max(0, points.findIndex(([other]) => other >= Math.min(step, points.at(-1)[0])));
      const [[first, from], [last, to]] = [points[Math.max(0, after - 1)], points[after]];
      return from + (to - from) * clamp((step - first) / (last - first || 1), 0, 1);
    };
    const step = this.view.x[0] + (x / X(this.view.x[1])) * span(this.view.x);
    const distance = ({ line }) => Math.hypot(X(clamp(step, line[0][0], line.at(-1)[0])) - x, Y(valueAt(line, step)) - y);
    const abandoned = this.drawn.flatMap((curve) => curve.abandoned.map((line) => ({ ...curve, line, logged: line, level: [], gone: true })));
    const curve = [...this.drawn, ...abandoned].reduce((a, b) => (distance(b) < distance(a) ? b : a));
    const [shownStep, value] = nearest(curve.logged.length ? curve.logged : curve.line);
    const hasLevel = curve.level.length && shownStep >= curve.level[0][0], level = hasLevel ? valueAt(curve.level, shownStep) : value;
    const lines = [curve.name + (curve.gone ? " (abandoned)" : ""), `step ${shownStep.toLocaleString("en")}`];
    if (curve.logged.length) lines.push(`${this.title}: ${figure(value)}`);
    if (hasLevel && !(curve.logged.length && level === value)) lines.push(`Level near here: ${figure(Number(level.toPrecision(4)))}`);
    const touched = all(".mark", this.plot).filter((mark) => {
      const box = mark.getBBox();
      return x > box.x - 6 && x < box.x + box.width + 6 && y > box.y - 6 && y < box.y + box.height + 6;
    });
    const text = [lines.join("\n"), ...touched.slice(-3).map((mark) => mark.dataset.text)].join("\n\n");
    return { id: curve.id, text, x: X(shownStep), y: Y(curve.colour ? value : level) };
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

function highlight(within, id) {
  for (const line of all(".pointed")) line.classList.remove("pointed");
  for (const line of id && within ? all(`.chart [data-run="${id}"]`, within) : []) line.classList.add("pointed");
}

function showTip(event) {
  const tip = byId("tip"), spot = byId("spot"), chart = Chart.of.get(event.target.closest?.(".chart"));
  tip.hidden = spot.hidden = !chart?.view;
  if (tip.hidden) return highlight(event.target.closest?.(".ranking"), event.target.closest?.("[data-run]")?.dataset.run);
  const box = chart.plot.getBoundingClientRect(), found = chart.at(event.clientX - box.left, event.clientY - box.top);
  const x = box.left + clamp(found.x, 0, box.width), y = box.top + clamp(found.y, 0, box.height);
  highlight(chart.drawn.length > 1 && chart.plot, found.id);
  tip.textContent = found.text;
  const left = clamp(x - tip.offsetWidth / 2, 4, document.documentElement.clientWidth - tip.offsetWidth - 4);
  const above = y - tip.offsetHeight - 12;
  Object.assign(tip.style, { left: `${left}px`, top: `${above < 0 ? y + 12 : above}px` });
  Object.assign(spot.style, { left: `${x}px`, top: `${y}px` });
}
