"""The column that a status at the source goes to. An import adds no column."""

from collections.abc import Mapping

from mustered.model.boards import Board, Column, Stage, column_key

_MEANINGS = {
    Stage.DONE: (
        "done closed complete completed finished resolved fixed shipped released deployed archived "
        "canceled cancelled duplicate wontdo wontfix rejected declined obsolete"
    ),
    Stage.BACKLOG: "backlog draft drafts icebox ideas idea triage deferred later someday parked",
    Stage.WORKING: "inprogress doing wip working started active indevelopment ongoing",
}
_STAGES = {word: stage for stage, words in _MEANINGS.items() for word in words.split()}
_IN_REVIEW = ("review", "qa", "testing", "intest", "approval")


def column_for(board: Board, chosen: Mapping[str, str], status: str, stage: Stage | None) -> Column:
    key = column_key(status)
    if column := board.find(chosen.get(key, "")):
        return column
    if stage is Stage.DONE:
        return board.done
    # An id goes before a name, so that renaming columns does not send a status elsewhere.
    if column := next((each for each in board.columns if column_key(each.id) == key), board.find(status)):
        return column
    stage = stage or _STAGES.get(key)
    if stage in (None, Stage.WORKING) and any(key.startswith(word) or key.endswith(word) for word in _IN_REVIEW):
        return next((column for column in board.columns if column.handoff), board.working or board.start)
    alike = (column for column in board.columns if board.stage(column) is stage)
    return board.start if stage is Stage.QUEUED else next(alike, board.start)
