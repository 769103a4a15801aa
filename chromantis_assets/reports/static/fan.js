// The brief's chart of one forecast.
"use strict";

const PAST_SEASONS = 3,
  HEADROOM = 2,
  WEEKS_PER_YEAR = 52.18;

// Lines of what was reported in the same weeks of earlier years.
function pastSeasons(chosen, weeks) {
  const seasonYear = Number(chosen.round.season.slice(0, 4));
  return range(PAST_SEASONS).map((i) => {
    const back = Math.round(WEEKS_PER_YEAR * (i + 1)),
      year = seasonYear - i - 1;
    const values = weeks.map((week) => addWeeks(week, -back)).map((week) => chosen.believed(week));
    return line(`${year}-${String(year + 1).slice(2)}`, weeks, values, "#98a3af", {
      width: 1.2,
      dash: ["solid", "dash", "dot"][i],
      legendrank: 2000,
    });
  });
}

function nowcastTraces(chosen) {
  const weeks = chosen.nowcast.weeks.filter((week) => chosen.corrected(week) != null);
  const bands = weeks.map((week) => range(HIGH_95 + 1).map((band) => chosen.corrected(week, band)));
  if (!weeks.length) return [];
  const [wide, , median] = fanTraces([{ weeks, bands }], GREEN, "Nowcast");
  return [
    line(median.name, median.x, median.y, GREEN, { symbol: "diamond-open", width: 1.2, size: 8 }),
    { ...wide, name: "Its 95% range", fillcolor: `${GREEN}44` },
  ];
}

function showFan(chosen, threshold) {
  const first = addWeeks(chosen.origin, isNarrow() ? -10 : -18),
    past = weeksFrom(first, chosen.origin);
  const weeks = weeksFrom(first, addWeeks(chosen.weeks.at(-1), isNarrow() ? 1 : 5));
  const lastWeek = chosen.earlier.find(({ age }) => age === 1),
    medians = (bands) => bands.map((week) => week[MEDIAN]);
  const unused = past.map((week) => (chosen.believed(week) == null ? chosen.reported(week) : null));
  const seasons = pastSeasons(chosen, weeks);
  const traces = [
    ...seasons,
    ...fanTraces([chosen], BLUE, "Our median").map((trace, i) => ({ ...trace, legendrank: 1003 - i })),
    lastWeek &&
      line("Last week's median", lastWeek.weeks, medians(lastWeek.bands), PINK, { dash: "dot", legendrank: 1010 }),
    line("Hub ensemble", chosen.weeks, medians(chosen.ensemble), ORANGE, {
      symbol: "square",
      size: 5,
      legendrank: 1011,
    }),
    line(
      "Reported",
      past,
      past.map((week) => chosen.believed(week)),
      INK,
      { symbol: "circle", width: 1.5, size: 5 },
    ),
    ...nowcastTraces(chosen),
    line("Masked", past, unused, RED, { symbol: "x", width: 0, size: 9, cliponaxis: false }),
  ].filter((trace) => trace?.y.some((value) => value != null));
  // A much larger past season or threshold runs off the top, so that it does not flatten this one.
  const highest = (some) => Math.max(...some.flatMap((trace) => trace.y));
  const limit = HEADROOM * highest(traces.filter((trace) => !seasons.includes(trace)));
  const shapes = threshold == null || threshold > limit ? [] : [rule("y", threshold)];
  const yaxis = { ...valueAxis(chosen.target), range: limit && highest(traces) > limit ? [0, limit] : undefined };
  return plot("fan", traces, { xaxis: WEEK_AXIS, yaxis, shapes, empty: "Nothing was reported here by this round." });
}
