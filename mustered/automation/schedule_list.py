"""Everything that is scheduled, in one list."""

from collections.abc import Sequence

from mustered.automation import recurring_tasks, scheduled_skills
from mustered.automation.routines import routines
from mustered.automation.schedules.timed import Timed
from mustered.automation.schedules.upcoming import (
    Moment,
    Scheduled,
    ScheduleText,
    Timezone,
    checked,
    scheduled,
    upcoming,
)
from mustered.model.frozen import frozen
from mustered.registry.action import action
from mustered.rules.permissions import Permission
from mustered.store.session import Session
from mustered.tracker import shapes
from mustered.tracker.shapes import Page


@frozen
class Preview:
    words: str
    next: Sequence[Moment]


@action(Permission.READ, "GET /schedules")
def list_schedules(session: Session) -> Page[Scheduled]:
    """Every scheduled recurring task, routine and skill, with its next times and its recent slots."""
    return shapes.page(session.view, [scheduled(session, timed) for timed in everything(session)])


@action(Permission.READ, "GET /schedules/preview")
def preview_schedule(session: Session, schedule: ScheduleText, timezone: Timezone = None) -> Preview:
    """Say a schedule in words, with its next times. Nothing is saved."""
    found = checked(session, schedule, timezone).in_zone(session.view.settings.timezone)
    return Preview(str(found), upcoming(session, found))


def everything(session: Session) -> list[Timed]:
    return [*recurring_tasks.timed(session), *routines.timed(session), *scheduled_skills.timed(session)]
