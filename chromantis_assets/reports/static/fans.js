// A season of our forecasts beside the ensemble's.
"use strict";

async function showFans({ season, target }) {
  const place = chooseLocation(),
    index = DATA.targets.indexOf(target),
    every = DATA.horizons.length;
  const own = chooseFrom("model", season.fans, ({ model }) => [model, model]);
  const included = chooseFrom("round", season.rounds, (day) => [day, longDay(day)]);
  const [outcome, ours] = await Promise.all([load(season.outcomes[index]), own && load(own.files[index])]);
  const fans = (source) =>
    (source?.rounds ?? [])
      .map((day, i) => ({
        day,
        weeks: DATA.horizons.map((horizon) => addWeeks(day, horizon)),
        bands: source.bands[place][i],
      }))
      .filter(({ day }) => weeksBetween(included, day) % every === 0);
  const [first, last] = [addWeeks(season.rounds[0], -4), addWeeks(season.rounds.at(-1), every)];
  const shown = range(outcome.weeks.length).filter((i) => first <= outcome.weeks[i] && outcome.weeks[i] <= last);
  const final = line(
    "Final",
    shown.map((i) => outcome.weeks[i]),
    shown.map((i) => outcome.final[place][i]),
    INK,
    { symbol: "circle", size: 4, width: 1.2 },
  );
  const panels = [
    ["our-fans", fanTraces(fans(ours), BLUE, "Median")],
    ["hub-fans", fanTraces(fans(outcome), ORANGE, "Median")],
  ];
  const top = Math.max(target.resolution, ...final.y, ...panels.flatMap(([, traces]) => traces[0].y));
  byId("hub-panel").hidden = !season.models.some(({ role }) => role === "ensemble");
  fill("our-title", own?.model ?? "Our model");
  await Promise.all(
    panels.map(([id, traces]) =>
      plot(id, traces[0].y.length ? [...traces, final] : [], {
        xaxis: { ...WEEK_AXIS, range: [first, last] },
        yaxis: { ...valueAxis(target), range: [0, 1.05 * top] },
        empty: "There is no forecast of this target and location in these rounds.",
      }),
    ),
  );
}
