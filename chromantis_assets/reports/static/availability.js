// When each signal and location was published, as heatmaps.
"use strict";

// From on time to worst. Each is much darker than the last, so they differ in grey and to any eye.
const GRADES = ["#c3dcef", "#e69f00", "#b5300a", INK];

function heatmap(x, names, z, format, more = {}) {
  return {
    type: "heatmap",
    x,
    y: names.map(plain),
    z,
    zmin: 0,
    ygap: 1,
    showscale: false,
    hoverongaps: false,
    hovertemplate: `%{y}, %{x}: %{${more.customdata ? "customdata" : "z"}:${format}}<extra></extra>`,
    ...more,
  };
}

function plotRows(id, trace, xaxis, rowHeight, more = {}) {
  const yaxis = {
    type: "category",
    autorange: "reversed",
    dtick: 1,
    showgrid: false,
    ticks: "",
    ticksuffix: " ",
    tickfont: { size: isNarrow() ? 10 : 11 },
  };
  return plot(id, [trace], {
    xaxis,
    yaxis,
    legend: false,
    hovermode: "closest",
    height: rowHeight * trace.y.length + 110,
    ...more,
  });
}

// A row of weeks for each name. `grade` gives a value's position in GRADES and in `labels`.
function plotGrades(id, { weeks, names, values, format, grade, labels, xaxis, rowHeight }) {
  const grades = values.map((row) => row.map((value) => (value == null ? null : grade(value))));
  const edges = [...weeks, addWeeks(weeks.at(-1), 1)].map((week) => addWeeks(week, -0.5));
  const trace = heatmap(weeks.length > 1 ? weeks : edges, names, grades, format, {
    customdata: values,
    zmax: GRADES.length - 1,
    colorscale: GRADES.map((color, i) => [i / (GRADES.length - 1), color]),
  });
  const entry = (label, i) => element("li", {}, element("span", { style: `background: ${GRADES[i]}` }), label);
  return plotRows(id, trace, xaxis, rowHeight, { legend: element("ul", { class: "key grades" }, labels.map(entry)) });
}

function showAvailability(vintages) {
  const days = DATA.signals.flatMap((signal) => signal.rounds).sort(),
    weeks = weeksFrom(days[0], days.at(-1));
  const places = range(LOCATIONS.length).filter((i) => vintages.behind[i].some((value) => value != null));
  const xaxis = { ...WEEK_AXIS, range: [addWeeks(weeks[0], -1), addWeeks(weeks.at(-1), 1)] };
  return [
    plotGrades("availability", {
      weeks,
      names: DATA.signals.map((signal) => (isNarrow() ? signal.short_title : signal.title)),
      values: DATA.signals.map(({ on_time, rounds }) =>
        weeks.map((week) => on_time[weeksBetween(rounds[0], week)] ?? null),
      ),
      format: ".0%",
      grade: (share) => [share >= 0.95, share >= 0.5, share > 0, true].indexOf(true),
      labels: ["95% or more on time", "50% or more", "Under 50%", "None"],
      xaxis,
      rowHeight: 22,
    }),
    plotGrades("behind", {
      weeks: vintages.rounds,
      names: places.map((i) => LOCATIONS[i].name),
      values: places.map((i) => vintages.behind[i]),
      format: "d",
      grade: (behind) => Math.min(behind, GRADES.length - 1),
      labels: ["Not behind", "1 week", "2 weeks", "3 or more"],
      xaxis,
      rowHeight: 14,
    }),
  ];
}
