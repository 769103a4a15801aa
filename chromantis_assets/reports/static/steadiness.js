// Scores by month, by phase of the epidemic and for the nation, on the backtest and study pages.
"use strict";

// A score over its coverage. One above 1 lost to the reference, and a part of few rounds says little.
function steadinessCell(row) {
  if (row?.log_relative == null) return null;
  const look = row.is_short ? "faint" : row.log_relative > 1 ? "worse" : null;
  return element(
    "span",
    { class: look },
    row.is_short ? `(${score(row.log_relative)})` : score(row.log_relative),
    element("small", {}, percent(row.coverage_95)),
  );
}

// A table for each season's months and one for the phases. `names` are the values of the rows' `key`, in order.
function showSteadiness(rows, key, names, marked) {
  const tables = Object.entries(Object.groupBy(rows, ({ table }) => table));
  byId("steadiness-card").hidden = !tables.length;
  fill(
    "steadiness",
    tables.map(([title, own]) => {
      const byName = Object.groupBy(own, (row) => row[key]);
      const fullestFirst = Object.values(byName).sort((a, b) => b.length - a.length);
      const headings = [...new Set(fullestFirst.flat().map(({ heading }) => heading))];
      const cell = (heading) => (name) => steadinessCell(byName[name].find((row) => row.heading === heading));
      const columns = [[capitalized(key), (name) => name], ...headings.map((heading) => [heading, cell(heading)])];
      const attributes = { class: "scrolling", tabindex: 0, role: "region", "aria-label": title };
      const listed = names.filter((name) => name in byName);
      return [element("h3", {}, title), element("div", attributes, table(columns, listed, marked))];
    }),
  );
}
