from tests.support.transcripts import call, result, write


def test_a_live_runs_changes_come_from_its_clone_and_an_ended_ones_from_its_push_or_its_edits(project):
    def changes():
        found = ws.do("get_run_changes", id=dev.run.id)
        return {file["path"]: (file["added"], file["removed"]) for file in found["files"]}, found["source"]

    def through_a_tool(tool, **arguments):
        write(ws.workspace, dev.run.id, call(tool, **arguments))
        write(ws.workspace, dev.run.id, result(getattr(dev, tool)(**arguments)["message"]))

    ws = project.ws
    with project.run("dev", ref := project.task()) as dev:
        through_a_tool("write_file", path="./app.py", text="a\nb\na\n"), dev.commit_changes(message="Start")
        through_a_tool("edit_file", path="app.py", old="a\n", new="c\n", everywhere=True)
        through_a_tool("delete_file", path="README")
        dev.clone.write("by a\tcommand ü.txt", "1\n2\n"), dev.clone.write("node_modules/ignored.js", "1\n")
        index = (dev.clone.path / ".git/index").read_bytes()
        assert changes() == ({"README": (0, 1), "app.py": (3, 0), "by a\tcommand ü.txt": (2, 0)}, "clone")
        assert (dev.clone.path / ".git/index").read_bytes() == index
    assert changes() == ({"README": (0, 1), "app.py": (5, 2)}, "steps")
    titles = ["Wrote ./app.py +3", "Edited app.py +2 \N{MINUS SIGN}2", "Deleted README \N{MINUS SIGN}1"]
    assert ws.steps({"id": dev.run.id}) == titles
    assert ws.unfolded({"id": dev.run.id}, titles[1]) == [("app.py", "@@ -1,3 +1,3 @@\n-a\n+c\n b\n-a\n+c\n")]
    with project.run("dev", ref) as dev:
        dev.commit_changes(message="Go on"), dev.push_branch(), dev.write_file(path="late.py", text="1\n")
    assert changes() == ({"README": (0, 1), "app.py": (3, 0), "by a\tcommand ü.txt": (2, 0)}, "push")
