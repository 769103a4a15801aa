// A forecast in words. Each sentence is made from the points that the chart draws, so the two cannot disagree.
"use strict";

// Half the change that counts as a trend is about the least that shows in the chart.
const visible = (outlook, level) => outlook.margin(level) / 2;

// The median's way from the level `from`, as legs that each end at a `step` of the forecast: one, or two if it turns.
function course(outlook, from) {
  const { medians } = outlook,
    last = medians.length - 1;
  const leg = (start, step) => {
    const change = medians[step] - start;
    return { step, verb: Math.abs(change) <= visible(outlook, start) ? null : change > 0 ? "rises" : "falls" };
  };
  const turns = [Math.max(...medians), Math.min(...medians)]
    .map((extreme) => [leg(from, medians.indexOf(extreme)), leg(extreme, last)])
    .filter(([first, second]) => first.verb && second.verb && first.verb !== second.verb);
  return turns[0] ?? [leg(from, last)];
}

function courseSentence(outlook) {
  const { medians, weeks, trend } = outlook;
  const [from, since] = trend.week ? [trend.level, trend.week] : [medians[0], weeks[0]];
  const reported = outlook.format(outlook.believed(since) ?? from);
  const legs = course(outlook, from).map(({ step, verb }) =>
    verb
      ? `${verb} to ${outlook.format(medians[step])} by ${shortDay(weeks[step])}`
      : `stays about level, at ${outlook.format(medians[step])} by ${shortDay(weeks[step])}`,
  );
  const start = outlook.format(from) + (reported === outlook.format(from) ? "" : ` (${reported} reported so far)`);
  return `From ${start} in the week ending ${shortDay(since)}, the median ${legs.join(", then ")}.`;
}

// The trend spans two weeks, so the newest one alone may have gone the other way.
function trendNowSentence(outlook) {
  const { weeks, rising } = outlook.nowcast,
    newest = weeks.at(-1);
  if (rising == null) return "";
  const [before, last] = [addWeeks(newest, -1), newest].map((week) => outlook.corrected(week));
  const isAgainst = (rising > LIKELY ? before - last : last - before) > visible(outlook, before);
  return (
    `The chance that the true trend is rising, from ${shortDay(addWeeks(newest, -2))} to ${shortDay(newest)}, is ${chance(rising)}` +
    (isAgainst ? `, though the newest week ${last < before ? "fell" : "rose"}.` : ".")
  );
}

// The trend ahead, with the median's other leg if it turns.
function trendAhead(outlook) {
  const { kind, level } = outlook.trend;
  if (kind === "unknown") return "no recent report to measure a trend from";
  const trend = `${TRENDS[kind][1].toLowerCase()} through ${shortDay(outlook.weeks[TREND_WEEK])}`;
  const [first, second] = course(outlook, level).map(({ verb }) => verb?.slice(0, -1));
  if (!second || kind === "steady") return trend;
  return kind.startsWith(first) ? `${trend}; the median then turns` : `${trend}, after a ${first} at first`;
}

// The first thing to read: the trend of the last weeks, and that of the next ones.
function headlines(outlook) {
  const { nowcast, isGiven } = outlook;
  const verdict = (label, text) => element("p", {}, `${label}: `, element("b", {}, text));
  return [
    nowcast.rising == null ? null : verdict("Now", nowcast.trend),
    verdict("Ahead", isGiven ? trendAhead(outlook) : "no forecast for this target and location in this round"),
  ];
}

function nowcastSentence(outlook) {
  const week = outlook.nowcast.weeks.at(-1);
  const [low, median, high] = [LOW_95, MEDIAN, HIGH_95].map((band) => outlook.format(outlook.corrected(week, band)));
  if (median == null) return "";
  const [subject, reported] = [`The week ending ${shortDay(week)}`, outlook.format(outlook.believed(week))];
  const estimate = `${median}, with a 95% range of ${low} to ${high}`;
  if (reported == null) return `${subject} has no believed report. Other weeks and places put it near ${estimate}.`;
  if (low === reported && high === reported)
    return `${subject} is reported at ${reported}, and no revision of such reports has been seen.`;
  return `${subject} is reported at ${reported}. Once revised, it should end near ${estimate}.`;
}

function oddsSentence(outlook) {
  const { kind, level, rise, fall } = outlook.trend;
  if (kind === "unknown")
    return "No recent report from here was used, so the forecast rests on other places and older weeks.";
  const margin = outlook.margin(level),
    below = level > margin ? `, and ${chance(fall)} that it is below ${outlook.format(level - margin)}` : "";
  return (
    `The chance is ${chance(rise)} that the week ending ${shortDay(outlook.weeks[TREND_WEEK])} is above ` +
    `${outlook.format(level + margin)}${below}.`
  );
}

function aheadSentences(outlook) {
  const range95 = outlook.span(outlook.bands.at(-1), LOW_95, HIGH_95);
  return `${courseSentence(outlook)} That week has a 95% range of ${range95}. ${oddsSentence(outlook)}`;
}

// The season's highest believed week so far, as its `level` and `week`.
function highestSoFar(outlook) {
  return weeksFrom(outlook.round.season_start, outlook.origin)
    .map((week) => ({ week, level: outlook.level(week) }))
    .filter(({ level }) => level != null)
    .sort((a, b) => b.level - a.level)[0];
}

function highestSentence(outlook, highest) {
  if (!highest) return "";
  const isCorrected = outlook.format(highest.level) !== outlook.format(outlook.reported(highest.week));
  return (
    `The highest week since ${shortDay(outlook.round.season_start)} is ${outlook.format(highest.level)} ` +
    `(${shortDay(highest.week)}${isCorrected ? ", as estimated" : ""}), and the median ` +
    `${Math.max(...outlook.medians) > highest.level ? "passes" : "does not pass"} it. `
  );
}

// The peak comes from a forecast of the whole season, which need not agree with the weekly one.
function peakDisagrees(outlook, highest) {
  const { peak, medians, weeks } = outlook,
    seen = highest?.level ?? 0;
  const top = Math.max(seen, ...medians),
    least = visible(outlook, top),
    size = peak.size?.[MEDIAN] ?? top;
  if (size < top - least) return true;
  if (peak.passed == null) return false;
  if (peak.passed >= LIKELY) return Math.max(top, size) > seen + least;
  if (weeks.includes(peak.week)) return medians[weeks.indexOf(peak.week)] < top - least;
  return course(outlook, outlook.trend.level ?? medians[0]).at(-1).verb === "falls";
}

function peakSentences(outlook) {
  const highest = highestSoFar(outlook),
    { passed, week, chance: ofWeek, size } = outlook.peak ?? {};
  const sentences = [highestSentence(outlook, highest)];
  if (passed >= LIKELY) sentences.push(`The season's peak has probably passed (chance ${chance(passed)}). `);
  else if (week) {
    sentences.push(
      `The season's peak is probably still to come (chance ${chance(1 - passed)}); ` +
        `its likeliest week ends ${longDay(week)} (${chance(ofWeek)}). `,
    );
  }
  if (size) {
    sentences.push(
      `Its size should be about ${outlook.format(size[MEDIAN])}, with a 95% range of ${outlook.span(size, LOW_95, HIGH_95)}. `,
    );
  }
  if (outlook.peak && peakDisagrees(outlook, highest)) {
    sentences.push("The chart does not bear this out: the peak comes from a separate forecast of the whole season.");
  }
  return sentences.join("");
}

function showSentences(outlook) {
  const { isGiven, records } = outlook,
    step = records[TREND_WEEK] ? TREND_WEEK : 0;
  const parts = [
    ["Now", `${nowcastSentence(outlook)} ${trendNowSentence(outlook)}`.trim()],
    ["Ahead", isGiven && aheadSentences(outlook)],
    ["Peak", isGiven && peakSentences(outlook)],
    [`Track record here, ${weeksAhead(step)}`, isGiven && records[step]],
  ];
  fill("headline", headlines(outlook));
  fill(
    "outlook",
    parts.filter(([, text]) => text).map(([label, text]) => element("p", {}, element("b", {}, `${label}. `), text)),
  );
}
