"""Counting things and starting a sentence, alike on every door."""

import re
from collections.abc import Container, Sequence

_OPENERS = """
    a all an another any anyone both each either every everyone few it its more most no nobody none not nothing one
    only other others several some someone such that the their there these they this those too two we whoever you your
    about after as at before by for from if in of on once since to until when where while with without
    add allow ask attach bring call cannot change check choose close combine comment commit confirm connect copy correct
    could create delete do edit end enter file find finish flatten follow get give hand install keep leave let lift link
    look make mend merge move name open pass pick press propose put quote read reject reload remove rename reopen
    replace restore resume run save say see send set shorten sign split start stop switch take try unlink update upgrade
    use wait write
    assigned blocked broken closing connected failed filing installed merging missing paused refused running signed
    signing stopped waiting
    agents changes checks commands commits connectors limits line proposals pull requests routines row runs tasks
"""
_OURS = frozenset(_OPENERS.split())
_FIRST_WORD = re.compile(r"[a-z]+(?=,? |$)")


def counted(number: float, noun: str, plural: str | None = None) -> str:
    """As "1 task" or "1,200 tasks". The words may hold a verb, as `counted(n, "task waits", "tasks wait")`."""
    return f"{number:,.15g} {noun if number == 1 else plural or noun + 's'}"


def tokens_used(tokens: int, cached: int | None) -> str:
    return counted(tokens, "token") + (f" ({cached:,} of them cached)" if cached else "")


def some_of(names: Sequence[str], most: int = 5) -> str:
    """As "a, b and 7 more"."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def sentence(text: str, names: Container[str] = ()) -> str:
    """With a capital, where the first word is one that Mustered's own messages open with.

    Any other may be a handle, a path, a branch or someone's own text, whose case matters. So may one in `names`.
    """
    first = _FIRST_WORD.match(text)
    return text[0].upper() + text[1:] if first and first[0] in _OURS and first[0] not in names else text
