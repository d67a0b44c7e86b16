"""Full-text search. Whoosh parses the query, and the index's FTS5 table does the finding."""

import json
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache, reduce
from operator import and_, or_
from typing import Any

from mustered.model import input_limits, item_fields
from mustered.model.errors import Ambiguous, Invalid, NotFound, suggest
from mustered.model.frozen import frozen
from mustered.model.item_fields import parse_type
from mustered.model.items import ItemShape, State
from mustered.model.members import Member
from mustered.model.names import as_handle, as_skill, is_link, one_line
from mustered.store import json_rows
from mustered.store.conditions import NOTHING, Condition, having
from mustered.store.index import lists, reviews
from mustered.store.index.search_terms import Literal, Term, term
from mustered.store.index.snapshot import Snapshot

with warnings.catch_warnings():
    # Whoosh's source draws warnings from today's Python when it is first compiled.
    warnings.simplefilter("ignore")
    from whoosh import analysis, fields, qparser, query

    from mustered.store.index.excerpts import Excerpts

_ANY = "text"
_TEXT_FIELDS = {"title": "title", "description": "description", "body": "description", "comment": "comments"}
_COLUMNS = ("title", "description", "comments", "other")
_FILTERS = ("assignee", "author", "board", "is", "status", "type", *item_fields.FILTERS)
_FIELD_NAME = re.compile(rf"\b(?:{'|'.join((*_TEXT_FIELDS, *_FILTERS))}):", re.IGNORECASE)
_PLAIN_WORD = re.compile(r"[^\W_]+(?:-[^\W_]+)*")
_NUMBER = re.compile(r"[#v]?[\d.]+")
_MAX_TERMS = 40
_SCORES = "SELECT rowid, bm25(search, 10, 2, 1, 10) AS score FROM search WHERE search MATCH ?"
_TEXTS = (
    "SELECT row, summary, id, json_extract(data, '$.description') FROM items "
    "WHERE row IN (SELECT value FROM json_each(?))"
)
"""Apart from the ranking, whose sorting would carry them along for every hit."""


@frozen
class Hit:
    item: ItemShape
    excerpt: str
    authors: Sequence[str | None]
    """Those whose words the excerpt may quote."""


@frozen
class _Words(Condition):
    """A condition on the texts alone. Two of them join into one expression of FTS5, which finds hits in one pass."""

    match: str = ""
    checks: Condition = Condition()
    """What the texts that match must also hold."""
    has_and: bool = False

    @classmethod
    def of(cls, match: str, checks: Condition, *, has_and: bool = False) -> "_Words":
        sql = f"row IN (SELECT rowid FROM search WHERE search MATCH ? AND {checks.sql})"
        return cls(sql, (match, *checks.params), match, checks, has_and)

    def __and__(self, other: Condition) -> Condition:
        if not isinstance(other, _Words):
            return super().__and__(other)
        return _Words.of(f"({self.match} AND {other.match})", _all([self.checks, other.checks]), has_and=True)

    def __or__(self, other: Condition) -> Condition:
        # FTS5 would give no score to the words of an AND that a hit fails.
        if not isinstance(other, _Words) or any(each.has_and or each.checks.params for each in (self, other)):
            return super().__or__(other)
        return _Words.of(f"({self.match} OR {other.match})", self.checks)


def _all(checks: Sequence[Condition]) -> Condition:
    return Condition(
        " AND ".join(check.sql for check in checks if check.params) or "1",
        tuple(param for check in checks for param in check.params),
    )


def _holds(columns: Sequence[str], literal: Literal) -> Condition:
    """GLOB is slow on a pattern that opens with a class, so it starts where the literal first occurs."""
    text = "lower(' ' || " + " || ' ' || ".join(columns) + " || ' ')"
    sql = f"(SELECT substr(text, instr(text, ?) - 1) GLOB ? FROM (SELECT {text} AS text LIMIT 1))"
    return Condition(sql, (literal.text, literal.glob))


@dataclass
class _Compiler:
    """Turns Whoosh's tree of a query into SQL."""

    view: Snapshot
    me: Member | None
    wanted: list[str] = field(default_factory=list)
    """The FTS5 phrases that a hit should hold, for ranking."""
    terms: list[Term] = field(default_factory=list)
    """What a hit should hold, for excerpts."""
    of_items: bool = True
    """Otherwise the texts have no fields, so a term that names one finds nothing."""
    unfinished: Sequence[Any] = ()
    """The terms that may be only the start of a word."""

    def of(self, text: str, *, unfinished: bool) -> Condition:
        tree = _parse(text)
        self.unfinished = list(_wanted_words(tree)) if unfinished else ()
        return self.compile(tree)

    def compile(self, node: Any, *, negated: bool = False) -> Condition:
        if isinstance(node, query.Not):
            return ~self.compile(node.query, negated=not negated)
        if isinstance(node, query.And | query.Or) and node.subqueries:
            parts = [self.compile(child, negated=negated) for child in node.subqueries]
            return reduce(and_ if isinstance(node, query.And) else or_, parts)
        if not isinstance(node, query.Term | query.Prefix | query.Phrase) or not (
            self.of_items or node.fieldname == _ANY
        ):
            return NOTHING
        text = " ".join(node.words) if isinstance(node, query.Phrase) else str(node.text)
        if node.fieldname in _FILTERS:
            return self._filter(node.fieldname, text)
        found, column = term(text, is_prefix=isinstance(node, query.Prefix)), _TEXT_FIELDS.get(node.fieldname)
        if self._goes_on(node, found, column):
            longer = term(text, is_prefix=True)
            # A hit with the whole word scores twice.
            found = Term(f"({found.match} OR {longer.match})", longer.plain, longer.literals)
        return self._holding(found, column, negated=negated)

    def _goes_on(self, node: Any, whole: Term, column: str | None) -> bool:
        """The last plain word may. Any other does only where no item has it whole, so what it finds stays the same."""
        if not (whole.match and any(node is each for each in self.unfinished)):
            return False
        if is_link(node.text) or _NUMBER.fullmatch(node.text):
            return False
        if node is self.unfinished[-1] and not whole.literals and _PLAIN_WORD.fullmatch(node.text):
            return True
        if not self.of_items:
            return False
        where = _Compiler(self.view, self.me)._holding(whole, column, negated=False)
        return not self.view.db.execute(f"SELECT 1 FROM items WHERE {where.sql} LIMIT 1", where.params).fetchone()

    def _holding(self, found: Term, column: str | None, *, negated: bool) -> Condition:
        if not (found.match or found.literals):
            return Condition("0" if negated else "1")
        phrases = [f"{column}: {found.match}" if column else found.match] * bool(found.match)
        if not negated:
            self.wanted += phrases
            self.terms.append(found)
        columns = (column,) if column else _COLUMNS if self.of_items else ("journal",)
        checks = _all([_holds(columns, literal) for literal in found.literals])
        if phrases:
            return _Words.of(phrases[0], checks)
        # With no word to look up, every text is read, so the quickest test comes first.
        somewhere = Condition(
            " OR ".join(f"instr({each}, ?)" for each in columns), (found.literals[0].text,) * len(columns)
        )
        checks = somewhere & checks
        return Condition(f"row IN (SELECT rowid FROM search WHERE {checks.sql})", checks.params)

    def _filter(self, name: str, text: str) -> Condition:
        match name:
            case "assignee":
                return lists.assigned_to(self.view, text, self.me)
            case "author":
                return having(created_by=self.me.handle if text == "me" and self.me else as_handle(text))
            case "board":
                return having(board=self.view.board(text).key)
            case "milestone":
                return lists.in_milestone(self.view, text)
            case "skill":
                return having(skill=as_skill(text))
            case "status":
                return lists.in_column(self.view, text)
            case "type":
                return having(type=parse_type(text))
        if name in item_fields.FILTERS:
            return lists.matching(item_fields.FILTERS[name], text)
        if text.lower() not in ("open", *State):
            raise Invalid(f"“is:{text}” is not a filter", hint=suggest(text, ("open", *State)))
        return lists.OPEN if text.lower() == "open" else having(state=text.lower())


def _wanted_words(node: Any) -> Iterator[Any]:
    """In the order typed. Not those in quotes, in a filter or after NOT."""
    if isinstance(node, query.And | query.Or):
        for child in node.subqueries:
            yield from _wanted_words(child)
    elif isinstance(node, query.Term) and node.fieldname not in _FILTERS:
        yield node


def search(
    view: Snapshot, text: str, me: Member | None, limit: int, offset: int, *, unfinished: bool = False
) -> tuple[list[Hit], int]:
    """One page of hits, best first, and how many there are."""
    compiler = _Compiler(view, me)
    where = compiler.of(text, unfinished=unfinished)
    if not compiler.wanted and not where.params and where.sql.strip("()1 AND") == "":
        return [], 0
    if isinstance(where, _Words):
        source, params = "scores CROSS JOIN items ON scores.rowid = row", where.params
        scores = f"{_SCORES} AND {where.checks.sql}"
    else:
        scores = _SCORES
        source = f"items LEFT JOIN scores ON scores.rowid = row WHERE {where.sql}"
        params = (" OR ".join(compiler.wanted) or '""', *where.params)
    ranked = view.db.execute(
        f"WITH scores AS MATERIALIZED ({scores}) SELECT row, count(*) OVER () FROM {source} "
        "ORDER BY ref = ? DESC, coalesce(score, 0), open DESC, number DESC LIMIT ? OFFSET ?",
        (*params, _named(view, text.strip().removesuffix("*")), limit or -1, offset),
    ).fetchall()
    literals = [literal.pattern for each in compiler.terms for literal in each.literals]
    page, excerpts = [row for row, _ in ranked], Excerpts([each.plain for each in compiler.terms], literals)
    hits = {row: _hit(view, excerpts, *texts) for row, *texts in view.db.execute(_TEXTS, (json.dumps(page),))}
    return [hits[row] for row in page], ranked[0][1] if ranked else view.count(where)


def _named(view: Snapshot, text: str) -> str:
    """The reference of the item that the whole query names, which comes first."""
    with suppress(Invalid, NotFound, Ambiguous):
        return view.item(text).ref if "/" not in text else ""
    return text.upper()


def _hit(view: Snapshot, excerpts: Excerpts, summary: str, item_id: str, description: str | None) -> Hit:
    item = json_rows.summary(summary)
    said = [(each.author, each.body) for each in (view.comments(item_id) if item.comment_count else ())]
    said += [(each.author, each.text) for each in reviews.of_items(view, [item_id])]
    text = " … ".join(filter(None, (description, *(words for _, words in said))))
    return Hit(item, excerpts.best_of(text), [item.created_by, *(author for author, _ in said)])


def as_you_type(view: Snapshot, text: str, me: Member | None) -> Condition:
    """A filter for a query whose words may not be finished."""
    return _Compiler(view, me).of(text, unfinished=True)


def in_journals(view: Snapshot, text: str, *, alone: bool, unfinished: bool = False) -> Condition:
    """A filter for the receipts' index. Beside a search for items, only a query that wants some word finds any."""
    compiler = _Compiler(view, None, of_items=False)
    where = compiler.of(text, unfinished=unfinished)
    return where if compiler.terms or (alone and where.params) else NOTHING


@lru_cache(maxsize=4)
def _parse(text: str) -> Any:
    """A search asks twice: for the items and for the journals."""
    if not text.strip():
        raise Invalid("the search is empty", hint='try words, "a phrase", a prefix* or label:bug')
    too_long = Invalid(f"a search holds at most {input_limits.QUERY_CHARS} characters and {_MAX_TERMS} terms")
    if len(text) > input_limits.QUERY_CHARS or len(text.split()) + text.count("(") > _MAX_TERMS:
        raise too_long
    try:
        typed = re.sub(r"(?<=\w)\(\)", "", one_line(text))  # A function's brackets are no group.
        tree = _parser().parse(_FIELD_NAME.sub(lambda name: name[0].lower(), typed), normalize=False)
    except (AssertionError, IndexError, qparser.QueryParserError):
        raise Invalid(
            "the search has an AND, OR or NOT with nothing to apply to", hint="quote it to search for it"
        ) from None
    if len([*tree.leaves()]) > _MAX_TERMS:  # Phrases need no spaces between them.
        raise too_long
    return tree


@cache
def _parser() -> Any:
    whole = {
        name: fields.KEYWORD(analyzer=analysis.SpaceSeparatedTokenizer()) for name in (_ANY, *_TEXT_FIELDS, *_FILTERS)
    }
    operators = qparser.OperatorsPlugin(
        Not=r"(^|(?<=[\s(]))(NOT(?=\s)|-(?=[\w\"(]))", AndNot=None, AndMaybe=None, Require=None
    )
    plugins = [qparser.FieldsPlugin(), qparser.PhrasePlugin(), qparser.PrefixPlugin(), qparser.GroupPlugin(), operators]
    return qparser.QueryParser(_ANY, fields.Schema(**whole), plugins=plugins)
