"""The difference between two texts that are in no repository."""


def hunks(old: str, new: str) -> str:
    """Those of a unified diff. There are none where a text is binary."""
    import pygit2

    before, after = (text.encode(errors="replace") for text in (old, new))
    patch = pygit2.Patch.create_from(before, after).data.decode(errors="replace")
    return "".join(patch.partition("\n@@")[1:]).removeprefix("\n")
