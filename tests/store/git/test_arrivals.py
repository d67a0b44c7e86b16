from mustered.store.git.arrivals import Arrivals
from mustered.store.git.objects import Objects


def test_each_file_is_traced_to_the_commit_that_added_it(ws):
    added = {"mustered.yml": ws.git("rev-list", "--max-parents=0", "HEAD")}
    for n in range(9):
        ws.write(f"{n}.txt", "text")
        added[f"{n}.txt"] = ws.commit()
    arrivals = Arrivals(Objects(ws.workspace.git_dir), ws.head)
    assert {path: arrivals.of(path) for path in ["8.txt", "3.txt", *added]} == added
