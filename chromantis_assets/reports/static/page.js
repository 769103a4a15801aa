// What every page shares: elements, formats, data files and the choices kept in the address.
// Names come from users, so they reach the page only as text nodes.
"use strict";

const byId = (id) => document.getElementById(id);
const DATA = JSON.parse(byId("data").textContent);
const LOCATIONS = JSON.parse(byId("locations").textContent);
const SIMULATED = "simulated" in document.body.dataset;
const NONE = "–";

// An attribute that is a function becomes a listener. Null attributes and children are left out.
function element(tag, attributes = {}, ...children) {
  const isSvg = ["svg", "path"].includes(tag);
  const node = isSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child != null));
  return node;
}

const fill = (id, ...children) => byId(id).replaceChildren(...children.flat());
const emptyState = (text) => element("p", { class: "empty" }, text);

function fillAll(selector, text) {
  for (const node of document.querySelectorAll(selector)) node.textContent = text;
}

// `columns` are [heading, row => text]. The first names the row.
function showTable(id, columns, rows, { empty, marked = () => false } = {}) {
  if (!rows.length) return fill(id, emptyState(empty));
  const head = element(
    "tr",
    {},
    columns.map(([heading]) => element("th", { scope: "col" }, heading)),
  );
  const body = rows.map((row) =>
    element(
      "tr",
      { class: marked(row) ? "ours" : null },
      columns.map(([, text], i) => element(i ? "td" : "th", { scope: i ? null : "row" }, text(row) ?? NONE)),
    ),
  );
  fill(id, element("table", {}, element("thead", {}, head), element("tbody", {}, body)));
}

// How scores or forecasts were obtained, as a warning if they use hindsight.
function methodNote({ summary, details, hindsight }, name) {
  const text = [name ? `${name}: ` : "", hindsight ? element("b", {}, "Uses hindsight. ") : "", summary];
  const attributes = { class: hindsight ? "warning" : null };
  if (!details) return element("p", attributes, text);
  return element("details", attributes, element("summary", {}, text), element("pre", {}, details));
}

// Numbers and dates

const DIGITS = [0, 1, 2, 3].map(
  (digits) => new Intl.NumberFormat("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits }),
);
const fixed = (value, digits = 0) => (value == null ? null : DIGITS[digits].format(value));
const percent = (share, digits = 0) => (share == null ? null : `${fixed(100 * share, digits)}%`);
const signed = (value, format) =>
  value == null ? null : (value < 0 ? "−" : value > 0 ? "+" : "") + format(Math.abs(value));
const sum = (values) => values.reduce((total, value) => total + value, 0);
const range = (count) => [...Array(count).keys()];
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function amount(value, signal) {
  return signal.unit === "proportion" ? percent(value, 2) : fixed(value, signal.unit === "count" ? 0 : 1);
}

const WEEK_MS = 7 * 24 * 3600 * 1000;
const addWeeks = (day, weeks) => new Date(Date.parse(day) + weeks * WEEK_MS).toISOString().slice(0, 10);
const weeksBetween = (first, last) => Math.round((Date.parse(last) - Date.parse(first)) / WEEK_MS);
const [shortDay, longDay, weekday] = [{}, { year: "numeric" }, { year: "numeric", weekday: "short" }]
  .map((parts) => new Intl.DateTimeFormat("en-US", { timeZone: "UTC", month: "short", day: "numeric", ...parts }))
  .map((format) => (day) => format.format(new Date(day)));

// Data files are scripts, since a page opened from a file may not fetch.

const loading = new Map();

// A promise of a data file's payload. Each file is loaded once.
function load(address) {
  if (!loading.has(address)) {
    loading.set(
      address,
      new Promise((resolve, reject) => {
        const missing = () =>
          reject(
            new Error(`${address.split("/").at(-1)} is missing. Copy the report's whole folder, or build it again.`),
          );
        document.head.append(
          element("script", { src: address, load: (event) => resolve(event.target.payload), error: missing }),
        );
      }),
    );
  }
  return loading.get(address);
}

// The reader's choices live in the address, so that a view can be bookmarked and sent.

const choices = new URLSearchParams(location.hash.slice(1));

// Fills a <select> with [value, label] options, and returns the position of the chosen one.
function choose(id, options, usual = options[0]?.[0]) {
  const select = byId(id),
    values = options.map(([value]) => value);
  if (select.dataset.options !== JSON.stringify(options)) {
    select.dataset.options = JSON.stringify(options);
    select.replaceChildren(...options.map(([value, label]) => new Option(label, value)));
    select.onchange = () => change({ [id]: select.value });
  }
  select.disabled = !options.length;
  select.value = values.includes(choices.get(id)) ? choices.get(id) : usual;
  return select.selectedIndex;
}

// The chosen one of `items`. `option` gives an item's [value, label].
const chooseFrom = (id, items, option) => items[choose(id, items.map(option))];
const chooseSignal = (id, signals) => chooseFrom(id, signals, ({ name, title }) => [name, title]);
const nationThenByName = (a, b) => b.national - a.national || a.location_name.localeCompare(b.location_name);
const stratumName = ({ strata }) => Object.values(strata).join(", ");

// The chosen series' position in LOCATIONS, which is also its position in every data file.
function chooseLocation() {
  const sorted = LOCATIONS.toSorted(nationThenByName);
  const chosen =
    sorted.find(({ code }) => code === choices.get("location")) ?? sorted.find(({ opens }) => opens) ?? sorted[0];
  const alike = sorted.filter((one) => stratumName(one) === stratumName(chosen));
  choose(
    "location",
    alike.map(({ code, location_name }) => [code, location_name]),
    chosen.code,
  );
  if (stratumName(chosen)) chooseStratum(chosen);
  return LOCATIONS.indexOf(chosen);
}

// A second list beside the locations'. Both choose a series, so one entry in the address serves them.
function chooseStratum(chosen) {
  const label = Object.keys(chosen.strata).join(", ").replaceAll("_", " ");
  if (!byId("stratum"))
    byId("location").parentNode.after(
      element("label", {}, `${label[0].toUpperCase()}${label.slice(1)} `, element("select", { id: "stratum" })),
    );
  const own = LOCATIONS.filter(({ location }) => location === chosen.location);
  choose(
    "stratum",
    own.map((one) => [one.code, stratumName(one)]),
    chosen.code,
  );
  byId("stratum").onchange = (event) => change({ location: event.target.value });
}

let draw,
  drawing = Promise.resolve(),
  requested = 0;

// One drawing at a time, and only the newest request is drawn.
function redraw() {
  const request = ++requested,
    main = byId("main");
  main.setAttribute("aria-busy", "true");
  drawing = drawing.then(async () => {
    if (request !== requested) return;
    try {
      await draw();
      byId("failure").hidden = true;
    } catch (error) {
      fill("failure", error.message);
      byId("failure").hidden = false;
      console.error(error);
    }
    if (request === requested) main.setAttribute("aria-busy", "false");
  });
}

// Records choices in the address, and draws the page again.
function change(changes) {
  for (const [name, value] of Object.entries(changes)) if (value != null) choices.set(name, value);
  history.replaceState(null, "", `#${choices}`);
  redraw();
}

// Draws the page now, and whenever a choice or the screen's width class changes.
function start(drawPage) {
  draw = drawPage;
  addEventListener("hashchange", () => change(Object.fromEntries(new URLSearchParams(location.hash.slice(1)))));
  matchMedia("(max-width: 50rem)").addEventListener("change", redraw);
  redraw();
}
