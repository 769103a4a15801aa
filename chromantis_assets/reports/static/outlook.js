// A location's forecast as chances and as sentences.
"use strict";

const STEADY_SHARE = 0.1,
  STEADY_STEPS = 3; // a change of up to 10%, or of three admissions, is no trend
const LIKELY = 0.5,
  VERY_LIKELY = 0.8;
const TRENDS = {
  "rise-2": ["▲▲", "Very likely rising"],
  "rise-1": ["▲", "Likely rising"],
  steady: ["●", "No clear trend"],
  "fall-1": ["▼", "Likely falling"],
  "fall-2": ["▼▼", "Very likely falling"],
  unknown: ["", "No forecast, or no recent report"],
};
const TREND_WEEK = Math.min(1, DATA.horizons.length - 1);

// Linear between the quantiles. Beyond the outermost, only a bound is known, and 0 or 1 stands for it.
function chanceAbove(quantiles, threshold) {
  const below = quantiles.findLastIndex((value) => value <= threshold),
    levels = DATA.levels;
  if (below < 0) return 1;
  if (below === levels.length - 1) return 0;
  const part = (threshold - quantiles[below]) / (quantiles[below + 1] - quantiles[below]);
  return 1 - levels[below] - part * (levels[below + 1] - levels[below]);
}

function chance(probability) {
  const least = Math.max(DATA.levels[0], 0.01);
  if (probability < least) return `under ${percent(least)}`;
  return probability > 1 - least ? `over ${percent(1 - least)}` : percent(probability);
}

// One target, location and round. `forecasts` and `vintages` are the target's data files.
class Outlook {
  constructor(target, forecasts, vintages, place, step) {
    const round = DATA.rounds[step];
    Object.assign(this, { target, round, place: LOCATIONS[place], origin: addWeeks(round.reference_date, -1) });
    this.weeks = DATA.horizons.map((horizon) => addWeeks(round.reference_date, horizon));
    this.quantiles = forecasts.quantiles[place][step];
    this.bands = forecasts.bands[place][step];
    this.ensemble = forecasts.ensemble[place][step];
    this.peak = forecasts.peaks[step][this.place.code];
    this.isGiven = this.bands[0][MEDIAN] != null;
    this.masked = forecasts.masked[step].filter((cell) => cell.location === this.place.code);
    this.reported = published(vintages, place, round.reference_date);
    this.corrected = (week) => forecasts.corrected[place][step][weeksBetween(week, this.origin)] ?? null;
    this.earlier = DATA.rounds
      .slice(0, step)
      .map(({ reference_date }, i) => ({
        age: weeksBetween(reference_date, round.reference_date),
        weeks: DATA.horizons.map((horizon) => addWeeks(reference_date, horizon)),
        bands: forecasts.bands[place][i],
        ensemble: forecasts.ensemble[place][i],
      }))
      .filter(({ age, bands }) => age <= DATA.recent_rounds && bands[0][MEDIAN] != null);
    this.trend = this.findTrend();
  }

  // The week's report, or null if the model was not shown it.
  believed(week) {
    return isPartial(this.target, week) || this.masked.some((cell) => cell.week === week) ? null : this.reported(week);
  }

  // The chances of a rise and of a fall from the newest believed week, and their `kind` in TRENDS.
  findTrend() {
    const week = range(3)
      .map((age) => addWeeks(this.origin, -age))
      .find((day) => this.believed(day) != null);
    if (!this.isGiven || !week) return { kind: "unknown" };
    const level = this.corrected(week) ?? this.reported(week),
      quantiles = this.quantiles[TREND_WEEK];
    const margin = Math.max(STEADY_SHARE * level, STEADY_STEPS * this.target.resolution);
    const rise = chanceAbove(quantiles, level + margin),
      fall = level > margin ? 1 - chanceAbove(quantiles, level - margin) : 0;
    const best = Math.max(rise, fall);
    // A report that is far too low makes a falling forecast look like a rise, and the other way round.
    const slope = this.bands[TREND_WEEK][MEDIAN] - this.bands[0][MEDIAN];
    const hasTurned = best >= LIKELY && (rise > fall ? -slope : slope) > margin / 2;
    const direction = rise > fall ? "rise" : "fall";
    const strength = best < VERY_LIKELY ? 1 : 2;
    const kind = best < LIKELY || hasTurned ? "steady" : `${direction}-${strength}`;
    return { kind, rise, fall, level, week, hasTurned };
  }

  format(value) {
    return amount(value, this.target);
  }

  span(bands, low, high, joint = " to ") {
    return bands[low] == null ? null : this.format(bands[low]) + joint + this.format(bands[high]);
  }

  sentences() {
    if (!this.isGiven) return ["There is no forecast for this target and location in this round."];
    const last = this.bands.at(-1),
      { kind, rise, fall, level, week, hasTurned } = this.trend;
    const ahead =
      `In ${plural(DATA.horizons.at(-1) + 1, "week")} (ending ${shortDay(this.weeks.at(-1))}), expect about ` +
      `${this.format(last[MEDIAN])}, with a 95% range of ${this.span(last, LOW_95, HIGH_95)}. `;
    if (kind === "unknown") return ["There is no recent report to measure a trend from. ", ahead, this.peakSentence()];
    const start = `${this.format(level)}${level === this.reported(week) ? "" : " (corrected)"} in the week ending ${shortDay(week)}`;
    const odds = `From ${start}, the chance of a rise by ${shortDay(this.weeks[TREND_WEEK])} is ${chance(rise)}, and of a fall ${chance(fall)}. `;
    const turn = hasTurned ? `By then, though, the median is already ${rise > fall ? "falling" : "rising"}. ` : "";
    return [element("b", {}, `${TRENDS[kind][1]}. `), odds, turn, ahead, this.peakSentence()];
  }

  // Without a forecast of the peak, it says only what the next weeks show.
  peakSentence() {
    const { week, chance: probability, size } = this.peak ?? {};
    if (week || size) {
      const when = week && `The season's likeliest peak week ends ${longDay(week)} (${chance(probability)}). `;
      const height =
        size &&
        `The peak should be about ${this.format(size[MEDIAN])}, with a 95% range of ${this.span(size, LOW_95, HIGH_95)}.`;
      return (when ?? "") + (height ?? "");
    }
    const seen = weeksFrom(this.round.season_start, this.origin).filter((day) => this.believed(day) != null);
    const [highest] = seen.map((day) => [this.corrected(day) ?? this.reported(day), day]).sort((a, b) => b[0] - a[0]);
    const medians = this.bands.map((bands) => bands[MEDIAN]),
      top = medians.lastIndexOf(Math.max(...medians));
    if (highest && highest[0] >= medians[top]) {
      return `The season's peak so far is ${this.format(highest[0])} (${shortDay(highest[1])}), and the median forecast does not pass it.`;
    }
    return top === medians.length - 1
      ? `The median is highest at the forecast's end, so the peak is likely ${shortDay(this.weeks[top])} or later.`
      : `The median peaks at ${this.format(medians[top])} in the week ending ${shortDay(this.weeks[top])}.`;
  }
}
