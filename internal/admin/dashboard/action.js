// Running what a button asks for, and showing how it went.

import { find, render } from "./dom.js";
import { note } from "./parts.js";

// act shows what action returns, or why it failed, in the card's result. Meanwhile the card ignores other actions.
export async function act(card, action) {
  if (card.ariaBusy) return;
  card.ariaBusy = "true";
  const result = find(".result", card);
  try {
    render(result, await action());
  } catch (error) {
    render(result, note("bad", error.message));
  } finally {
    card.ariaBusy = null;
  }
}

export function onSubmit(form, action) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    act(form, () => action(form.elements));
  });
}

export const lines = (field) => field.value.split("\n").map((line) => line.trim()).filter(Boolean);
