"""A git host on loopback that asks for a token, with Git LFS as its batch and basic transfer APIs describe it."""

import json
import os
import subprocess
import threading
from contextlib import contextmanager
from email.parser import BytesHeaderParser

from werkzeug import Request, Response
from werkzeug.serving import make_server

_LFS = "application/vnd.git-lfs+json"


@contextmanager
def code_host(origin, token):
    """Serves the bare repository as /app and /app.git. Objects go to its `lfs` folder, where a local clone looks."""

    def file(oid):
        return origin.path / f"lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}"

    def answer(operation, wanted):
        action = {"href": f"{server.url}/objects/{wanted['oid']}", "header": {"X-Signed": "yes"}}
        if file(wanted["oid"]).exists() == (operation == "download"):
            return {**wanted, "authenticated": True, "actions": {operation: action}}
        return wanted if operation == "upload" else {**wanted, "error": {"code": 404, "message": "No such object"}}

    @Request.application
    def serve(request):
        server.seen.append((request.path, request.headers.get("Authorization")))
        if request.path.startswith("/objects/") and request.headers.get("X-Signed"):
            stored = file(request.path.rpartition("/")[2])
            if request.method == "GET":
                return Response(stored.read_bytes())
            stored.parent.mkdir(parents=True, exist_ok=True), stored.write_bytes(request.get_data())
            return Response()
        if token and not (request.authorization and request.authorization.password == token):
            return Response(status=401, headers={"WWW-Authenticate": 'Basic realm="code"'})
        if request.path == "/app.git/info/lfs/objects/batch":
            if server.is_full:
                return Response(json.dumps({"message": "Over the data quota"}), 507, content_type=_LFS)
            asked = request.get_json(force=True)
            objects = [answer(asked["operation"], wanted) for wanted in asked["objects"]]
            return Response(json.dumps({"transfer": "basic", "objects": objects}), content_type=_LFS)
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(origin.path),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": "/" + request.path.split("/", 2)[2],
            "REMOTE_USER": "mustered",
            **{name: request.environ.get(name, "") for name in ("REQUEST_METHOD", "QUERY_STRING", "CONTENT_TYPE")},
            **{name: value for name, value in request.environ.items() if name.startswith("HTTP_")},
        }
        done = subprocess.run(["git", "http-backend"], input=request.get_data(), env=variables, capture_output=True)
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = BytesHeaderParser().parsebytes(head)
        return Response(body, headers["Status"] or 200, content_type=headers["Content-Type"])

    server = make_server("127.0.0.1", 0, serve, threaded=True)
    server.url, server.seen, server.is_full = f"http://127.0.0.1:{server.server_port}", [], False
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown(), server.server_close()
