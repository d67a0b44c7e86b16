// A link's secret is in its fragment, which a browser never sends. This page posts it.

const form = document.querySelector("form");

function read() {
  const [secret = "", kind = "none"] = (location.pathname + location.hash).match(/\b(inv|link|rst)_[\w-]+/) ?? [];
  form.elements.secret.value = secret;
  for (const part of document.querySelectorAll("[data-for]")) part.hidden = !part.dataset.for.split(" ").includes(kind);
  if (kind === "link" && "atOnce" in form.dataset) form.submit();
}

addEventListener("hashchange", read);
read();
