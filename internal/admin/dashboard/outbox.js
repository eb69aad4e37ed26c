// The write-behind queue, and its dead letters.

import { act } from "./action.js";
import { call } from "./api.js";
import { find, html, render } from "./dom.js";
import { bytes, count, duration, plural } from "./format.js";
import { code, heading, muted, note, pill } from "./parts.js";

const lettersShown = 10;
const card = find("#outbox");

export async function showOutbox({ outbox }) {
  card.hidden = !outbox;
  if (!outbox) return;
  const letters = outbox.dead > 0 ? (await call(`outbox?limit=${lettersShown}`)).answer.writes : [];
  render(find("#letters"),
    heading("Queued writes", muted("for the whole fleet")),
    muted(
      html("b", {}, count(outbox.waiting)), " waiting",
      outbox.waiting > 0 && `, the oldest for ${duration(outbox.oldest_seconds)}`,
      " · ", html("b", {}, count(outbox.dead)), ` refused by the origin · ${bytes(outbox.bytes)}`),
    html("ul", {}, letters.map(letter), outbox.dead > 1 && everyLetter(outbox.dead)));
}

const letter = (write) =>
  html("li", { class: "letter", id: `letter-${write.id}` },
    html("div", {},
      code(`${write.method} ${write.path}`), " ", write.last_result && pill("bad", write.last_result),
      muted(`Accepted ${new Date(write.accepted).toLocaleString()} · ${plural(write.attempts, "attempt")}`,
        ` · ${bytes(write.bytes)} · ID ${write.id}`)),
    html("button", { name: "retry", value: write.id }, "Retry"),
    html("button", { name: "drop", value: write.id }, "Drop"));

const everyLetter = (dead) =>
  html("li", { class: "letter", id: "every-letter" },
    html("div", {}, dead > lettersShown && muted(`And ${count(dead - lettersShown)} more: `, code("forecache outbox"))),
    html("button", { name: "retry" }, "Retry all"),
    html("button", { name: "drop" }, "Drop all"));

export function startOutbox() {
  card.addEventListener("click", ({ target }) => {
    const button = target.closest("button");
    if (button) act(card, () => change(button.name, button.value));
  });
}

async function change(verb, id) {
  const what = id ? "this write" : "every dead letter";
  if (verb === "drop" && !confirm(`Drop ${what}? It was answered 202, and the origin will never get it.`)) return [];
  const { answer } = await call(`outbox/${verb}`, id ? { ids: [id] } : { all: true });
  return note("good", `${plural(answer.count, "write")} ${verb === "drop" ? "dropped" : "queued again"}.`);
}
