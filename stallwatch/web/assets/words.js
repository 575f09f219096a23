"use strict";
// Numbers and times as people read them.

const MINUTE = 60, HOUR = 3600, DAY = 86400;
const TIME_UNITS = [[DAY, "days"], [HOUR, "h"], [MINUTE, "min"], [1, "s"], [0.001, "ms"]];
const BYTE_UNITS = ["TiB", "GiB", "MiB", "KiB", "B"].map((name, n) => [1024 ** (4 - n), name]);
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const PLAIN = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const FINE = new Intl.NumberFormat("en", { maximumSignificantDigits: 5 });
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

function number(value) {
  const size = Math.abs(value);
  return size >= 1e15 ? value.toExponential(2) : (size >= 100 ? WHOLE : PLAIN).format(value);
}

const count = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;

// The multiple in which a value of this size is best told, and that multiple's name.
function scaleOf(size, unit) {
  if (unit === "share") return [0.01, "%"];
  if (unit === "count" || unit === "unknown") return [1, ""];
  const units = unit === "bytes" ? BYTE_UNITS : TIME_UNITS;
  const [factor, name] = units.find(([each]) => (size || 1) >= (unit === "seconds" && each > 1 ? 2 : 1) * each) ?? units.at(-1);
  return [factor, ` ${name}`];
}

function amount(value, unit) {
  if (unit === "unknown" && Math.abs(value) < 1e5) return FINE.format(value);
  const [factor, name] = scaleOf(Math.abs(value), unit);
  return number(unit === "seconds" && factor >= MINUTE ? Number((value / factor).toFixed(1)) : value / factor) + name;
}

// Rounded as in the incidents' own text.
function duration(seconds) {
  const [factor, name] = scaleOf(seconds, "seconds");
  const value = factor === MINUTE ? Math.round(seconds / 30) / 2 : seconds / factor;
  return number(Number(value.toFixed(value < 10 ? 1 : 0))) + name;
}

const iso = (at) => new Date(at * 1000).toISOString();
const clock = (at, seconds = false) => iso(at).slice(11, seconds ? 19 : 16);
const day = (at) => `${Number(iso(at).slice(8, 10))} ${MONTHS[iso(at).slice(5, 7) - 1]}`;
const moment = (at, seconds = false) => `${day(at)} ${clock(at, seconds)}`;

// Round times between two others, each with its label.
function timeTicks(from, to, most) {
  const steps = [1 / 6, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720].map((n) => n * MINUTE);
  const least = (to - from) / most;
  const step = steps.find((each) => each >= least) ?? Math.ceil(least / DAY) * DAY;
  const ticks = [];
  for (let at = Math.ceil(from / step) * step; at <= to; at += step) {
    ticks.push([at, at % DAY ? clock(at, step < MINUTE) : day(at)]);
  }
  return ticks;
}

function whereabouts({ system, cluster, name }) {
  return ["default", name].includes(cluster) ? system : `${system}, ${cluster}`;
}

const wordFor = (subject, reading, label) => data.dialects[subject.system]?.[reading] ?? label;
