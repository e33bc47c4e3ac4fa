"""What the root of a server with several models answers: where each of them is."""

from collections.abc import Mapping
from html import escape

from starlette.responses import HTMLResponse, JSONResponse, Response

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Lingraft</title>
<body style="font: 16px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem">
<h1>Models</h1>
<ul>{}</ul>
</html>
"""  # noqa: E501


def index_response(path: str, routes: Mapping[str, str]) -> Response:
    """A list of the models for `/`, and for any other path an error that names their routes."""
    if path == "/":
        links = (
            f'<li><a href=".{escape(route)}/">{escape(name)}</a>' for name, route in routes.items()
        )
        return HTMLResponse(_PAGE.format("".join(links)))
    problem = f"this server has several models; start the path with {' or '.join(routes.values())}"
    return JSONResponse({"error": problem, "message": problem}, 404)  # for both protocols' clients
