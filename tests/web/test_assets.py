import gzip

import pytest
from django.templatetags.static import static
from plotly.offline import get_plotlyjs


def test_plotly_comes_from_its_package_compressed_and_cached_for_good(client):
    response = client.get(static("plotly.min.js"), headers={"Accept-Encoding": "gzip, br"})
    assert gzip.decompress(response.content).decode() == get_plotlyjs()
    assert response["Content-Type"].startswith("text/javascript")
    assert "immutable" in response["Cache-Control"]
    assert response["Vary"] == "Accept-Encoding"


def test_another_version_must_be_checked_each_time(client):
    response = client.get("/static/css/layout.css?v=old")
    assert (response["Cache-Control"], ".topbar" in response.text) == ("no-cache", True)
    assert client.get("/static/css/layout.css", headers={"If-None-Match": response["ETag"]}).status_code == 304


def test_the_files_of_the_apis_docs_are_served(client):
    assert ".swagger-ui" in client.get(static("ninja/swagger-ui.css")).text


@pytest.mark.parametrize("name", ["missing.css", "css", "../manage.py", "css/%00"])
def test_nothing_else_is_served(client, name):
    assert client.get(f"/static/{name}").status_code == 404
