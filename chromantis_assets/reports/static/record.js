// How the earlier forecasts of the chosen series did.
"use strict";

const RECENT_WEEKS = 6;

// Against what had been reported by this round, so an old round's brief reads as it would have then.
function showRecord(chosen) {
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
