// Reading a signal's vintages: each location has the cells that each round changed, oldest first.
"use strict";

// A function from a week to the value that was published by the round's deadline, or null.
function published(vintages, place, round = vintages.rounds.at(-1)) {
  const step = weeksBetween(vintages.rounds[0], round),
    changes = vintages.changes[place],
    values = new Map();
  for (let i = 0; i < changes.round.length && changes.round[i] <= step; i++) {
    values.set(vintages.weeks[changes.week[i]], changes.value[i]);
  }
  return (week) => values.get(week) ?? null;
}

const weeksFrom = (first, last) => range(Math.max(weeksBetween(first, last) + 1, 0)).map((i) => addWeeks(first, i));
const spanning = (spans, week) => spans.find(([first, last]) => first <= week && week <= last);
const isPartial = (signal, week) => Boolean(spanning(signal.masked, week));
