
const FINAL = ["sent", "cancelled", "expired", "failed", "unknown"];
const OUTCOMES = [...FINAL, "pending"];
const PERCENTILES = ["p50", "p95", "p99"];
const LEFT_OUT = {
  due_earlier: "Due earlier",
  due_later: "Due later",
  other_holders: "Of other holders",
  other_kinds: "Of other kinds",
};
const MS_PER_STEP = 80;

const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("data").textContent);
const { steps, periods, total } = report;
const sum = (values) => values.reduce((a, b) => a + b, 0);
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const late = (tally, name) => (tally.lateness_ms ? duration(tally.lateness_ms[name]) : "–");

// The only way in which data reaches the page: strings become text nodes, never markup.
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

const key = (tone, text = tone) => make("span", `key ${tone}`, text);
const headings = (...names) => make("tr", "", ...names.map((name) => make("th", "", name)));
const cell = (value) => make("td", value === 0 ? "zero" : "", typeof value === "number" ? number(value) : value);
const row = (className, ...values) => make("tr", className, ...values.map(cell));
const term = (name, ...values) => make("div", "", make("dt", "", name), make("dd", "", ...values));

function showSummary() {
  const holder = report.holder === null ? "all holders" : `holder ${report.holder}`;
  const kind = report.kind === null ? "messages, reminders and pins" : `${report.kind}s only`;
  byId("subject").textContent = `${steps[0].from} to ${steps.at(-1).to} · ${holder} · ${kind}`;
  byId("made").textContent = `Made ${report.made} from one snapshot of the database. Times are in ${report.tz}.`;
  byId("verdict").className = report.adds_up ? "sent" : "failed";
  byId("verdict").textContent = report.adds_up
    ? `Adds up to the database's ${number(report.in_database)}`
    : "Does not add up: do not rely on these figures";

  const tile = (name, value, note) => term(name, make("b", "", value), make("small", "", note));
  const share = (count) => {
    const percent = (100 * count) / total.due;
    if (!count) return "none";
    if (percent < 0.1) return "under 0.1%";
    return `${count < total.due ? Math.min(percent, 99.9).toFixed(1) : 100}%`;
  };
  const hasGaps = periods.some((period) => period.holders_with_gaps);
  byId("tiles").append(
    tile("Due", number(total.due), hasGaps ? "with sync gaps" : "no sync gaps"),
    ...OUTCOMES.map((outcome) => tile(key(outcome), number(total[outcome]), share(total[outcome]))),
    tile("Lateness p50", late(total, "p50"), `p95 ${late(total, "p95")}`),
    tile("Lateness p99", late(total, "p99"), `worst ${late(total, "max")}`),
  );
  const legend = (id, keys) => byId(id).append(...keys.map((item) => make("li", "", item)));
  const keys = (tones) => tones.map((tone) => key(tone));
  legend("timeline-legend", [key("pending", "waiting"), ...keys(FINAL), key("gap", "sync incomplete")]);
  legend("outcomes-legend", keys(OUTCOMES));
  legend("lateness-legend", keys(PERCENTILES));
}

function showTables() {
  byId("reasons").append(
    headings("outcome", "reason", "deliveries"),
    ...total.reasons.map(({ outcome, reason, count }) => row("", key(outcome), reason, count)),
  );
  if (!total.reasons.length) byId("reasons").replaceChildren(row("", "Nothing gave a reason."));

  const { notices } = report;
  if (notices?.due) {
    const outcomes = OUTCOMES.filter((name) => notices[name]).map((name) => `${number(notices[name])} ${name}`);
    const reasons = notices.reasons.map(({ reason, count }) => `${reason} ${number(count)}`).join(", ");
    byId("notices").textContent =
      `Notices to holders are counted apart: ${outcomes.join(", ")}${reasons && ` (${reasons})`}.`;
  }

  byId("accounts").append(
    headings("where", "deliveries"),
    row("", "In these periods", total.due),
    ...Object.entries(LEFT_OUT).map(([why, name]) => row("", name, report.left_out[why])),
    ...Object.entries(report.differences).map(([outcome, rest]) => row("gap", `Unexplained (${outcome})`, rest)),
    row("sum", "In the database", report.in_database),
  );
  byId("notes").textContent =
    `Pruned but counted: ${number(total.pruned.bodies)} without bodies, ` +
    `${number(total.pruned.attempts)} without attempts. Not counted: ${number(report.removed.deliveries)} ` +
    `purged with ${plural(report.removed.holders, "removed holder")}.`;

  const ranks = [...PERCENTILES, "max"];
  const figures = (tally) => [tally.due, ...OUTCOMES.map((name) => tally[name]), ...ranks.map((r) => late(tally, r))];
  const sync = ({ sync, holders_with_gaps: holders }) =>
    holders ? `incomplete for ${plural(holders, "holder")}` : sync.replace("_", " ");
  byId("periods").append(
    headings(report.by, "due", ...OUTCOMES, ...ranks.map((rank) => `late ${rank}`), "sync"),
    ...periods.map((period) => row(period.holders_with_gaps ? "gap" : "", period.label, ...figures(period), sync(period))),
    row("sum", "Total", ...figures(total), ""),
  );
}

// Axis labels: the part of "YYYY-MM-DD HH:MM:SS" that tells the columns apart.
function shorten(label, hasTime) {
  const days = (Date.parse(report.until) - Date.parse(report.since)) / 86400000;
  if (!hasTime || days > 60) return label.slice(0, 10);
  return days > 1 ? label.slice(5, 16) : label.slice(11, days < 0.02 && label[16] === ":" ? 19 : 16);
}

let tracks = [];

function drawCharts() {
  const highest = (items, valueOf) => Math.max(0, ...items.map(valueOf));
  const labels = periods.map((period) => shorten(period.label, period.label.length > 10));
  const titleOf = (period) => period.label;

  const outcomes = new Chart(byId("outcomes-chart"), periods, linearScale(highest(periods, (p) => p.due)), labels);
  outcomes.bars(OUTCOMES, (period, outcome) => period[outcome], titleOf);
  const slowest = highest(periods, (period) => period.lateness_ms?.p99 ?? 0);
  const lateness = new Chart(byId("lateness-chart"), periods, durationScale(slowest), labels);
  for (const name of PERCENTILES) lateness.line(name, (period) => period.lateness_ms?.[name], titleOf);

  const waiting = new Chart(byId("waiting-chart"), steps, linearScale(highest(steps, (step) => step.waiting)));
  waiting.area("pending", (step) => step.waiting);
  const busiest = highest(steps, (step) => sum(Object.values(step.ended)));
  const times = steps.map((step) => shorten(step.from, true));
  const ended = new Chart(byId("ended-chart"), steps, linearScale(busiest), times);
  ended.bars(FINAL, (step, outcome) => step.ended[outcome], (step) => step.from);
  tracks = [waiting, ended];
  for (const track of tracks) {
    track.svg.onpointerdown = track.svg.onpointermove = (event) => event.buttons && seek(track.indexAt(event.clientX));
  }
}

const position = byId("position");
let timer = null;

function showStep(index) {
  const step = steps[index];
  position.value = index;
  position.setAttribute("aria-valuetext", step.to);
  for (const track of tracks) track.playhead(index);
  byId("clock").textContent = step.to;
  byId("waiting").textContent = number(step.waiting);
  byId("readout").replaceChildren(
    term("Step began", step.from.slice(5, 19)),
    term("Fell due", number(step.due)),
    term("Sent", number(step.ended.sent ?? 0)),
    term("Worst lateness", step.worst_lateness_ms === null ? "–" : duration(step.worst_lateness_ms)),
    term("Sent so far", number(sum(steps.slice(0, index + 1).map((past) => past.ended.sent ?? 0)))),
  );
  const happenings = step.reasons.map(({ outcome, reason, count }) =>
    key(outcome, `${outcome === "attempt" ? plural(count, "failed attempt") : `${number(count)} ${outcome}`}: ${reason}`),
  );
  if (step.holders_with_gaps) {
    happenings.unshift(key("gap", `Sync incomplete for ${plural(step.holders_with_gaps, "holder")}`));
  }
  byId("happenings").replaceChildren(...happenings.map((happening) => make("li", "", happening)));
}

function pause() {
  clearInterval(timer);
  timer = null;
  byId("play").textContent = "Play";
}

function seek(index) {
  pause();
  showStep(index);
}

function play() {
  if (position.valueAsNumber === steps.length - 1) showStep(0);
  byId("play").textContent = "Pause";
  timer = setInterval(() => {
    const next = position.valueAsNumber + 1;
    if (next < steps.length) showStep(next);
    else pause();
  }, MS_PER_STEP);
}

// A delivery that falls due just before a step ends waits for a moment, so only a longer wait counts.
const isTroubled = (step) =>
  step.holders_with_gaps > 0 || step.waiting > step.due || step.worst_lateness_ms > 5000 ||
  step.reasons.some(({ outcome }) => outcome !== "cancelled");
const troubled = steps.map(isTroubled);
const onsets = steps.map((_, index) => index).filter((index) => troubled[index] && !troubled[index - 1]);

position.max = steps.length - 1;
position.oninput = () => seek(position.valueAsNumber);
byId("play").onclick = () => (timer === null ? play() : pause());
byId("trouble").disabled = !onsets.length;
byId("trouble").onclick = () => seek(onsets.find((index) => index > position.valueAsNumber) ?? onsets[0]);
window.onresize = () => {
  drawCharts();
  showStep(position.valueAsNumber);
};

showSummary();
showTables();
drawCharts();
// It opens at the worst moment or, if nothing ever waited, at the end.
const waits = steps.map((step) => step.waiting);
showStep(waits.lastIndexOf(Math.max(...waits)));
