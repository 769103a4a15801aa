// The revision explorer.
"use strict";

const EARLIER_RELEASES = 4,
  NEWEST_WEEKS = 8;
const BLUES = [
  [0, "#eef4f9"],
  [1, "#5fa8d6"],
];
const signedPercent = (share) => signed(share, (size) => percent(size, 1));
let rounds = [];

// The name of the values that a round saw, and a sentence on where they came from.
function describeRelease(vintages, step) {
  const [deadline, released] = [vintages.closed[step], vintages.released[step]].map((day) => day && weekday(day));
  if (vintages.is_assumed[step] || !released) {
    return [
      "Later values",
      `No export is stored from before this round's deadline, ${deadline}, so later values stand in.`,
    ];
  }
  const name = `Release of ${shortDay(vintages.released[step])}`;
  if (vintages.is_new[step]) return [name, `Released on ${released}. The round's deadline was ${deadline}.`];
  return [
    `${name} (none since)`,
    `No release came out for this round. By its deadline, ${deadline}, the newest was still that of ${released}.`,
  ];
}

function showRelease(signal, vintages, place, step) {
  const round = rounds[step],
    then = published(vintages, place, round),
    final = published(vintages, place);
  // The window moves a quarter at a time, so that stepping shows the data change and not the axes.
  const isKnown = (week) => week < round && then(week) != null,
    newest = vintages.weeks.findLast(isKnown) ?? round;
  const quarter = addWeeks(newest, -(((weeksBetween(rounds[0], newest) % 13) + 13) % 13));
  const weeks = weeksFrom(addWeeks(quarter, isNarrow() ? -6 : -17), addWeeks(quarter, 17));
  const earlier = rounds
    .filter((_, i) => i <= step && vintages.is_new[i])
    .slice(-EARLIER_RELEASES - 1, -1)
    .map((day) =>
      line("Earlier releases", weeks, weeks.map(published(vintages, place, day)), SKY, { width: 1, hoverinfo: "skip" }),
    );
  const partial = weeks.filter((week) => isPartial(signal, week));
  const shapes = partial.length
    ? [
        {
          type: "rect",
          x0: partial[0],
          x1: partial.at(-1),
          yref: "paper",
          y0: 0,
          y1: 1,
          layer: "below",
          fillcolor: "#f1f3f5",
          line: { width: 0 },
          label: { text: "Masked: partial reporting", textposition: "top left", font: { size: 11, color: GREY } },
        },
      ]
    : [];
  const [name, note] = describeRelease(vintages, step);
  fill("release-note", note);
  byId("release-note").className = vintages.is_new[step] ? "note" : "warning";
  showTable(
    "newest",
    [
      ["Week ending", shortDay],
      ["Then", (week) => amount(then(week), signal)],
      ["Final", (week) => amount(final(week), signal)],
      ["Error", (week) => (final(week) && rounds.length > 1 ? signedPercent(then(week) / final(week) - 1) : null)],
    ],
    vintages.weeks.filter(isKnown).slice(-NEWEST_WEEKS).reverse(),
    { empty: "Nothing was published here by then." },
  );
  return plot(
    "release",
    [
      line("Final", weeks, weeks.map(final), INK, { width: 1.5 }),
      ...earlier,
      line(name, weeks, weeks.map(then), RED, { symbol: "circle" }),
    ],
    {
      xaxis: { ...WEEK_AXIS, range: [weeks[0], weeks.at(-1)] },
      yaxis: valueAxis(signal),
      shapes,
      empty: "This signal has no values here around this date.",
    },
  );
}

function showSizes(sizes, place) {
  const empty = "This season has no releases that are old enough to have settled.";
  const ages = range(sizes?.final[0].length ?? 0),
    all = range(LOCATIONS.length),
    states = all.filter((i) => !LOCATIONS[i].national);
  const share = (part, places) =>
    ages.map((age) => {
      const [errors, final] = [part, "final"].map((name) => sum(places.map((i) => sizes[name][i][age])));
      return final ? errors / final : null;
    });
  const traces = [
    ["all locations", states, GREY, "square"],
    [LOCATIONS[place].name, [place], BLUE, "circle"],
  ].flatMap(([name, places, color, symbol]) => [
    line(`Size, ${name}`, ages, share("absolute", places), color, { symbol }),
    line(`Net, ${name}`, ages, share("net", places), color, { symbol: `${symbol}-open`, dash: "dot" }),
  ]);
  const rows = all
    .map((i) => ({ name: LOCATIONS[i].name, values: share("absolute", [i]) }))
    .filter(({ values }) => values.some((value) => value != null))
    .map((row) => ({ ...row, first: row.values.find((value) => value != null) }))
    .sort((a, b) => b.first - a.first);
  const z = rows.map(({ values }) => values),
    top = Math.max(0.01, ...z.flat()),
    names = rows.map(({ name }) => name);
  const ageAxis = { title: "Age, weeks", dtick: 1, showgrid: false, zeroline: false };
  const byState = heatmap(ages, names, z, ".1~%", {
    colorscale: BLUES,
    zmax: top,
    xgap: 1,
    texttemplate: isNarrow() ? "%{z:.0%}" : "%{z:.1%}",
    textfont: { size: 10, color: INK },
  });
  return [
    plot("by-age", traces, {
      xaxis: ageAxis,
      yaxis: { title: "Share of the final value", tickformat: ".1~%", rangemode: "tozero" },
      empty,
    }),
    plotRows("by-state", byState, { ...ageAxis, side: "top" }, 16, { empty }),
  ];
}

function showErrors(errors, place, isTarget) {
  const empty =
    DATA.no_errors || (isTarget ? "This season has no settled real reports." : "Only the targets are compared.");
  const donors = errors?.donors
    ? `It had ${plural(errors.donors, "donor week")}.`
    : "It had none, so its errors are zero.";
  fill("donors", errors ? donors : "");
  const kinds = errors
    ? [
        ["Real", errors.real, INK],
        ["Artificial", errors.artificial, ORANGE],
      ]
    : [];
  const boxes = kinds.map(([name, { boxes: byAge }, color]) => {
    const ages = range(byAge.length).filter((age) => byAge[age]),
      at = (level) => ages.map((age) => byAge[age][level]);
    return {
      type: "box",
      name,
      x: ages,
      lowerfence: at(0),
      q1: at(1),
      median: at(2),
      q3: at(3),
      upperfence: at(4),
      line: { color, width: 1.5 },
      fillcolor: `${color}33`,
    };
  });
  const weeks = errors ? weeksFrom(errors.rounds[0], errors.rounds.at(-1)) : [];
  const series = kinds.toReversed().flatMap(([name, { newest }, color]) =>
    newest[place].map((values) =>
      line(
        name,
        weeks,
        weeks.map((week) => values[errors.rounds.indexOf(week)] ?? null),
        color,
        color === INK ? { symbol: "circle", size: 5, legendrank: 1 } : { symbol: "square", size: 3, width: 1 },
      ),
    ),
  );
  const yaxis = { title: "Reporting error", rangemode: "tozero", tickformat: ".1~%" };
  return [
    plot("error-spread", boxes, {
      boxmode: "group",
      hovermode: "closest",
      xaxis: { title: "Age, weeks", dtick: 1, zeroline: false },
      yaxis,
      empty,
    }),
    plot("error-series", series, { xaxis: WEEK_AXIS, yaxis, empty }),
  ];
}

const goTo = (step) => rounds[step] && change({ round: rounds[step] }, "step");
const currentStep = () => Number(byId("step").value);
byId("step").addEventListener("input", () => goTo(currentStep()));
for (const [id, steps] of [
  ["earlier", -1],
  ["later", 1],
]) {
  byId(id).addEventListener("click", () => {
    byId("step").value = currentStep() + steps;
    goTo(currentStep());
  });
}

start(async () => {
  const signal = chooseSignal("signal", DATA.signals);
  const [vintages, errors] = await Promise.all([load(signal.vintages), signal.errors && load(signal.errors)]);
  rounds = vintages.rounds;
  const place = chooseLocation(),
    options = rounds.map((day, i) => [day, longDay(day) + (vintages.is_new[i] ? "" : " (no release)")]);
  const step = choose("round", options, vintages.opens_on),
    season = vintages.seasons[step];
  Object.assign(byId("step"), { max: rounds.length - 1, value: step, ariaValueText: options[step][1] });
  byId("single").hidden = rounds.length > 1;
  byId("assumed").hidden = !signal.is_assumed;
  byId("earlier").ariaDisabled = step === 0;
  byId("later").ariaDisabled = step === rounds.length - 1;
  fill("subject", `${signal.title}, ${LOCATIONS[place].name}, in the round of ${longDay(rounds[step])}`);
  fillAll(".season", season);
  await Promise.all([
    showRelease(signal, vintages, place, step),
    whenChanged(showSizes, signal.name, season, place)(vintages.sizes[season], place),
    whenChanged(showErrors, signal.name, season, place)(errors?.[season], place, Boolean(signal.errors)),
    whenChanged(showAvailability, signal.name)(vintages),
  ]);
});
