// The weekly brief.
"use strict";

const PAST_SEASONS = 3,
  PAST_SEASON_HEADROOM = 2,
  RECENT_WEEKS = 6,
  WEEKS_PER_YEAR = 52.18;
let outlooks, chosen;

function showNotices(id, notices, nothing) {
  const item = ({ kind, text, target, location: code }) => {
    const signal = DATA.targets.find(({ name }) => name === target),
      place = LOCATIONS.find((one) => one.code === code);
    const subject = [place?.name, signal?.title ?? target].filter(Boolean).join(", "),
      view = { target: signal?.name, location: code };
    const click = (event) => {
      event.preventDefault();
      showForecastOf(view);
    };
    const link = signal || place ? element("a", { href: "#controls", click }, subject) : subject;
    return element("li", {}, element("span", { class: "tag" }, kind), link, subject ? ": " : "", text);
  };
  fill(id, notices.length ? notices.map(item) : element("li", { class: "note" }, nothing));
}

// Shares are typed as percentages. A comma counts only between thousands, so "1,5" is refused and not read as 15.
function typedThreshold() {
  const isShare = chosen.target.unit === "proportion",
    typed = byId("threshold").value.trim();
  const text = isShare ? typed.replace(/\s*%$/, "") : typed;
  const isNumber = /^(\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?$|^\.\d+$/.test(text) && !(isShare && text.includes(","));
  byId("threshold-help").hidden = isNumber || !typed;
  fill("threshold-help", `Type a number of zero or more, such as ${isShare ? "2.5" : "1500 or 1,500"}.`);
  return isNumber ? Number(`${text.replaceAll(",", "")}e${isShare ? -2 : 0}`) : null;
}

// Lines of what was reported in the same weeks of earlier years.
function pastSeasons(weeks) {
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

function showFan(threshold) {
  const first = addWeeks(chosen.origin, isNarrow() ? -10 : -18),
    past = weeksFrom(first, chosen.origin);
  const weeks = weeksFrom(first, addWeeks(chosen.weeks.at(-1), isNarrow() ? 1 : 5));
  const lastWeek = chosen.earlier.find(({ age }) => age === 1),
    medians = (bands) => bands.map((week) => week[MEDIAN]);
  const unused = past.map((week) => (chosen.believed(week) == null ? chosen.reported(week) : null));
  const seasons = pastSeasons(weeks);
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
    line("Corrected", past, past.map(chosen.corrected), RED, { symbol: "diamond-open", width: 0, size: 9 }),
    line("Masked", past, unused, RED, { symbol: "x", width: 0, size: 9 }),
  ].filter((trace) => trace?.y.some((value) => value != null));
  const shapes = threshold == null ? [] : [rule("y", threshold)];
  // A much larger past season runs off the top, so that it does not flatten this one.
  const highest = (some) => Math.max(threshold, ...some.flatMap((trace) => trace.y));
  const limit = PAST_SEASON_HEADROOM * highest(traces.filter((trace) => !seasons.includes(trace)));
  const yaxis = { ...valueAxis(chosen.target), range: limit && highest(traces) > limit ? [0, limit] : undefined };
  return plot("fan", traces, { xaxis: WEEK_AXIS, yaxis, shapes, empty: "Nothing was reported here by this round." });
}

function showNumbers(threshold) {
  const columns = [
    ["Week ending", (i) => shortDay(chosen.weeks[i])],
    ["Median", (i) => chosen.format(chosen.bands[i][MEDIAN])],
    threshold != null && [
      `Above ${chosen.format(threshold)}`,
      (i) => chance(chanceAbove(chosen.quantiles[i], threshold)),
    ],
    ["50% range", (i) => chosen.span(chosen.bands[i], LOW_50, HIGH_50, "–")],
    ["95% range", (i) => chosen.span(chosen.bands[i], LOW_95, HIGH_95, "–")],
    ["Hub ensemble", (i) => chosen.format(chosen.ensemble[i][MEDIAN])],
  ].filter(Boolean);
  showTable("numbers", columns, chosen.isGiven ? range(chosen.weeks.length) : [], { empty: "No forecast." });
}

// Against what had been reported by this round, so an old round's brief reads as it would have then.
function showRecord() {
  const checked = chosen.earlier
    .flatMap(({ weeks, bands, ensemble }) =>
      weeks.map((week, i) => ({
        week,
        isNearest: i === 0,
        bands: bands[i],
        rival: ensemble[i][MEDIAN],
        value: chosen.believed(week),
      })),
    )
    .filter(({ week, value }) => value != null && week <= chosen.origin);
  const isWithin = ({ value, bands }, low, high) => bands[low] <= value && value <= bands[high];
  const inside = (low, high) => checked.filter((task) => isWithin(task, low, high)).length;
  const shared = checked.filter(({ rival }) => rival != null),
    compared = shared.length ? shared : checked;
  const miss = (median) =>
    chosen.format(sum(compared.map((task) => Math.abs(median(task) - task.value))) / compared.length);
  fill(
    "record",
    !checked.length
      ? ""
      : `Of ${plural(checked.length, "forecast")} from the last ${DATA.recent_rounds} weeks that can be checked by now, ` +
          `the 50% range held ${inside(LOW_50, HIGH_50)} and the 95% range ${inside(LOW_95, HIGH_95)}. ` +
          `Our median missed by ${miss((task) => task.bands[MEDIAN])} ${chosen.target.unit_name} on average` +
          (shared.length ? `, and the hub ensemble's by ${miss((task) => task.rival)}.` : "."),
  );
  showTable(
    "recent",
    [
      ["Week ending", ({ week }) => shortDay(week)],
      ["Reported", ({ value }) => chosen.format(value)],
      ["Our last median", ({ bands }) => chosen.format(bands[MEDIAN])],
      ["Its 95% range", ({ bands }) => chosen.span(bands, LOW_95, HIGH_95, "–")],
      [
        "Outcome",
        (task) => (isWithin(task, LOW_95, HIGH_95) ? "inside" : task.value > task.bands[MEDIAN] ? "above" : "below"),
      ],
    ],
    checked
      .filter(({ isNearest }) => isNearest)
      .slice(-RECENT_WEEKS)
      .reverse(),
    { empty: "No earlier forecast can be checked yet." },
  );
}

function showThreshold() {
  const threshold = typedThreshold();
  showNumbers(threshold);
  return showFan(threshold);
}

byId("threshold").addEventListener("input", () => chosen && showThreshold());
byId("download").addEventListener("click", () => chosen && downloadCsv(outlooks, chosen, typedThreshold()));

start(async () => {
  const target = chooseSignal("target", DATA.targets);
  const place = chooseLocation();
  const newestFirst = DATA.rounds.map(({ reference_date }) => [reference_date, longDay(reference_date)]).reverse();
  const step = DATA.rounds.length - 1 - choose("round", newestFirst, DATA.opens_on),
    round = DATA.rounds[step];
  fill("heading", `Weekly brief for the round of ${longDay(round.reference_date)}`);
  fill("method", methodNote(round.method));
  showNotices("notices", round.notices, "Nothing is stale, masked or overridden.");
  showNotices("changes", round.changes, "There is no change from a forecast of last week.");

  const [forecasts, vintages] = await Promise.all([load(target.forecasts), load(target.vintages)]);
  if (chosen && chosen.target.unit !== target.unit) byId("threshold").value = "";
  outlooks = LOCATIONS.map((_, i) => new Outlook(target, forecasts, vintages, i, step));
  chosen = outlooks[place];
  fill("subject", `${target.title}, ${chosen.place.name}`);
  fill("outlook", chosen.sentences());
  fill("threshold-unit", `${target.unit === "proportion" ? "% " : ""}${target.unit_name}`);
  showRecord();
  showTiles(outlooks, chosen);
  showMultiples(outlooks, chosen);
  await showThreshold();
});
