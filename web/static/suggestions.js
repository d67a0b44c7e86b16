// A field fills its datalist as the person types: from the REST route in `data-suggest`, or with `data-items` by search.

import { call } from "./api.js";
import { complain } from "./toasts.js";

let timer;

/** Its total, and the best items. What is half typed may be no query yet, and finds nothing. */
export function findItems(query) {
  return call("GET /api/search", { query, unfinished: true, limit: 8 }).catch((error) => {
    if (error.code === "offline") throw error;
    return { items: [], total: 0 };
  });
}

async function optionsFor({ dataset, value: query }) {
  if (dataset.suggest) return (await call(dataset.suggest, { query })).items.map((found) => new Option("", found.full_name));
  return (query.trim() ? (await findItems(query)).items : []).map((item) => new Option(item.title, item.ref));
}

async function suggest(field) {
  const query = field.value;
  const options = await optionsFor(field);
  if (field.value === query) field.list.replaceChildren(...options);
}

export function handleSuggestions() {
  for (const kind of ["focusin", "input"]) {
    document.addEventListener(kind, ({ target }) => {
      if (!target.matches?.("[data-suggest], [data-items]")) return;
      // What was found for an earlier text must not be there to pick.
      if (target.matches("[data-items]")) target.list.replaceChildren();
      clearTimeout(timer);
      timer = setTimeout(() => suggest(target).catch((error) => complain(error.message)), 200);
    });
  }
}
