"""A site behind a login form with a CSRF token, whose sessions run out."""

import secrets
import threading
from http.cookies import SimpleCookie
from urllib.parse import parse_qs, quote

from tests.website import Reply, html, redirect

PASSWORD = "correct horse & battery"
FORM = """<!doctype html><title>Sign in</title><form action="/search"><input name="q"></form>
<form method="post" action="{action}"><input type="hidden" name="csrf" value="{token}">
<input name="user"><input name="password" type="password"><button>Sign in</button></form>"""


class Intranet:
    def __init__(self, website, pages=12, lasts=10**6):
        """A session `lasts` for so many requests."""
        self.website, self.lasts, self.sessions, self.attempts = website, lasts, {}, []
        self.password, self.action, self._counting = PASSWORD, "", threading.Lock()
        self.wall = lambda path: redirect(f"/login?next={quote(path)}", 302)
        self.paths = ["/", *(f"/page/{number}" for number in range(pages))]
        for path in self.paths[1:]:
            self[path] = html(f"Secret {path}")
        self.link()
        website["/login"] = self._login
        website.robots("User-agent: *\nAllow: /")

    def __setitem__(self, path, reply):
        self.website[path] = lambda request: reply if self._admits(request) else self.wall(path)
        self.website[f"/login?next={quote(path)}"] = self._login

    def link(self, more=""):
        self["/"] = html(
            "Home", "Welcome. " + " ".join(f'<a href="{path}">Page</a>' for path in self.paths) + more
        )

    def login(self, password=PASSWORD):
        return {"url": "/login", "fields": {"user": "ann", "password": password}}

    def open_session(self):
        self.sessions[name := secrets.token_hex(8)] = self.lasts
        return name

    def _admits(self, request):
        name = _cookie(request, "session")
        with self._counting:
            self.sessions[name] = self.sessions.get(name, 0) - 1
            return self.sessions[name] >= 0

    def _login(self, request):
        token = _cookie(request, "csrf") or secrets.token_hex(8)
        form = Reply(
            FORM.format(action=self.action, token=token), headers={"Set-Cookie": f"csrf={token}; Path=/"}
        )
        if request.command != "POST":
            return form
        sent = parse_qs(request.rfile.read(int(request.headers["Content-Length"])).decode())
        self.attempts.append(sent)
        if sent.get("csrf") != [token]:
            return Reply(status=403)
        if sent["password"] != [self.password]:
            return form
        return redirect("/missing-profile", 302, **{"Set-Cookie": f"session={self.open_session()}; Path=/"})


def _cookie(request, name):
    found = SimpleCookie(request.headers["Cookie"] or "").get(name)
    return found and found.value
