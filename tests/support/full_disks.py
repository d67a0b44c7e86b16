"""Using up a small disk that the test has mounted."""

from contextlib import suppress


def fill(disk, room):
    with (disk / "filler").open("wb", buffering=0) as filler:
        with suppress(OSError):
            while True:
                filler.write(bytes(2**20))
        filler.truncate(max(filler.tell() - room, 0))
