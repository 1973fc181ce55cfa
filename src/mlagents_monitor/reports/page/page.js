// The page as a whole: which runs are shown and chosen, a run's own view, and the refresh.
const COLOURS = 7;
const OPEN_RANKINGS = 3;
const ASK_EVERY = 2500; // Milliseconds between two looks at the file.
const HANDS_OFF = 2000; // A refresh waits until the reader has done nothing for this long.

// All that the reader has set. It outlasts a refresh. `chosen` has gaps, so that a run keeps its colour.
const state = { filter: "", chosen: [], means: false, sort: {}, open: {}, zoom: {}, places: {} };
try {
  Object.assign(state, JSON.parse(sessionStorage.getItem(location.pathname)));
} catch {} // A browser may forbid storage.
state.chosen = state.chosen.map((id) => (byId(id) ? id : null));

// A panel is a set of runs with their charts: a ranking's, or one run's own.
function panelOf(element, tag) {
  return { id: element.id, element, tag, marked: element.matches(".run"), runs: [], charts: new Map() };
}

function chartOf(panel, tag) {
  if (!panel.charts.has(tag)) panel.charts.set(tag, new Chart(panel, tag));
  return Object.assign(panel.charts.get(tag), { stale: true }).element;
}

function showStats(panel) {
  const tags = new Set(panel.runs.filter(({ colour }) => colour).flatMap(({ id }) => [...dataOf(id).stats.keys()]));
  const usual = [...MEANINGS.keys()], own = [...tags].filter((tag) => !/^(Policy|Losses)\//.test(tag) && !MEANINGS.has(tag)).sort();
  const ordered = new Set([...usual.slice(0, 5), ...own, ...usual, ...tags].filter((tag) => tags.has(tag) && tag !== panel.tag));
  panel.element.querySelector(".stats").replaceChildren(...[...ordered].map((tag) => chartOf(panel, tag)));
}

const rankings = all(".ranking").map((element) => {
  const rows = all("tbody tr", element).map((row) => {
    const id = row.dataset.run, view = byId(id), text = (selector) => view.querySelector(selector)?.textContent;
    const name = row.querySelector("a").textContent, label = text("header .quiet");
    const about = `${text("h2")}/${label} ${name} ${row.querySelector(".narrow").textContent} ${view.dataset.state}`;
    const found = searchable([text("h2"), `${text("h2")}/${label}`, name], about, text(".settings"), view.dataset.unknown);
    row.querySelector("a").id = `${id}-name`; // So that Back returns the focus to it.
    return { id, row, name, fullName: `${text("h2")} (${label})`, ...found };
  });
  return { ...panelOf(element, element.dataset.tag), rows };
});
const rowOf = new Map(rankings.flatMap(({ rows }) => rows.map((row) => [row.id, row])));
const untrained = all("#empty li").map((row) => ({ row, ...searchable([row.textContent], row.dataset.state, "", "run behavior") }));
const sections = [...rankings, ...(untrained.length ? [{ element: byId("empty"), rows: untrained }] : [])];
const isExact = ({ exact }) => exact;
const colourOf = (at) => `c${at % COLOURS} d${Math.floor(at / COLOURS) % 3}`;

// A ranking with a chosen run draws all the chosen runs, whatever their ranking. It draws what the filter left until
// one of those is chosen.
function runsToDraw(ranking, shown) {
  const isChosen = ({ id }) => state.chosen.includes(id), named = (row) => (ranking.rows.includes(row) ? row.name : row.fullName);
  const slots = ranking.rows.some(isChosen) ? state.chosen : [];
  const chosen = slots.flatMap((id, at) => (id ? [{ id, name: named(rowOf.get(id)), colour: colourOf(at) }] : []));
  if (shown.some(isChosen)) return chosen;
  // The leaders have a colour, and so have a run that was asked for by name and a few in training, whatever their rank.
  const curves = shown.filter(({ row }) => "curve" in row.dataset), training = curves.filter(({ row }) => "training" in row.dataset);
  const picked = [...new Set([...curves.filter(isExact), ...training.slice(0, 3), ...curves])].slice(0, COLOURS);
  const [coloured, grey] = [true, false].map((wanted) => curves.filter((row) => picked.includes(row) === wanted));
  return [...chosen, ...coloured.map(({ id, name }, at) => ({ id, name, colour: colourOf(slots.length + at) })), ...grey.map(({ id, name }) => ({ id, name }))];
}

function showRanking(ranking) {
  const { element, rows, shown } = ranking, more = element.querySelector(".more"), winner = element.querySelector(".winner");
  const runs = (ranking.runs = inGroups(runsToDraw(ranking, shown))), colours = new Map(runs.map(({ id, colour }) => [id, colour]));
  for (const { id, row } of rows) {
    row.querySelector("input").checked = state.chosen.includes(id);
    row.querySelector(".swatch").className = `swatch ${colours.get(id) ?? ""}`;
  }
  arrangeTable(ranking, state.sort[ranking.id]);
  if (winner) winner.hidden = !rowOf.get(winner.dataset.run).matches;
  const left = state.filter.trim() ? shown.filter(({ id, row }) => "curve" in row.dataset && !colours.has(id)).length : 0;
  element.querySelector(".left-out").textContent = left ? `Only the ticked runs are drawn. The filter found ${left} more with a curve.` : "";
  const drawable = runs.some(({ id }) => "curve" in rowOf.get(id).row.dataset || dataOf(id).stats.has(ranking.tag));
  element.querySelector(".panel").replaceChildren(...(drawable ? [chartOf(ranking, ranking.tag), meansSwitch(ranking)] : []));
  more.hidden = !runs.some(({ id, colour }) => colour && dataOf(id).stats.size > 1);
  more.open = state.open[more.id] ?? false;
  if (more.open) showStats(ranking);
}

function showOverview() {
  const runs = sections.flatMap(({ rows }) => rows), filtering = state.filter.trim() !== "", chosen = state.chosen.filter(Boolean).length;
  applyFilter(state.filter, runs);
  for (const section of sections) section.shown = section.rows.filter(({ matches }) => matches);
  const ordered = [...sections].sort((a, b) => b.shown.some(isExact) - a.shown.some(isExact));
  putInOrder(byId("overview"), ordered.map(({ element }) => element), all("#overview > details"));
  let opened = 0;
  for (const section of ordered) {
    const { element, shown, rows } = section, mayOpen = rows !== untrained || filtering;
    element.hidden = !shown.length;
    element.querySelector(".found").textContent = filtering ? `${shown.length} of ` : "";
    element.open = shown.length > 0 && (state.open[element.id] ?? (mayOpen && ++opened <= OPEN_RANKINGS * (filtering ? 4 : 1)));
    if (rows === untrained) putInOrder(element.querySelector("ul"), shown.sort((a, b) => b.exact - a.exact).map(({ row }) => row));
    else if (element.open) showRanking(section);
  }
  const [found, unknown] = [true, null].map((answer) => runs.filter(({ matches }) => matches === answer).length);
  byId("search").querySelector("output").textContent = filtering ? `${found} found${unknown ? `, not known for ${unknown} more` : ""}` : "";
  Object.assign(byId("unchoose"), { hidden: !chosen, textContent: `Clear ${chosen} ticked` });
  drawCharts();
}

function choose(id) {
  const at = state.chosen.indexOf(id), free = state.chosen.indexOf(null);
  if (at >= 0) state.chosen[at] = null;
  else state.chosen[free >= 0 ? free : state.chosen.length] = id;
}

// The address says which view is shown: one run, or all. So Back works, and each view keeps its place.
let view = null;
function showView() {
  if (view) notePlace();
  const target = byId(location.hash.slice(1));
  view = target?.matches(".run") ? target : byId("overview");
  for (const each of [byId("overview"), ...all(".run.shown"), view]) each.classList.toggle("shown", each === view);
  if (view.matches(".run")) {
    const { id } = view, { metric, level } = dataOf(id);
    const panel = { ...panelOf(view, metric), runs: [{ id, name: rowOf.get(id).name, colour: colourOf(0) }] };
    view.querySelector(".panel").replaceChildren(...(level.length ? [chartOf(panel, metric)] : []));
    showStats(panel);
  }
  const { anchor, top, y = 0, tables = [], focus } = state.places[view.id] ?? {};
  for (const [id, left, top] of tables) byId(id)?.scrollTo(left, top);
  scrollTo(0, y);
  redraw();
  if (y && byId(anchor)?.offsetParent) scrollBy(0, byId(anchor).getBoundingClientRect().top - top);
  byId(focus)?.focus({ preventScroll: true });
}

// The place is noted by an element, since a refresh may add something above it.
function notePlace() {
  const anchor = all(".ranking, .scroll, .chart", view).find((each) => each.getBoundingClientRect().top > 0);
  const tables = all(".ranking[open] .scroll", view).map(({ id, scrollLeft, scrollTop }) => [id, scrollLeft, scrollTop]);
  state.places[view.id] = { anchor: anchor?.id, top: anchor?.getBoundingClientRect().top, y: scrollY, tables, focus: document.activeElement?.closest("[id]")?.id };
}

const { written, renewed } = document.documentElement.dataset;
function showAge() {
  const seconds = Math.max(0, Date.now() / 1000 - written), stale = renewed > 0 && seconds > renewed;
  const [size, unit] = [[86400, "day"], [3600, "hour"], [60, "minute"]].find(([size]) => seconds >= size) ?? [];
  byId("age").textContent = ` (${size ? new Intl.RelativeTimeFormat("en").format(-Math.floor(seconds / size), unit) : "just now"})`;
  if (stale || byId("stopped")) {
    for (const each of all("#stale, .fresh")) each.hidden = each.id !== "stale";
    document.title = "Out of date: Training report";
  }
}

// A page from a file cannot fetch, but it can frame its own file, whose first script answers with its time.
// So it reloads only if there is a newer page, and never into an error while a sync tool has taken the file away.
let probe = null, busyUntil = 0;
function askForNewer() {
  probe?.remove();
  probe = document.body.appendChild(html("iframe", { name: "probe", hidden: true, src: `${location.href.split(/[?#]/)[0]}?${Date.now()}` }));
}
addEventListener("message", ({ source, data }) => {
  if (source === probe?.contentWindow && data !== written && Date.now() > busyUntil) location.reload();
});
for (const kind of ["pointerdown", "pointermove", "touchmove", "keydown", "wheel"]) {
  addEventListener(kind, (event) => {
    if (kind !== "pointermove" || event.buttons) busyUntil = Date.now() + HANDS_OFF;
  }, { passive: true });
}

addEventListener("pagehide", () => {
  notePlace();
  try {
    sessionStorage.setItem(location.pathname, JSON.stringify(state));
  } catch {}
});

addEventListener("click", (event) => {
  const within = (selector) => event.target.closest(selector);
  if (within("thead th, .unsort")) {
    const ranking = rankings.find(({ element }) => element === within(".ranking"));
    state.sort[ranking.id] = within("th") ? nextSort(ranking, within("th")) : undefined;
    if (within(".unsort")) ranking.element.querySelector(".scroll").focus({ preventScroll: true });
    arrangeTable(ranking, state.sort[ranking.id]);
  } else if (within("summary")) {
    event.preventDefault();
    state.open[within("details").id] = !within("details").open;
    showOverview();
  } else if (within("tbody input") || within("#unchoose")) {
    if (within("tbody")) choose(within("tr").dataset.run);
    else state.chosen = [];
    const top = event.target.getBoundingClientRect().top;
    showOverview();
    if (within("tbody")) scrollBy(0, event.target.getBoundingClientRect().top - top); // The legend above changes its height.
  } else if (within("#to-attention")) {
    scrollTo(0, 0);
  } else if (within("a[href^='#']") && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault(); // The browser would scroll before the place is noted.
    history.pushState(null, "", within("a").getAttribute("href"));
    showView();
  }
});

byId("filter").addEventListener("input", ({ target }) => {
  Object.assign(state, { filter: target.value, open: {} });
  showOverview();
});
for (const kind of ["pointermove", "pointerdown", "scroll"]) addEventListener(kind, showTip, { passive: true });
addEventListener("scroll", () => drawCharts(), { passive: true });
addEventListener("resize", () => redraw());
addEventListener("beforeprint", () => drawCharts(true));
addEventListener("popstate", showView);

// A line must not break inside 3e-4.
for (const each of all(".remarks li, .apart")) {
  each.replaceChildren(...each.textContent.split(/([\d.]+e-\d+)/).map((part, at) => (at % 2 ? html("span", { className: "whole" }, part) : part)));
}
history.scrollRestoration = "manual";
document.body.classList.add("scripted");
byId("filter").value = state.filter;
showAge();
showOverview();
showView();
setInterval(showAge, ASK_EVERY);
if (renewed > 0) setInterval(askForNewer, ASK_EVERY);
