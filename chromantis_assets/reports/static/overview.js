// Every location at once: the tile map and the small multiples.
"use strict";

const SMALL_WEEKS = 12;

// Changes the choices from elsewhere on the page, and brings the chart into sight. Back returns to that place.
function showForecastOf(changes) {
  change(changes);
  jumpTo("forecast");
}

function locationButton(outlook, chosen, attributes, ...children) {
  const { place, trend } = outlook,
    label = `${place.name}: ${TRENDS[trend.kind][1].toLowerCase()}`;
  return element(
    "button",
    {
      type: "button",
      title: label,
      "aria-label": label,
      "aria-pressed": outlook === chosen,
      "data-location": place.code,
      click: () => showForecastOf({ location: place.code }),
      ...attributes,
    },
    ...children,
  );
}

// What is shown beside a series: its own stratum, in its state's local areas if there are any.
function isComparable(place, chosen) {
  const isNear = chosen.areas_of ? place.areas_of === chosen.areas_of : !place.is_local;
  return isNear && stratumName(place) === stratumName(chosen);
}

function showTiles(outlooks, chosen) {
  const states = outlooks.filter(({ place }) => !place.national && isComparable(place, chosen.place));
  const below = Math.max(0, ...DATA.tiles.map(([, row]) => row)) + 1;
  byId("tiles").classList.toggle("listed", !DATA.tiles.length);
  let unmapped = 0;
  const position = ({ tile }) =>
    tile ? `grid-area: ${tile[1]} / ${tile[2]}` : `grid-row: ${below + Math.floor(unmapped++ / 2)}`;
  const reading = ({ place }) => (place.tile ? place.tile[1] * 100 + place.tile[2] : Infinity);
  fill(
    "tiles",
    states
      .toSorted((a, b) => reading(a) - reading(b))
      .map((outlook) => {
        const { place, trend } = outlook;
        const attributes = {
          class: `${trend.kind} ${place.tile ? "" : "unmapped"}`,
          style: DATA.tiles.length ? position(place) : "",
        };
        return locationButton(
          outlook,
          chosen,
          attributes,
          place.tile?.[0] ?? place.location_name,
          element("span", {}, TRENDS[trend.kind][0]),
        );
      }),
  );
  const absent = DATA.tiles.filter(([name]) => !states.some(({ place }) => place.tile?.[0] === name));
  byId("tiles").append(...absent.map((tile) => element("span", { class: "absent", style: position({ tile }) })));
  fill(
    "tile-key",
    Object.entries(TRENDS).map(([kind, [mark, text]]) =>
      element("li", {}, element("span", { class: kind }, mark || "\u00a0"), text),
    ),
  );
  fill(
    "trend-caption",
    `A rise or fall is a change of more than ${percent(STEADY_SHARE)}, and more than ` +
      `${chosen.format(STEADY_STEPS * chosen.target.resolution)} ${chosen.target.unit_name}`.trim() +
      ", " +
      `from the newest week to the one ending ${shortDay(chosen.weeks[TREND_WEEK])}. ` +
      `Likely is a chance of ${percent(LIKELY)} or more, and very likely ${percent(VERY_LIKELY)}.`,
  );
}

// Plain SVG, since fifty-three Plotly charts would take seconds to draw.
function smallChart(outlook) {
  const first = addWeeks(outlook.origin, 1 - SMALL_WEEKS),
    past = weeksFrom(first, outlook.origin);
  const top = Math.max(...past.map((week) => outlook.believed(week)), ...outlook.bands.map((bands) => bands[HIGH_95]));
  const point = (week, value) =>
    `${(100 * weeksBetween(first, week)) / weeksBetween(first, outlook.weeks.at(-1))},${41 - (40 * value) / (top || 1)}`;
  const edge = (level) => outlook.weeks.map((week, i) => point(week, outlook.bands[i][level]));
  const area = (low, high, opacity) =>
    element("path", { d: `M${[...edge(low), ...edge(high).reverse()].join("L")}Z`, fill: BLUE + opacity });
  const stroke = (d, color) =>
    element("path", { d, fill: "none", stroke: color, "stroke-width": 1.2, "stroke-linecap": "round" });
  const history = past.map((week, i) => {
    const joins = i > 0 && outlook.believed(past[i - 1]) != null;
    return outlook.believed(week) == null ? "" : `${joins ? "L" : "M"}${point(week, outlook.believed(week))}h0`;
  });
  const fan = outlook.isGiven
    ? [area(LOW_95, HIGH_95, "30"), area(LOW_50, HIGH_50, "55"), stroke(`M${edge(MEDIAN).join("L")}`, BLUE)]
    : [];
  return [
    element("small", {}, outlook.isGiven ? outlook.format(top) : "no forecast"),
    element(
      "svg",
      { viewBox: "0 0 100 42", "aria-hidden": true },
      stroke("M0,41H100", "#dde2e8"),
      stroke(history.join(""), INK),
      fan,
    ),
  ];
}

// The chosen location's strata, if it has any, and then the locations.
function showMultiples(outlooks, chosen) {
  const chart = (outlook, name) => locationButton(outlook, chosen, {}, element("b", {}, name), smallChart(outlook));
  const strata = outlooks.filter(({ place }) => stratumName(place) && place.location === chosen.place.location);
  const locations = outlooks
    .filter((outlook) => !strata.includes(outlook) && isComparable(outlook.place, chosen.place))
    .sort((a, b) => nationThenByName(a.place, b.place));
  fill(
    "multiples",
    strata.map((outlook) => chart(outlook, stratumName(outlook.place))),
    locations.map((outlook) => chart(outlook, outlook.place.location_name)),
  );
}
