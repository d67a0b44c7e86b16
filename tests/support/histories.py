"""Three clones work at random and sync in a random order. Afterwards they must agree, with nothing lost."""

import random
from contextlib import suppress

from mustered.model.errors import Conflict, NotFound, Refused
from tests.support.clone import Clone
from tests.support.team import Team

COLUMNS = ["backlog", "todo", "in-progress", "review", "done"]


class History:
    """Every item carries a tag among its labels, by which it is known whatever its title and number become."""

    def __init__(self, folder, seed):
        self.rng = random.Random(seed)
        ana = Clone.init(folder / "ana")
        ana.add("cy", role="admin"), ana.tick()
        team = Team.around(ana)
        self.clones = [ana, team.bo, team.remote.clone(folder / "cy", user="cy")]
        self.clones[2].do("sync", yes=True)
        self.count = 0
        self.items, self.deleted, self.comments, self.links, self.titles = set(), set(), [], [], []

    def play(self, steps):
        moves = [self.file, self.file_by_hand, self.comment, self.comment_by_hand, self.edit, self.retitle]
        moves += [self.link, self.link_by_hand, self.move, self.delete, self.sync, self.sync, self.tidy]
        for _ in range(2):
            self.file(self.clones[0], [])
        self.converge()
        for _ in range(steps):
            clone = self.rng.choice(self.clones)
            items = [item for item in clone.do("list_items", all=True, limit=0)["items"] if self.tag(item)]
            with suppress(Refused, Conflict, NotFound):
                (self.rng.choice(moves) if len(items) > 1 else self.file)(clone, self.rng.sample(items, len(items)))
        self.converge()
        self.verify()

    def fresh(self, prefix):
        self.count += 1
        return f"{prefix}{self.count:03}"

    @staticmethod
    def tag(item):
        return next((label for label in item["labels"] if label.startswith("tag")), None)

    def file(self, clone, items):
        issues = [item for item in items if item["type"] == "issue" and self.rng.random() < 0.2]
        tag, parent = self.fresh("tag"), issues[0] if issues else None
        clone.new("Same title", labels=[tag], skill=self.rng.choice([None, "db"]), parent=parent and parent["name"])
        self.items.add(tag)
        self.links += [(tag, "parent", self.tag(parent))] if parent else []

    def file_by_hand(self, clone, items):
        tag = self.fresh("tag")
        clone.write(
            f"boards/WEB/{tag}.md", f"---\nlabels: {tag}\nblocked_by: {items[0]['ref'].lower()}\n---\n# Same title\n"
        )
        clone.commit()
        self.items.add(tag)
        self.links.append((tag, "blocked_by", self.tag(items[0])))

    def comment(self, clone, items):
        clone.say(items[0]["name"], text := self.fresh("comment"))
        self.comments.append((self.tag(items[0]), text))

    def comment_by_hand(self, clone, items):
        text = self.fresh("comment")
        clone.write(f"{items[0]['path'].removesuffix('.md')}/{text}.md", text)
        clone.commit()
        self.comments.append((self.tag(items[0]), text))

    def edit(self, clone, items):
        fields = {"priority": self.rng.choice(["low", "high"]), "description": self.fresh("text"), "add_labels": ["x"]}
        clone.update(items[0]["name"], **dict([self.rng.choice(list(fields.items()))]))

    def retitle(self, clone, items):
        title = self.fresh("title")
        clone.hand_edit(items[0]["name"], title=title)
        self.titles = [entry for entry in self.titles if entry[1] != items[0]["title"]] + [(self.tag(items[0]), title)]

    def link(self, clone, items):
        # Only a later issue waits, and on an earlier item, so no merge makes a cycle.
        earlier, later = sorted(items[:2], key=self.tag)
        kind = "related" if later["parent"] or self.rng.random() < 0.3 else "blocked_by"
        clone.do("link_items", ref=later["name"], **{kind: [earlier["name"]]})
        self.links.append((self.tag(later), kind, self.tag(earlier)))

    def link_by_hand(self, clone, items):
        earlier, later = sorted(items[:2], key=self.tag)
        if not later["parent"] and not later["blocked_by"]:
            clone.hand_edit(later["name"], blocked_by=earlier["ref"])
            self.links.append((self.tag(later), "blocked_by", self.tag(earlier)))

    def move(self, clone, items):
        clone.move(items[0]["name"], self.rng.choice(COLUMNS))

    def delete(self, clone, items):
        if self.rng.random() < 0.5:
            doomed = [items[0], *(item for item in items if item["parent"] == items[0]["ref"])]
            clone.do("delete_item", ref=items[0]["name"])
            self.deleted |= {self.tag(item) for item in doomed}
            # Whoever deletes an item gives up the title that they saw, even if it is restored later.
            self.titles = [entry for entry in self.titles if entry[1] not in [item["title"] for item in doomed]]

    def sync(self, clone, _):
        clone.do("sync")

    def tidy(self, clone, _):
        clone.tick() if clone is self.clones[0] else clone.do("repair")

    def converge(self):
        for clone in self.rng.sample(self.clones, 3) * 2:
            clone.do("sync")

    def verify(self):
        assert len({clone.head for clone in self.clones}) == 1
        boards = [clone.do("list_items", all=True, limit=0) for clone in self.clones]
        assert boards[0] == boards[1] == boards[2]
        assert [clone.git("status", "--porcelain") for clone in self.clones] == [""] * 3
        board = self.rng.choice(self.clones)
        assert board.problems() == []
        assert board.do("repair")["fixed"] == []

        found = [board.get(item["ref"]) for item in boards[0]["items"]]
        by_tag, tags = {self.tag(item): item for item in found}, {item["ref"]: self.tag(item) for item in found}
        assert len(by_tag) == len(found)
        assert self.items - self.deleted <= set(by_tag) <= self.items
        for tag, text in self.comments:
            assert tag not in by_tag or [c["body"] for c in by_tag[tag]["comments"]].count(text) == 1, (tag, text)
        for tag, title in self.titles:
            item = by_tag.get(tag)
            assert not item or title in (item["title"] + str(item["comments"])), (tag, title)
        for kind in ("parent", "blocked_by", "related"):
            made = {(a, b) for a, of_kind, b in self.links if of_kind == kind}
            made |= {(b, a) for a, b in made} if kind == "related" else set()
            shown = {
                (tag, tags[ref])
                for tag, i in by_tag.items()
                for ref in ([i[kind]] if kind == "parent" else i[kind])
                if ref
            }
            assert {pair for pair in made if not self.deleted & set(pair)} <= shown <= made, kind
