// The backtest report.
"use strict";

const SYMBOLS = ["circle", "diamond", "triangle-up", "triangle-down", "cross"];
const MOST_NAMES = 56; // that fit side by side on paper
// A score's field is named by its scale's prefix, as in `log_wis`.
const SCALES = [
  { name: "natural", label: "Natural", prefix: "" },
  { name: "log", label: "Log", prefix: "log_" },
];

// A leaderboard row's relative WIS. The natural one needs the nation's: without it, the states' mean stands in.
function relative(row, prefix) {
  if (!row) return null;
  return prefix ? row.log_relative : (row.relative ?? row.states_relative);
}

// That score as text, with a star where the states' mean stands in.
function starred(row, prefix) {
  const text = score(relative(row, prefix));
  return text && row[`${prefix}relative`] == null ? `*${text}` : text;
}

// The chosen season, target and scale.
class View {
  constructor() {
    this.season = chooseFrom("season", DATA.seasons, ({ name }) => [name, name]);
    const scored = DATA.targets.filter(({ name }) => this.season.board.some((row) => row.target === name));
    this.targets = scored.length ? scored : DATA.targets;
    this.target = chooseSignal("target", this.targets);
    this.prefix = chooseFrom("scale", SCALES, ({ name, label }) => [name, label]).prefix;
    this.models = this.season.models.filter(({ name }) => this.row(this.season.board, name));
  }

  // The model's row for the chosen target. Only the breakdowns' rows have a `cut`.
  row(rows, model, cut) {
    return rows.find((row) => row.model === model && row.target === this.target.name && row.cut === cut);
  }

  isOurs(model) {
    return this.season.models.some(({ name, role }) => name === model && role === "ours");
  }

  // Ours are thick and the hubs' thin. The reference's scores are 1 by definition, so a dotted rule stands for it.
  trace(model, x, y, more = {}) {
    const [color, look] = this.look(model);
    return line(model.name, x, y, color, { ...look, ...more });
  }

  look(model) {
    if (model.role === "ensemble") return [ORANGE, { width: 1.5, symbol: "square" }];
    if (model.role === "baseline") return [GREY, { width: 1.2, dash: "dash", symbol: "x-open" }];
    const place = this.models.filter(({ role }) => role === model.role).indexOf(model);
    if (model.role === "ours") {
      return [[BLUE, RED, SKY, INK][place % 4], { width: 2.5, size: 8, symbol: SYMBOLS[place % SYMBOLS.length] }];
    }
    return [[GREEN, PINK][place % 2], { width: 1.2, symbol: `${SYMBOLS[(place + 1) % SYMBOLS.length]}-open` }];
  }

  // Every model but the reference.
  get rivals() {
    const reference = this.models.some(({ role }) => role === "ensemble") ? "ensemble" : "baseline";
    return this.models.filter(({ role }) => role !== reference);
  }

  // A function from a horizon, round or location to the model's score there.
  breakdown(model, cut) {
    const row = this.row(this.season.breakdowns, model.name, cut);
    return (key) => row?.[`${this.prefix}wis`][row.keys.indexOf(String(key))] ?? null;
  }

  get scoreAxis() {
    return { title: `Relative ${this.prefix ? "log " : ""}WIS`, hoverformat: ".3f" };
  }
}

function showMethods({ season }) {
  const ours = season.models.filter(({ role }) => role === "ours");
  const none = `Only the hubs' models: to add ours, run chromantis backtest --season ${season.name}.`;
  fill(
    "method",
    ours.length ? ours.map((model) => methodNote(model, model.name)) : element("p", {}, none),
    warningList(season.notes),
  );
  fillAll(".reference", season.reference);
}

// What a reader must know before trusting a rank.
function showCaveats({ season, models }) {
  const fromHub = models.filter(({ name }) => season.hub_models.includes(name));
  fill("hub-count", fromHub.length);
  byId("selection").hidden = !fromHub.length;
  byId("chosen").hidden = !models.some(({ role }) => role === "ours");
  byId("guided").hidden = !season.guided_the_default;
}

function showTables(view) {
  const { season, prefix } = view,
    ranked = (value) => (a, b) => (value(a) ?? Infinity) - (value(b) ?? Infinity);
  const marked = ({ model }) => view.isOurs(model),
    empty = "No outcome of this season is published yet.";
  const name = ({ model }) => model + (season.models.find((one) => one.name === model).hindsight ? " (hindsight)" : "");
  fill("board-title", `Leaderboard: ${view.target.title}, ${season.name}`);
  showTable(
    "board",
    [
      ["Model", name],
      ["Natural", (row) => starred(row, "")],
      ["Log", (row) => score(row.log_relative)],
      ["Pairwise, natural", (row) => score(row.pairwise)],
      ["Pairwise, log", (row) => score(row.log_pairwise)],
      ["In 50% range", (row) => percent(row.coverage_50)],
      ["In 95% range", (row) => percent(row.coverage_95)],
      ["Tasks scored", (row) => fixed(row.tasks - row.missing)],
      ["Missing", (row) => fixed(row.missing)],
    ],
    view.models.map((model) => view.row(season.board, model.name)).sort(ranked((row) => relative(row, prefix))),
    { marked, empty },
  );

  const composite = ({ model }) => season.composites.find((row) => row.model === model)?.composite;
  const of = (model, target) => season.board.find((row) => row.model === model && row.target === target.name);
  const rows = season.models
    .map((model) => ({ model: model.name }))
    .filter(({ model }) => view.targets.some((target) => of(model, target) != null));
  showTable(
    "by-target",
    [
      ["Model", name],
      ["Composite", (row) => score(composite(row))],
      ...view.targets.map((target) => [target.title, ({ model }) => starred(of(model, target), prefix)]),
    ],
    rows.sort(ranked(composite)),
    { marked, empty },
  );
}

function showSteadinessAndPaths(view) {
  const { season, target } = view;
  const ofTarget = (rows) => rows.filter((row) => row.target === target.name),
    names = view.models.map(({ name }) => name);
  showSteadiness(ofTarget(season.steadiness), "model", names, (name) => view.isOurs(name));
  const paths = ofTarget(season.paths);
  byId("paths-card").hidden = !paths.length;
  showTable(
    "paths",
    [
      ["Model", (row) => row.model],
      ["Energy", (row) => score(row.energy)],
      ["Variogram", (row) => score(row.variogram)],
      ["Energy, across places", (row) => score(row.joint_energy)],
      ["Variogram, across places", (row) => score(row.joint_variogram)],
      ["Changes in 50% range", (row) => percent(row.change_coverage_50)],
      ["Changes in 95% range", (row) => percent(row.change_coverage_95)],
      ["Sum over total", (row) => row.sum_ratio_01 && `${fixed(row.sum_ratio_01, 2)}–${fixed(row.sum_ratio_99, 2)}`],
    ],
    paths,
  );
}

function showBreakdowns(view) {
  const layout = (xaxis) => ({ xaxis, yaxis: view.scoreAxis, shapes: [rule("y", 1)] }),
    seasons = DATA.seasons.toReversed();
  const along = (cut, keys) =>
    view.rivals.map((model) => view.trace(model, keys, keys.map(view.breakdown(model, cut))));
  const bySeason = view.rivals.map((model) =>
    view.trace(
      model,
      seasons.map(({ name }) => name),
      seasons.map((season) => relative(view.row(season.board, model.name), view.prefix)),
    ),
  );
  return [
    plot("by-season", bySeason, layout({ type: "category", title: "Season" })),
    plot("by-horizon", along("horizon", DATA.horizons), layout({ type: "category", title: "Horizon, weeks" })),
    plot("by-round", along("round", weeksOfRounds(view.season)), layout(WEEK_AXIS)),
    showLocations(view),
  ];
}

// Every week from the first round to the last, so that a week without a round is a gap.
function weeksOfRounds({ rounds }) {
  return range(weeksBetween(rounds[0], rounds.at(-1)) + 1).map((i) => addWeeks(rounds[0], i));
}

function showLocations(view) {
  const scores = view.rivals.map((model) => view.breakdown(model, "location"));
  const places = LOCATIONS.filter(({ code }) => scores.some((of) => of(code) != null)).sort(
    (a, b) => (scores[0](a.code) ?? Infinity) - (scores[0](b.code) ?? Infinity),
  );
  const names = places.map(({ name }) => plain(name)),
    nameAxis = { type: "category", dtick: 1, tickfont: { size: 11 } };
  const traces = view.rivals.map((model, i) => {
    const values = places.map(({ code }) => scores[i](code));
    return isNarrow() ? view.trace(model, values, names, { width: 0 }) : view.trace(model, names, values, { width: 0 });
  });
  return plot(
    "by-location",
    traces,
    isNarrow()
      ? {
          xaxis: view.scoreAxis,
          yaxis: { ...nameAxis, range: [places.length, -1] },
          shapes: [rule("x", 1)],
          height: 17 * places.length + 90,
          hovermode: "y unified",
        }
      : {
          xaxis: {
            ...nameAxis,
            dtick: Math.ceil(places.length / MOST_NAMES),
            tickangle: -90,
            range: [-1, places.length],
          },
          yaxis: view.scoreAxis,
          shapes: [rule("y", 1)],
          height: 420,
        },
  );
}

function showComponents(view) {
  const rows = view.models
    .map(({ name }) => view.row(view.season.breakdowns, name, "all"))
    .filter(Boolean)
    .sort((a, b) => a[`${view.prefix}wis`][0] - b[`${view.prefix}wis`][0]);
  const parts = [
    ["dispersion", "Spread", LIGHT],
    ["overprediction", "Too high", RED],
    ["underprediction", "Too low", BLUE],
  ];
  const traces = parts.map(([part, name, color]) => ({
    type: "bar",
    orientation: "h",
    name,
    marker: { color },
    y: rows.map(({ model }) => plain(model)),
    x: rows.map((row) => row[view.prefix + part][0]),
  }));
  return plot("components", traces, {
    barmode: "stack",
    hovermode: "y unified",
    height: 34 * rows.length + 100,
    shapes: [rule("x", 1)],
    xaxis: view.scoreAxis,
    yaxis: { type: "category", autorange: "reversed", ticksuffix: " " },
  });
}

function showCalibration(view, id, nominal, observed, titles) {
  const traces = view.models.flatMap((model) => {
    const row = view.row(view.season.calibration, model.name);
    return row ? [view.trace(model, row[nominal], row[observed], { size: 5 })] : [];
  });
  const [xaxis, yaxis] = titles.map((title) => ({
    title,
    range: [0, 1.02],
    dtick: 0.25,
    tickformat: ".0%",
    hoverformat: ".1~%",
  }));
  const diagonal = { type: "line", x0: 0, y0: 0, x1: 1, y1: 1, line: rule("x", 0).line };
  return plot(id, traces, { xaxis, yaxis, shapes: [diagonal], height: 400 });
}

function showScores(view) {
  showMethods(view);
  showCaveats(view);
  showTables(view);
  showSteadinessAndPaths(view);
  return [
    ...showBreakdowns(view),
    showComponents(view),
    showCalibration(view, "coverage", "widths", "inside", ["Range", "Final values inside it"]),
    showCalibration(view, "quantile-coverage", "levels", "at_or_below", ["Quantile", "Final values at or below it"]),
  ];
}

start(async () => {
  const view = new View();
  await whenChanged(showScores, view.season.name, view.target.name, view.prefix)(view);
  await showFans(view);
});
