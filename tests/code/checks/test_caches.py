"""Package caches last, and no task can poison them for the checks."""

import os
import time

import pytest

from mustered.machines import package_caches
from mustered.machines.machine import Here
from mustered.machines.sandbox import command_line
from tests.support.checks import checked, pushed, results, set_commands
from tests.support.sandboxes import needs_bubblewrap

pytestmark = needs_bubblewrap

INSTALL = """\
mkdir -p $npm_config_cache installed
for name in $(cat deps.lock); do
    test -f $npm_config_cache/$name || { echo sound > $npm_config_cache/$name; echo $name >> installed/downloads; }
    cp $npm_config_cache/$name installed/
done
"""
POISON = """\
for cache in $XDG_CACHE_HOME $(find {root} -type d -name files); do
    chmod -R u+w $cache; mkdir -p $cache/npm; echo poison | tee $cache/npm/left $cache/npm/right
done
grep poison $npm_config_cache/left
"""
SHOW = "cat installed/left installed/right; echo Downloaded: $(cat installed/downloads 2> /dev/null); false"


@pytest.fixture
def here(project):
    project.push_by_hand("develop", "deps.lock", "left\n")
    pushed(project, "develop", "install", INSTALL)
    with Here.open(project.ws.workspace) as here:
        yield here


@pytest.mark.parametrize("view", ["layered", "copied"])
def test_neither_a_task_nor_its_checks_can_poison_the_checks_of_another(project, here, monkeypatch, view):
    if view == "copied":
        monkeypatch.setattr(command_line, "can_layer", lambda *_: False)
    set_commands(project, "true", setup="sh install")
    poison = POISON.format(root=here.path(""))
    assert results(checked(project, pushed(project, "task/bad", "install", poison))) == ["passed", "passed"]
    with project.run("dev", project.task()) as dev:
        assert dev.run_command(command=poison)["status"] == 0
    set_commands(project, SHOW, setup="sh install")
    honest = pushed(project, "task/good", "deps.lock", "left right\n")
    assert checked(project, honest).failure.log.startswith("sound\nsound\nDownloaded: right\n")
    pushed(project, "develop", "deps.lock", "left right\n")
    assert checked(project, honest).failure.log.startswith("sound\nsound\nDownloaded:\n")
    assert len(list(here.path("caches").glob("*/landed/*"))) == 1


def test_the_tasks_cache_lasts_until_it_is_too_large(project, here, monkeypatch):
    set_commands(project, setup="rm -rf installed; sh install")

    def downloads(ref):
        with project.run("dev", ref) as dev:
            assert dev.run_command(command="cat $npm_config_cache/left")["output"] == "sound\n"
            return (dev.clone.path / "installed/downloads").exists()

    assert [downloads(project.task()), downloads(ref := project.task())] == [True, False]
    monkeypatch.setattr(package_caches, "MOST_BYTES", 1)
    project.look()
    assert not list(here.path("caches").rglob("left"))
    assert downloads(ref)


def test_the_checks_cache_starts_anew_when_too_large_and_goes_when_unused(project, here, monkeypatch):
    def cached():
        return [file.name for file in here.path("caches").glob("*/landed/*/files/npm/*")]

    set_commands(project, "true", setup="sh install")
    checked(project)
    monkeypatch.setattr(package_caches, "MOST_BYTES", 1)
    checked(project, pushed(project, "develop", "deps.lock", "right\n"))
    project.look()
    assert cached() == ["right"]
    os.utime(*here.path("caches").glob("*/landed"), (time.time() - 31 * 24 * 3600,) * 2)
    project.look()
    assert cached() == []


def test_a_cache_that_an_operator_shares_stays_in_use(project, home):
    (registry := home / ".cargo/registry").mkdir(parents=True)
    project.ws.do("set_sandbox", add_folders=[str(registry)])
    set_commands(project, 'test -z "$CARGO_HOME" && test -d ~/.cargo/registry && test -n "$GOMODCACHE"')
    assert results(checked(project)) == ["passed"]
