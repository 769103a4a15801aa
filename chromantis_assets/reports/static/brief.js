// The weekly brief.
"use strict";

let outlooks, chosen, threshold;

function chooseRound() {
  const newestFirst = DATA.rounds.map(({ reference_date }) => [reference_date, longDay(reference_date)]).reverse();
  return DATA.rounds.length - 1 - choose("round", newestFirst, DATA.opens_on);
}

function showRound(round) {
  fill("heading", `Weekly brief, round of ${longDay(round.reference_date)}`);
  fill("method", methodNote(round.method));
  showAttention(round);
}

async function showSeries(target, place, step) {
  const [forecasts, vintages] = await Promise.all([load(target.forecasts), load(target.vintages)]);
  outlooks = LOCATIONS.map((_, i) => new Outlook(target, forecasts, vintages, i, step));
  chosen = outlooks[place];
  fill("subject", `${target.title}, ${chosen.place.name}`);
  showSentences(chosen);
  showOwnNotices(outlooks, chosen);
  showRecord(chosen);
  showTiles(outlooks, chosen);
  showMultiples(outlooks, chosen);
  await showWhy(chosen);
}

byId("download").addEventListener("click", () => downloadCsv(outlooks, chosen, threshold));

start(async () => {
  const target = chooseSignal("target", DATA.targets),
    place = chooseLocation(),
    step = chooseRound();
  const view = [target.name, place, step];
  whenChanged(showRound, ...view)(DATA.rounds[step]);
  await whenChanged(showSeries, ...view)(target, place, step);
  threshold = chooseThreshold(chosen);
  showNumbers(chosen, threshold);
  await showFan(chosen, threshold);
});
