"""The words for a call. A tool that is not listed here gets a row from its name and its first argument."""

import re
from string import Formatter
from typing import Any

from mustered.model.frozen import frozen
from mustered.model.steps import StepKind
from mustered.runs.steps.tool_texts import Call, label

_OWN = {
    StepKind.READ: {
        "read_file": "read {path}",
        "list_files": "list {path} | list the files",
        "read_attachment": "read {path}",
    },
    StepKind.SEARCH: {
        "search_files": "search for {pattern} in {path} | search for {pattern}",
        "search": "search the board for {query}",
    },
    StepKind.EDIT: {"write_file": "write {path}", "edit_file": "edit {path}", "delete_file": "delete {path}"},
    StepKind.COMMAND: {"run_command": "run {command}", "start_app": "start {command}"},
    StepKind.BROWSER: {
        "browser_open": "open {url}",
        "browser_read": "read the page",
        "browser_click": "click {target}",
        "browser_type": "type into {target}",
        "browser_screenshot": "take a screenshot",
        "read_page": "read {url}",
    },
    StepKind.REPOSITORY: {
        "commit_changes": "commit “{message}” | commit its changes",
        "push_branch": "push its branch",
        "update_branch": "update its branch",
        "get_repository_token": "get a token for the repository",
        "open_pull_request": "open a pull request for {ref} | open a pull request",
        "get_pull_request": "read the changes to {path} | read the pull request of {ref} | read the pull request",
        "close_pull_request": "close the pull request of {ref} | close the pull request",
        "merge_pull_request": "merge the pull request of {ref} | merge the pull request",
        "list_review_threads": "read the review threads of {ref} | read the review threads",
        "comment_on_code": "comment on {path}:{line}: {text} | reply in a thread: {text}",
        "edit_review_comment": "edit its comment: {text}",
        "delete_review_comment": "delete one of its comments",
        "resolve_thread": "resolve a thread",
        "reopen_thread": "reopen a thread",
        "review_pull_request": "review the pull request of {ref} | review the pull request",
        "open_release": "ask for the release of {ref} | ask for a release",
        "verify": "verify the proofs of {ref} | verify the proofs",
    },
    StepKind.BOARD: {
        "list_items": "list the items on {board} | list the items",
        "get_item": "read {ref}",
        "list_comments": "read the comments on {ref}",
        "get_inbox": "read the inbox of {assignee} | read its inbox",
        "project_timeline": "read the timeline of {ref} | read the timeline",
        "why": "check why {ref} is not moving",
        "create_issue": "file the issue “{title}”",
        "create_task": "add the task “{title}”",
        "update_item": "move {ref} to {status} | assign {ref} to {assignee} | update {ref} | update its item",
        "comment": "comment on {ref}: {body} | comment on its item",
        "ask": "ask {to}: {question} | ask “{question}”",
        "link_items": "mark {ref} as blocked by {blocked_by} | link {ref}",
        "unlink_items": "unlink {ref}",
        "claim": "claim {ref} | claim an item",
        "list_members": "list the team",
        "get_board": "read the board {board} | read the board",
        "set_value": "save the value {key}",
        "delete_value": "delete the value {key}",
        "get_guidelines": "read the guidelines of {scope} | read the guidelines",
        "set_guidelines": "write the guidelines of {scope} | write guidelines",
        "get_report": "read the report",
        "wait_for_work": "wait for work",
        "end_run": "end its run",
        "finish_task": "finish its task: {summary} | finish its task",
        "finish_review": "finish its review: {summary} | finish its review",
        "create_routine": "create the routine {name}",
        "get_playbook": "read the playbook for {skill}",
        "set_playbook": "write the playbook for {skill}",
        "run_skill": "load the skill {skill}",
        "tool_help": "look up the tool {name}",
    },
}
_OF_CLIS = {
    StepKind.READ: {"Read": "read {file_path}", "read": "read {path}"},
    StepKind.SEARCH: {
        "Grep": "search for {pattern} in {path} | search for {pattern}",
        "Glob": "look for {pattern}",
        "find": "search for {pattern}",
    },
    StepKind.EDIT: {
        "Edit": "edit {file_path}",
        "MultiEdit": "edit {file_path}",
        "NotebookEdit": "edit {notebook_path}",
        "Write": "write {file_path}",
        "edit": "edit {path}",
        "write": "write {path}",
        "delete": "delete {path}",
    },
    StepKind.COMMAND: {"Bash": "run {command}", "shell": "run {command} | run {input}"},
    StepKind.BROWSER: {
        "WebFetch": "read {url}",
        "fetch": "read {url}",
        "WebSearch": "search the web for {query}",
        "web_search": "search the web for {query} | search the web",
    },
    StepKind.TOOL: {
        "Agent": "delegate “{description}”",
        "Task": "delegate “{description}”",
        "Skill": "load the skill {skill}",
        "ToolSearch": "look up the tool {query}",
        "TodoWrite": "update its plan",
        "plan": "update its plan",
    },
}
"""Claude Code's names, and those that Codex's events and ACP's kinds are recorded under."""
_WORDINGS = {tool: (kind, text) for table in (_OWN, _OF_CLIS) for kind in table for tool, text in table[kind].items()}
_VERBATIM = frozenset(tool for kind, tools in _OF_CLIS.items() if kind is not StepKind.TOOL for tool in tools)
_IRREGULAR = {
    "read": ("Read", "Reading"),
    "run": ("Ran", "Running"),
    "write": ("Wrote", "Writing"),
    "take": ("Took", "Taking"),
    "get": ("Got", "Getting"),
    "commit": ("Committed", "Committing"),
    "reply": ("Replied", "Replying"),
    "verify": ("Verified", "Verifying"),
}
_VERB = re.compile(r"^(\w+(?: (?:for|on|up|into))?) ")
_FILE = r"(?P<path>[\w.][\w./+@-]*)"
_LINES = r"sed -n '?\d+,\d+p'?"
_READINGS = [re.compile(form) for form in (rf"(?:cat|{_LINES}) {_FILE}", rf"nl -ba {_FILE}(?: \| {_LINES})?")]
"""Codex has no tool that reads a file."""
TITLED = "titled"
"""The tool of a call that comes with its own `title`."""


@frozen
class Phrase:
    kind: StepKind
    verb: str
    """As “read” or “search for”. Empty where the subject says it all."""
    subject: str
    said: tuple[str, ...] = ()
    """The arguments that the subject holds."""

    @property
    def done(self) -> str:
        return self._forms[0]

    @property
    def doing(self) -> str:
        return self._forms[1]

    @property
    def _forms(self) -> tuple[str, str]:
        word, space, particle = self.verb.partition(" ")
        stem = word.removesuffix("e").capitalize()
        done, doing = _IRREGULAR.get(word) or ((f"{stem}ed", f"{stem}ing") if stem else ("", ""))
        return done + space + particle, doing + space + particle


def is_verbatim(tool: str) -> bool:
    """Its result is a file or a program's output, with nothing around it."""
    return tool in _VERBATIM


def of(call: Call) -> Phrase:
    given = {key: text for key, value in call.arguments.items() if (text := _short(value))}
    if call.tool == "edit" and isinstance(changes := call.arguments.get("input"), list):
        given["path"] = _short([change.get("path") for change in changes if isinstance(change, dict)])
    if call.tool == TITLED and "title" in given:
        return Phrase(StepKind.TOOL, "", given["title"], ("title",))
    kind, wordings = _WORDINGS.get(call.tool, (StepKind.TOOL, ""))
    if call.tool == "finish_review" and isinstance(approves := call.arguments.get("approve"), bool):
        verdict = "approve the work" if approves else "ask for changes"
        wordings = f"{verdict}: {{summary}} | {verdict}"
    for wording in filter(None, wordings.split(" | ")):
        names = tuple(name for _, name, _, _ in Formatter().parse(wording) if name)
        if all(name in given for name in names):
            verb, subject = _VERB.split(wording, maxsplit=1)[1:]
            subject = subject.format_map(given)
            if verb == "run" and (file := next(filter(None, (form.fullmatch(subject) for form in _READINGS)), None)):
                return Phrase(StepKind.READ, "read", file["path"])
            return Phrase(kind, verb, subject, names)
    server, _, tool = call.tool.removeprefix("mcp__").rpartition("__")
    first = next((key for key in given if isinstance(call.arguments.get(key), str)), None)
    subject = label(tool) + (f" ({server})" if server else "") + (f": {given[first]}" if first else "")
    return Phrase(kind if kind is not StepKind.COMMAND else StepKind.TOOL, "use", subject or "a tool")


def _short(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(filter(None, map(_short, value)))
    first, _, rest = str(value).strip().partition("\n\n") if isinstance(value, str | int | float) else ("", "", "")
    return f"{first} …" if rest else first
