"""Whatever both sides do, and whichever requests fail, they end with the same threads."""

import re
from collections import Counter
from random import Random

from tests.support.github.routes import ROUTES
from tests.support.github.world import Refusal

WRITES = [name for name in ROUTES if re.match(r"(?!GET).*/pulls/.*(reviews|comments)", name)]


def lose_the_reply():
    raise Refusal(502, "Server Error")


def test_each_text_is_on_both_sides_once(desk, hub, shop):
    random, ours, theirs = Random(1), {}, []

    def here(text):
        threads, move = [thread["id"] for thread in desk.read()["threads"]], random.randrange(6)
        if move == 0 and ours:
            desk.do("edit_review_comment", comment=(chosen := random.choice(list(ours))), text=text)
            ours[chosen] = text
        elif move == 1 and ours:
            desk.do("delete_review_comment", comment=(chosen := random.choice(list(ours))))
            del ours[chosen]
        elif move == 2 and threads:
            desk.do(random.choice(("resolve_thread", "reopen_thread")), thread=random.choice(threads))
        else:
            place = {"thread": random.choice(threads)} if move == 3 and threads else {"line": random.choice((2, 3, 20))}
            ours[desk.comment(text, **place)] = text

    def there(text):
        firsts, move = [each for each in desk.pull.line_comments if "in_reply_to_id" not in each], random.randrange(5)
        if move == 0 and theirs:
            shop.edit(random.choice(theirs), text)
        elif move == 1 and theirs:
            shop.delete_comment(1, theirs.pop(random.randrange(len(theirs))))
        elif move == 2 and firsts:
            shop.resolve(1, random.choice(firsts), random.choice(("bo", None)))
        elif move == 3 and firsts:
            theirs.append(shop.reply(1, "bo", text, random.choice(firsts)))
        else:
            theirs.append(shop.comment(1, "bo", text, "app.py", 2))

    for step in range(15):
        random.choice((here, there))(f"text-{step}")
        if random.random() < 0.4:
            hub.after_once[random.choice(WRITES)] = lose_the_reply
            hub.refusing_once[random.choice(WRITES)] = Refusal(random.choice((403, 500)), "No")
            desk.send(minutes=random.choice((0, 2, 6)))
    hub.after_once.clear(), hub.refusing_once.clear(), desk.send(minutes=31), desk.send(minutes=6)

    found, expected = desk.read(), Counter([*ours.values(), *(each["body"] for each in theirs)])
    on_github = " ".join(each["body"] for each in (*desk.pull.reviews, *desk.pull.line_comments))
    assert Counter(text for thread in desk.here() for _, text in thread) == expected
    assert (Counter(re.findall(r"text-\d+", on_github)), found["unsent"]) == (expected, None)
    resolved = {comment["text"]: each["is_resolved"] for each in found["threads"] for comment in each["comments"]}
    for each in desk.pull.line_comments:
        is_resolved = bool(desk.pull.resolved.get(each.get("in_reply_to_id", each["id"])))
        assert resolved.get(each["body"].split("\n")[-1], is_resolved) == is_resolved
