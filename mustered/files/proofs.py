"""The proof of a landing. Its digest shows an edit by hand. It is no signature: anyone can work it out."""

import hashlib
import json
import re
from dataclasses import replace

from mustered.files import layouts, paths
from mustered.files.document import Document
from mustered.files.errors import Unreadable
from mustered.files.yaml_values import Bare, Value
from mustered.model.checks import CheckReport, CommandResult, Result
from mustered.model.names import link_id, link_ref
from mustered.model.proofs import Proof
from mustered.model.times import parse_stamp

_UNCHECKED = "unchecked"
_COMMITS = ("head", "base", "commit", "tree", "before", "after")
_OBJECT_ID = "[0-9a-f]{40}"
_RESULT = re.compile(rf"({'|'.join(Result)}) in ([0-9]{{1,9}}\.[0-9]) s: (.*)", re.DOTALL)
_FIX = "only a landing writes a proof: undo the commit that changed this file, or delete a file that no landing wrote"


def write_proof(proof: Proof) -> bytes:
    """Logs stay out: they are long, and may hold what a clone should not."""
    fields: dict[str, Value] = {
        "item": f"{proof.ref}.{proof.item_id}",
        "pull": Bare(proof.pull),
        "release": Bare("true") if proof.is_release else None,
        **{key: getattr(proof, key) or None for key in ("landed", "repository", "branch", "author", "reviewer")},
        **{key: getattr(proof, key) for key in (*_COMMITS, "reverts")},
        "runs": list(proof.runs),
        "checks": _UNCHECKED,
    }
    if report := proof.checks:
        fields |= {
            "checked": report.finished or None,
            "checked_tree": report.tree if report.tree != proof.tree else None,
            "sandboxed": Bare("true" if report.sandboxed else "false"),
            "setup": _line(report.setup) if report.setup else None,
            "checks": [_line(result) for result in report.results] or _UNCHECKED,
        }
    body = f"{proof.ref}: {replace(proof, branch=f'`{proof.branch}`').summary()}."  # A formatter leaves code alone.
    doc = Document.new(layouts.PROOF, fields, body)
    return doc.updated({"digest": _digest(doc)}).to_bytes()


def read_proof(path: str, doc: Document) -> Proof:
    if doc.text("digest") != _digest(doc):
        raise Unreadable(doc.line("digest"), "the proof of a landing was typed or edited by hand", _FIX)

    def text(key: str, form: str = ".+") -> str:
        if not re.fullmatch(form, found := doc.text(key) or ""):
            raise Unreadable(doc.line(key), f"this proof has no valid {key}", _FIX)
        return found

    def result(key: str, line: Value) -> CommandResult:
        if not (match := _RESULT.fullmatch(line) if isinstance(line, str) else None):
            raise Unreadable(doc.line(key), f"this proof has no valid {key}", _FIX)
        return CommandResult(match[3], Result(match[1]), float(match[2]))

    ids = {key: text(key, _OBJECT_ID) for key in _COMMITS}
    item_id, report = link_id(item := text("item")) or "", None
    if not path.endswith(paths.proof(item_id, ids["after"]).removeprefix(paths.PROOFS[0])):
        raise Unreadable(doc.line("item"), "this proof is a copy of another item's or landing's", _FIX)
    if isinstance(lines := doc.get("checks"), list):
        setup = result("setup", doc.get("setup")) if doc.get("setup") else None
        results = tuple(result("checks", line) for line in lines)
        report = CheckReport(
            doc.text("checked_tree") or ids["tree"], doc.text("checked") or "", setup, results, doc.flag("sandboxed")
        )
    if not parse_stamp(landed := text("landed")):
        raise Unreadable(doc.line("landed"), "this proof has no valid landed", _FIX)
    return Proof(
        item_id=item_id,
        ref=link_ref(item),
        repository=text("repository"),
        pull=int(text("pull", "[0-9]{1,15}")),
        branch=text("branch"),
        head=ids["head"],
        base=ids["base"],
        commit=ids["commit"],
        tree=ids["tree"],
        before=ids["before"],
        after=ids["after"],
        landed=landed,
        author=doc.text("author") or "",
        reviewer=doc.text("reviewer") or "",
        runs=doc.words("runs"),
        checks=report,
        is_release=doc.flag("release"),
        reverts=text("reverts", f"({_OBJECT_ID})?") or None,
    )


def _line(result: CommandResult) -> str:
    return f"{result.result} in {result.seconds:.1f} s: {result.command}"


def _digest(doc: Document) -> str:
    """Of the values and not the bytes, so a formatter or other line ends change nothing. Later keys count too."""
    values = {key: doc.get(key) for key in doc.lines if key != "digest"}
    return hashlib.sha256(json.dumps([values, doc.body.split()], sort_keys=True).encode()).hexdigest()[:16]
