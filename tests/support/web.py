"""A site on loopback, whose pages a test sets."""

import json
import subprocess
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Page:
    body: str | bytes = ""
    status: int = 200
    type: str = "text/html; charset=utf-8"
    headers: dict = field(default_factory=dict)


def as_json(value, status=200, **headers):
    return Page(
        json.dumps(value), status, "application/json", {key.replace("_", "-"): each for key, each in headers.items()}
    )


def git_over_http(root, request):
    """What git's own HTTP server answers, for the repositories in the folder `root`."""
    path, _, query = request.path.partition("?")
    variables = dict(GIT_PROJECT_ROOT=root, GIT_HTTP_EXPORT_ALL="1", PATH_INFO=path, QUERY_STRING=query)
    variables |= dict(REQUEST_METHOD=request.command, CONTENT_TYPE=request.headers.get("content-type", ""))
    said = subprocess.check_output(
        ["env", *(f"{k}={v}" for k, v in variables.items()), "git", "http-backend"], input=request.body
    )
    head, _, body = said.partition(b"\r\n\r\n")
    return Page(body, type=head.decode().partition("Content-Type: ")[2].split()[0])


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, *_):
        """A client may hang up."""


class Site:
    """A page is a Page, its body, or a function of the request. It is looked for with its query, then without."""

    def __init__(self, pages=()):
        self.pages, self.asked = dict(pages), []
        site = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

            def do_GET(self):
                self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
                site.asked.append(self.path)
                page = site.pages.get(self.path) or site.pages.get(self.path.partition("?")[0]) or site.pages.get("*")
                page = page(self) if callable(page) else page or Page("Not here.", 404)
                page = page if isinstance(page, Page) else Page(page)
                body = page.body.encode() if isinstance(page.body, str) else page.body
                self.send_response(page.status)
                for name, value in {"content-type": page.type, "content-length": len(body), **page.headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else body)

            do_POST = do_HEAD = do_PATCH = do_GET

            def log_message(self, *_):
                pass

        self._server = _Server(("127.0.0.1", 0), Handler)
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
