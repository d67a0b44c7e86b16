"""A transcript's steps, each as one line."""

from collections.abc import Iterable
from datetime import datetime

from mustered.model.runs import Run
from mustered.model.steps import Outcome, Step, StepKind, line_counts
from mustered.model.terminal_text import as_shown, without_escapes
from mustered.rules.change_descriptions import shorten
from mustered.runs.steps import phrases, tool_texts
from mustered.runs.steps.phrases import Phrase
from mustered.runs.steps.tool_texts import Call, Masker, Result
from mustered.store.session import Session
from mustered.store.state import calls, chat_threads
from mustered.store.state.calls import Row
from mustered.store.state.runs import Said

SUBJECT_CHARS = 160
_REMARK_CHARS = 120


def between(session: Session, run: Run, after: int, through: int) -> list[Step]:
    """Those that begin in these lines."""
    return [step_of(row, run, masker(session)) for row in calls.rows(session.state, run.id, after, through)]


def last_steps(session: Session, runs: Iterable[Run]) -> dict[str, Step]:
    """By the run's id. A run that has no transcript is left out, and so is someone else's chat."""
    readable = (run for run in runs if chat_threads.may_read(session.state, session.me, run))
    found = ((run, calls.last_row(session.state, run.id)) for run in readable)
    return {run.id: step_of(row, run, masker(session)) for run, row in found if row}


def masker(session: Session) -> Masker:
    """Building the mask takes long, and few texts need it again."""

    def mask(text: str) -> str:
        return session.mask(text)

    return mask


def step_of(row: Row, run: Run, mask: Masker) -> Step:
    line = row.line
    if line.kind is Said.TOOL_CALL:
        return _of_a_call(row, run, mask)
    if line.kind is Said.BRIEFING:
        return Step(line.number, line.time, StepKind.BRIEFING, "Read its briefing", "Read", "its briefing")
    if line.kind is Said.TOOL_RESULT:
        result = tool_texts.result_in(line.text, mask, is_verbatim=False)
        start = shorten(as_shown(result.text).strip() or tool_texts.plain(result.facts), SUBJECT_CHARS)
        outcome = Outcome.FAILED if result.is_error or result.exit_code else Outcome.UNKNOWN
        verb = "Error:" if outcome is Outcome.FAILED else "Result:"
        return Step(line.number, line.time, StepKind.TOOL, f"{verb} {start}", verb, start, outcome=outcome)
    text = as_shown(without_escapes(line.text, mask))
    return Step(line.number, line.time, StepKind(line.kind), shorten(text.lstrip(), SUBJECT_CHARS), text=text)


def _of_a_call(row: Row, run: Run, mask: Masker) -> Step:
    line = row.line
    phrase = phrases.of(call := tool_texts.call_in(line.text, mask))
    if row.result is not None:
        has_passed = row.expects_result and not row.failed
        result = tool_texts.result_in(
            row.result, mask, is_verbatim=phrases.is_verbatim(call.tool), has_passed=has_passed
        )
        outcome, verb, remark = _ending(row, call, phrase, result)
    elif row.expects_result and not run.ended:
        outcome, verb, remark = Outcome.RUNNING, phrase.doing, ""
    elif row.expects_result:
        outcome, verb, remark = Outcome.UNKNOWN, phrase.doing, ", cut off"
    else:
        outcome, verb, remark = Outcome.UNKNOWN, phrase.done, ""
    subject = shorten(phrase.subject, SUBJECT_CHARS)
    title = " ".join(filter(None, (verb, subject, line_counts(row.added, row.removed)))) + remark
    took = datetime.fromisoformat(row.answered) - datetime.fromisoformat(line.time) if row.answered else None
    seconds = None if took is None else max(took.total_seconds(), 0)
    pieces = (verb, subject, row.added, row.removed, remark)
    return Step(line.number, line.time, phrase.kind, title, *pieces, outcome, seconds, pictures=row.pictures)


def _ending(row: Row, call: Call, phrase: Phrase, result: Result) -> tuple[Outcome, str, str]:
    """With the verb and the remark that say it."""
    exit_code, note = row.exit_code, ""
    if call.tool in ("run_command", "start_app"):
        exit_code, note = result.facts.get("status"), str(result.facts.get("note") or "")
    elif call.tool == "Bash":
        exit_code = result.exit_code
    if exit_code and phrase.kind is StepKind.COMMAND:
        return Outcome.FAILED, "", f", exit {exit_code}"
    if exit_code is None and call.tool == "run_command" and note and not row.failed:
        return Outcome.FAILED, "", f": {shorten(note, _REMARK_CHARS)}"
    if exit_code or row.failed or (result.is_error and not row.expects_result):
        why = shorten(result.text.strip().partition("\n")[0], _REMARK_CHARS)
        if not phrase.verb:
            return Outcome.FAILED, "", ", failed"
        return Outcome.FAILED, f"Could not {phrase.verb}", f": {why}" if why else ""
    return Outcome.DONE, phrase.done, ""
