"""A notebook without outputs is what nbstripout would make of it, so an agent may push one."""

import json

import pytest

from mustered.model.errors import Refused


def notebook(**cell):
    cells = [{"cell_type": "code", "source": ["1 + 1"], "metadata": {}, "outputs": [], "execution_count": None, **cell}]
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4})


def test_outputs_are_refused_and_the_advice_works(project):
    project.push_by_hand("develop", ".gitattributes", "*.ipynb filter=nbstripout\n")
    with project.run("dev", ref := project.task()) as dev:
        dev.write_file(path="a.ipynb", text=notebook(outputs=[{"text": "a customer's address"}]))
        dev.commit_changes(message="Analyse")
        with pytest.raises(Refused, match=r"a\.ipynb") as refusal:
            dev.push_branch()
        assert "outputs" in refusal.value.hint and "squash=true" in refusal.value.hint
        dev.write_file(path="a.ipynb", text=notebook()), dev.commit_changes(message="Analyse", squash=True)
        dev.push_branch()
        commit = dev.open_pull_request()["commit"]
    project.ws.do("merge_pull_request", ref=ref, commit=commit)
    assert project.text("develop", "a.ipynb") == notebook()
    assert "customer" not in project.origin.git("log", "-p", "--all")
