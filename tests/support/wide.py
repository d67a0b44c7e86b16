"""Long and wide content on the showcase's pages, and a script that finds what does not fit."""

from tests.support import routines

WORD = "Unterstützungsanfragenbearbeitungsdienst" * 2
TITLE = f"Move every customer's billing history into the new {WORD} without losing an invoice"
URL = f"https://llm.example/{'deployments/eu_west_production_' * 4}/v1"
TABLE = "\n".join("|" + f" {cell} |" * 12 for cell in ("Quarterly_figures", "---", "1,234,567.89"))
TEXT = f"See {URL} and `{WORD}`.\n\n{TABLE}\n\n```\n{WORD * 3}\n```"

MISFITS = """() => {
  const SCROLLS = ".tabs, .segments, #lanes, .filters, .prose table, .numbers > div, input, select, textarea"
    + ", .step-body > pre" + (innerWidth < 700 ? ", .graph" : "");
  const name = (each) => `${each.closest("[id]")?.id} ${each.localName}.${each.className}`;
  const shown = [...document.body.querySelectorAll(":not(svg *, svg, .unseen, .unseen *)")]
    .filter((each) => each.checkVisibility());
  const spilling = shown.filter((each) => each.clientWidth && each.scrollWidth > each.clientWidth + 12
    && !each.matches(SCROLLS) && getComputedStyle(each).textOverflow !== "ellipsis");
  const found = spilling.filter((each) => !spilling.some((inner) => inner !== each && each.contains(inner)))
    .map((each) => `${name(each)} is too narrow`);
  const range = new Range();
  for (const each of shown.filter((each) => !each.closest("pre, code, textarea"))) {
    for (const text of [...each.childNodes].filter((node) => node instanceof Text)) {
      for (const word of text.data.matchAll(/(?<!\\S)[A-Za-z]{2,12}(?!\\S)/g)) {
        range.setStart(text, word.index), range.setEnd(text, word.index + word[0].length);
        const lines = new Set([...range.getClientRects()].map((box) => box.top));
        if (lines.size > 1) found.push(`${name(each)} breaks ${word[0]}`);
      }
    }
  }
  return [...new Set(found)];
}"""


def fill(ws):
    """Returns the pages that it adds."""
    skills = ["backend", "frontend", "infrastructure", "documentation", WORD[:60]]
    ws.do("update_member", handle="dev", name=TITLE[:60], add_skills=skills)
    ws.add("maximiliane-von-hohenzollern-sigmaringe", *skills, name=WORD, emails=[f"{'m' * 60}@example.com"])
    issue = ws.new(TITLE, description=TEXT, labels=[WORD[:60], "billing"], assignee="ana", due="2999-01-01")
    steps = []
    for _ in range(4):
        steps.append(ws.new(TITLE, parent=issue, skill="legal", blocked_by=steps[-1:]))
    ws.say(issue, TEXT), ws.do("ask", by="pm", ref=ws.new(TITLE), question=TEXT)
    ws.do("set_value", key=WORD, value=URL), ws.do("create_milestone", title=TITLE, description=TEXT)
    ws.do("set_guidelines", scope="WEB", text=TEXT), ws.do("add_playbook", skill=WORD[:60], text=TEXT)
    ws.do("create_board", key="OPERATIONS", name=WORD), ws.do("add_column", board="OPERATIONS", name=WORD[:60])
    ws.do("create_recurring", board="WEB", title=TITLE, description=TEXT, schedule="daily at 9am")
    ws.do("add_provider", name="production-gateway-in-europe-1", kind="openai", url=URL)
    ws.do("add_member", handle="idle", agent=True, skills=["unused"])  # With no work, it calls nobody.
    ws.do("connect_agent", handle="idle", runtime="builtin", provider="production-gateway-in-europe-1", model=WORD)
    routine = routines.add(ws, "w" * 30, TEXT, "qa")["name"]
    return [f"/items/{issue}", f"/skills/{WORD[:60].lower()}", f"/routines/{routine}", "/boards/OPERATIONS"]
