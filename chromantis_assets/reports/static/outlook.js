// A location's forecast with its reports, and the chances that follow from it.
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
    this.masked = forecasts.masked[step][this.place.code] ?? [];
    this.reported = published(vintages, place, round.reference_date);
    const words = (numbers) => numbers?.map((number) => forecasts.phrases[number]).join(" ") ?? null;
    const { weeks, bands, rising, trend } = forecasts.nowcasts[step];
    this.nowcast = { weeks, bands: bands[place], rising: rising[place], trend: words(trend[place]) };
    this.records = DATA.horizons.map((horizon) => words(forecasts.records[step][this.place.code]?.[horizon]));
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

  // Why the model was not shown the week's report, or null if it was or if there is none.
  maskedBecause(week) {
    if (this.reported(week) == null) return null;
    return spanning(this.masked, week)?.[2] ?? (isPartial(this.target, week) ? "partial reporting" : null);
  }

  // The week's report, or null if the model was not shown it.
  believed(week) {
    return this.maskedBecause(week) ? null : this.reported(week);
  }

  // What the week's report is expected to become: one of the nowcast's bands, or null if it has none.
  corrected(week, band = MEDIAN) {
    return this.nowcast.bands[this.nowcast.weeks.indexOf(week)]?.[band] ?? null;
  }

  // The best estimate of a believed week.
  level(week) {
    return this.believed(week) == null ? null : (this.corrected(week) ?? this.reported(week));
  }

  get medians() {
    return this.bands.map((bands) => bands[MEDIAN]);
  }

  // The change from a level that counts as a rise or a fall.
  margin(level) {
    return Math.max(STEADY_SHARE * level, STEADY_STEPS * this.target.resolution);
  }

  // The chances of a rise and of a fall from the newest believed week, and their `kind` in TRENDS.
  findTrend() {
    const week = range(3)
      .map((age) => addWeeks(this.origin, -age))
      .find((day) => this.believed(day) != null);
    if (!this.isGiven || !week) return { kind: "unknown" };
    const level = this.level(week),
      quantiles = this.quantiles[TREND_WEEK];
    const margin = this.margin(level);
    const rise = chanceAbove(quantiles, level + margin),
      fall = level > margin ? 1 - chanceAbove(quantiles, level - margin) : 0;
    const best = Math.max(rise, fall);
    // A report that is far too low makes a falling forecast look like a rise, and the other way round.
    const slope = this.bands[TREND_WEEK][MEDIAN] - this.bands[0][MEDIAN];
    const hasTurned = best >= LIKELY && (rise > fall ? -slope : slope) > margin / 2;
    const direction = rise > fall ? "rise" : "fall";
    const strength = best < VERY_LIKELY ? 1 : 2;
    const kind = best < LIKELY || hasTurned ? "steady" : `${direction}-${strength}`;
    return { kind, rise, fall, level, week };
  }

  format(value) {
    return amount(value, this.target);
  }

  span(bands, low, high, joint = " to ") {
    return bands[low] == null ? null : this.format(bands[low]) + joint + this.format(bands[high]);
  }
}
