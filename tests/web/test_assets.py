import gzip
import re
from pathlib import Path

import pytest
from django.templatetags.static import static
from plotly.offline import get_plotlyjs

ROOT = Path(__file__).parents[2]


def test_plotly_comes_from_its_package_compressed_and_cached_for_good(client):
    response = client.get(static("plotly.min.js"), headers={"Accept-Encoding": "gzip, br"})
    assert gzip.decompress(response.getvalue()).decode() == get_plotlyjs()
    assert response["Content-Type"].startswith("text/javascript")
    assert "immutable" in response["Cache-Control"]
    assert response["Vary"] == "Accept-Encoding"


def test_another_version_must_be_checked_each_time(client):
    response = client.get("/static/css/layout.css?v=old")
    assert (response["Cache-Control"], b".topbar" in response.getvalue()) == ("no-cache", True)
    assert client.get("/static/css/layout.css", headers={"If-None-Match": response["ETag"]}).status_code == 304


def test_a_compressed_copy_can_be_checked_too(client):
    accept = {"Accept-Encoding": "gzip"}
    copy = client.get("/static/css/layout.css", headers=accept)
    assert b".topbar" in gzip.decompress(copy.getvalue())
    assert client.get("/static/css/layout.css", headers=accept | {"If-None-Match": copy["ETag"]}).status_code == 304


def test_only_a_whole_file_is_compressed(client):
    address, accept = static("css/layout.css"), {"Accept-Encoding": "gzip"}
    whole = client.get(address, headers=accept)
    part = client.get(address, headers=accept | {"Range": "bytes=0-299"})
    assert (part.status_code, part.getvalue()) == (206, gzip.decompress(whole.getvalue())[:300])
    unchanged = client.get(address, headers=accept | {"If-Modified-Since": whole["Last-Modified"]})
    assert (unchanged.status_code, unchanged.has_header("Content-Encoding")) == (304, False)


def test_the_files_of_the_apis_docs_are_served(client):
    assert b".swagger-ui" in client.get(static("ninja/swagger-ui.css")).getvalue()


@pytest.mark.parametrize("name", ["missing.css", "css", "../manage.py", "css/%00"])
def test_nothing_else_is_served(client, name):
    assert client.get(f"/static/{name}").status_code == 404


def whole_source(template):
    text = re.sub(r"(?s){% comment %}.*?{% endcomment %}", "", (ROOT / "templates" / template).read_text())
    return text + "".join(map(whole_source, set(re.findall(r'{% (?:extends|include) "([^"]+)"', text))))


def test_each_page_links_the_stylesheets_of_its_classes():
    defined = {path.name: set(re.findall(r"(?m)^\.([\w-]+) {", path.read_text())) for path in ROOT.glob("static/css/*")}
    unstyled = {}
    for path in ROOT.glob("templates/**/*.html"):
        source = whole_source(path)
        if linked := re.findall(r"css/(\w+\.css)", source):
            used = {name for names in re.findall(r'class="([^"{]*)', source) for name in names.split()}
            unstyled[path.name] = (used & set().union(*defined.values())).difference(*map(defined.get, linked))
    assert len(unstyled) > 40
    assert {name: classes for name, classes in unstyled.items() if classes} == {}


def test_each_styled_class_is_named_somewhere():
    styled = {name for path in ROOT.glob("static/css/*") for name in re.findall(r"(?m)^\.([a-z]+) {", path.read_text())}
    sources = (path for kind in ("templates/**/*.html", "ciboard/**/*.py", "static/js/*") for path in ROOT.glob(kind))
    assert styled - {word for path in sources for word in re.findall(r"\w+", path.read_text())} == set()
