"""Where a clone stands, as one sandboxed call finds it."""

from mustered.model.frozen import frozen

COMMIT = ("commit", "--quiet", "--cleanup=whitespace", "--file=-")
SCRIPT = f"""
git rev-parse --verify --quiet MERGE_HEAD > /dev/null && echo '# merging' && set -- "$1"
if test -n "$1" && test "$(git symbolic-ref --quiet HEAD)" = "refs/heads/$1"; then
    git update-index -q --unmerged --refresh > /dev/null
    git add --all || exit
    git prune-packed --quiet
    if test -n "$2" && ! git diff-index --cached --quiet --ignore-submodules=none HEAD --; then
        git {" ".join(COMMIT)} --author="$2" && echo '# committed' || exit
    fi
fi
git status --porcelain=v2 --branch --no-ahead-behind --no-renames --untracked-files=normal --ignore-submodules=none"""
"""Given the name of the branch that the clone is on, it stages every change first. Given an author too, it commits
them with the message on its standard input, unless a merge is under way.

Git stores each file again that was checked out in the same second as the index, since the shared copy is read-only.
The refresh spares most of those, and the rest are pruned."""
_BRANCH, _COMMIT = "# branch.head ", "# branch.oid "


@frozen
class Status:
    branch: str
    commit: str
    has_committed: bool
    is_merging: bool
    is_clean: bool
    """It has nothing that a commit could take."""
    in_submodules: tuple[str, ...]
    """The paths of those with changed files, which no commit of the clone takes."""


def parse(said: str) -> Status:
    lines = said.split("\n")
    branch, commit = (
        next((line.removeprefix(start) for line in lines if line.startswith(start)), "") for start in (_BRANCH, _COMMIT)
    )
    # As `1 .M S.MU … PATH`: the index and the files, then a submodule's commit, tracked files and untracked files.
    entries = [line.split(" ", 8) for line in lines if not line.startswith("#")]
    inside = [entry for entry in entries if entry[0] == "1" and entry[2].startswith("S") and entry[2][2:] != ".."]
    only_inside = [entry for entry in inside if entry[1] == ".M" and entry[2][1] == "."]
    is_clean, paths = len(entries) == len(only_inside), tuple(entry[8] for entry in inside)
    return Status(branch, commit, "# committed" in lines, "# merging" in lines, is_clean, paths)
