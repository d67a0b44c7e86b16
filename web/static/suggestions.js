// A field with `data-suggest` fills its datalist from that REST route, as the person types.

import { call } from "./api.js";
import { toast } from "./dialogs.js";

let timer;

async function suggest(field) {
  const query = field.value;
  const { items } = await call(field.dataset.suggest, { query });
  if (field.value === query) field.list.replaceChildren(...items.map((found) => new Option("", found.full_name)));
}

export function handleSuggestions() {
  for (const kind of ["focusin", "input"]) {
    document.addEventListener(kind, ({ target }) => {
      if (!target.dataset?.suggest) return;
      clearTimeout(timer);
      timer = setTimeout(() => suggest(target).catch((error) => toast(error.message)), 200);
    });
  }
}
