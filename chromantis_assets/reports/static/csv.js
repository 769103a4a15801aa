// The chosen target and round as a CSV file.
"use strict";

// A spreadsheet runs text that starts like a formula, unless an apostrophe comes first.
function csvField(value) {
  if (typeof value !== "string") return value ?? "";
  return `"${(/^\s*[=+\-@]|^[\t\r]/.test(value) ? `'${value}` : value).replaceAll('"', '""')}"`;
}

function csvRows(outlook, threshold, isChosen) {
  const { target, place, round, trend } = outlook,
    rounded = (share) => (share == null ? null : Number(share.toFixed(3)));
  const lastWeek = outlook.earlier.find(({ age }) => age === 1);
  return [...weeksFrom(addWeeks(outlook.origin, 1 - SMALL_WEEKS), outlook.origin), ...outlook.weeks].map((week) => {
    const i = outlook.weeks.indexOf(week),
      bands = outlook.bands[i] ?? [],
      ownTrend = i === TREND_WEEK ? trend : {};
    const asked = isChosen && outlook.isGiven && i >= 0 ? threshold : null;
    return {
      reference_date: round.reference_date,
      target: target.name,
      unit: target.unit,
      location: place.location,
      location_name: place.location_name,
      ...place.strata,
      target_end_date: week,
      reported: outlook.reported(week),
      corrected: outlook.corrected(week),
      low_95: bands[LOW_95],
      low_50: bands[LOW_50],
      median: bands[MEDIAN],
      high_50: bands[HIGH_50],
      high_95: bands[HIGH_95],
      last_week_median: lastWeek?.bands[lastWeek.weeks.indexOf(week)]?.[MEDIAN],
      ensemble_median: outlook.ensemble[i]?.[MEDIAN],
      chance_of_rise: rounded(ownTrend.rise),
      chance_of_fall: rounded(ownTrend.fall),
      threshold: asked,
      chance_above_threshold: asked == null ? null : rounded(chanceAbove(outlook.quantiles[i], asked)),
      source: `${SIMULATED ? "simulated " : ""}${DATA.backtest ? `backtest ${DATA.backtest}` : "production"}`,
      masked: outlook.maskedBecause(week),
      corrected_low_95: outlook.corrected(week, LOW_95),
      corrected_high_95: outlook.corrected(week, HIGH_95),
      chance_now_rising: week === outlook.nowcast.weeks.at(-1) ? outlook.nowcast.rising : null,
    };
  });
}

function downloadCsv(outlooks, chosen, threshold) {
  const rows = outlooks.flatMap((outlook) => csvRows(outlook, threshold, outlook === chosen));
  const text = [Object.keys(rows[0]), ...rows.map(Object.values)]
    .map((row) => `${row.map(csvField).join(",")}\r\n`)
    .join("");
  const name = `${SIMULATED ? "simulated-" : ""}${chosen.round.reference_date}-${chosen.target.name.replace(/\W+/g, "-")}.csv`;
  element("a", { download: name, href: URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" })) }).click();
}
