// Draws the runs of a group, which differ only in their seed, as their mean with a band.

// Gives the runs of each group one colour and their `seeds`, if the reader asked for means. Only the drawn runs count.
function inGroups(runs) {
  if (!state.means) return runs;
  const groups = new Map();
  for (const run of runs) {
    const { group } = rowOf.get(run.id).row.dataset, key = group ?? run.id;
    groups.set(key, [...(groups.get(key) ?? []), run]);
  }
  let coloured = 0;
  return [...groups].flatMap(([key, members]) => {
    const colour = members.length > 1 || members[0].colour ? colourOf(coloured++) : undefined;
    const seeds = members.length > 1 && { label: key.split(" ")[1], size: all(`tr[data-group="${key}"]`).length };
    return members.map((run) => ({ ...run, colour, seeds }));
  });
}

function meansSwitch({ id, rows }) {
  if (!rows.some(({ row }) => row.dataset.group)) return "";
  const onchange = () => {
    state.means = !state.means;
    showOverview();
    byId(`${id}-means`).focus({ preventScroll: true });
  };
  return html("label", { className: "means" }, html("input", { type: "checkbox", id: `${id}-means`, checked: state.means, onchange }), "Draw seeds as a mean with a band");
}

// Puts one curve in the place of each group's curves.
function withMeans(curves) {
  return curves.flatMap((curve) => {
    if (!curve.seeds) return [curve];
    const members = curves.filter(({ seeds }) => seeds === curve.seeds);
    return members[0] === curve ? meanOf(members) : [];
  });
}

// The mean is drawn only where every run has data: it would jump where one ends. Elsewhere each run has a thin line.
function meanOf(members) {
  const lines = members.map(({ line }) => line), [{ name, seeds, level }] = members;
  const ranges = lines.flatMap(stretches).map((part) => [part[0][0], part.at(-1)[0]]);
  const isShared = (step) => ranges.filter(([first, last]) => step >= first && step <= last).length === lines.length;
  const densest = lines.map((line) => line.map(([step]) => step).filter(isShared)).reduce((a, b) => (b.length > a.length ? b : a));
  if (members.length < 2 || !densest.length) return members;
  const across = (pick) => densest.map((step) => [step, pick(lines.map((line) => valueAt(line, step)))]);
  const bare = { logged: [], level: [], raw: [], abandoned: [] }, count = `${members.length}${members.length < seeds.size ? ` of its ${seeds.size}` : ""}`;
  const mean = {
    ...members[0], ...bare, name: `Group ${seeds.label} (${name}, …): mean${level.length ? " level" : ""} of ${count} runs`,
    line: across((values) => values.reduce((a, b) => a + b) / values.length),
    band: [Math.min, Math.max].map((pick) => across((values) => pick(...values))),
  };
  const rests = members.flatMap((member) => {
    const parts = [];
    member.line.forEach((point, at, line) => {
      if (isShared(point[0])) return;
      if (!at || isShared(line[at - 1][0])) parts.push(at ? [line[at - 1]] : []);
      parts.at(-1).push(point);
    });
    return parts.map((line) => ({ ...member, ...bare, line, [member.level.length ? "level" : "logged"]: line, rest: true }));
  });
  return [mean, ...rests];
}
