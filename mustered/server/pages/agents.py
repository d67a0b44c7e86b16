"""Agents and their runs."""

import shlex
import shutil

from mustered import features
from mustered.machines.sandbox_setup import get_sandbox
from mustered.model.connections import Preset
from mustered.model.findings import Level
from mustered.runs import run_actions
from mustered.runs.slots import Slots
from mustered.runs.tools import connectors
from mustered.runtimes import claude_routine, connections
from mustered.server.pages import long_lists
from mustered.server.pages.layout import Values, page
from mustered.store.session import Session
from mustered.store.state import runs
from mustered.tracker.team import keys


@page(
    "agents.html", "/agents", reads=[features.doctor, connections.list_agents, connections.list_providers, get_sandbox]
)
def agents(session: Session) -> Values:
    findings = [finding for finding in features.doctor(session).items if finding.level is Level.FAULT]
    return {"agents": connections.list_agents(session).items, "faults": findings, **_ways_to_connect(session)}


@page(
    "agent.html",
    "/agents/<handle>",
    "/agents/<handle>/<any(connection, fallbacks, connectors, activity, profile):tab>",
    reads=[
        connections.list_agents,
        run_actions.list_runs,
        connectors.list_connectors,
        keys.list_keys,
        connections.list_providers,
        get_sandbox,
    ],
)
def agent(session: Session, handle: str, tab: str = "connection") -> Values:
    member, slots = session.view.agent(handle), Slots(session)
    shown = next(agent for agent in connections.list_agents(session).items if agent.handle == member.handle)
    return {
        "tab": tab,
        "agent": shown,
        "member": member,
        "command": shlex.join(shown.connection.command) if shown.connection else "",
        "shared": shlex.join(shown.connection.folders) if shown.connection else "",
        "instructions": claude_routine.INSTRUCTIONS,
        "connectors": [c for c in connectors.list_connectors(session).items if c.agent in (None, member.handle)],
        "under_way": [run_actions.run_shape(session, run, slots) for run in runs.running(session.state, member.id)],
        "history": run_actions.list_runs(session, agent=handle, all=True, limit=long_lists.shown("runs")),
        "keys": [key for key in keys.list_keys(session).items if key.handle == member.handle],
        **_ways_to_connect(session),
    }


def _ways_to_connect(session: Session) -> Values:
    installed = [preset for preset in (Preset.CLAUDE, Preset.CODEX) if shutil.which(preset)]
    return {
        "providers": connections.list_providers(session).items,
        "installed": installed,
        "sandbox": get_sandbox(session),
    }
