// Why the chosen forecast moved since the round before, and where the mixture's members disagree.
"use strict";

const MEMBER_LOOKS = [
  [RED, "circle"],
  [GREEN, "square"],
  [PINK, "diamond"],
  [INK, "triangle-up"],
  [ORANGE, "triangle-down"],
  [GREY, "cross"],
];

function whyNotExplained({ round }) {
  if (round.explanation?.fault) return `The change cannot be explained. ${round.explanation.fault}`;
  if (round.explanation || !round.changes) return "This forecast has none of an earlier round to be compared with.";
  if (round.reference_date === DATA.opens_on) {
    return DATA.backtest
      ? "The change cannot be explained: the backtest has options or hindsight, or its fits are no longer stored."
      : "The change cannot be explained: no round before it had new data.";
  }
  const command = element("code", {}, `chromantis report --round ${round.reference_date}`);
  return ["This round's change is not worked out yet. Run ", command, "."];
}

// Of the nearest week that both rounds forecast.
function moveSentence(outlook, row) {
  const [before, now] = [row.before, row.now].map((value) => outlook.format(value)),
    change = row.now - row.before;
  const subject = `Since the round of ${shortDay(outlook.round.explanation.earlier_round)}, the median for the week ending ${shortDay(row.target_end_date)}`;
  if (before === now) return `${subject} stayed at ${now}.`;
  const [, cause] = DATA.parts.toSorted(([a], [b]) => (row[b] - row[a]) * change)[0];
  return `${subject} ${change > 0 ? "rose" : "fell"} from ${before} to ${now}. The largest cause: ${cause.toLowerCase()}.`;
}

function newsSentences(outlook, row) {
  const [reported, expected, before, now] = [row.reported, row.expected, row.old_before, row.old_now].map((value) =>
    outlook.format(value),
  );
  const arrived = reported == null ? "is not reported" : row.is_masked ? "is masked" : `came in at ${reported}`;
  const revised = before === now ? `stayed at ${now}` : `was revised from ${before} to ${now}`;
  return (
    `The week ending ${shortDay(row.target_end_date)} ${arrived}${expected ? `, where ${expected} was expected` : ""}.` +
    (before && now ? ` The week ending ${shortDay(row.old_week)} ${revised}.` : "")
  );
}

function showParts(outlook, parts) {
  const change = (value) =>
    outlook.format(Math.abs(value)) === outlook.format(0) ? null : signed(value, outlook.format.bind(outlook));
  const causes = DATA.parts
    .map(([name, label]) => [label, (row) => change(row[name])])
    .filter(([, cell]) => parts.some(cell));
  const lines = [
    [`Median of ${shortDay(outlook.round.explanation.earlier_round)}`, (row) => outlook.format(row.before)],
    ...causes,
    ["Median now", (row) => outlook.format(row.now)],
  ];
  const weeks = parts.map((row) => [shortDay(row.target_end_date), ([, cell]) => cell(row)]);
  showTable("parts", [["Week ending", ([label]) => label], ...weeks], lines, {
    marked: (one) => !causes.includes(one),
  });
}

// Of the week in which the members' medians lie furthest apart.
function disagreementSentence(outlook, members) {
  const [[lowest, highest]] = Object.values(Object.groupBy(members, (row) => row.target_end_date))
    .map((rows) => rows.toSorted((a, b) => a.median - b.median))
    .map((rows) => [rows[0], rows.at(-1)])
    .sort(([a, b], [c, d]) => d.median - c.median - (b.median - a.median));
  const [low, high] = [lowest, highest].map(({ median }) => outlook.format(median));
  if (low === high) return "The members' medians agree.";
  const isFar = highest.median > lowest.high || lowest.median < highest.low;
  return (
    `They differ most in the week ending ${shortDay(lowest.target_end_date)}: ${lowest.member} says ${low} and ` +
    `${highest.member} ${high}. ${isFar ? "One lies outside" : "Each lies within"} the other's 95% range.`
  );
}

function showMembers(outlook, members) {
  const byMember = Object.values(Object.groupBy(members, ({ member }) => member));
  byId("members-part").hidden = byMember.length < 2;
  if (byMember.length < 2) return;
  fill("disagreement", disagreementSentence(outlook, members));
  const traces = byMember.map((rows, i) => {
    const [color, symbol] = MEMBER_LOOKS[i % MEMBER_LOOKS.length];
    const [weeks, medians] = ["target_end_date", "median"].map((name) => rows.map((row) => row[name]));
    return line(`${rows[0].member} (${percent(rows[0].weight)})`, weeks, medians, color, { symbol, width: 1.2 });
  });
  return plot("members", [...fanTraces([outlook], BLUE, "Our median").slice(1), ...traces], {
    xaxis: { ...WEEK_AXIS, tickvals: outlook.weeks, tickformat: "%b %-d" },
    yaxis: { ...valueAxis(outlook.target), rangemode: "normal" },
  });
}

async function showWhy(outlook) {
  const { explanation } = outlook.round,
    file = explanation?.files?.[outlook.target.name];
  const tables = file ? await load(file) : {};
  const [parts, members, news] = ["parts", "members", "news"].map((name) =>
    (tables[name] ?? []).filter((row) => row.location === outlook.place.code),
  );
  byId("why-details").hidden = !parts.length;
  if (!parts.length) return fill("move", element("span", { class: "note" }, whyNotExplained(outlook)));
  fill("move", [moveSentence(outlook, parts[0]), ...news.map((row) => newsSentences(outlook, row))].join(" "));
  fill("why-notes", explanation.notes.join(" "));
  showParts(outlook, parts);
  await showMembers(outlook, members);
}
