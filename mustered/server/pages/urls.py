"""A page's address: one that keeps its meaning, with the filters in its query."""

from collections.abc import Callable
from typing import Any
from urllib.parse import quote, urlencode

from flask import g, request
from werkzeug.datastructures import ImmutableMultiDict

from mustered.model.errors import Ambiguous, Invalid, NotFound
from mustered.server.pages import long_lists

BAD_FILTER = (Invalid, NotFound, Ambiguous)
_MOST_FILTERS = 12


def settle_on(path: str) -> None:
    """For a page that was asked for by a path, such as `/`, that may come to mean something else."""
    g.path = path


def own_address() -> str:
    """Without its query. The page's script puts it in the address bar."""
    return quote(request.script_root + g.get("path", request.path))


def with_query(**changes: object) -> str:
    """This page's address with some of its query changed. None drops a part."""
    kept = {name: value for name, value in request.args.items() if not _is_the_readers(name)}
    return f"{own_address()}?{urlencode({k: v for k, v in (kept | changes).items() if v})}".removesuffix("?")


def _is_the_readers(name: str) -> bool:
    """The `extras` of live.js, which a link does not pass on."""
    return name in ("added", "held") or name.startswith(long_lists.PREFIX)


def without_bad_filters(gather: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """A page's values. A part of the query that it refuses is left out, and its error is among the `ignored`."""
    asked = list(request.args.items())[:_MOST_FILTERS]
    try:
        return gather()
    except BAD_FILTER:
        if not asked:
            raise
    request.args = kept = ImmutableMultiDict[str, str]()
    values, ignored = gather(), []
    for pair in asked:
        request.args = ImmutableMultiDict([*kept.items(), pair])
        try:
            values, kept = gather(), request.args
        except BAD_FILTER as error:
            ignored.append(error)
    request.args = kept
    return values | {"ignored": ignored}
