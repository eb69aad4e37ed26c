// The table of routes.

import { find, html, render } from "./dom.js";
import { compact, count, duration, millis, percent, plural } from "./format.js";
import { advice, bar, code, muted, pill } from "./parts.js";
import { outcomes } from "./traffic.js";

const reasonsShown = 2; // the others are a click away
const usualColdShare = 0.1; // every entry starts cold, so up to this share of the reads needs no advice

// Refusing an ID that does not exist is the guard's work, and no miss to be mended.
const unknownID = "unknown-id";

const columns = ["Route", "Hit ratio", "Requests", "Origin calls", "Early refreshes"];

export function showRoutes({ routes, guards }) {
  const listed = routes.filter((route) => route.route !== "default" || route.requests > 0 || routes.length === 1);
  render(find("#routes"),
    html("div", { class: "route labels" },
      columns.map((label, i) => html("span", i < 2 ? {} : { class: "number" }, label)),
      html("span", { class: "why" }, "Top reasons for misses, and what would change them")),
    listed.map((route) => row(route, guards.find((guard) => guard.route === route.route))));
}

function row(route, guard) {
  const parts = outcomes.filter((name) => route.outcomes[name])
    .map((name) => ({ tone: name, value: route.outcomes[name], title: `${name}: ${count(route.outcomes[name])}` }));
  return html("div", { class: "route", "data-route": route.route },
    html("div", { class: "name" }, code(route.route), muted(lifetime(route)), guard && guardState(guard, route)),
    html("div", { class: "ratio", "data-label": columns[1] },
      html("b", {}, percent(route.hits, route.reads)), bar(parts, route.requests)),
    [route.requests, route.origin_calls, route.early_refreshes]
      .map((n, i) => html("div", { class: "number", "data-label": columns[2 + i] }, count(n))),
    html("div", { class: "why" }, reasons(route)));
}

function lifetime(route) {
  const rule = route.ttl_seconds ? `ttl ${duration(route.ttl_seconds)}` : "no ttl";
  const origin = route.origin_ms === undefined ? "" : ` · origin ${millis(route.origin_ms)}`;
  return (route.cache ? rule : "not cached") + origin;
}

function guardState(guard, route) {
  const refused = route.misses.find((miss) => miss.reason === unknownID)?.count ?? 0;
  const demoted = guard.works_as !== guard.mode;
  const troubled = demoted || guard.rationing || guard.source_error;
  return [
    muted(pill(troubled ? "warn" : "good", `${guard.mode} guard`), refused > 0 && ` ${count(refused)} refused`),
    muted(`${plural(guard.listed, "ID")} listed, ${count(guard.learned)} learned`),
    demoted && muted(`Works as ${guard.works_as}: ${guard.doubt}.`),
    guard.rationing && muted("Rationing probes: made-up IDs are coming fast."),
    guard.source_error && muted(`The source failed: ${guard.source_error}`),
  ];
}

function reasons({ misses, split_by: splits, requests, reads }) {
  const isUsual = (miss) => miss.reason === "cold" && miss.count <= usualColdShare * reads;
  // A miss that a header caused is also a cold one. The header says more, so it counts double in the order.
  const all = [
    ...splits.map((split) => ({ ...split, reason: split.header, count: split.misses, rank: 2 * split.misses })),
    ...misses.filter((miss) => miss.reason !== unknownID)
      .map((miss) => ({ ...miss, rank: miss.count, advice: !isUsual(miss) && miss.advice })),
  ].sort((a, b) => b.rank - a.rank).map(reason);
  if (all.length === 0) return muted(requests > 0 ? "No misses." : "No requests yet.");
  const more = all.slice(reasonsShown);
  return [
    all.slice(0, reasonsShown),
    more.length > 0 && html("details", {}, html("summary", {}, plural(more.length, "more reason")), more),
  ];
}

const reason = (miss) =>
  html("div", { class: "miss-reason" },
    html("b", {}, compact(miss.count)),
    html("p", {}, pill("quiet", miss.reason), ` ${miss.meaning}`, advice(miss.advice)));
