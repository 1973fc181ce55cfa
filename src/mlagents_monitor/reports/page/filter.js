// The filter's language: words, and settings as `name=value` or `name: value`. A run must match all of them.

// A run's settings go by their short names, without these sections of the YAML.
const SECTION = /^(hyperparameters|network_settings|reward_signals)\./;

// One form for all the ways to write a value: 3e-4 and 0.0003, 10M and 1.0e7, True and true.
function plainValue(text) {
  const bare = text.replace(/^["']|["']$/g, ""), [, digits, unit] = bare.replace(/[_,]/g, "").match(/^([-+.\de]+)([kmb]?)$/) ?? [];
  const number = Number(digits) * { "": 1, k: 1e3, m: 1e6, b: 1e9 }[unit];
  return Number.isNaN(number) ? bare.replace(/^(none|~)$/, "null") : String(Number(number.toPrecision(12)));
}

// The settings of a whole run come from another file than those of a behavior, and either file may be missing.
const WHOLE_RUN = byId("search").dataset.wholeRun.split(" ");
const plainText = (text) => text.toLowerCase().replaceAll("\\", "/");
const isPartOf = (setting, name) => `.${setting}.`.includes(`.${name}.`);

// The first of `names` begins the text. `unknown` has "run" or "behavior" if nothing gives those settings.
function searchable(names, about, settings = "", unknown = "") {
  const pairs = settings.toLowerCase().split("\n").filter(Boolean).map((line) => line.split(/: (.*)/));
  const values = new Map(pairs.map(([key, value = ""]) => [key, plainValue(value)]));
  return { names: names.map(plainText), text: plainText(`${names[0]} ${about}`), settings: values, unknown };
}

// Whose setting a name is. The runs show it for a short name, such as that of an environment parameter.
function scopeOf(name, runs) {
  const isOfRun = (setting) => WHOLE_RUN.includes(setting.split(".")[0]);
  return isOfRun(name) || runs.some(({ settings }) => [...settings.keys()].some((key) => isOfRun(key) && isPartOf(key, name))) ? "run" : "behavior";
}

// Null if the run's files do not say.
function hasSetting({ settings, unknown }, name, value, scope) {
  const names = settings.has(name) ? [name] : [...settings.keys()].filter((other) => isPartOf(other, name));
  if (!names.length) return unknown.includes(scope) ? null : value === "null";
  return names.some((each) => value === "" || settings.get(each) === value);
}

// Notes on each of `runs` whether it `matches`, which may be null as above, and whether the query has its `exact` name.
function applyFilter(query, runs) {
  // `status` puts … into a name that is too long, and _ into a state in its JSON.
  const whole = plainText(query.trim()), words = whole.replace(/\s*=\s*|:\s+/g, "=").split(/[\s…]+/).filter(Boolean);
  const tests = words.map((word) => {
    const [, name, value] = word.match(/^([^=:]+)[=:](.*)/) ?? [];
    if (!name) return ({ text }) => text.includes(word) || text.includes(word.replaceAll("_", " "));
    const short = name.replace(SECTION, ""), setting = [short, plainValue(value), scopeOf(short, runs)];
    const inName = (text) => text.split(word).slice(1).some((rest) => !/^\.?\d/.test(rest)); // As in `lr=0.01`.
    return (run) => inName(run.text) || hasSetting(run, ...setting);
  });
  for (const run of runs) {
    const answers = tests.map((test) => test(run)), isNamed = (word) => run.names.some((name) => `/${name}`.endsWith(`/${word}`));
    run.matches = run.text.startsWith(`${whole} `) || (!answers.includes(false) && (answers.includes(null) ? null : true));
    run.exact = run.matches === true && [whole, ...words].some(isNamed);
  }
}
