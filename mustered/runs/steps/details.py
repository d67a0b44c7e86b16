"""What a step unfolds to."""

from collections.abc import Iterator
from typing import Any

from mustered.model.runs import Run
from mustered.model.steps import Edit, Outcome, Part, PartKind, Step, StepKind
from mustered.model.terminal_text import as_shown, without_escapes
from mustered.runs.steps import phrases, rows, tool_texts
from mustered.runs.steps.tool_texts import Call, Result
from mustered.store.session import Session
from mustered.store.state import calls, runs
from mustered.store.state.runs import Said

_PROSE = frozenset(("body", "summary", "description", "question", "reply", "prompt", "notes", "comment"))
_OF_A_PICTURE = "(image)"


def parts(session: Session, run: Run, step: Step) -> list[Part]:
    db, mask = session.state, rows.masker(session)
    (line,) = runs.transcript(db, run.id, step.number - 1, 1)
    if line.kind is Said.TOOL_RESULT:
        return list(_of_result(tool_texts.result_in(line.text, mask, is_verbatim=False), line.text, step))
    if line.kind is not Said.TOOL_CALL:
        kind = PartKind.TEXT if line.kind in (Said.OUTPUT, Said.NOTE) else PartKind.MARKDOWN
        return [Part(kind, "", as_shown(without_escapes(line.text, mask))), *_if_cut(line.text)]
    if edits := calls.edits(db, run.id, step.number):
        return [part for edit in edits for part in _of_edit(edit)]
    call, answer = tool_texts.call_in(line.text, mask), calls.result(db, run.id, step.number)
    found = [*_of_call(call, step), *_if_cut(line.text)]
    if answer is not None:
        has_passed = step.outcome is Outcome.DONE
        result = tool_texts.result_in(answer, mask, is_verbatim=phrases.is_verbatim(call.tool), has_passed=has_passed)
        found += _of_result(result, answer, step, call.tool)
    return found


def _of_edit(edit: Edit) -> Iterator[Part]:
    kept = Edit.of(edit.path, edit.patch)
    if edit.patch:
        yield Part(PartKind.DIFF, edit.path, edit.patch)
    if (kept.added, kept.removed) != (edit.added, edit.removed):
        yield Part(PartKind.TEXT, edit.path, "The rest of this diff is too long to keep.")
    elif not edit.patch:
        yield Part(PartKind.TEXT, edit.path, "There are no changed lines to show.")


def _of_call(call: Call, step: Step) -> Iterator[Part]:
    phrase, rest = phrases.of(call), dict[str, Any]()
    is_all_said = step.subject == phrase.subject
    for key, value in call.arguments.items():
        is_text = isinstance(value, str) and bool(value.strip())
        if is_text and key in ("command", "input") and phrase.kind in (StepKind.COMMAND, StepKind.READ):
            yield Part(PartKind.COMMAND, "", value)
        elif is_text and key in _PROSE and phrase.kind is not StepKind.COMMAND:
            yield Part(PartKind.MARKDOWN, key, value)
        elif is_text and "\n" in value:
            yield Part(PartKind.TEXT, tool_texts.label(key), value)
        elif not (is_all_said and key in phrase.said):
            rest[key] = value
    if text := tool_texts.plain(rest):
        yield Part(PartKind.TEXT, "arguments", text)


def _of_result(result: Result, line: str, step: Step, tool: str = "") -> Iterator[Part]:
    text, facts = as_shown(result.text).strip("\n"), dict(result.facts)
    if step.pictures:
        text = "\n".join(each for each in text.split("\n") if each != _OF_A_PICTURE)
    facts.pop({"run_command": "status", "read_file": "lines"}.get(tool, ""), None)  # The row or the text says that.
    if known := tool_texts.plain(facts):
        yield Part(PartKind.TEXT, "result", known)
    if text.strip():
        is_bare = known or step.kind in (StepKind.COMMAND, StepKind.READ, StepKind.SEARCH)
        yield Part(PartKind.TEXT, "" if is_bare else "result", text)
    yield from _if_cut(line)


def _if_cut(line: str) -> Iterator[Part]:
    if len(line) >= runs.LINE_CHARS:
        yield Part(PartKind.TEXT, "", f"Only the first {runs.LINE_CHARS:,} characters were kept.")
