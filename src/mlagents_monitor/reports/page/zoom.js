// Zooming and moving a chart, by mouse, touch and keyboard. A place is a pair of shares of the chart's width and height.

// A panel's zoom: `x` is its range of steps, `y` has a range for each stat, and `whole` cuts no run at the edge.
const zoomOf = (panel) => state.zoom[panel.id] ?? { y: {} };

function setZoom(chart, change) {
  state.zoom[chart.panel.id] = { ...zoomOf(chart.panel), ...change, asked: askedFor(), runs: runsOf(chart.panel) };
  byId("tip").hidden = byId("spot").hidden = true;
  redraw([...chart.panel.charts.values()]);
}

const resetZoom = (chart) => setZoom(chart, { x: null, y: {}, whole: false });

// When the reader asks for other runs, the main chart's zoom stays only if each run in colour can be seen in it.
// The runs that a refresh brings leave it alone.
const askedFor = () => JSON.stringify([state.filter, state.chosen, state.means]);
const runsOf = ({ runs }) => runs.filter(({ colour }) => colour).map(({ id, colour }) => id + colour).join();
function dropOldZoom(panel) {
  const zoom = state.zoom[panel.id], any = [-Infinity, Infinity];
  if (zoom && zoom.asked !== askedFor() && zoom.runs !== runsOf(panel)) {
    const y = zoom.y[panel.tag], isSeen = (point) => isInside(point, { x: zoom.x ?? any, y: y ?? any });
    const stays = panel.charts.get(panel.tag)?.curves().every(({ colour, rest, line }) => !colour || rest || line.some(isSeen));
    Object.assign(zoom, stays ? { y: { [panel.tag]: y } } : { x: null, y: {}, whole: false });
  }
  if (zoom) Object.assign(zoom, { asked: askedFor(), runs: runsOf(panel) });
}

// Shows a part of a view, from one share of an axis to another. An axis that is left alone fits itself to the data.
function showPart(chart, across, up, view = chart.view) {
  const part = (range, shares) => shares.map((share) => range[0] + share * span(range));
  const usable = (range, least) => span(range) > Math.max(least, Math.abs(range[0]) * 1e-6) && span(range) < 1e45;
  const change = {}, x = across && part(view.x, across), y = up && part(view.y, up);
  if (x && usable(x, 4)) change.x = x[0] < 0 ? [0, span(x)] : x;
  if (y && usable(y, 1e-45)) change.y = { ...zoomOf(chart.panel).y, [chart.tag]: y };
  setZoom(chart, change);
}

// The shares that bring the place `from` to the place `to`, and show `factor` times as much.
const around = (factor, from, to = from) => (factor === 1 && from === to ? null : [from - to * factor, from + (1 - to) * factor]);
const zoomBy = (chart, across, up, [x, y] = [0.5, 0.5]) => showPart(chart, around(across, x), around(up, y));

function placeOf({ clientX, clientY }, chart) {
  const box = chart.plot.getBoundingClientRect();
  return [(clientX - box.left) / box.width, (box.bottom - clientY) / box.height];
}

// Each chart gets these listeners. On the window, they would make all scrolling wait for the script.
const GESTURES = [];
const onCharts = (kind, handle) => GESTURES.push([kind, handle]);

onCharts("dblclick", (_, chart) => resetZoom(chart));

onCharts("wheel", (event, chart) => {
  if (!event.ctrlKey && !event.metaKey) return; // The wheel alone scrolls the page. A touchpad's pinch comes with Ctrl.
  event.preventDefault();
  const factor = Math.exp(clamp(event.deltaY, -25, 25) / 100);
  zoomBy(chart, factor, factor, placeOf(event, chart));
});

onCharts("keydown", (event, chart) => {
  const [x, y] = { ArrowRight: [1, 0], ArrowLeft: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key] ?? [];
  const factor = { "+": 0.7, "=": 0.7, "-": 1 / 0.7 }[event.key];
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (factor) zoomBy(chart, factor, factor, placeRead(chart));
  else if (event.key === "0" || event.key === "Escape") resetZoom(chart);
  else if (x !== undefined && event.shiftKey) zoomBy(chart, 0.7 ** x, 0.7 ** y, placeRead(chart));
  else return;
  event.preventDefault();
});

// A drag zooms to its box. A flat box zooms only the steps, and a narrow one only the values.
onCharts("pointerdown", (down, chart) => {
  if (down.pointerType === "touch" || down.button) return;
  const { plot, view } = chart, from = placeOf(down, chart), box = html("div", { className: "box" });
  const sides = (event) => [event.clientX - down.clientX, event.clientY - down.clientY].map((pixels, axis) =>
    (Math.abs(pixels) < 12 ? null : extent([from[axis], clamp(placeOf(event, chart)[axis], 0, 1)])));
  plot.setPointerCapture(down.pointerId);
  plot.onpointermove = (event) => {
    if (down.shiftKey) return showPart(chart, ...placeOf(event, chart).map((to, axis) => around(1, from[axis], to)), view);
    const [x, y] = sides(event).map((side) => side ?? [0, 1]);
    box.style.inset = [1 - y[1], 1 - x[1], y[0], x[0]].map((share) => `${100 * share}%`).join(" ");
    if (sides(event).some(Boolean)) plot.append(box);
  };
  plot.onpointerup = plot.onpointercancel = (event) => {
    plot.onpointermove = plot.onpointerup = plot.onpointercancel = null;
    box.remove();
    if (event.type === "pointerup" && !down.shiftKey && sides(event).some(Boolean)) showPart(chart, ...sides(event));
  };
});

// Two fingers move the chart, and zoom each axis along which they are apart. One finger scrolls the page.
let pinch = null;
onCharts("touchstart", (event, chart) => {
  if (event.touches.length !== 2) return;
  event.preventDefault();
  const [a, b] = event.touches, apart = [a.clientX - b.clientX, a.clientY - b.clientY].map((pixels) => Math.abs(pixels) > 30);
  pinch = { chart, view: chart.view, apart, from: [a, b].map((touch) => placeOf(touch, chart)) };
});

onCharts("touchmove", (event, chart) => {
  if (event.touches.length !== 2 || pinch?.chart !== chart) return;
  if (event.cancelable) event.preventDefault();
  const { view, apart, from } = pinch, to = [...event.touches].map((touch) => placeOf(touch, chart));
  showPart(chart, ...[0, 1].map((axis) => {
    const width = ([one, other]) => Math.max(0.02, Math.abs(one[axis] - other[axis]));
    const middle = ([one, other]) => (one[axis] + other[axis]) / 2;
    return around(apart[axis] ? width(from) / width(to) : 1, middle(from), middle(to));
  }), view);
});
