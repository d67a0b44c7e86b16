"""Links between records as links between items. One that cannot be made is kept as `source_KEY`, and told."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from mustered.files.yaml_values import Value
from mustered.model.items import Item
from mustered.model.names import ItemName, link_id
from mustered.transfer.imports.source_records import Note, Record, Tally


class Links:
    def __init__(
        self, records: Sequence[Record], names: Mapping[str, ItemName], earlier: Mapping[str, Item], tally: Tally
    ) -> None:
        """`names` has every record that is or becomes an item, and `earlier` those that are one already."""
        self._names, self._tally = names, tally
        ids = {item.id: key for key, item in earlier.items()}
        self._parents = {key: ids.get(link_id(item.parent or "") or "") for key, item in earlier.items()}
        self._parents |= {record.id: record.parent for record in records}
        self._roots = {record.id: self._root(record.id) for record in records}
        self._circular: set[tuple[str, str]] = set()

    def _root(self, key: str) -> str | None:
        """Tasks go one level deep, so a record's issue is its topmost ancestor."""
        chain = {key: None}
        while (parent := self._parents.get(key)) and parent in self._names:
            if parent in chain:
                return None
            chain[key := parent] = None
        return key if len(chain) > 1 else None

    def break_cycles(self, unfinished: Sequence[Record]) -> None:
        """Open items that wait on each other could never start. An issue waits on its tasks."""
        blockers = {record.id: record.blocked_by for record in unfinished}
        waits = {key: dict.fromkeys(others) for key, others in blockers.items()}
        for key in blockers:
            if (root := self._roots[key]) in waits:
                waits[root][key] = None
        while True:
            try:
                TopologicalSorter(waits).prepare()
                return
            except CycleError as error:
                cycle = error.args[1]
                steps = zip(cycle[1:], cycle, strict=False)
                key, blocker = max(step for step in steps if self._roots.get(step[1]) != step[0])
                del waits[key][blocker]
                self._circular.add((key, blocker))

    def fields(self, record: Record) -> dict[str, Value]:
        found: dict[str, Value] = {}

        def made(key: str, others: Sequence[str]) -> list[str]:
            faults = {other: fault for other in others if (fault := self._fault(record, key, other))}
            for other, fault in faults.items():
                self._tally.notes.append(Note(record.id, f"{key.replace('_', ' ')} {other}: {fault}"))
            if faults:
                found[f"source_{key}"] = list(faults)
            return [str(self._names[other]) for other in dict.fromkeys(others) if other not in faults]

        root, parent = self._roots[record.id], made("parent", [record.parent] if record.parent else [])
        nested = parent if root != record.parent else []
        if nested:
            found["source_parent"] = record.parent
        return {
            "parent": str(self._names[root]) if root else None,
            "blocked_by": made("blocked_by", record.blocked_by),
            "related": list(dict.fromkeys(made("related", record.related) + nested)),
            "duplicate_of": next(
                iter(made("duplicate_of", [record.duplicate_of] if record.duplicate_of else [])), None
            ),
        } | found

    def _fault(self, record: Record, key: str, other: str) -> str | None:
        if other not in self._names:
            return "there is no such item"
        is_circular = (key == "blocked_by" and (record.id, other) in self._circular) or (
            key == "parent" and not self._roots[record.id]
        )
        return "the link would lead in a circle" if is_circular or other == record.id else None
