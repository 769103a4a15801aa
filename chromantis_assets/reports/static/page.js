// What every page shares: elements, formats and data files.
// Names come from users, so they reach the page only as text nodes.
"use strict";

const byId = (id) => document.getElementById(id);
const DATA = JSON.parse(byId("data").textContent);
const LOCATIONS = JSON.parse(byId("locations").textContent);
const SIMULATED = "simulated" in document.body.dataset;
const NONE = "–";
const NARROW = matchMedia("screen and (max-width: 50rem)");
const isNarrow = () => NARROW.matches;
const WARNINGS_IN_SIGHT = 8;

const present = (children) => children.flat(Infinity).filter((child) => child != null);

// An attribute that is a function becomes a listener. Null attributes and children are left out.
function element(tag, attributes = {}, ...children) {
  const isSvg = ["svg", "path"].includes(tag);
  const node = isSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

const fill = (id, ...children) => byId(id).replaceChildren(...present(children));
const emptyState = (text) => element("p", { class: "empty" }, text);

// Shows a message, or hides its element if there is none.
function say(id, text) {
  fill(id, text);
  byId(id).hidden = !text;
}

// The first `most` of the nodes, and the others folded away under their number.
function firstOf(nodes, most) {
  if (nodes.length <= most + 1) return nodes;
  const summary = element("summary", {}, `and ${nodes.length - most} more`);
  return [...nodes.slice(0, most), element("details", { class: "more" }, summary, nodes.slice(most))];
}

function fillAll(selector, text) {
  for (const node of document.querySelectorAll(selector)) node.textContent = text;
}

// `columns` are [heading, row => content]. The first names the row.
function table(columns, rows, marked = () => false) {
  const head = columns.map(([heading]) => element("th", { scope: "col" }, heading));
  const body = rows.map((row) =>
    element(
      "tr",
      { class: marked(row) ? "ours" : null },
      columns.map(([, text], i) => element(i ? "td" : "th", { scope: i ? null : "row" }, text(row) ?? NONE)),
    ),
  );
  return element("table", {}, element("thead", {}, element("tr", {}, head)), element("tbody", {}, body));
}

function showTable(id, columns, rows, { empty, marked } = {}) {
  fill(id, rows.length ? table(columns, rows, marked) : emptyState(empty));
}

const warningList = (warnings) =>
  firstOf(
    warnings.map((text) => element("p", { class: "warning" }, text)),
    WARNINGS_IN_SIGHT,
  );

// How scores or forecasts were obtained, as a warning if they use hindsight, and then their other warnings.
function methodNote({ summary, details, hindsight, warnings }, name) {
  const prefix = name ? `${name}: ` : "";
  const text = [prefix, hindsight ? element("b", {}, "Uses hindsight. ") : "", summary];
  const attributes = { class: hindsight ? "warning" : null };
  const note = details
    ? element("details", attributes, element("summary", {}, text), element("pre", {}, details))
    : element("p", attributes, text);
  return [note, warningList(warnings.map((warning) => prefix + warning))];
}

// Numbers and dates

const DIGITS = [0, 1, 2, 3].map(
  (digits) => new Intl.NumberFormat("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits }),
);
const fixed = (value, digits = 0) => (value == null ? null : DIGITS[digits].format(value));
const percent = (share, digits = 0) => (share == null ? null : `${fixed(100 * share, digits)}%`);
const score = (value) => fixed(value, 3);
const signed = (value, format) =>
  value == null ? null : (value < 0 ? "−" : value > 0 ? "+" : "") + format(Math.abs(value));
const sum = (values) => values.reduce((total, value) => total + value, 0);
const range = (count) => [...Array(count).keys()];
const capitalized = (text) => text[0].toUpperCase() + text.slice(1);
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function amount(value, signal) {
  return (signal.unit === "proportion" ? percent : fixed)(value, signal.decimals);
}

const WEEK_MS = 7 * 24 * 3600 * 1000;
const addWeeks = (day, weeks) => new Date(Date.parse(day) + weeks * WEEK_MS).toISOString().slice(0, 10);
const weeksBetween = (first, last) => Math.round((Date.parse(last) - Date.parse(first)) / WEEK_MS);
const [shortDay, longDay, weekday] = [{}, { year: "numeric" }, { year: "numeric", weekday: "short" }]
  .map((parts) => new Intl.DateTimeFormat("en-US", { timeZone: "UTC", month: "short", day: "numeric", ...parts }))
  .map((format) => (day) => format.format(new Date(day)));

// Data files are scripts, since a page opened from a file may not fetch.

const loading = new Map();

function runScript(address) {
  return new Promise((resolve) => {
    const done = (event) => resolve(event.target);
    document.head.append(element("script", { src: address, load: done, error: done }));
  });
}

// A promise of what `read` finds once a script has run: by default, a data file's payload.
// Each file is loaded once, unless that fails.
async function load(address, read = (script) => script.payload) {
  if (!loading.has(address)) loading.set(address, runScript(address));
  const found = read(await loading.get(address));
  if (found) return found;
  loading.delete(address);
  throw new Error(
    `${address.split("/").at(-1)} is missing or damaged. Copy the report's whole folder, or build it again.`,
  );
}
