// Reading a chart's values, with a pointer or with the arrow keys.

// The curves that can be read. An abandoned stretch is one of its own.
function readable({ drawn }) {
  const gone = (curve, line) => ({ id: curve.id, name: `${curve.name} (abandoned)`, line, logged: line, level: [], raw: [] });
  return [...drawn, ...drawn.flatMap((curve) => curve.abandoned.map((line) => gone(curve, line)))];
}

const pointsOf = ({ logged, line }) => (logged.length ? logged : line);
const nearest = (points, step) => points.reduce((a, b) => (Math.abs(b[0] - step) < Math.abs(a[0] - step) ? b : a));

// What to tell of a point of a curve and of some marks, and where in the chart that point is drawn.
function reading(chart, curve, [step, value], marks) {
  const { id, name, logged, level, raw, band } = curve, lines = [name, `step ${step.toLocaleString("en")}`];
  const smooth = level.length && step >= level[0][0] ? valueAt(level, step) : value;
  if (logged.length || band) lines.push(`${chart.title}: ${figure(value)}`);
  if (band) lines.push(`Its runs: ${band.map((edge) => figure(valueAt(edge, step))).join(" to ")}`);
  else if (!logged.length || smooth !== value) lines.push(`Level near here: ${figure(Number(smooth.toPrecision(4)))}`);
  const shown = raw.length ? value : smooth;
  return { id, text: [lines.join("\n"), ...marks.slice(-3)].join("\n\n"), point: [step, shown], x: chart.X(step), y: chart.Y(shown) };
}

// The reading for a place in the chart: the nearest line, thick or thin. A point wins over a line that passes close by.
function pointedAt(chart, x, y) {
  const { X, Y, view } = chart, step = view.x[0] + (x / X(view.x[1])) * span(view.x), reach = (6 / X(view.x[1])) * span(view.x);
  let best = { distance: Infinity };
  for (const curve of readable(chart)) {
    for (const points of [curve.line, curve.raw].filter(({ length }) => length)) {
      const distance = Math.hypot(X(clamp(step, points[0][0], points.at(-1)[0])) - x, Y(valueAt(points, step)) - y);
      if (distance < best.distance) best = { distance, curve };
      for (const point of points === pointsOf(curve) ? points : []) {
        const away = Math.abs(point[0] - step) < reach ? Math.hypot(X(point[0]) - x, Y(point[1]) - y) - 2 : Infinity;
        if (away < best.distance) best = { distance: away, curve, point };
      }
    }
  }
  const touched = all(".mark", chart.plot).filter((mark) => {
    const box = mark.getBBox();
    return x > box.x - 6 && x < box.x + box.width + 6 && y > box.y - 6 && y < box.y + box.height + 6;
  });
  return reading(chart, best.curve, best.point ?? nearest(pointsOf(best.curve), step), touched.map((mark) => mark.dataset.text));
}

function highlight(within, id) {
  for (const line of all(".pointed")) line.classList.remove("pointed");
  for (const line of id && within ? all(`.chart [data-run="${id}"]`, within) : []) line.classList.add("pointed");
}

function showReading(chart, found) {
  const tip = byId("tip"), spot = byId("spot"), box = chart.plot.getBoundingClientRect();
  const x = box.left + clamp(found.x, 0, box.width), y = box.top + clamp(found.y, 0, box.height);
  highlight(chart.drawn.length > 1 && chart.plot, found.id);
  tip.hidden = spot.hidden = false;
  tip.textContent = found.text;
  const left = clamp(x - tip.offsetWidth / 2, 4, document.documentElement.clientWidth - tip.offsetWidth - 4);
  const above = y - tip.offsetHeight - 12;
  Object.assign(tip.style, { left: `${left}px`, top: `${above < 0 ? y + 12 : above}px` });
  Object.assign(spot.style, { left: `${x}px`, top: `${y}px` });
}

function showTip(event) {
  const chart = event.type !== "blur" && Chart.of.get(event.target.closest?.(".chart")), box = chart?.plot?.getBoundingClientRect();
  if (chart?.view) return showReading(chart, pointedAt(chart, event.clientX - box.left, event.clientY - box.top));
  byId("tip").hidden = byId("spot").hidden = true;
  highlight(event.target.closest?.(".ranking"), event.target.closest?.("[data-run]")?.dataset.run);
}
onCharts("blur", showTip);

// Where the point that a key read last is in the view, if it is. The keys zoom around it.
function placeRead({ read, view }) {
  if (read && isInside(read.point, view)) return [view.x, view.y].map((range, axis) => (read.point[axis] - range[0]) / span(range));
}

// How many curves and how many points a key goes on. The first key reads the first point in view.
const READING_KEYS = {
  ArrowRight: [0, 1], ArrowLeft: [0, -1], PageDown: [0, 10], PageUp: [0, -10], End: [0, Infinity], Home: [0, -Infinity],
  ArrowDown: [1, 0], ArrowUp: [-1, 0],
};
onCharts("keydown", (event, chart) => {
  const [down, right] = READING_KEYS[event.key] ?? [];
  if (down === undefined || event.ctrlKey || event.metaKey || event.altKey || event.shiftKey) return;
  event.preventDefault();
  const curves = readable(chart), { read, view } = chart, goesOn = read?.asked === askedFor();
  const which = goesOn ? (read.which + down + curves.length) % curves.length : 0, points = pointsOf(curves[which]);
  const from = points.indexOf(nearest(points, goesOn ? read.step : view.x[0]));
  const point = points[clamp(from + (goesOn || Math.abs(right) > 1 ? right : 0), 0, points.length - 1)], [step] = point;
  const shown = reading(chart, curves[which], point, []).point;
  // A change of curve keeps the step, so a short run on the way does not lose the place.
  chart.read = { which, step: goesOn && down ? read.step : step, point: shown, asked: askedFor() };
  follow(chart, shown);
  const marks = chart.marks().filter(({ from, to }) => (step >= from && step <= (to ?? from)) || nearest(points, from) === point);
  const found = reading(chart, curves[which], point, marks.map(({ text }) => text));
  showReading(chart, found);
  byId("spoken").textContent = found.text.replace(/\.?\n+/g, ". ");
});

// A zoomed axis moves along with the point that is read.
function follow(chart, point) {
  const { x, y } = zoomOf(chart.panel);
  const moves = [x, y[chart.tag]].map((range, axis) => {
    const share = range ? (point[axis] - range[0]) / span(range) : 0;
    return around(1, share, share < 0 || share > 1 ? 0.5 : share);
  });
  if (moves.some(Boolean)) showPart(chart, ...moves);
}
