"""What people have said about a pull request: reviews and comments."""

from functools import cache, partial
from urllib.parse import quote

from mustered.code.forges.github.api import Api
from mustered.model.forges import Feedback


def permission(api: Api, path: str, login: str) -> str:
    found = api.find(f"{path}/collaborators/{quote(login, safe='')}/permission")
    return str(found["permission"]) if found else "none"


def may_write(api: Api, path: str, login: str) -> bool:
    return permission(api, path, login) in ("admin", "write")


def feedback(api: Api, path: str, number: int) -> list[Feedback]:
    is_writer = cache(partial(may_write, api, path))
    reviews = api.each(f"{path}/pulls/{number}/reviews")
    said = [
        *(("review", each) for each in reviews if each["state"] not in ("PENDING", "DISMISSED")),
        *(("line", each) for each in api.each(f"{path}/pulls/{number}/comments")),
        *(("comment", each) for each in api.each(f"{path}/issues/{number}/comments")),
    ]
    found = []
    for kind, each in sorted(said, key=lambda pair: pair[1].get("submitted_at") or pair[1].get("created_at") or ""):
        user, body, wants_changes = each["user"], each.get("body") or "", each.get("state") == "CHANGES_REQUESTED"
        if (body.strip() or wants_changes) and user and user["type"] != "Bot" and is_writer(user["login"]):
            place = each.get("path"), each.get("line") or each.get("original_line")
            found.append(Feedback(f"{kind}-{each['id']}", user["login"], body, each["html_url"], *place, wants_changes))
    return found
