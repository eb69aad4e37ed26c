// The form that purges.

import { lines, onSubmit } from "./action.js";
import { call } from "./api.js";
import { find, render } from "./dom.js";
import { plural } from "./format.js";
import { code, note } from "./parts.js";

const kinds = {
  urls: { hint: "URLs, one a line; one without a query covers every query", example: "/products/7" },
  prefixes: { hint: "Path prefixes, one a line", example: "/products" },
  tags: { hint: "Tags, one a line", example: "product:7" },
  routes: { hint: "Route patterns, one a line", example: "/products/{id}" },
  all: { hint: "Every entry of every route", example: "" },
};

export function startPurgeForm() {
  const form = find("#purge");
  const describe = () => {
    const { by, names } = form.elements;
    render(find("#purge-hint"), kinds[by.value].hint);
    names.placeholder = kinds[by.value].example;
    names.disabled = by.value === "all";
  };
  form.addEventListener("change", describe);
  describe();
  onSubmit(form, purge);
}

async function purge({ by, names, soft }) {
  const all = by.value === "all";
  if (all && !confirm("Purge everything? The origin will be asked for every entry again.")) return [];
  const { status, answer } = await call("purge", { [by.value]: all || lines(names), soft: soft.checked });
  const what = all ? "everything" : lines(names).map((name, i) => [i > 0 && ", ", code(name)]);
  const confirmed = `${answer.confirmed} of ${plural(answer.instances, "instance")} confirmed.`;
  return note(status === 200 ? "good" : "warn",
    soft.checked ? "Soft-purged " : "Purged ", what, `. ${confirmed} `, answer.warning);
}
