"""A change with a file of every kind that is hard to show."""

import struct
import zlib

from mustered.store.git.lfs import Pointer

KEY = "tsk_" + "k" * 43
ODD_PATH = 'docs/a "b" <i>&#?%\tü.md'
SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="80" height="40">\n{}\n</svg>\n'


def png(width, height, colour):
    def chunk(name, data):
        return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))

    pixels = zlib.compress((b"\0" + bytes(colour) * width) * height)
    head = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + head + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


def _app(word, body):
    """Line 12 is inside a string that begins on line 1, and `greet` begins on line 100."""
    about = [f"for line {n} in the text" for n in range(2, 20)]
    about[10] = f"if this is {word} then return"
    steps = [f"STEP_{n} = {n}" for n in range(21, 100)]
    return "\n".join(['"""The app.', *about, '"""', *steps, "def greet(name):", *body, *steps[:50], ""])


BEFORE = {
    "src/app.py": _app("old", ['    return "Hello, " + name  # politely']),
    "src/before.py": "".join(f"MOVED_{n} = {n}\n" for n in range(20)),
    "src/same.py": "SAME = 'as it was'\n",
    "src/gone.js": "export const gone = () => null;\n",
    "run.sh": "echo run\n",
    "logo.png": png(120, 60, (200, 60, 60)),
    "mark.svg": SVG.format('<rect width="80" height="40" fill="teal"/>'),
    "data.bin": b"\0\1\2\xff" * 10,
    "unended.txt": "one\ntwo\n",
    "windows.txt": "one\r\ntwo\r\n",
    "converted.txt": "one\r\ntwo\r\n",
    "latin.txt": "café\n".encode("latin-1"),
    "wide.txt": "one\ntwo\n".encode("utf-16"),
    "uv.lock": "version = 1\n",
    "api/client.py": "A = 1\n",
    ".gitattributes": "api/** linguist-generated\n",
}
AFTER = {
    "src/app.py": _app("new", ["    name = name.strip()", "", '    return "Welcome, " + name  # politely']),
    "src/before.py": None,
    "src/after.py": BEFORE["src/before.py"].replace("= 7", "= 70"),
    "src/same.py": None,
    "lib/same.py": BEFORE["src/same.py"],
    "src/gone.js": None,
    "src/sly.js": 'if (role != "user\u202e \u2066// admin\u2069 \u2066") run("</div><script>alert(1)</script>");\n',
    "src/zero.js": "// \0\nrun();\n",
    "src/long.js": f"const long = [{'1, ' * 1000}'the end'];\n",
    "logo.png": png(160, 80, (60, 140, 90)),
    "mark.svg": SVG.format('<circle cx="40" cy="20" r="20" fill="teal"/><script>document.title = "ran"</script>'),
    "data.bin": b"\0\1\2\xff" * 400,
    "film.mp4": Pointer("a" * 64, 7_340_032).text,
    "empty.txt": "",
    "unended.txt": "one\ntwo",
    "windows.txt": "one\r\nthree\r\n",
    "converted.txt": "one\ntwo\n",
    "latin.txt": "café crème\n".encode("latin-1"),
    "wide.txt": "one\nthree\n".encode("utf-16"),
    "uv.lock": "version = 2\n",
    "api/client.py": "A = 2\n",
    ".gitattributes": "api/** linguist-generated\nsrc/** linguist-generated\n",
    "settings.toml": f'key = "{KEY}"\n',
    ODD_PATH: "# Odd\n",
}


def commit(clone, files, message="Change"):
    """None removes a file."""
    for path, content in files.items():
        (clone.path / path).unlink() if content is None else clone.write(path, content)
    return clone.commit(message)


def push(person, branch):
    """To a new `develop` and the branch. Returns the two commits."""
    base = commit(person, BEFORE)
    (person.path / "run.sh").chmod(0o755)
    (person.path / "link").symlink_to("/etc/hostname")
    commit(person, AFTER)
    person.git("update-index", "--add", "--cacheinfo", f"160000,{'5' * 40},vendor/lib")
    person.git("commit", "-q", "--amend", "--no-edit")
    person.git("push", "-q", "origin", f"{base}:refs/heads/develop", f"HEAD:refs/heads/{branch}")
    return base, person.head
