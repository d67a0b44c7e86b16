"""The words are the CLIs' own: those of Claude Code 2.1.358, and of Codex's codex-rs/protocol/src/error.rs."""

from datetime import datetime

import pytest

from mustered.model.runs import Failure
from mustered.runtimes.coding_clis import complaints

SAYINGS = {
    Failure.RATE_LIMIT: [
        "API Error: Server is temporarily limiting requests (not your usage limit) · Rate limited",
        "API Error: Request rejected (429) · this may be a temporary capacity issue",
        "exceeded retry limit, last status: 429 Too Many Requests",
        "stream disconnected before completion: Rate limit reached for gpt-5.4. Please try again in 3s.",
        "429 Quota exceeded for metric: requests per minute",
    ],
    Failure.CREDITS: [
        "You've hit your monthly spend limit · raise it at claude.ai/settings/usage",
        "You've hit your org's monthly spend limit",
        "You're out of usage credits. Switch to another model",
        "Your group's usage limit is set to $0",
        "Credit balance is too low",
        "Your workspace is out of credits. Add credits to continue.",
        "You hit your spend cap set in your workspace. Increase your spend cap to continue.",
        "Your API project has reached its spend limit.",
        "Quota exceeded. Check your plan and billing details.",
        "To use Codex with your ChatGPT plan, upgrade to Plus: https://chatgpt.com/explore/plus.",
    ],
    Failure.SUBSCRIPTION: [
        "You've hit your session limit · resets 3pm (UTC)",
        "You've hit your 5-hour limit · resets 4:13pm (UTC)",
        "You've hit your individual spend limit · ask your admin to raise it · your 5-hour limit resets 4:13pm (UTC)",
        "You're out of extra usage · resets 3pm (UTC)",
        "You’ve hit your usage limit. Visit https://chatgpt.com/codex/settings/usage to purchase more credits",
        "You have exhausted your daily quota on this model.",
    ],
    Failure.OVERLOADED: [
        "API Error: 529 Overloaded. This is a server-side issue, usually temporary",
        "API Error: 500 Internal server error",
        "Opus is experiencing high load, please use /model to switch to Sonnet",
        "Selected model is at capacity. Please try a different model.",
        "We’re currently experiencing high demand, which may cause temporary errors.",
        "unexpected status 502 Bad Gateway: Unknown error",
        "Connection failed: error sending request",
    ],
    Failure.AUTHENTICATION: [
        "Your access token could not be refreshed. Please log out and sign in again.",
        "Your access token could not be refreshed because you have since logged out. Please sign in again.",
        "OAuth token revoked. Log in again.",
        "Not logged in · Please run /login",
        "API key not valid. Please pass a valid API key.",
    ],
    Failure.ERROR: [
        "Codex ran out of room in the model's context window.",
        "unexpected status 404 Not Found: The model does not exist",
        "The command ended with status 1 and no result. Error at line 512",
    ],
}


@pytest.mark.parametrize("failure", SAYINGS)
def test_a_clis_complaint_is_read_for_what_it_means(failure):
    assert {said: complaints.kind_of(said) for said in SAYINGS[failure]} == dict.fromkeys(SAYINGS[failure], failure)


def test_the_wait_is_the_one_that_the_cli_names():
    waits = {
        "Please try again in 1.5s.": 1.5,
        "Please try again in 250ms.": 0.25,
        "Try again at 3:26 PM.": 27 * 60,
        "or try again at Jan 5th, 2027 2:59 PM.": 24 * 3600,
        "Try again at 2:00 PM.": None,
        "Try again at Feb 31st, 2027 2:00 PM.": None,
        "Try again later.": None,
    }
    assert {said: complaints.wait_in(said, datetime(2027, 1, 4, 15).astimezone()) for said in waits} == waits
