"""What there is to show of a changed file, given its two blobs."""

from collections.abc import Iterator, Sequence

from mustered.code.diffs import changes, texts
from mustered.code.diffs.rows import Comparison
from mustered.code.diffs.texts import Text
from mustered.code.mirrors.mirror import Mirror
from mustered.model.errors import NotFound, Refused
from mustered.model.frozen import frozen
from mustered.model.input_limits import in_words
from mustered.store.git import lfs
from mustered.store.git.objects import Blob

_PICTURE_BYTES = 20 * 1024 * 1024


@frozen
class Side:
    blob: str
    size: int
    """In Git LFS, that of the file which the blob points to."""
    is_picture: bool
    text: Text | None = None
    is_in_lfs: bool = False
    is_too_large: bool = False


@frozen
class Contents:
    old: Side | None
    new: Side | None
    comparison: Comparison | None
    """Set where there are lines to show."""
    notes: Sequence[str]

    @property
    def new_lines(self) -> Sequence[str]:
        return self.new.text.lines if self.new and self.new.text else ()


def of_file(mirror: Mirror, path: str, old_path: str | None, old_blob: str | None, new_blob: str | None) -> Contents:
    old = _side(mirror, old_path or path, old_blob) if old_blob else None
    new = _side(mirror, path, new_blob) if new_blob else None
    nothing = Text(b"", (), "UTF-8")
    was, now = (side.text if side else nothing for side in (old, new))
    # Code that takes the place of a binary file, or that one replaces, is still to be read.
    has_lines = (now and now.lines) or (was and was.lines and not (new and new.is_too_large))
    comparison = Comparison(path, was or nothing, now or nothing, old_path) if has_lines else None
    return Contents(old, new, comparison, list(_notes(old, new)))


def picture(mirror: Mirror, blob: str) -> bytes:
    """A file may hold a secret whatever its name says."""
    if _size(mirror, blob) > _PICTURE_BYTES:
        raise Refused(f"a picture of more than {in_words(_PICTURE_BYTES)} is not shown")
    data = mirror.objects.data(Blob(blob))
    if (pointer := lfs.parse(data)) and _has_picture(mirror, pointer):
        data = lfs.file(mirror.folder, pointer).read_bytes()
    return mirror.session.mask.stored(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def _size(mirror: Mirror, blob: str) -> int:
    if (size := mirror.objects.blob_size(blob)) is None:
        raise NotFound(f"the repository no longer has the file {blob[:10]}", hint="reload the page")
    return size


def _has_picture(mirror: Mirror, pointer: lfs.Pointer) -> bool:
    return pointer.size <= _PICTURE_BYTES and lfs.has(mirror.folder, pointer)


def _side(mirror: Mirror, path: str, blob: str) -> Side:
    size, picture_type = _size(mirror, blob), changes.picture_type(path)
    if size > texts.MOST_BYTES:
        return Side(blob, size, bool(picture_type) and size <= _PICTURE_BYTES, is_too_large=True)
    data = mirror.objects.data(Blob(blob))
    if pointer := lfs.parse(data):
        return Side(blob, pointer.size, bool(picture_type) and _has_picture(mirror, pointer), is_in_lfs=True)
    if data.count(b"\n") > texts.MOST_LINES:
        return Side(blob, size, bool(picture_type), is_too_large=True)
    text = texts.read(data, mirror.session.mask.stored)
    return Side(blob, size, bool(picture_type and size) and (text is None or picture_type == changes.SVG), text)


def _notes(old: Side | None, new: Side | None) -> Iterator[str]:
    sides = [side for side in (old, new) if side]
    size = " → ".join(size_in_words(side.size) for side in sides)
    if any(side.is_in_lfs for side in sides):
        yield f"Stored in Git LFS, {size}."
    elif all(side.is_picture for side in sides):
        pass
    elif sides[-1].is_too_large:
        yield f"Too large to show, {size}. Check the branch out to read it."
    elif sides[0].is_too_large:
        yield f"The old file is too large to compare, so all of the new one is shown, {size}."
    elif any(side.text is None for side in sides):
        yield f"Binary file, {size}."
    elif not sides[-1].size:
        yield "The file is empty."
    read = [side.text for side in sides if side.text]
    if len(endings := list(dict.fromkeys(text.line_ending for text in read if text.line_ending))) > 1:
        yield f"The line endings change from {endings[0]} to {endings[1]}."
    encodings = list(dict.fromkeys(text.encoding for text in read))
    if len(encodings) > 1:
        yield f"The text was {encodings[0]}, and is now {encodings[1]}."
    elif encodings not in ([], ["UTF-8"]):
        yield f"The text is {encodings[0]}."
    if texts.NOT_UTF8 in encodings:
        yield "Other bytes are read as Windows-1252."


def size_in_words(size: int) -> str:
    if size < 1000:
        return f"{size} {'byte' if size == 1 else 'bytes'}"
    return f"{size / 1024:.1f} KB" if size < 1000 * 1024 else f"{size / 1024**2:,.1f} MB"
