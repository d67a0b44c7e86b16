// The page follows its pull request, and Merge takes what it shows. So a reader is told when that has changed.

const pull = document.getElementById("pull");
const first = pull.dataset.commit;

new MutationObserver(() => document.getElementById("arrived")?.toggleAttribute("hidden", pull.dataset.commit === first)).observe(pull, {
  attributeFilter: ["data-commit"],
});
