"""The places in web/ that write. A marked copy of the app tells which of them a control came from or ran through."""

import re
import shutil
from dataclasses import dataclass
from html.parser import HTMLParser

from mustered.bundled import DATA

_READ = r".{0,50}(GET|/preview|\.suggest)"
# What stands at a site, and the same with the site's number.
_MARKS = {
    ".html": {
        r"(?<!macro )\bact\(": "{found}{n}, ",
        r"""["']data-action["']:""": '"data-site-{n}": "", {found}',
        r"""(?<=\s)(data-action=|data-writes\b|method=["']?post)""": "data-site-{n} {found}",
    },
    ".js": {rf"(?<![\w.])(?<!function )(call|outcomeOf|saveValues|perform|fetch)\((?!{_READ})": "met({n}, {name})("},
}
_ACT = re.compile(r"macro act\((.*?<button )", re.DOTALL)
_FIELDS = ("input", "select", "textarea")


@dataclass(frozen=True)
class Site:
    file: str
    line: int
    text: str

    def __str__(self):
        return f"{self.file}:{self.line}: {self.text}"


def marked_copy(folder):
    """Copies web/ into the folder, and returns its sites in the order of their numbers."""
    web, sites = shutil.copytree(DATA / "web", folder / "web"), []
    for file in sorted(web.rglob("*")):
        if file.suffix not in _MARKS:
            continue
        name, lines = str(file.relative_to(web)), file.read_text().split("\n")
        for at, line in enumerate(lines):
            for pattern, marked in _MARKS[file.suffix].items():

                def mark(found, marked=marked, place=(name, at + 1)):
                    sites.append(Site(*place, found.string[found.start() :][:90]))
                    return marked.format(found=found[0], name=found[0][:-1], n=len(sites) - 1)

                line = lines[at] = line if line.lstrip().startswith(("//", "/*", "* ")) else re.sub(pattern, mark, line)
        file.write_text(_ACT.sub(r"macro act(site, \1data-site-{{ site }} ", "\n".join(lines)))
    return sites


@dataclass
class Element:
    tag: str
    attributes: dict
    selector: str
    fields: list
    """The names in a form."""

    @property
    def sites(self):
        return tuple(int(name.rpartition("-")[2]) for name in self.attributes if name.startswith("data-site-"))


class Page(HTMLParser):
    """The links of a page of that copy, and its elements that name a route."""

    def __init__(self, html):
        super().__init__()
        self.links, self.elements, self._form = [], [], None
        self.feed(html)

    def handle_starttag(self, tag, pairs):
        attributes = dict(pairs)
        if tag == "a" and "download" not in attributes:
            self.links.append(attributes.get("href") or "")
        if tag in _FIELDS and self._form and attributes.get("type") != "hidden":
            self._form.fields.append(attributes.get("name"))
        if "data-action" in attributes:
            element = Element(tag, attributes, "", [])
            nth = sum(set(element.sites) <= set(other.sites) for other in self.elements)
            by_site = "".join(f"[data-site-{n}]" for n in element.sites) + f" >> nth={nth}"
            element.selector = f'[id="{attributes["id"]}"]' if "id" in attributes else by_site
            self.elements.append(element)
            self._form = element if tag == "form" else self._form

    def handle_endtag(self, tag):
        self._form = None if tag == "form" else self._form
