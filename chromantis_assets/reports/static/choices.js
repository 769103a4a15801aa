// The reader's choices live in the address, so that a view can be bookmarked, sent, and returned to with Back.
"use strict";

const MEANT_FOR = { target: "threshold" }; // a choice, and the one that loses its meaning when that changes
let asked, // by the address
  isLink; // whether the address came from outside the page, and so may ask for what the report lacks
const shown = new Map(),
  complaints = new Map();

function readAddress() {
  asked = new URLSearchParams(location.hash.slice(1));
  isLink = true;
}

// The address of the view on the page with some choices changed. An empty value leaves its choice out.
function addressWith(changes = {}) {
  const view = new Map([...shown, ...(isLink ? [] : asked)]);
  for (const [name, value] of Object.entries(changes)) {
    if (value !== view.get(name)) view.delete(MEANT_FOR[name]);
    view.set(name, value);
  }
  return `#${new URLSearchParams([...view].filter(([, value]) => value))}`;
}

// Changes some choices, as a new step in the browser's history. A run of changes by one `gesture`, such as the
// dragging of a slider, is one step.
function change(changes, gesture = null) {
  const address = addressWith(changes);
  if (address !== location.hash) {
    history[gesture && history.state === gesture ? "replaceState" : "pushState"](gesture, "", address);
  }
  asked = new URLSearchParams(address.slice(1));
  isLink = false;
  shown.clear();
  redraw();
}

// Fills a <select> with [value, label] options, and returns the position of the chosen one.
// `name` is its choice's in the address.
function choose(id, options, usual = options[0]?.[0], name = id) {
  const select = byId(id),
    wanted = asked.get(name);
  if (select.dataset.options !== JSON.stringify(options)) {
    select.dataset.options = JSON.stringify(options);
    select.replaceChildren(...options.map(([value, label]) => new Option(label, value)));
    select.onchange = () => change({ [name]: select.value });
  }
  const isKnown = options.some(([value]) => value === wanted);
  select.disabled = !options.length;
  select.value = isKnown ? wanted : usual;
  shown.set(name, select.value);
  if (wanted && !isKnown && name === id) {
    const instead = options.length ? ` It shows ${select.selectedOptions[0].text} instead.` : "";
    complaints.set(name, `This page has no ${name} “${wanted}”.${instead} ${select.dataset.remedy}`.trim());
  }
  return select.selectedIndex;
}

// The text of an <input> whose value is a choice.
function typed(id) {
  const text = asked.get(id) ?? "";
  if (byId(id).value !== text) byId(id).value = text;
  shown.set(id, text);
  return text;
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
    sorted.find(({ code }) => code === asked.get("location")) ?? sorted.find(({ opens }) => opens) ?? sorted[0];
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
      element("label", {}, `${capitalized(label)} `, element("select", { id: "stratum" })),
    );
  const own = LOCATIONS.filter(({ location }) => location === chosen.location);
  const options = own.map((one) => [one.code, stratumName(one)]);
  choose("stratum", options, chosen.code, "location");
}

// After a drawing: says what a link asked for in vain, or else makes the address name the whole view.
// An address without choices stays so, and a bookmark of it opens on the newest.
function settleAddress() {
  for (const [name, value] of asked) {
    if (value && !shown.has(name)) complaints.set(name, `This page has no choice called “${name}”.`);
  }
  const isFaulty = isLink && complaints.size > 0;
  say("unknown", isFaulty ? `The link does not fit this report. ${[...complaints.values()].join(" ")}` : "");
  if (isFaulty || !location.hash) return;
  asked = new URLSearchParams([...shown]);
  history.replaceState(history.state, "", addressWith());
}

const PAGE_TITLE = document.title;
const drawnWith = new Map();
let draw,
  drawing = Promise.resolve(),
  requested = 0;

// The function `show` if `state` differs from when it last ran, and otherwise one that does nothing.
function whenChanged(show, ...state) {
  const key = JSON.stringify([...state, isNarrow()]);
  if (drawnWith.get(show) === key) return () => {};
  drawnWith.set(show, key);
  return (...given) => Promise.all([show(...given)].flat());
}

// Draws the page, and returns what went wrong, if anything did.
async function attempt() {
  complaints.clear();
  try {
    await draw();
  } catch (error) {
    drawnWith.clear();
    console.error(error);
    return `This choice cannot be shown. ${error.message}`;
  }
}

// One drawing at a time, and only the newest request is drawn.
function redraw() {
  const request = ++requested,
    main = byId("main");
  main.setAttribute("aria-busy", "true");
  drawing = drawing.then(async () => {
    if (request !== requested) return;
    const failure = await attempt();
    if (request !== requested) return;
    say("failure", failure);
    main.classList.toggle("failed", Boolean(failure));
    if (failure) say("unknown", "");
    else settleAddress();
    const labels = [...byId("controls").querySelectorAll("option:checked")].map(({ text }) => text);
    document.title = `${labels.join(", ")} · ${PAGE_TITLE}`;
    main.setAttribute("aria-busy", "false");
  });
}

// Moves the reader to an element without touching the address.
function jumpTo(id) {
  byId(id).scrollIntoView();
  byId(id).focus({ preventScroll: true });
}

// Draws the page now, and whenever a choice, the address or the screen's width class changes.
function start(drawPage) {
  const follow = () => {
    readAddress();
    redraw();
  };
  draw = drawPage;
  addEventListener("hashchange", follow);
  NARROW.addEventListener("change", redraw);
  byId("skip").addEventListener("click", (event) => {
    event.preventDefault();
    jumpTo("main");
  });
  follow();
}
