"""Every action by every kind of actor, as the server calls it."""

import inspect
from dataclasses import replace

import pytest

from mustered.model.errors import Forbidden, Unauthenticated
from mustered.store.session import Caller
from tests.support.features import ACTIONS

ACTORS = ("operator", "owner", "admin", "member", "agent", "removed")
"""The operator's role is member, and nobody else is an operator."""
TABLE = {
    "operator owner admin member agent": """
        list_items get_item list_comments get_inbox read_notices list_problems search project_timeline why
        create_item create_issue create_task update_item update_items move_item comment ask attach claim
        link_items unlink_items list_runs get_briefing get_limits list_boards get_board
        list_values get_value set_value delete_value get_guidelines list_playbooks get_playbook get_settings
        get_template_update list_members get_member review list_proposals get_proposal get_sync list_run_tools
        propose_checks get_check_trial
        list_submodules
        get_preview list_previews
        list_plans get_plan
        list_repositories get_code list_pull_requests get_pull_request open_pull_request merge_pull_request
        wait_for_merge unqueue_pull_request get_merge_queue
        close_pull_request open_release list_recurring get_recurring list_schedules preview_schedule
        get_proofs verify
        list_review_threads comment_on_code edit_review_comment delete_review_comment resolve_thread reopen_thread
        review_pull_request
        list_routines get_routine list_firings get_firing get_routine_results list_journals run_skill
        list_issue_syncs list_milestones get_milestone get_insights get_report get_burn_up read_attachment
    """,
    "operator owner admin member": """
        get_overview list_needs delete_item get_run list_steps get_step get_run_changes start_run tell_run
        pause list_approvals decide_approval list_providers list_agents
        list_connectors get_connector list_operators add_operator doctor list_identity_providers
        update_member remove_member create_key list_keys revoke_key create_signin_link end_other_signins
        undo accept_proposal reject_proposal sync repair
        list_refused_addresses reset_signin cancel_reset list_resets
        check_pull_request revert_item mark_viewed
        answer approve_plan request_plan_changes
        fetch_repository get_sandbox list_addresses get_github run_recurring run_routine cancel_routine
        repeat_checks get_repeated_checks
        start_preview stop_preview
        send_message list_threads get_thread stop_replying delete_thread get_slack get_slack_manifest get_telegram
        list_chat_links create_link_code unlink_chat set_away set_back
        list_deliveries retry_deliveries dismiss_deliveries send_test_alert
        export_workspace create_milestone update_milestone remove_milestone list_workers get_uses
    """,
    "owner admin": """
        cancel_run resume create_board update_board remove_board add_column update_column remove_column
        set_guidelines set_playbook update_settings take_template_update invite_member add_member
        create_recurring update_recurring delete_recurring create_routine update_routine delete_routine
        add_playbook delete_playbook create_metrics_token revoke_metrics_token import_items
    """,
    "operator": """
        add_provider remove_provider connect_agent disconnect_agent start_test_run set_limits remove_operator
        set_parallel
        add_connector authorize_connector refresh_connector update_connector remove_connector
        update_provider update_identity_provider
        add_identity_provider remove_identity_provider set_remote remove_remote take_over unlock_chats
        allow_submodule forbid_submodule set_required_approval
        set_repository set_checks try_checks stop_check_trial remove_repository set_sandbox allow_address forbid_address
        check_github create_github_app set_github_app set_github_token disconnect_github install_github_app
        link_github_installation unlink_github_installation create_github_webhook_secret search_github_repositories
        create_routine_webhook delete_routine_webhook start_issue_sync stop_issue_sync
        create_worker_key revoke_worker_key
        connect_slack disconnect_slack set_slack_channel try_slack_channel connect_telegram disconnect_telegram
    """,
    "agent": """
        wait_for_work end_run list_files read_file search_files write_file edit_file delete_file
        finish_task finish_review commit_changes push_branch update_branch get_repository_token run_command start_app
        browser_open browser_read browser_click browser_type browser_screenshot read_page
    """,
}
ALLOWED = {name: set(actors.split()) for actors, names in TABLE.items() for name in names.split()}

ON_SOMEONE_ELSE = [
    ("add_operator", {"handle": "other"}, "operator"),
    ("update_member", {"handle": "other", "name": "Renamed"}, "owner admin"),
    ("update_member", {"handle": "other", "role": "admin"}, "owner"),
    ("update_member", {"handle": "ana", "add_emails": ["new@example.com"]}, "owner"),
    ("add_member", {"handle": "new", "role": "admin"}, "owner"),
    ("remove_member", {"handle": "other"}, "owner admin"),
    ("remove_member", {"handle": "ana"}, "owner"),
    ("delete_item", {"ref": "WEB-1"}, "owner admin"),
    ("set_away", {"handle": "other", "until": "2999-01-01"}, "owner admin"),
    ("create_key", {"handle": "dev"}, "owner admin"),
    ("create_key", {"handle": "other"}, ""),
    ("create_signin_link", {"handle": "other"}, ""),
]


@pytest.fixture
def callers(ws):
    ws.new(), ws.add("other")
    roles = {"operator": "member", "removed": "owner"}
    ids = {actor: ws.add(f"an-{actor}", role=roles.get(actor, actor))["id"] for actor in ACTORS}
    ws.do("add_operator", handle="an-operator"), ws.do("add_operator", handle="an-removed")
    ws.do("remove_operator", handle="ana"), ws.do("remove_member", handle="an-removed")
    return {actor: Caller(f"an-{actor}", member_id) for actor, member_id in ids.items()}


def admitted(ws, callers, action, arguments):
    found, workspace = set(), ws.workspace
    for actor, caller in callers.items():
        try:
            action.perform(workspace, caller, arguments)
        except (Forbidden, Unauthenticated) as refusal:
            if isinstance(refusal, Unauthenticated) != (actor == "removed"):
                raise
            continue
        found.add(actor)
    return found


def hollow(action):
    """The action with its work left out, so that whoever is admitted changes nothing."""

    def function(_session):
        return {}

    function.__name__, function.__signature__ = action.name, inspect.signature(action.function)
    return replace(action, function=function)


def test_each_action_admits_those_in_the_table_and_nobody_else(ws, callers):
    assert {name: admitted(ws, callers, hollow(action), {}) for name, action in ACTIONS.items()} == ALLOWED


def test_acting_on_someone_else_takes_more(ws, callers):
    head = ws.head
    for name, arguments, actors in ON_SOMEONE_ELSE:
        found = set()
        for actor, caller in callers.items():
            found |= admitted(ws, {actor: caller}, ACTIONS[name], arguments)
            if ws.head != head:
                ws.git("reset", "-q", "--hard", head)
        assert found == set(actors.split()), (name, arguments)
