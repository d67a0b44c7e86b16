"""Installing the merge driver and the git hooks, without displacing any hook that is there."""

import re
import shlex
from pathlib import Path

from mustered.bundled import DATA
from mustered.store.git import git

_BLOCK = re.compile(r"^# >>> mustered\n.*?^# <<< mustered\n", re.MULTILINE | re.DOTALL)
_SHELL = re.compile(rb"#!.*[/ ](?:ba|da|z|k)?sh\b")


def install_driver(folder: Path, command: str) -> None:
    """If Mustered is removed later, git's own line merge takes over."""
    program = shlex.quote(command).replace("%", "%%")
    driver = (
        f"if command -v {program} >/dev/null; then {program} hooks merge-file %O %A %B %P; "
        "else git merge-file -L ours -L base -L theirs %A %O %B; fi"
    )
    git.run(folder, "config", "merge.mustered.name", "Mustered: field by field")
    git.run(folder, "config", "merge.mustered.driver", driver)


def install_hook(folder: Path, name: str, command: str) -> Path:
    git.run(folder, "config", "mustered.command", command)
    hook = Path(git.run(folder, "rev-parse", "--path-format=absolute", "--git-path", "hooks")) / name
    script = (DATA / "hooks" / name).read_text()
    shebang, _, block = script.partition("\n")
    hook.parent.mkdir(parents=True, exist_ok=True)
    if hook.exists() and not hook.is_symlink() and _SHELL.match(hook.read_bytes()) and hook.stat().st_mode & 0o100:
        # Hook managers find their work by the script's own name and folder, so a shell script stays where it is.
        shebang, _, rest = _BLOCK.sub("", hook.read_text(errors="surrogateescape")).partition("\n")
        script = f"{shebang}\n{block}{rest}"
    elif hook.exists() or hook.is_symlink():
        hook.rename(hook.with_name(f"{name}.before-mustered"))
        script += 'if [ -x "$0.before-mustered" ]; then exec "$0.before-mustered" "$@"; fi\n'
    hook.write_text(script, errors="surrogateescape")
    hook.chmod(hook.stat().st_mode | 0o111)
    return hook
