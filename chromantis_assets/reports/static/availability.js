// When each signal and location was published, as heatmaps.
"use strict";

const MOST_WEEKS_BEHIND = 4;
const ORANGES = [
  [0, "#f1f3f5"],
  [0.25, "#fdd0a2"],
  [0.6, "#f16913"],
  [1, "#7f2704"],
];

function heatmap(x, names, z, colorscale, zmax, tickformat, more = {}) {
  const colorbar = {
    orientation: "h",
    y: 1,
    yanchor: "bottom",
    x: 1,
    xanchor: "right",
    thickness: 10,
    lenmode: "pixels",
    len: 200,
    outlinewidth: 0,
    tickformat,
    ...more.colorbar,
  };
  return {
    type: "heatmap",
    x,
    y: names.map(plain),
    z,
    colorscale,
    zmin: 0,
    zmax,
    ygap: 1,
    hoverongaps: false,
    hovertemplate: `%{y}, %{x}: %{z:${tickformat}}<extra></extra>`,
    ...more,
    colorbar,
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

function showAvailability(vintages) {
  const { rounds } = vintages;
  const days = DATA.signals.flatMap((signal) => signal.rounds).sort(),
    weeks = weeksFrom(days[0], days.at(-1));
  const onTime = DATA.signals.map((signal) =>
    weeks.map((week) => signal.on_time[weeksBetween(signal.rounds[0], week)] ?? null),
  );
  const places = range(LOCATIONS.length).filter((i) => vintages.behind[i].some((value) => value != null));
  const colorbar = {
    tickvals: range(MOST_WEEKS_BEHIND + 1),
    ticktext: [...range(MOST_WEEKS_BEHIND), `${MOST_WEEKS_BEHIND}+`],
  };
  const behind = heatmap(
    rounds,
    places.map((i) => LOCATIONS[i].name),
    places.map((i) => vintages.behind[i]),
    ORANGES,
    MOST_WEEKS_BEHIND,
    "d",
    { colorbar },
  );
  const titles = DATA.signals.map((signal) => (isNarrow() ? signal.short_title : signal.title));
  const ends = { ...WEEK_AXIS, range: [addWeeks(weeks[0], -1), addWeeks(weeks.at(-1), 1)] };
  return [
    plotRows(
      "availability",
      heatmap(
        weeks,
        titles,
        onTime,
        [
          [0, "#fdd9a3"],
          [1, "#2166ac"],
        ],
        1,
        ".0%",
      ),
      ends,
      22,
    ),
    plotRows(
      "behind",
      rounds.length > 1 ? behind : { ...behind, x: [addWeeks(rounds[0], -0.5), addWeeks(rounds[0], 0.6)] },
      ends,
      14,
    ),
  ];
}
