"""One agent with several runs at once."""

from tests.support.clone import eventually


def connect(ws, folder, agent="dev", **options):
    """Each run notes its token and its folder, and goes on until there is a file named `go` or after its item."""
    script = (
        f'echo "$MUSTERED_TOKEN $PWD" > {folder}/$MUSTERED_ITEM.{agent}; echo "I build $MUSTERED_ITEM"; '
        f"until [ -e {folder}/go -o -e {folder}/$MUSTERED_ITEM ]; do sleep 0.05; done"
    )
    command = ["sh", "-c", script]
    return ws.do(
        "connect_agent", handle=agent, runtime="command", command=command, unconfined=True, yes=True, **options
    )


def under_way(ws, *refs):
    eventually(lambda: sorted(run["ref"] for run in ws.runs("running")) == sorted(refs))


def test_an_agent_fills_its_slots_and_each_run_has_its_own_token_folder_and_transcript(led, hosted, tmp_path):
    connect(led, tmp_path, parallel=4)
    *first, last = [led.new(assignee="dev") for _ in range(5)]
    under_way(led, *first)
    noted = [eventually(lambda ref=ref: (tmp_path / f"{ref}.dev").read_text().split()) for ref in first]
    assert [len(set(each)) for each in zip(*noted, strict=True)] == [4, 4]
    (tmp_path / first[1]).touch()
    under_way(led, first[0], *first[2:], last)
    (tmp_path / "go").touch()
    assert [run["reply"] for run in led.ended(5)] == [f"I build {ref}" for ref in (*first, last)]
