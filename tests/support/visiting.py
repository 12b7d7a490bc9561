"""Opening a page with the test client, and reading it as a visitor would."""

import csv
import io
import json
from html.parser import HTMLParser
from urllib.parse import urljoin

import pytest

from ciboard.access.models import User
from ciboard.metrics.rollups import refresh
from ciboard.paths import page_path

HOSTILE = '=1+1 <img src=x onerror="alert(1)"></script> &lt; %{x} #?/' + "w" * 400
_VOID = {"input", "img", "link", "meta", "br"}


class Element:
    def __init__(self, tag, attributes=()):
        self.tag, self.attributes, self.children = tag, dict(attributes), []

    def all(self, selector):
        """By `tag`, `.class` or `#id`."""
        found = []
        for child in self.children:
            if isinstance(child, Element):
                classes = [f".{name}" for name in child.attributes.get("class", "").split()]
                found += [child] * (selector in (child.tag, f"#{child.attributes.get('id')}", *classes))
                found += child.all(selector)
        return found

    def one(self, selector):
        return self.all(selector)[0]

    @property
    def text(self):
        return " ".join(self._raw().split())

    def _raw(self):
        text = "".join(child if isinstance(child, str) else child._raw() for child in self.children)
        return f" {text} " if self.tag in ("div", "p", "li", "dt", "dd", "td", "h2") else text

    def link(self, text):
        return next(a.attributes["href"] for a in self.all("a") if text in a.text)

    def rows(self):
        return [[cell.text for cell in row.all("td")] for row in self.one("tbody").all("tr")]

    def traces(self):
        return json.loads(self.one("script").text)["data"]


class Document(Element, HTMLParser):
    def __init__(self, response):
        Element.__init__(self, "document")
        HTMLParser.__init__(self)
        self.response, self._open = response, [self]
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        self._open[-1].children.append(element := Element(tag, attributes))
        self._open += [element] * (tag not in _VOID)

    def handle_endtag(self, tag):
        assert self._open.pop().tag == tag, f"</{tag}> closes nothing"

    def handle_data(self, data):
        self._open[-1].children.append(data)

    @property
    def answer(self):
        return self.one(".answer").text

    def follow(self, url, status=200):
        return open_url(self.response.client, urljoin(self.response.request["PATH_INFO"], url), status)

    def download(self, table):
        url = self.response.request["PATH_INFO"] + self.one(f"#{table}").link("CSV")
        return list(csv.DictReader(io.StringIO(self.response.client.get(url).text.removeprefix("\ufeff"))))

    def assert_inert(self):
        """`HOSTILE` is on the page as text, and nowhere as markup."""
        assert "<img src=x" in self.one("main").text
        assert len(self.all("img")) == 1
        for script in self.all("script"):
            assert "src" in script.attributes or "<img" not in json.dumps(json.loads(script.text))


def open_url(client, url, status=200):
    response = client.get(url, follow=True)
    assert response.status_code == status, url
    return Document(response)


@pytest.fixture
def admin_browser(client, db):
    client.force_login(User.objects.create(email="admin@example.com", is_admin=True))
    return client


@pytest.fixture
def visit(admin_browser):
    """Opens a repository's page as an admin, with its figures up to date."""

    def open_page(repository, page="", status=200, **parameters):
        refresh(repository)
        return open_url(admin_browser, page_path(repository.full_name, page, **parameters), status)

    return open_page
