// The page follows its proposal, and its button takes what it shows. So a reader is told when that has changed.

const page = document.querySelector("main[data-commit]");
const first = page.dataset.commit;

new MutationObserver(() => document.getElementById("arrived")?.toggleAttribute("hidden", page.dataset.commit === first)).observe(page, {
  attributeFilter: ["data-commit"],
});
