"""Figures in words, alike on every door."""

from mustered.insights.shapes import Cost, Spread
from mustered.model.words import counted
from mustered.tracker.boards.milestones import MilestoneShape


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "unknown"
    if seconds < 3570:
        return f"{round(seconds / 60)} min"
    amount, unit = (seconds / 3600, "h") if seconds < 48 * 3600 else (seconds / 86400, "days")
    return f"{amount:,.{int(amount < 10)}f}".removesuffix(".0") + f" {unit}"


def dollars(amount: float | None) -> str:
    return "unknown" if amount is None else f"${amount:,.{4 if 0 < amount < 0.01 else 2}f}"


def spending(cost: Cost) -> str:
    """What the cost per item rests on."""
    if not cost.items:
        return "no agent ran on a finished item"
    if not cost.unknown:
        return f"{dollars(cost.known_total)} for {counted(cost.items, 'item')}"
    least = f"; at least {dollars(cost.known_total)} in all" if cost.known_total else ""
    return f"unknown for {cost.unknown:,} of {counted(cost.items, 'item')}{least}"


def cost_line(cost: Cost) -> str:
    return ("" if cost.per_item is None else f"{dollars(cost.per_item)} a finished item; ") + spending(cost)


def spread_line(spread: Spread) -> str:
    return f"median {duration(spread.median)}, 85% within {duration(spread.p85)}" if spread.count else "none"


def deadline(milestone: MilestoneShape) -> str:
    left = milestone.days_left
    if left is None:
        return "complete" if milestone.complete else "no due date"
    return f"due in {counted(left, 'day')}" if left > 0 else f"{counted(-left, 'day')} overdue" if left else "due today"
