"""Hints for someone who has no terminal."""

import re

FOR_THE_HOST = "ask whoever runs the server"
OR_PROPOSE = ", or propose the change (--propose)"
_ALTERNATIVE = re.compile(r"((?:[,;] or:?|;) )")
_COMMAND = re.compile(r"\bmustered [a-z]|(?:^|[ (`])--(?:[a-z]|$)|(?:^|`|: )git [a-z]")
_PROGRAM = re.compile(r"\bmustered [a-z]|(?:^|`|: )git [a-z]")
_FLAG_ASIDE = re.compile(r" \(--[a-z-]+\)")
_MEANS = re.compile(r"(\S+ \S+ .+?),? with:? (?:mustered |--|git )")
_AIM = re.compile(r"(?!mustered )([^:`]+)(?<!run)(?<!runs)(?<!with): mustered ")
_ON_THE_WEB = {
    "mustered agent connect|--preset|--model": "an operator sets an agent's program and model on its page",
    "mustered agent (?:list|parallel)": "the agent's page has its slots and its fallbacks",
    "mustered alerts": "see Settings, Alerts",
    "mustered approval": "the Inbox has the calls that wait",
    "mustered board add": "an admin adds boards under Settings, Boards",
    "mustered board repo .*--preview": "an operator names it under Settings, Repositories",
    "mustered board repo": "an operator attaches a repository under Settings, Repositories",
    "mustered browser": "an operator allows addresses under Settings, Sandbox",
    "mustered chat": "Chat lists your threads",
    "mustered check --fix": "press Repair on the Problems page",
    "mustered check": "the Problems page lists what to correct",
    r"mustered (?:claim|list)": "the board shows what is ready, and what each item waits for",
    "mustered connector": "an operator does that under Settings, Connectors",
    "mustered delete": "press Delete on its page",
    "mustered edit .*--parent": "first clear the Issue field on that task's page",
    "mustered (?:edit|move|comment|answer)": "do that on the item's page",
    "mustered export": "make one under Settings, Export",
    "mustered github": "an operator does that under Settings, GitHub",
    "mustered signin` prints": "reload the page for the ways to sign in",
    "mustered key": "your keys are under Settings, Your profile, and an agent's on its page",
    "mustered limits": "an operator raises it under Settings, Limits",
    "mustered log": "look in the Timeline",
    "mustered member add .*--agent": "an admin adds one under Agents",
    "mustered member edit .*--role": "an owner changes roles under Settings, People",
    "mustered member reset": "the button is under Settings, People",
    "mustered member": "an admin does that under Settings, People, or for an agent under Agents",
    "mustered milestone": "add it on the board's Milestones tab",
    "mustered (?:pause|resume)": "agents are paused under Agents, where an admin resumes them",
    "mustered plan": "the issue's page shows its plan",
    "mustered pr preview": "press Preview on the pull request's page",
    "mustered pr queue": "the Merge queue page shows what waits",
    "mustered pr (?:merge|release|review|show|threads)": "that is on the pull request's page",
    "mustered provider edit": "an operator changes it under Settings, AI providers",
    "mustered provider": "an operator adds one under Settings, AI providers",
    "mustered revert": "press Revert on the item's page",
    "mustered routine": "its page under Routines lists its firings, and cancels one",
    "mustered run": "each agent's page lists its runs",
    "mustered sandbox": "an operator changes that under Settings, Sandbox",
    "mustered search": "look for it with Search",
    "mustered settings": "an admin does that under Settings, General",
    "mustered (?:show|unlink|why)": "the item's page shows its links, and where it stands",
    "mustered signin": "get a link for another device under Settings, Your profile",
    "mustered slack": "an operator sets that under Settings, Slack",
    r"mustered sync --(?:yes|follow|restore)": "an operator decides that under Settings, General",
    "mustered telegram": "an operator connects it under Settings, Alerts",
    "mustered verify": "an operator attaches the repository under Settings, Repositories",
    "mustered worker(?:s|-key)": "see Settings, Workers",
    "git remote add": "an operator sets one under Settings, General",
    "--dates": "choose whether the day or the month comes first",
    "--env ": "such as ANTHROPIC_API_KEY",
    "--name ": "fill in Name of the source",
    "--url ": "such as http://127.0.0.1:11434/v1",
}
"""What a page says in place of a command. The first match counts. Anyone may read it, so it says who can act."""


def without_commands(hint: str | None) -> str | None:
    """Each alternative that names a command goes. Where none is left, it says where the web app does the same.

    A command that the web app has no match for stays, for the reader to pass on."""
    parts = ["", *_ALTERNATIVE.split(_FLAG_ASIDE.sub("", (hint or "").replace(OR_PROPOSE, "")))]
    kept = [pair for pair in zip(parts[::2], parts[1::2], strict=True) if not _COMMAND.search(pair[1])]
    if kept:
        return kept[0][1] + "".join(joint + text for joint, text in kept[1:]) or None
    whole = "".join(parts)
    if place := next((words for command, words in _ON_THE_WEB.items() if re.search(command, whole)), None):
        return f"{aim[1]}: {place}" if (aim := _AIM.match(whole)) else place
    if _PROGRAM.search(whole) or "serve" in whole:
        return for_the_host(whole)
    return aim[1] if (aim := _MEANS.match(whole)) else None


def for_the_host(hint: str) -> str:
    return f"{FOR_THE_HOST}, and pass this on: {hint}"
