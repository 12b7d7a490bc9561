"""Opening a repository's page, and reading it as a person would."""

import csv
import json
import re
from html import unescape
from html.parser import HTMLParser

from ciboard.metrics.rollups import refresh
from ciboard.paths import page_path

_VOID = {"meta", "link", "img", "input", "br"}
_INLINE = {"a", "span", "strong", "code", "time"}


class Shown(HTMLParser):
    """Its text and links are kept under the id and the classes of each element around them."""

    def __init__(self, client, url):
        super().__init__()
        self.client, self.url, self.response = client, url, client.get(url)
        self.html, self.tags, self._open, self._texts, self._links = self.response.text, set(), [], [], []
        self.feed(self.html)

    def handle_starttag(self, tag, attrs):
        found = dict(attrs)
        self.tags.add(tag)
        if tag not in _INLINE:
            self.handle_data(" ")
        if tag not in _VOID:
            self._open.append({tag, f"#{found.get('id')}", *(f".{each}" for each in found.get("class", "").split())})
        if tag == "a":
            self._links.append((set().union(*self._open), found["href"], len(self._texts)))

    def handle_endtag(self, tag):
        self._open.pop()

    def handle_data(self, data):
        self._texts.append((set().union(*self._open), data))

    def text(self, within="main"):
        return " ".join("".join(text for at, text in self._texts if within in at and "script" not in at).split())

    def links(self, within="main"):
        return [url for around, url, _ in self._links if within in around]

    def link(self, text, within="main"):
        return next(url for around, url, at in self._links if within in around and self._texts[at][1] == text)

    def follow(self, text, within="main"):
        return Shown(self.client, self.link(text, within))

    def traces(self, chart):
        """By name."""
        data = next(text for around, text in self._texts if {chart, "script"} <= around and text.strip())
        return {unescape(trace.get("name", "")): trace for trace in json.loads(data)["data"]}

    def drawings(self):
        return re.findall(r'<script type="application/json">(.*?)</script>', self.html)

    def rows(self, table):
        """From its CSV."""
        download = self.client.get(f"{self.url}{'&' if '?' in self.url else '?'}csv={table}")
        return list(csv.DictReader(download.content.decode("utf-8-sig").splitlines()))


def show(client, repository, page="", **parameters):
    """Makes the repository public, and brings its rollups up to date."""
    repository.is_public = True
    repository.save(update_fields=["is_public"])
    refresh(repository)
    return Shown(client, page_path(repository.full_name, page, **parameters))
