// The cards for the fleet, Redis and this instance's resources, and the alerts at the top.

import { find, html, render } from "./dom.js";
import { bytes, count, plural } from "./format.js";
import { bar, code, dot, facts, heading, muted, note, pill } from "./parts.js";

export function showHealth(stats) {
  render(find("#alerts"), alerts(stats));
  render(find("#fleet"), fleet(stats));
  render(find("#redis"), stats.redis ? redis(stats.redis) : noRedis());
  render(find("#resources"), resources(stats));
}

const alert = (tone, title, text) => note(tone, html("b", {}, title), ` ${text}`);

const alerts = ({ redis, origins, outbox }) => [
  redis && !redis.up &&
    alert("warn", "Redis is unreachable.", "Reads go on, but purges do not pass between instances until it is back."),
  origins.filter((origin) => origin.down).map((origin) =>
    alert("bad", "The origin is down.", `${origin.servers.map((server) => server.url).join(", ")} keeps failing.`)),
  outbox?.refusing && alert("bad", "Writes cannot be queued:", `${outbox.refusing}.`),
  outbox?.dead > 0 &&
    alert("warn", `The origin refused ${plural(outbox.dead, "queued write")}.`, "Retry or drop them below."),
];

function fleet({ fleet: { members, synced }, redis }) {
  const cutOff = redis && !synced;
  return [
    heading("Fleet", cutOff ? pill("warn", "cut off") : pill("good", plural(members.length, "instance"))),
    html("ul", { class: "lines" }, members.toSorted((a, b) => a.id.localeCompare(b.id)).map((member) =>
      html("li", {},
        dot(cutOff && !member.self ? "quiet" : "good", code(member.id)),
        member.self && muted("this one")))),
    cutOff && note("warn", "This instance cannot see the others' purges. They are listed as they were last seen."),
  ];
}

const noRedis = () => [
  heading("Redis", pill("quiet", "none")),
  muted("This instance caches by itself. Give several the same ", code("redis.url"),
    " and they share records, fetches and purges."),
];

const usage = (used, limit) => [
  `${bytes(used)} of ${limit > 0 ? bytes(limit) : "no limit"}`,
  limit > 0 && bar([{ tone: "info", value: Math.min(used, limit), title: "in use" }], limit),
];

const redis = (health) => [
  heading("Redis", health.up ? pill("good", "up") : pill("bad", "down")),
  facts({
    "Address": health.address && code(health.address),
    "Server": health.version && `${health.version}, ${health.topology}`,
    "Memory": health.version && usage(health.used_memory, health.max_memory),
    "Eviction policy": health.eviction_policy && code(health.eviction_policy),
    "Append-only file": health.version && (health.append_only ? "on" : "off"),
  }),
  health.up ? note(health.advice ? "warn" : "quiet", health.advice ?? health.meaning) : note("bad", health.error),
];

function resources({ memory, origins, waiters }) {
  const sum = (field) => count(origins.reduce((n, origin) => n + origin[field], 0));
  return [
    heading("This instance"),
    facts({
      "Memory": usage(memory.bytes, memory.limit),
      "Records": count(memory.entries),
      "Fetches": `${sum("in_flight")} in flight, ${sum("queued")} queued`,
      "Clients waiting": count(waiters),
      "Origin": origins.flatMap((origin) => origin.servers).map((server) =>
        html("p", {}, dot(server.up ? "good" : "bad", code(server.url), !server.up && " down"))),
    }),
  ];
}
