// How the earlier forecasts of the chosen series did, judged by what had been reported by the round.
"use strict";

const RECENT_WEEKS = 6;

// How far the forecast's week at `step` lies beyond the last week that could have been reported.
const weeksAhead = (step) => `${plural(DATA.horizons[step] + 1, "week")} ahead`;

function showRecentForecasts(outlook) {
  const checked = outlook.earlier
    .map(({ weeks: [week], bands: [bands], ensemble: [rival] }) => ({
      week,
      bands,
      rival,
      value: outlook.believed(week),
    }))
    .filter(({ week, value }) => value != null && week <= outlook.origin);
  const outcome = ({ value, bands }) => (value > bands[HIGH_95] ? "above" : value < bands[LOW_95] ? "below" : "inside");
  const columns = [
    ["Week ending", ({ week }) => shortDay(week)],
    ["Reported", ({ value }) => outlook.format(value)],
    ["Our last median", ({ bands }) => outlook.format(bands[MEDIAN])],
    ["Its 95% range", ({ bands }) => outlook.span(bands, LOW_95, HIGH_95, "–")],
    ["Outcome", outcome],
    checked.some(({ rival }) => rival[MEDIAN] != null) && [
      "Hub ensemble",
      ({ rival }) => outlook.format(rival[MEDIAN]),
    ],
  ].filter(Boolean);
  byId("recent-part").hidden = !checked.length;
  showTable("recent", columns, checked.slice(-RECENT_WEEKS).reverse());
}

function showRecord(outlook) {
  const item = (text, step) =>
    text && element("li", {}, element("b", {}, `${shortDay(outlook.weeks[step])}, ${weeksAhead(step)}. `), text);
  const none = "No earlier forecast of this place has a believed report to be checked against yet.";
  fill("record", outlook.records.some(Boolean) ? outlook.records.map(item) : element("li", { class: "note" }, none));
  byId("record-hindsight").hidden = !outlook.round.method.hindsight;
  showRecentForecasts(outlook);
}
