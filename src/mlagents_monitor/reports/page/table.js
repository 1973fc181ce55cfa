// A ranking's table: the order of its rows, and the keys that move in it.
const GROUPS = ["Exact name", "Exact name, not ranked", "Ranked", "Not ranked"];
const collator = new Intl.Collator("en", { numeric: true });

// Puts `wanted` in the place of the last children, `now`. It moves few, since a move costs the focus and a new layout.
function putInOrder(parent, wanted, now = [...parent.children]) {
  const kept = new Set(wanted);
  let next = now.find((element) => kept.has(element)) ?? null;
  for (const element of now) if (!kept.has(element)) element.remove();
  for (const element of wanted) {
    if (element === next || element === next?.nextElementSibling) next = element.nextElementSibling;
    else parent.insertBefore(element, next);
  }
}

function sortKey(cell) {
  return "v" in cell.dataset ? Number(cell.dataset.v) : (cell.querySelector("a") ?? cell).textContent.trim().replace(/^[-?]$/, "");
}

// What a click on a heading leads to: one direction, then the other, and then the ranking's own order again.
function nextSort({ rows }, heading) {
  const hasNumbers = rows.some(({ row }) => "v" in row.cells[heading.cellIndex].dataset);
  const directions = hasNumbers ? ["descending", "ascending"] : ["ascending", "descending"];
  const direction = directions[directions.indexOf(heading.getAttribute("aria-sort")) + 1];
  return direction && [heading.textContent, direction];
}

// Puts the shown rows into their groups, and sorts within each. A cell with no value goes last, either way.
function arrangeTable(ranking, [column, direction] = []) {
  const { element, shown } = ranking, headings = all("thead th", element), heading = headings.find(({ textContent }) => textContent === column);
  for (const other of headings) other.removeAttribute("aria-sort");
  heading?.setAttribute("aria-sort", direction);
  element.querySelector(".unsort").hidden = !heading;
  const order = (a, b) => (typeof a === "number" && typeof b === "number" ? a - b : collator.compare(a, b));
  const sorted = shown.map(({ row, exact }) => {
    return { row, group: (exact ? 0 : 2) + ("unranked" in row.dataset), key: heading ? sortKey(row.cells[heading.cellIndex]) : "" };
  }).sort((a, b) => a.group - b.group || (a.key === "") - (b.key === "") || order(a.key, b.key) * (direction === "descending" ? -1 : 1));

  ranking.groups ??= GROUPS.map((name) => html("tr", { className: "group" }, html("td", { colSpan: headings.length }, html("span", {}, name))));
  const isPlain = (group) => group === 2 || (group === 0 && sorted.at(-1).group === 0);
  putInOrder(element.querySelector("tbody"), sorted.flatMap(({ row, group }, at) => {
    return (at ? group === sorted[at - 1].group : isPlain(group)) ? [row] : [ranking.groups[group], row];
  }));
}

// Tab stops once at a table. The heading of the first column stands above both the tick and the name.
function stopsOf(row) {
  const stops = all("button, input, a, td", row).filter((each) => each.offsetParent);
  return row.dataset.run ? stops : [stops[0], ...stops];
}

function moveInTable(event) {
  const { target, key, currentTarget: table } = event;
  if (event.altKey || event.metaKey || event.shiftKey) return;
  const rows = all("thead tr, tr[data-run]", table), from = target.closest("tr[data-run], thead tr"), stops = from ? stopsOf(from) : [];
  const y = rows.indexOf(from), x = stops.lastIndexOf(target), far = (by) => (event.ctrlKey ? [by, x] : [y, by]);
  const place = {
    ArrowUp: [y - 1, x], ArrowDown: [y + 1, x], ArrowLeft: [y, stops.indexOf(target) - 1], ArrowRight: [y, x + 1],
    PageUp: [y - 10, x], PageDown: [y + 10, x], Home: far(0), End: far(Infinity),
  }[key];
  if (!place) return;
  event.preventDefault();
  const pick = (list, at) => list[clamp(at, 0, list.length - 1)];
  const [row, column] = from ? place : [key === "ArrowUp" ? 0 : 1, 1], next = pick(stopsOf(pick(rows, row)), column);
  table.style.scrollPadding = `${rows[0].offsetHeight}px 0 0 ${rows[0].cells[0].offsetWidth}px`; // These stay in place.
  next.tabIndex = -1;
  next.focus({ preventScroll: true });
  next.closest("th, td").scrollIntoView({ block: "nearest", inline: "nearest" });
}

for (const table of all(".scroll")) {
  for (const control of all("button, input, a", table)) control.tabIndex = -1;
  table.addEventListener("keydown", moveInTable);
}
