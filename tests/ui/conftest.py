import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from hubsync.sandbox import Sandbox
from hubsync.sandbox.postgres import database_of
from tests.ui.scene import Scene, login, serve

# Otherwise Chromium calls its maker's hosts.
OFFLINE = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


@pytest.fixture(scope="session")
def troubled(postgres, migrated_template):
    """Shared, so not to be changed."""
    url = postgres.create_database(template=migrated_template)
    postgres.psql(f"ALTER DATABASE {database_of(url)} SET jit = off")
    with Scene(url) as scene:
        scene.troubled()
    yield url
    postgres.drop_database(url)


@pytest.fixture(scope="session")
def viewer_url(postgres, troubled):
    return login(postgres, troubled, "hubsync_viewer")


@pytest.fixture(scope="module")
def site(postgres, troubled):
    """The address of the troubled fleet's page, as hubsync_reader."""
    with Sandbox() as box:
        server = serve(box, login(postgres, troubled, "hubsync_reader"))
        yield server.address
        assert server.log == f"{server.address}\n"


# Not for the session: while Playwright runs, so does its event loop, and no async test could.
@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("chromium is not installed")
    expect.set_options(timeout=30_000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=OFFLINE) as browser,
    ):
        yield browser


@pytest.fixture
def page(browser):
    """A script's error, a dialog, or anything that the page's own policy blocks, fails the test."""
    wrong = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: wrong.append(error))
        page.on("dialog", lambda dialog: (wrong.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Content Security Policy" in line.text and wrong.append(line.text))
        yield page
    assert not wrong
