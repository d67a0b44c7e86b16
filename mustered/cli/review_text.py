"""A review as text, or as Markdown for a pull request."""

import re

from mustered.cli import output
from mustered.model.markdown import inert
from mustered.model.names import fence_for, one_line
from mustered.registry.action import Json

_MARKDOWN_CHARS = 60_000
"""GitHub refuses a comment of more than 65,536."""


def _sections(review: Json) -> dict[str, list[tuple[str, str | None]]]:
    def plain(lines: list[str]) -> list[tuple[str, str | None]]:
        return [(line, None) for line in lines]

    effects = [
        *(f"{r['old']} “{r['title']}” is renumbered to {r['new']}" for r in review["renumbered"]),
        *(f"{r['ref']} goes to {r['assignee']}" for r in review["routed"]),
        *(f"{ref} is unblocked" for ref in review["unblocked"]),
        *(f"{w['agent']} wakes for {w['ref']} ({w['why'].replace('_', ' ')})" for w in review["wakes"]),
        *(f"{f['subject']} {f['text']}" for f in review["firings"]),
        *(line for line in review["repairs"] if not re.match(r"\S+ (adopt|route|hand|renumber|write links)", line)),
    ]
    return {
        "Problems": plain([*map(output.problem_line, review["problems"]), *review["conflicts"]]),
        "Not allowed through the server": plain(
            [f"{o['change']} (by {o['author']}): {o['reason']}" for o in review["not_allowed"]]
        ),
        "Changes": [(f"{c['subject']} {c['text']}", c["diff"]) for c in review["changes"]]
        or plain(["none on the board"]),
        "Merging would set off": plain(effects or ["nothing"]),
    }


def print_text(review: Json) -> None:
    gap = ""
    for title, entries in _sections(review).items():
        if entries:
            output.text(gap + title, bold=True)
            gap = "\n"
        for line, diff in entries:
            output.text(f"  {one_line(line)}")
            if diff:
                output.diff(diff, indent="      ")


def print_markdown(review: Json) -> None:
    blocks, room = ["## Mustered review"], _MARKDOWN_CHARS
    for title, entries in _sections(review).items():
        blocks += [f"\n### {title}\n"] if entries else []
        for n, (line, diff) in enumerate(entries):
            block = f"- {inert(line)}" + (_fenced(diff) if diff and len(diff) < room / 2 else "")
            if (room := room - len(block) - 1) < 0:
                blocks.append(f"- and {len(entries) - n} more: run `mustered review` to see them")
                break
            blocks.append(block)
    output.text("\n".join(blocks))


def _fenced(diff: str) -> str:
    fence = fence_for(diff)
    return "".join(f"\n  {row}" for row in (f"{fence}diff", *diff.split("\n"), fence))
