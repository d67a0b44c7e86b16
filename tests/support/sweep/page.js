// Runs in each page before the app. It tells the test what happens, and lets it move the page's timers on.

const tell = (kind, text) => console.debug(`${kind} ${text}`);
window.met = (site, called) => (tell("met", site), called);

for (const type of ["click", "submit", "change"]) {
  addEventListener(type, ({ target }) => {
    for (const name of target.getAttributeNames()) if (name.startsWith("data-site-")) tell("met", name.slice(10));
  }, true);
}

// A toast may be gone again before a busy machine looks.
new MutationObserver((changes) => {
  for (const row of changes.filter(({ target }) => target.id === "toast").flatMap(({ addedNodes }) => [...addedNodes])) {
    tell(row.matches(".failed") ? "complained" : row.querySelector("button") ? "offered" : "said", row.firstChild.textContent);
  }
}).observe(document, { childList: true, subtree: true });

const [timers, start, stop] = [new Map(), setTimeout, clearTimeout];
window.setTimeout = (work, ms = 0, ...given) => {
  const run = () => (clearTimeout(id), work(...given));
  const id = start(run, ms);
  timers.set(id, { run, ms });
  return id;
};
window.clearTimeout = (id) => (timers.delete(id), stop(id));

/** Ends each wait of up to `most` ms. */
window.skip = (most) => [...timers.values()].forEach(({ run, ms }) => ms <= most && run());

let fetching = 0;
const fetchNow = fetch;
window.fetch = async (...request) => {
  fetching += 1;
  try {
    const response = await fetchNow(...request);
    await response.clone().arrayBuffer();
    return response;
  } finally {
    start(() => (fetching -= 1), 10);
  }
};

let isLeaving = false;
navigation.addEventListener("navigate", ({ destination }) => (isLeaving ||= !destination.sameDocument));

window.state = () => ({
  asks: document.getElementById("confirm")?.open,
  shows: document.querySelector("#result[open] [data-text]")?.textContent,
  isFetching: Boolean(fetching),
  isBusy: Boolean(fetching || isLeaving || document.readyState !== "complete" || document.querySelector("[aria-busy=true], progress")),
});

/** As a person unfolds a panel, or opens a dialog. */
window.reveal = (control) => {
  for (let around = control; (around = around.parentElement?.closest("details, .editable")); ) {
    if (around.matches("details") || !control.closest(".shown")) around.toggleAttribute("open", true);
  }
  for (const folded of control.querySelectorAll("details")) folded.open = true;
  control.closest("dialog")?.showModal();
};

/** Types and chooses, and returns each of those fields with what it shows. */
window.enter = (control, entries) => {
  const fields = [...(control.elements ?? [control])].filter((field) => field.matches("input, select, textarea") && field.checkVisibility());
  const text = fields.find((field) => field.matches("[type=text], input:not([type]), textarea"));
  const isWanted = (field) => field.name in entries || (field.required && !field.value) || field === control || (field === text && (control.matches("[data-draft]") || !field.value));
  return fields.filter(isWanted).map((field) => {
    const other = () => [...field.options].find((each) => each.value && !each.selected && !each.disabled).value;
    const plain = { number: String(Number(field.value) + 2), date: "2031-02-03", password: "swept-0123456789" }[field.type];
    field.focus();
    field.value = entries[field.name] ?? (field.options ? other() : (plain ?? (field.matches("textarea") ? `${field.value}\nswept`.trim() : "swept")));
    field.dispatchEvent(new Event("input", { bubbles: true }));
    return { name: field.name, value: field.value, isSecret: field.matches("[type=password], [data-secret]") };
  });
};
