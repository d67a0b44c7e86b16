// The pieces of a run's page that the server draws apart from it.

import { fetchInTime } from "./api.js";

/** The run's address. A page that was asked for by an item's reference may come to show another run. */
export const { source } = document.getElementById("run").dataset;

/** Null where it cannot be had. */
export async function fetchPart(path) {
  const response = await fetchInTime(source + path).catch(() => null);
  const html = response?.ok && (await response.text().catch(() => null));
  return html ? Object.assign(document.createElement("template"), { innerHTML: html }).content : null;
}
