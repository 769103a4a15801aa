// One look for every chart. The colours are Okabe and Ito's, and lines differ in more than colour.
"use strict";

const [BLUE, ORANGE, GREEN, PINK, SKY, RED] = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"];
const [INK, GREY, LIGHT] = ["#1c2530", "#6f7b88", "#b9c2cc"];
const PAPER_WIDTH = 680; // pixels between the margins of A4 or Letter

// Plotly reads markup in names and labels.
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

// Loaded apart from the page, whose text then need not wait for it.
const PLOTLY = document.currentScript.src.replace(/charts\.js$/, "plotly.min.js");
const loadPlotly = () => load(PLOTLY, () => window.Plotly);
loadPlotly().catch(() => {}); // a chart that needs it reports the failure

// Draws a chart into the element `id`, or the text `empty` if no trace has a value.
// `legend` is whether the traces get one, or an element to show in its place.
async function plot(id, traces, { xaxis, yaxis, empty, legend = true, ...layout } = {}) {
  await loadPlotly();
  const node = byId(id),
    canvas =
      node.querySelector(".canvas") ??
      element("div", { class: "canvas", role: "img", "aria-label": node.dataset.label });
  if (!traces.some((trace) => (trace.z?.flat() ?? trace.median ?? trace.y).some((value) => value != null))) {
    Plotly.purge(canvas);
    return fill(id, emptyState(empty ?? "There is nothing to show for this choice."));
  }
  const height = layout.height ?? Number(getComputedStyle(node).getPropertyValue("--height"));
  canvas.style.height = `${height}px`;
  fill(id, legend === true ? legendOf(canvas, traces) : legend || [], canvas);
  const axis = ({ title, ...own } = {}) => ({
    automargin: true,
    gridcolor: "#edf0f3",
    zerolinecolor: LIGHT,
    fixedrange: isNarrow(),
    title: { text: title && plain(title), standoff: 8, font: { size: 12 } },
    ...own,
  });
  return Plotly.react(
    canvas,
    traces,
    {
      font: { family: getComputedStyle(node).fontFamily, size: 12, color: INK },
      margin: { l: 8, r: 16, t: 10, b: 8 },
      showlegend: false,
      hovermode: "x unified",
      hoverlabel: { namelength: -1 },
      xaxis: axis(xaxis),
      yaxis: axis(yaxis),
      ...layout,
      height,
    },
    { displayModeBar: false, responsive: true, showTips: false },
  );
}

// A chart keeps the screen's width on paper unless it is drawn again. Its viewBox then fits it to any margins.
function setChartWidths(width) {
  for (const canvas of document.querySelectorAll(".canvas.js-plotly-plot")) {
    const { height } = canvas.layout;
    Plotly.relayout(canvas, { width, height, autosize: !width });
    canvas.style.setProperty("--shape", `${PAPER_WIDTH} / ${height}`);
    for (const svg of canvas.querySelectorAll(".main-svg")) {
      if (width) svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
      else svg.removeAttribute("viewBox");
    }
  }
}
addEventListener("beforeprint", () => setChartWidths(PAPER_WIDTH));
addEventListener("afterprint", () => setChartWidths(null));

const MARKS = {
  circle: "M-3,0a3,3 0 1 0 6,0a3,3 0 1 0 -6,0",
  square: "M-3,-3h6v6h-6Z",
  diamond: "M0,-4.5L4.5,0L0,4.5L-4.5,0Z",
  "triangle-up": "M0,-4L4,3H-4Z",
  "triangle-down": "M0,4L4,-3H-4Z",
  x: "M-3,-3L3,3M3,-3L-3,3",
  cross: "M0,-4V4M-4,0H4",
};

function swatch({ mode, fillcolor, line: stroke, marker }) {
  if (!mode?.match(/lines|markers/))
    return element("path", { d: "M-10,-5h20v10h-20Z", fill: fillcolor ?? marker.color, stroke: stroke?.color });
  const [shape, isOpen] = [marker.symbol?.replace("-open", ""), marker.symbol?.endsWith("-open")];
  const dashes = { dash: "7 4", dot: "2 2" }[stroke.dash];
  return [
    stroke.width
      ? element("path", {
          d: "M-12,0H12",
          stroke: stroke.color,
          "stroke-width": stroke.width,
          "stroke-dasharray": dashes,
        })
      : null,
    shape &&
      element("path", {
        d: MARKS[shape],
        stroke: marker.color,
        "stroke-width": 1.4,
        fill: isOpen ? "white" : marker.color,
      }),
  ];
}

// Plotly's own legend takes half a phone's screen, and the keyboard cannot reach it. A button hides its series.
function legendOf(canvas, traces) {
  const named = traces.filter((trace, i) => traces.findIndex(({ name }) => name === trace.name) === i);
  const toggle =
    (name) =>
    ({ currentTarget: button }) => {
      button.ariaPressed = button.ariaPressed !== "true";
      Plotly.restyle(
        canvas,
        { visible: button.ariaPressed === "true" },
        range(traces.length).filter((i) => traces[i].name === name),
      );
    };
  return element(
    "div",
    { class: "legend" },
    named
      .toSorted((a, b) => (a.legendrank ?? 1000) - (b.legendrank ?? 1000))
      .map((trace) =>
        element(
          "button",
          { type: "button", "aria-pressed": true, click: toggle(trace.name) },
          element("svg", { viewBox: "-12 -6 24 12", "aria-hidden": true }, swatch(trace)),
          trace.meta ?? trace.name,
        ),
      ),
  );
}

const WEEK_AXIS = { type: "date", hoverformat: "%b %-d, %Y", showgrid: false, ticks: "outside", tickcolor: LIGHT };

function valueAxis(signal) {
  const isShare = signal.unit === "proportion";
  const [tickformat, hoverformat] = isShare ? [".2~%", ".2%"] : [",~f", `,.${signal.decimals}f`];
  return { title: signal.axis, rangemode: "tozero", tickformat, hoverformat };
}

// A trace. With a `symbol` it has markers, and with a width of 0 nothing else.
function line(name, x, y, color, { dash, width = 2, symbol, size = 6, ...more } = {}) {
  const mode = symbol ? (width ? "lines+markers" : "markers") : "lines";
  return {
    name: plain(name),
    meta: name,
    x,
    y,
    mode,
    line: { color, dash, width },
    marker: { color, symbol, size },
    ...more,
  };
}

// A dotted line across the chart, at a value of the axis "x" or "y".
const rule = (axis, at) => {
  const other = axis === "x" ? "y" : "x";
  return {
    type: "line",
    [`${axis}0`]: at,
    [`${axis}1`]: at,
    [`${other}ref`]: "paper",
    [`${other}0`]: 0,
    [`${other}1`]: 1,
    line: { color: GREY, width: 1, dash: "dot" },
  };
};

// Positions in a forecast's bands.
const [LOW_95, LOW_50, MEDIAN, HIGH_50, HIGH_95] = range(5);

// Each of `forecasts` has its `weeks`, and `bands` by week.
function fanTraces(forecasts, color, name) {
  const given = forecasts.filter(({ bands }) => bands?.[0][MEDIAN] != null);
  const joined = (part) => given.flatMap((forecast) => [...part(forecast), null]);
  const band = (label, low, high, opacity) => ({
    name: label,
    x: joined(({ weeks }) => [...weeks, ...weeks.toReversed()]),
    y: joined(({ bands }) => [...bands.map((week) => week[low]), ...bands.map((week) => week[high]).reverse()]),
    mode: "none",
    fill: "toself",
    fillcolor: color + opacity,
    hoverinfo: "skip",
  });
  return [
    band("95% range", LOW_95, HIGH_95, "30"),
    band("50% range", LOW_50, HIGH_50, "55"),
    line(
      name,
      joined(({ weeks }) => weeks),
      joined(({ bands }) => bands.map((week) => week[MEDIAN])),
      color,
      { width: 2.5 },
    ),
  ];
}
