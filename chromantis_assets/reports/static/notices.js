// The brief's lists of what needs a look and of what changed, with a link to each forecast that they name.
"use strict";

const PLACES_IN_SIGHT = 5;

// A real link, so that it can be copied or opened in a new tab.
function forecastLink(view, text) {
  const click = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    showForecastOf(view);
  };
  return element("a", { href: addressWith(view), click }, text);
}

// Whom a notice is about, as "Flu admissions: Ohio (ends Jan 3), Utah".
function subjectOf({ target, places }) {
  const signal = DATA.targets.find(({ name }) => name === target),
    title = signal?.short_title ?? target,
    view = signal ? { target } : {};
  if (!places.length) return signal ? forecastLink(view, title) : title;
  const links = places.map(([code, particular], i) => {
    const place = LOCATIONS.find((one) => one.code === code);
    const link = place ? forecastLink({ ...view, location: code }, place.name) : code;
    return element("span", {}, link, particular && ` (${particular})`, i < places.length - 1 ? ", " : "");
  });
  return [title && `${title}: `, firstOf(links, PLACES_IN_SIGHT)];
}

const tag = (kind) => element("span", { class: "tag" }, kind);

// Notices that differ only in their target share one entry.
function showNotices(id, notices, nothing) {
  const groups = Object.values(Object.groupBy(notices, ({ kind, text }) => `${kind} ${text}`));
  const item = (group) => {
    const [{ kind, text }] = group,
      subjects = group.map(subjectOf).filter(Boolean);
    const list = element(
      "ul",
      {},
      subjects.map((subject) => element("li", {}, subject)),
    );
    return element("li", {}, tag(kind), text, list);
  };
  fill(id, groups.length ? groups.map(item) : element("li", { class: "note" }, nothing));
}

function showChanges(changes) {
  const item = (one) => element("li", {}, tag(one.kind), subjectOf(one), ", ", one.text);
  const nothing = changes
    ? "No median has changed since the round before."
    : "No earlier round in this report forecast these weeks, so there is nothing to compare with.";
  fill("changes", changes?.length ? changes.map(item) : element("li", { class: "note" }, nothing));
}

function showAttention({ notices, changes, method }) {
  const validated = DATA.backtest ? "" : "The files passed the validator without a warning. ";
  showNotices("notices", notices, `${validated}Nothing is stale, masked or overridden.`);
  showChanges(changes);
  const kinds = [
    method.hindsight && "Hindsight",
    method.warnings.length && "Warning",
    ...notices.map(({ kind }) => kind),
  ];
  const named = [...new Set(kinds.filter(Boolean))].join(", ").toLowerCase();
  say("alarm", named && `Needs a look: ${named} ↓`);
}

// For a place without a forecast of a target that few have: links to those.
function elsewhere(outlooks, chosen) {
  const places = outlooks.filter(({ isGiven }) => isGiven).map(({ place }) => [place.code, ""]);
  if (chosen.isGiven || !places.length || places.length > PLACES_IN_SIGHT) return null;
  return element("li", {}, "This target is forecast only for ", subjectOf({ places }), ".");
}

// Beside the chart, the notices that bear on its series.
function showOwnNotices(outlooks, chosen) {
  const { round, target, place } = chosen;
  const items = round.notices.flatMap(({ kind, text, target: name, places }) => {
    const own = places.find(([code]) => code === place.code);
    const bears = own ? [null, target.name].includes(name) : !places.length && name === target.name;
    if (!bears && kind !== "Fallback") return [];
    return element("li", {}, tag(kind), own?.[1] ? `${capitalized(own[1])}. ` : "", text);
  });
  fill("own-notices", items, elsewhere(outlooks, chosen));
}

byId("alarm").addEventListener("click", () => jumpTo("method"));
