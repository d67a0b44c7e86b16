"""Landing code for real, and forging the record of it."""

from dataclasses import replace

from mustered.files import paths
from mustered.files.proofs import write_proof
from mustered.store.index import proofs
from mustered.store.session import DAEMON, Session


def check(ws, *commands, **settings):
    ws.do("set_checks", board="WEB", checks=commands, unsandboxed=True, **settings)


def land(project, ref=None, text="pass\n"):
    """A person builds the item and merges it."""
    ws = project.ws
    ref = ref or project.task()
    project.push_by_hand(f"task/{ref}", f"{ref}.py", text, f"Build {ref}")
    ws.cli("pr", "merge", ref, "--commit", ws.do("open_pull_request", ref=ref)["commit"])
    return ref


def proof_of(ws, ref):
    with Session.open(ws.workspace, DAEMON) as session:
        return proofs.of_items(session.view, [session.view.item(ref).id])[-1]


def path_of(proof):
    return paths.proof(proof.item_id, proof.after)


def forge(ws, proof, message="By hand", author=None, **changes):
    """With a digest that fits, as only someone who means it would write."""
    proof = replace(proof, **changes)
    ws.write(path_of(proof), write_proof(proof))
    return ws.commit(message, author)


def standings(found):
    """Of the only record, but for what holds."""
    (record,) = found["records"]
    return {point["about"]: point["standing"] for point in record["points"] if point["standing"] != "holds"}
