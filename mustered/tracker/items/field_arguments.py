"""The plain fields as arguments of an action."""

from collections.abc import Collection, Mapping
from inspect import Parameter
from types import MappingProxyType
from typing import Annotated

from mustered.files.yaml_values import Value
from mustered.model import item_fields
from mustered.registry.action import Doc, Spread
from mustered.store.session import Session
from mustered.tracker import inputs

Given = Mapping[str, str]
"""What the caller typed, by the field's key."""
NONE_GIVEN: Given = MappingProxyType({})


def described(key: str) -> Doc:
    field = item_fields.PLAIN[key]
    return Doc(field.about, field.in_tool)


def spread(*, without: Collection[str] = (), undescribed: Collection[str] = ()) -> Spread:
    """Agents pay for each word of the tool list, so a field that one tool describes may go undescribed in others."""

    def argument(key: str) -> Parameter:
        annotation = str | None if key in undescribed else Annotated[str | None, described(key)]
        return Parameter(key, Parameter.POSITIONAL_OR_KEYWORD, default=None, annotation=annotation)

    return Spread(tuple(argument(key) for key in item_fields.INPUTS if key not in without))


def values(session: Session, board: str, given: Given) -> dict[str, Value]:
    """What the file stores, in the file's order."""
    return {key: inputs.item_field(session, board, key, given[key]) for key in item_fields.INPUTS if key in given}
