// The forecast's table, with the chance of passing a value that the reader types.
"use strict";

// A comma counts only between thousands, so "1,5" is refused and not read as 15.
const NUMBER = /^(\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?$|^\.\d+$/;
const ABSURD_MULTIPLE = 1000;

// The typed text as a `value` in the target's unit, or else with the `fault` to tell. Shares are typed as percentages.
function readThreshold(text, outlook) {
  const { unit } = outlook.target,
    isShare = unit === "proportion",
    digits = isShare ? text.replace(/\s*%$/, "") : text;
  if (!text) return {};
  if (!NUMBER.test(digits) || (isShare && digits.includes(","))) {
    return { fault: `Type a number of zero or more, such as ${unit === "count" ? "1500 or 1,500" : "2.5"}.` };
  }
  const value = Number(`${digits.replaceAll(",", "")}e${isShare ? -2 : 0}`);
  const top = Math.max(1, ...outlook.bands.map((bands) => bands[HIGH_95]));
  if (isShare && value > 1) return { fault: "A share cannot pass 100%. Type a percentage, such as 2.5." };
  if (unit === "count" && !/^[^.]*\.?0?$/.test(digits)) return { fault: "Type a whole number, such as 1500 or 1,500." };
  if (value > ABSURD_MULTIPLE * top) {
    return { fault: `That is over ${fixed(ABSURD_MULTIPLE)} times anything forecast here. Is it one week's value?` };
  }
  return { value };
}

// With all the digits that were typed, which may be more than the target's values are shown with.
function thresholdText(value, { unit }) {
  return value.toLocaleString("en-US", {
    style: unit === "proportion" ? "percent" : "decimal",
    maximumFractionDigits: 6,
  });
}

function showNumbers(outlook, threshold) {
  const { weeks, bands, quantiles, ensemble } = outlook;
  const columns = [
    ["Week ending", (i) => shortDay(weeks[i])],
    ["Median", (i) => outlook.format(bands[i][MEDIAN])],
    threshold != null && [
      `Chance above ${thresholdText(threshold, outlook.target)}`,
      (i) => chance(chanceAbove(quantiles[i], threshold)),
    ],
    ["50% range", (i) => outlook.span(bands[i], LOW_50, HIGH_50, "–")],
    ["95% range", (i) => outlook.span(bands[i], LOW_95, HIGH_95, "–")],
    ensemble.some((own) => own[MEDIAN] != null) && ["Hub ensemble", (i) => outlook.format(ensemble[i][MEDIAN])],
  ].filter(Boolean);
  showTable("numbers", columns, outlook.isGiven ? range(weeks.length) : [], { empty: "No forecast." });
}

// Labels the box, and returns its value; undefined if it has none that makes sense.
function chooseThreshold(outlook) {
  const { weeks, target, isGiven } = outlook,
    text = typed("threshold").trim();
  const { value, fault } = isGiven ? readThreshold(text, outlook) : {};
  const [first, last] = [weeks[0], weeks.at(-1)].map(shortDay);
  const which = first === last ? `the week ending ${first}` : `each single week, ending ${first} to ${last},`;
  const unit = target.unit === "proportion" ? `% ${target.unit_name}` : target.unit_name || target.title;
  fill("threshold-label", `Chance that ${which} is above`);
  fill("threshold-unit", `${unit.trim()} in that week`);
  say("threshold-help", fault);
  Object.assign(byId("threshold"), { ariaInvalid: Boolean(fault), disabled: !isGiven });
  return value;
}

byId("threshold").addEventListener("input", ({ target }) => change({ threshold: target.value }, "threshold"));
