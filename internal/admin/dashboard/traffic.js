// The headline figures and the three charts.

import { Chart, linearScale, logScale } from "./chart.js";
import { find, html, render } from "./dom.js";
import { compact, count, millis, percent, plural } from "./format.js";
import { muted } from "./parts.js";

// The outcomes in the order in which they are stacked: those that spared the origin come first.
export const outcomes = ["hit", "stale", "collapsed", "miss", "pass", "write", "queued", "refused", "error"];

const rateSeconds = 5;

const outcomesChart = new Chart(find("#outcomes-chart"), linearScale, compact);
const savedChart = new Chart(find("#saved-chart"), linearScale, compact);
const latencyChart = new Chart(find("#latency-chart"), logScale, millis);

// Without the proxy each request would have been a call. Background refreshes count against the saving.
const saved = (traffic) => Math.max(0, traffic.requests - traffic.origin_calls);

export function showTraffic({ total, history }) {
  showHeadline(total, history.slice(-rateSeconds));
  const series = (name, tone, shape, value) => ({ name, tone, shape, values: history.map(value) });
  outcomesChart.draw(outcomes
    .filter((name) => name === "hit" || name === "miss" || history.some((second) => second.outcomes[name]))
    .map((name) => series(name, name, "band", (second) => second.outcomes[name] ?? 0)));
  savedChart.draw([
    series("reached the origin", "miss", "band", (second) => second.origin_calls),
    series("saved", "hit", "wash", saved),
  ]);
  latencyChart.draw([
    series("origin", "miss", "trace", (second) => second.origin_ms),
    series("all reads", "info", "trace", (second) => second.read_ms),
    series("hits", "hit", "trace", (second) => second.hit_ms),
  ]);
}

function showHeadline(total, recent) {
  const rate = recent.reduce((sum, second) => sum + second.requests, 0) / Math.max(recent.length, 1);
  render(find("#headline"),
    figure("hit-ratio", "Hit ratio", percent(total.hits, total.reads),
      `${count(total.hits)} of ${plural(total.reads, "read")}`),
    figure("requests", "Requests", count(total.requests), `${compact(rate)} a second now`),
    figure("saved", "Origin calls saved", count(saved(total)), `${plural(total.origin_calls, "call")} made`),
    figure("latency", "Mean read time", millis(total.read_ms),
      `hits ${millis(total.hit_ms)} · origin ${millis(total.origin_ms)}`));
}

const figure = (id, title, value, detail) =>
  html("div", { id }, html("h2", {}, title), html("p", { class: "figure" }, value), muted(detail));
