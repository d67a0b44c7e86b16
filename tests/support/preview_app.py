"""An app for previews. As development servers do, it refuses any host and origin but its own."""

import os

from aiohttp import WSMsgType, web

PORT = int(os.environ["PORT"])
routes = web.RouteTableDef()


@web.middleware
async def only_its_own(request, handler):
    own = f"localhost:{PORT}"
    is_own = request.host == own and request.headers.get("origin", f"http://{own}") == f"http://{own}"
    return await handler(request) if is_own else web.Response(status=421)


@routes.get("/")
async def home(request):
    return web.FileResponse("index.html")


@routes.route("*", "/echo{rest:.*}")
async def echo(request):
    size = sum([len(part) async for part in request.content.iter_any()])
    headers = {name.lower(): value for name, value in request.headers.items()}
    return web.json_response({"target": request.raw_path, "headers": headers, "size": size})


@routes.get("/answer")
async def answer(request):
    return web.Response(status=302 if "location" in request.query else 200, headers=request.query)


@routes.get("/raw")
async def raw(request):
    status, _, rest = request.query["reply"].partition("\r\n")
    request.transport.write(f"HTTP/1.1 {status}\r\nConnection: close\r\n{rest}".encode())
    request.transport.close()
    return web.Response()


@routes.get("/stream")
async def stream(request):
    """It never ends, so whatever arrives was not held back."""
    reply = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await reply.prepare(request)
    await reply.write(b"data: first\n\n")
    await request.loop.create_future()


@routes.get("/socket")
async def socket(request):
    line = web.WebSocketResponse(protocols=["hmr"])
    await line.prepare(request)
    async for message in line:
        if message.data == "bye":
            await line.close(code=4001, message=b"As you wish")
        else:
            await (line.send_str if message.type is WSMsgType.TEXT else line.send_bytes)(message.data[::-1])
    return line


@routes.get("/crash")
async def crash(request):
    os.write(2, b"<b>Out of cheese</b>\n")
    os._exit(3)


if __name__ == "__main__":
    app = web.Application(middlewares=[only_its_own])
    app.add_routes(routes)
    web.run_app(app, host="127.0.0.1", port=PORT)
