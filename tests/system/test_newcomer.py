"""From an empty install to a contributor's pull request, through GitHub's pages and ciboard's own process."""

import pytest

from tests.support import payloads
from tests.support.browser import PHONE, assert_accessible, assert_fits
from tests.support.github_app import connect_in_browser
from tests.support.github_sign_in import GitHubWithSignIn
from tests.support.payloads import pull
from tests.support.pull_requests import ON_GPUS, fork
from tests.support.services import wait_for

pytestmark = pytest.mark.system

OPENED = 9 * payloads.DAY


@pytest.fixture
def stand_in(product):
    """acme/trainer's test passes on main, and fails twice in ada's pull request. She may not read acme/secret."""
    with GitHubWithSignIn() as github:
        trainer, secret = github.repository("acme/trainer"), github.repository("acme/secret")
        trainer.private = secret.private = True
        for at in (OPENED - 120, OPENED - 60, OPENED + 60):
            trainer.add(run := payloads.run(at), payloads.job(run, **ON_GPUS))
        run = payloads.run(OPENED + 1, event="pull_request", head_branch="fuse", conclusion="failure", **fork("ada"))
        for attempt in (run, payloads.rerun(run, OPENED + 30)):
            trainer.add(attempt, payloads.job(attempt, steps=[("Test", "failure", 10)], **ON_GPUS))
        trainer.pulls[7] = pull(7, "fuse", OPENED, owner="ada", title="Fuse the kernels")
        github.person("ada", reads=[trainer], belongs_to=["acme"])
        product.env["GITHUB_API_URL"] = github.url
        del product.env["CIBOARD_SECRET_KEY"]
        yield github


def check_page(page):
    assert_fits(page)
    if "/installations/" in page.url:
        assert_accessible(page)


def assert_blocks_a_form_to(page, action):
    page.evaluate(
        """action => new Promise(blocked => {
            document.addEventListener("securitypolicyviolation", () => blocked());
            document.body.appendChild(Object.assign(document.createElement("form"), {action, method: "post"})).submit();
        })""",
        action,
    )
    wait_for(lambda: page.evaluate("true") and page.problems)  # Playwright delivers events only during a call.
    assert "form-action" in page.problems.pop()


def test_from_an_empty_install_through_the_manifest_and_a_sign_in_to_a_pull_request(product, stand_in, open_page):
    up = product.start("up", "--port", "0")
    # To the browser, localhost is another site than the stand-in's 127.0.0.1, as ciboard is beside GitHub.
    port, link = up.wait_for_output(r"  http://127\.0\.0\.1:(\d+)(/\S+)\n").groups()
    site = f"http://localhost:{port}"

    admin = open_page(viewport=PHONE)
    # In view, the home page reloads itself once the sync is done, and could cut into the next step.
    admin.add_init_script("Object.defineProperty(document, 'hidden', {value: true})")
    admin.goto(site + link)
    connect_in_browser(admin, site, ["acme/trainer", "acme/secret"], on_page=check_page)
    assert "2 repositories are added" in admin.inner_text("main")
    admin.goto(f"{site}/settings/members/")
    admin.get_by_role("link", name="Set up").click()
    admin.get_by_label("Only members of this organisation").fill("acme")
    admin.get_by_role("button", name="Switch on").click()
    admin.get_by_text("On, for members of acme").wait_for()

    def is_read():
        found = admin.request.get(f"{site}/api/v1/repos/acme/trainer/pulls").json()
        return found["coverage"]["complete"] and [each["number"] for each in found["items"]] == [7]

    wait_for(is_read, explain=up.output)

    ada = open_page()
    ada.goto(f"{site}/repos/acme/trainer/pulls/7")
    assert_accessible(ada)
    ada.get_by_role("button", name="Sign in with GitHub").click()
    ada.get_by_role("button", name="Authorize as ada").click()
    ada.wait_for_url(f"{site}/repos/acme/trainer/pulls/7")

    assert "Fuse the kernels" in ada.inner_text("h1")
    assert ada.inner_text(".answer") == "The newest push has 1 failed job, caused by this change."
    assert [each.request.get(f"{site}/repos/acme/secret/").status for each in (admin, ada)] == [200, 404]
    admin.reload()
    assert "ada" in admin.inner_text("#guests")

    # Only the page with the manifest may send a form to GitHub.
    assert_blocks_a_form_to(admin, f"{stand_in.web_url}/settings/apps/new")
    assert stand_in.asked("^/settings/apps/new") == []
    assert not any("Cookie" in seen.headers or b"csrf" in seen.body for seen in stand_in.requests)
    for page in (admin, ada):
        page.close()  # or one that is still loading reports the server as gone
    assert up.stop() == 0
    assert [word for word in ("Traceback", *stand_in.given, stand_in.app.client_secret) if word in up.output()] == []
