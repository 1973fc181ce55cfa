// The filter's language: words, and settings as `name=value` or `name: value`. A run must match all of them.

// A run's settings go by their short names, without these sections of the YAML.
const SECTION = /^(hyperparameters|network_settings|reward_signals)\./;

// One form for all the ways to write a value: 3e-4 and 0.0003, 10M and 1.0e7, True and true.
function plainValue(text) {
  const bare = text.replace(/^["']|["']$/g, ""), [, digits, unit] = bare.replace(/[_,]/g, "").match(/^([-+.\de]+)([kmb]?)$/) ?? [];
  const number = Number(digits) * { "": 1, k: 1e3, m: 1e6, b: 1e9 }[unit];
  return Number.isNaN(number) ? bare.replace(/^(none|~)$/, "null") : String(Number(number.toPrecision(12)));
}

function searchable(name, about, settings = "") {
  const pairs = settings.toLowerCase().split("\n").filter(Boolean).map((line) => line.split(/: (.*)/));
  const text = `${name} ${about}`.toLowerCase().replaceAll("\\", "/");
  return { text, settings: new Map(pairs.map(([key, value = ""]) => [key, plainValue(value)])) };
}

function hasSetting({ settings }, name, value) {
  const names = settings.has(name) ? [name] : [...settings.keys()].filter((other) => `.${other}.`.includes(`.${name}.`));
  if (value === "null") return settings.size > 0 && !names.length;
  return names.some((each) => value === "" || settings.get(each) === value);
}

// Gives a test for what `searchable` returns.
function filterBy(query) {
  const whole = query.toLowerCase().trim().replaceAll("\\", "/");
  // `status` puts … into a name that is too long, and _ into a state in its JSON.
  const tests = whole.replace(/\s*=\s*|:\s+/g, "=").split(/[\s…]+/).filter(Boolean).map((word) => {
    const [, name, value] = word.match(/^([^=:]+)[=:](.*)/) ?? [];
    if (!name) return ({ text }) => text.includes(word) || text.includes(word.replaceAll("_", " "));
    const setting = [name.replace(SECTION, ""), plainValue(value)];
    const inName = (text) => text.split(word).slice(1).some((rest) => !/^\.?\d/.test(rest)); // As in `lr=0.01`.
    return (run) => hasSetting(run, ...setting) || inName(run.text);
  });
  return (run) => tests.every((test) => test(run)) || run.text.startsWith(`${whole} `);
}
