// A study's ranking and choices.
"use strict";

const WORST_COLUMNS = [
  ["Recipe", (row) => row.recipe],
  ["Worst month's score", (row) => score(row.worst_month)],
  ["Its target and month", (row) => row.worst_month_of],
  ["Lowest month in 95% range", (row) => percent(row.worst_coverage_95)],
  ["The nation in 95% range", (row) => percent(row.national_coverage_95)],
];

function rankingColumns(seasons) {
  const spread = (suffix) => (row) => {
    const [mean, sd] = [row[`mean${suffix}`], row[`sd${suffix}`]].map(score);
    return sd ? `${mean} ± ${sd}` : mean;
  };
  return [
    ["Recipe", (row) => row.recipe],
    ["Composite", spread("")],
    ...(seasons.length > 1 ? seasons : []).map((season) => [season, spread(` ${season}`)]),
    ["Against control", (row) => signed(row.difference, score)],
    ["95% interval", (row) => (row.low == null ? null : `${signed(row.low, score)} to ${signed(row.high, score)}`)],
    ["Seeds better", (row) => fixed(row.seeds_better)],
    ["Seeds", (row) => fixed(row.seeds)],
    ["Pooled", (row) => score(row.pooled)],
    ["In 50% range", (row) => percent(row.coverage_50)],
    ["In 95% range", (row) => percent(row.coverage_95)],
    ["Missing tasks", (row) => fixed(row.missing)],
    ["Wins all", (row) => (row.unicorn == null ? null : row.unicorn ? "yes" : "no")],
  ];
}

function showDifferences(ranking) {
  const rows = ranking.filter((row) => row.difference != null),
    names = rows.map((row) => plain(row.recipe));
  const intervals = line(
    "95% interval",
    rows.flatMap((row) => [row.low, row.high, null]),
    names.flatMap((name) => [name, name, null]),
    BLUE,
    { symbol: "line-ns-open", size: 8, hoverinfo: "skip" },
  );
  const points = line(
    "Difference",
    rows.map((row) => row.difference),
    names,
    BLUE,
    { symbol: "circle", width: 0, size: 9 },
  );
  return plot("differences", [intervals, points], {
    legend: false,
    hovermode: "closest",
    height: 26 * rows.length + 90,
    shapes: [rule("x", 0)],
    xaxis: { title: "Recipe minus control", hoverformat: "+.3f", rangemode: "tozero" },
    yaxis: { type: "category", range: [rows.length - 0.5, -0.5], dtick: 1, ticksuffix: " " },
    empty: "No recipe has finished seeds in common with the control.",
  });
}

start(async () => {
  const study = chooseFrom("study", DATA.studies, ({ name }) => [name, name]);
  const { ranking, seasons, choices: made, diagnostics, steadiness, method } = study;
  fill("method", methodNote({ ...method, details: null }));
  fill("design", capitalized(method.details));
  showTable("ranking", rankingColumns(seasons), ranking);
  const recipes = ranking.map(({ recipe }) => recipe);
  showSteadiness(steadiness, "recipe", recipes);
  showTable(
    "worst",
    WORST_COLUMNS,
    ranking.filter((row) => row.worst_month != null),
    { empty: "No month has enough rounds." },
  );
  const headings = Object.keys(made[0] ?? {}).map((name) => [
    capitalized(name),
    (row) => row[name]?.replaceAll("; ", "\n"),
  ]);
  showTable("choices", headings, made, { empty: "No recipe of this study is fitted." });
  showTable(
    "diagnostics",
    [
      ["Recipe", (row) => row.recipe],
      ["View", (row) => row.view],
      ["Pooled", (row) => score(row.pooled)],
    ],
    diagnostics,
  );
  byId("diagnostics-card").hidden = !diagnostics.length;
  await showDifferences(ranking);
});
