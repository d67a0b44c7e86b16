"""Without GitHub, a person may squash a branch with git, or on another host."""


def squash(project, head, base):
    project.person.git("fetch", "-q"), project.person.git("switch", "-qC", base, f"origin/{base}")
    project.person.git("merge", "--squash", f"origin/{head}"), project.person.commit("Squashed")
    project.person.git("push", "-q", "origin", base)


def test_a_squashed_release_ends_and_the_next_one_merges(project):
    ws = project.ws
    project.push_by_hand("develop", "README", "One\n")
    first = ws.do("open_release", ref=ws.new())
    squash(project, "develop", "main"), project.look(), project.push_by_hand("develop", "README", "Two\n")
    assert ws.get(first["approval"])["status"] == "done"
    second = ws.do("open_release", ref=ws.new())
    shown = ws.do("get_pull_request", ref=second["approval"])
    assert (shown["conflict"], "-One" in shown["diff"]) == (None, True)
    ws.do("merge_pull_request", ref=second["approval"], commit=second["commit"])
    assert project.text("main", "README") == "Two"


def test_a_task_whose_branch_was_squashed_and_deleted_counts_as_merged(project):
    ref, _ = project.built()
    squash(project, f"task/{ref}", "develop"), project.origin.git("branch", "-D", f"task/{ref}"), project.look()
    assert project.ws.do("get_pull_request", ref=ref)["state"] == "merged"


def test_going_back_to_what_an_earlier_release_had_is_not_taken_for_a_squash(project):
    ws = project.ws
    for text in ("One", "Two", "One"):
        project.push_by_hand("develop", "README", text)
        release = ws.do("open_release", ref=ws.new())
        ws.do("merge_pull_request", ref=release["approval"], commit=release["commit"])
        assert project.text("main", "README") == text
