"""A stand-in for GitHub's API on loopback, with a second server for log downloads. It can be made unkind.

with GitHub(latency=0.1) as github:
    trainer = github.repository("acme/trainer")
    trainer.add(run := payloads.run(), payloads.job(run))
    github.script("/jobs$", refusal(500), BROKEN)  # the next two requests for jobs
"""

import hashlib
import json
import re
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.support.github_app import SUSPENDED, HostedApp
from tests.support.github_graphql import GraphQL
from tests.support.github_repository import Answer, HostedRepository, Metered, paged, refusal

TOKEN = "a-made-up-token-for-tests"
BROKEN = Answer(0)  # the connection closes with no answer
CUT = Answer(1)  # or in the middle of the body
FORBIDDEN = refusal(403, "Resource not accessible by personal access token")


@dataclass
class Seen:
    at: float
    target: str  # the path, less any base path, and the query
    headers: dict
    status: int = 0
    body: bytes = b""


class GitHub(Metered):
    def __init__(self, *, latency=0.0, base_path="", tls=None):
        self._tls, self._scheme = tls, "https" if tls else "http"  # `tls` is a server's SSLContext
        self.latency, self.base_path = latency, base_path
        self.repositories = []
        self.tokens = {TOKEN}
        self.requests, self.downloads = [], []
        self.most_in_flight = 0
        self.graphql = GraphQL(self._is_refused)  # None, as on an old Enterprise Server
        self.app, self._installation = HostedApp(self), None
        self._scripts, self._links, self._in_flight, self._lock = [], {}, 0, threading.Lock()
        self._servers = [self._serve(self._api, self.requests), self._serve(self._download, self.downloads)]
        self.url = f"{self._scheme}://127.0.0.1:{self._servers[0].server_port}{base_path}"
        self.web_url = self.url.removesuffix("/api/v3")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def repository(self, full_name, id_=None):
        self.repositories.append(HostedRepository(full_name, id_ or len(self.repositories) + 1))
        return self.repositories[-1]

    def script(self, pattern, *answers, forever=False):
        """The next requests whose target matches, on either server, get these answers. None lets one through."""
        self._scripts.append((re.compile(pattern), list(answers), forever))

    def behave(self):
        self._scripts.clear()

    def asked(self, pattern=""):
        return [seen for seen in self.requests if re.search(pattern, seen.target)]

    def billed(self, pattern=""):
        return [seen for seen in self.asked(pattern) if seen.status != 304 and seen.target != "/graphql"]

    def _scripted(self, target):
        for pattern, answers, forever in self._scripts:
            if answers and pattern.search(target):
                return answers[0] if forever else answers.pop(0)
        return None

    def _is_refused(self, target):
        return any(
            forever and pattern.search(target) and answers[0].status in (403, 404)
            for pattern, answers, forever in self._scripts
        )

    def _api(self, verb, seen):
        if page := self.app.page(verb, seen.target, seen.body):
            return page
        if seen.target == self.base_path.removesuffix("/v3") + "/graphql":
            seen.target = "/graphql"
        elif not seen.target.startswith(self.base_path + "/") or seen.target.endswith("/graphql"):
            return refusal(404)
        seen.target = seen.target.removeprefix(self.base_path)
        path, query = urlsplit(seen.target).path, dict(parse_qsl(urlsplit(seen.target).query))
        token = seen.headers.get("Authorization", "").partition(" ")[2]
        if scripted := self._scripted(seen.target):
            return scripted
        if path.startswith(("/app/", "/app-manifests/")):
            return self.app.api(verb, path, query, token)
        if token not in self.tokens:
            return refusal(401, "Bad credentials")
        # Answers are made one at a time, so this is that of the request in hand.
        installation = self._installation = self.app.installation_of(token)
        if installation and installation.is_suspended:
            return refusal(403, SUSPENDED)
        if path == "/graphql":
            return self._query(json.loads(seen.body))
        answer = self._route(path, query, urlsplit(seen.target).query)
        if isinstance(answer.body, bytes):
            link = f"/blob/{len(self.requests)}-{time.monotonic_ns()}?signature=a-signed-link"
            self._links[link] = answer.body
            answer = Answer(302, b"", {"Location": f"{self._scheme}://127.0.0.1:{self._servers[1].server_port}{link}"})
        elif answer.status == 200:
            etag = f'W/"{hashlib.sha1((token + json.dumps(answer.body)).encode()).hexdigest()}"'
            answer = Answer(304, b"") if seen.headers.get("If-None-Match") == etag else answer
            answer.headers["ETag"] = etag
        return (installation or self).bill(answer)

    def _visible(self):
        installation = self._installation
        return [each for each in self.repositories if not (installation and each.private) or installation.covers(each)]

    def _query(self, body):
        return self.graphql.answer(body, self._visible()) if self.graphql else refusal(404)

    def _route(self, path, query, query_text):
        installation, visible = self._installation, self._visible()
        if installation and path == "/installation/repositories":
            return paged([each.describe() for each in visible if installation.covers(each)], query, "repositories")
        if match := re.fullmatch(r"/(orgs|users)/([^/]+)/repos", path):
            owned = [each.describe() for each in visible if each.full_name.startswith(match[2] + "/")]
            # Owners whose names begin with "user" are people, and the rest organisations.
            return (
                paged(owned, query) if owned and (match[1] == "users") == match[2].startswith("user") else refusal(404)
            )
        if match := re.fullmatch(r"/(?:repos/([^/]+/[^/]+)|repositories/(\d+))(.*)", path):
            name, id_, rest = match.groups()
            for each in visible:
                if str(each.id) == id_ or each.full_name.lower() == (name or "").lower():
                    return each.answer(rest, query)
            for each in visible:
                if name in each.former_names:
                    return Answer(301, {}, {"Location": f"{self.url}/repositories/{each.id}{rest}?{query_text}"})
        return refusal(404)

    def _download(self, _, seen):
        return self._scripted(seen.target) or Answer(200, self._links[seen.target])

    def _handle(self, request, respond, log):
        # A body left unread would be taken for the connection's next request.
        sent = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        with self._lock:
            log.append(seen := Seen(time.time(), request.path, dict(request.headers), body=sent))
            self._in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self._in_flight)
        time.sleep(self.latency)
        with self._lock:
            self._in_flight -= 1
            answer = respond(request.command, seen)
            seen.status = answer.status
            body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        request.close_connection = answer in (BROKEN, CUT)
        if answer is not BROKEN:
            request.send_response(200 if answer is CUT else answer.status)
            headers = {"Content-Type": "application/json", "Content-Length": len(body) + 99 * (answer is CUT)}
            for name, value in (headers | answer.headers).items():
                request.send_header(name, value)
            request.end_headers()
            request.wfile.write(body)

    def _serve(self, respond, log):
        handle = self._handle

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True
            wbufsize = -1

            def do_GET(self):
                handle(self, respond, log)

            do_POST = do_GET

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 64

        server = Server(("127.0.0.1", 0), Handler)
        if self._tls:
            server.socket = self._tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return server
