"""The stated limits on input."""

TEXT_FILE_BYTES = 1024 * 1024
FRONTMATTER_BYTES = 64 * 1024
NESTED_BRACKETS = 32
ATTACHMENT_BYTES = 10 * 1024 * 1024
IMPORT_BYTES = 100 * 1024 * 1024
TITLE_CHARS = 300
WORD_CHARS = 60
QUERY_CHARS = 1000
COMMAND_CHARS = 2000
COMMANDS = 20


def in_words(size: int) -> str:
    return f"{size // 2**20} MiB" if size >= 2**20 else f"{size // 2**10} KiB"
