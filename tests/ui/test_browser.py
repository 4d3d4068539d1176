"""The page in real Chromium."""

import re

from playwright.sync_api import expect

from tests.support import eventually, never, rule
from tests.ui.scene import MARKUP, Scene, login, serve

# The least contrast of any text with what is behind it, as WCAG reckons it.
LEAST_CONTRAST = """() => {
    const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((c) => c / 255)
        .map((c) => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4)
        .reduce((sum, c, n) => sum + c * [0.2126, 0.7152, 0.0722][n], 0.05);
    const behind = (e) => {
        const colour = getComputedStyle(e).backgroundColor;
        return colour === "rgba(0, 0, 0, 0)" ? behind(e.parentElement) : colour;
    };
    return Math.min(...[...document.querySelectorAll("body *")]
        .filter((e) => [...e.childNodes].some((n) => n.data?.trim()))
        .map((e) => light(getComputedStyle(e).color) / light(behind(e))).map((r) => Math.max(r, 1 / r)));
}"""


def row(page, section, text):
    return page.locator(f"#{section} tbody tr", has_text=text)


def next_update(page):
    """Ahead of the timer. Call it until the update shows."""
    page.clock.fast_forward(60_000)


def test_the_overview_puts_holds_first_and_names_every_state(page, site):
    page.goto(site)
    expect(page.locator("main section").first).to_have_id("problems")
    expect(page.locator("#problems tbody tr").first).to_contain_text(
        "hubsync holds confirm missing/PlacementRule"
    )
    expect(page.locator(".tiles a")).to_contain_text(
        ["eastup to date", "newnever seen", "northbehind, lag 1", "southdisconnected", "westhas problems"]
    )
    # What the silent leaf said is not believed.
    expect(page.locator("#compliance-gauge li")).to_contain_text(
        ["21 compliant", "3 non-compliant", "8 unknown"]
    )
    expect(page.locator("#rollouts li")).to_contain_text(
        [re.compile("canary.done"), re.compile("main.awaiting approval")]
    )
    expect(page.locator("#changes tbody tr").first).to_contain_text("team/web")


def test_links_lead_from_a_leaf_to_an_object_its_placement_and_its_diffs(page, site):
    page.goto(site)
    page.locator(".tiles a", has_text="west").click()
    expect(row(page, "clusters", "available")).to_have_count(4)
    expect(page.locator("#deliveries .badge")).to_contain_text(["failed", "paused", "pending", "applied"])
    page.get_by_role("link", name="failed 1").click()
    expect(page.locator("#deliveries tbody tr")).to_have_count(1)
    row(page, "deliveries", "failed").get_by_role("link").click()
    expect(row(page, "leaves", "north")).to_contain_text("its labels do not match")
    expect(row(page, "leaves", "east")).to_contain_text(
        re.compile("applied.*selected by its hubsync.io/leaf-selector")
    )
    expect(row(page, "leaves", "south")).to_contain_text("unknown")

    page.goto(f"{site}object?kind=PlacementRule&namespace=team&name=web")
    expect(page.locator("#spec")).to_contain_text("clusterReplicas: 2")
    expect(page.locator("details[open] del")).to_have_text(["- clusterReplicas: 1"])
    expect(page.locator("details[open] ins")).to_have_text(["+ clusterReplicas: 2"])
    row(page, "leaves", "west").get_by_role("link", name="main").click()
    expect(row(page, "leaves", "south")).to_contain_text("silent")


def test_search_and_paging_work_by_keyboard_and_show_in_the_address(page, site):
    page.goto(site)
    page.keyboard.press("/")
    page.keyboard.type("BULK\n")
    expect(page.locator("#objects .pager")).to_contain_text("1 to 20 of 60")
    page.get_by_label("Label selector").fill("half in (1)")
    page.keyboard.press("Enter")
    expect(page.locator("#objects .pager")).to_contain_text("1 to 20 of 30")
    page.get_by_role("link", name="Next").press("Enter")
    expect(page).to_have_url(f"{site}search?q=BULK&selector=half+in+%281%29&objects-page=2#objects")
    expect(page.locator("#objects tbody a")).to_have_text([f"bulk/bulk-{n}" for n in range(41, 60, 2)])


def test_the_heat_map_has_the_worst_first_and_is_walked_by_arrows(page, site):
    page.goto(f"{site}policies")
    expect(page.locator("th.leaf")).to_have_text(["west", "south", "east", "north"])
    expect(page.locator(".heat tbody tr").first.locator("a")).to_have_text(
        ["base/limits", "3", "?", "✓", "✓"]
    )
    page.get_by_role("link", name="base/limits").focus()
    for key in ("ArrowRight", "ArrowRight", "ArrowDown"):
        page.keyboard.press(key)
    expect(page.locator(":focus")).to_have_accessible_name(
        "south: 0 compliant, 0 non-compliant, 0 pending, 4 unknown"
    )
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"{site}leaves/south#policies")
    expect(row(page, "policies", "base/audit").locator(".badge")).to_have_text("?unknown")
    page.goto(f"{site}policies?q=aud&selector=env%3Ddev")
    expect(page.locator(".heat tbody a")).to_have_text(["base/audit", "✓"])


def test_text_from_objects_leaves_and_addresses_stays_text(page, site):
    requested = []
    page.on("request", lambda request: requested.append(request.url))

    def shows(selector):
        expect(page.locator(selector)).to_contain_text(MARKUP)
        expect(page.locator("main img, main script")).to_have_count(0)

    page.goto(site)
    shows("#problems")
    page.goto(f"{site}search")
    page.get_by_label("Name", exact=True).fill(MARKUP.replace("/", ""))
    page.keyboard.press("Enter")
    shows("#objects")
    expect(page.get_by_label("Name", exact=True)).to_have_value(MARKUP.replace("/", ""))
    page.locator("#objects tbody a").click()
    shows(".heading")
    for part in ("#spec", "#versions"):
        expect(page.locator(part)).to_contain_text("</pre><img")
    assert all(url.startswith(site) for url in requested)


def test_light_and_dark_both_have_enough_contrast(page, site):
    backgrounds = set()
    for path in ("", "policies"):
        page.goto(site + path)
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
            assert page.evaluate(LEAST_CONTRAST) >= 4.5, (path, scheme)
    assert len(backgrounds) == 2


def test_an_update_keeps_focus_scroll_and_typing_and_an_outage_shows(
    page, box, postgres, migrated_url, proxy
):
    link = proxy(postgres.port)
    server = serve(box, link.url(login(postgres, migrated_url, "hubsync_viewer")))
    page.clock.install()

    def comes(selector, text):
        eventually(lambda: next_update(page) or text in page.locator(selector).text_content())

    with Scene(migrated_url) as scene:
        scene.store(*(rule(f"rule-{n:02}", "team") for n in range(45)))
        page.goto(f"{server.address}objects")
        page.get_by_label("Label selector").fill("half-typ")
        followed = page.get_by_role("link", name="team/rule-40")
        followed.focus()
        before = followed.bounding_box()["y"]
        assert page.evaluate("scrollY") > 0

        scene.store(rule("a-new-one", "team"))
        comes("#objects", "a-new-one")
        expect(followed).to_be_focused()
        assert abs(followed.bounding_box()["y"] - before) < 2
        expect(page.get_by_label("Label selector")).to_have_value("half-typ")

        link.drop()
        comes("#stale", "Check that Postgres is running")
        expect(page.get_by_role("alert")).to_be_visible()
        expect(followed).to_be_focused()
        scene.lose("rule-00", "team")
        link.heal()
        comes("h1", "45")
        expect(page.get_by_role("alert")).to_be_hidden()

        page.get_by_role("button", name="Live updates").click()
        scene.store(rule("a-later-one", "team"))
        never(lambda: next_update(page) or "a-later-one" in page.locator("#objects").text_content())
        page.get_by_role("button", name="Live updates").click()
        comes("#objects", "a-later-one")
        assert server.stop() == 0
        comes("#stale", 'start "hubsync ui" again')


def test_a_thousand_leaves_fit_on_one_screen_and_are_one_tab_stop(page, box, migrated_url):
    with Scene(migrated_url) as scene:
        scene.sql(
            "INSERT INTO hubsync.leaves SELECT 'leaf-' || n, 'leaf-' || n FROM generate_series(1000, 1999) n"
        )
        scene.sql("INSERT INTO hubsync.leaf_states SELECT name FROM hubsync.leaves")
        scene.ack()
        scene.silence("leaf-1001")
        page.goto(serve(box, migrated_url).address)
    tiles = page.locator(".tiles a")
    expect(tiles).to_have_count(1000)
    assert page.locator(".tiles").bounding_box()["height"] < page.viewport_size["height"]
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    tiles.first.press("ArrowRight")
    expect(page.locator(":focus")).to_have_accessible_name("leaf-1001: disconnected")
    expect(page.locator(":focus")).not_to_have_text(tiles.first.inner_text())
    page.keyboard.press("Tab")
    expect(page.locator(":focus")).to_have_text("Rollouts")
