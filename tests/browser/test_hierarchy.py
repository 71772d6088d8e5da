"""The topic tree, linked checkboxes in the review queue, and the addition of missing parents."""

from django.conf import settings
from playwright.sync_api import expect

from tests.browser.test_accessibility import iter_violations
from tests.support.factories import get_label_names, import_rows
from tests.support.hierarchy import LEAF_NEWS, NESTED_NEWS


def test_missing_parents_are_added_one_at_a_time_and_at_once(empty, editor, signed_in, live_server, new_page):
    import_rows(empty, [*LEAF_NEWS[:3], *NESTED_NEWS[3:]])
    page, session = new_page(), signed_in(editor).cookies[settings.SESSION_COOKIE_NAME]
    page.context.add_cookies([{"name": session.key, "value": session.value, "url": live_server.url}])
    page.goto(live_server.url + empty.get_absolute_url())
    expect(page.locator("tbody th > a:first-of-type")).to_have_text(["Trade", "Goods", "Grain", "Ships", "Money"])
    assert list(iter_violations(page)) == []

    page.get_by_role("link", name="3 documents have a subtopic").click()
    expect(page.locator("#violations-count")).to_have_text("3")  # the scripts have loaded
    add_goods, add_trade, remove_grain = (page.locator("[name=changed]").nth(index) for index in range(3))
    page.keyboard.press("2")  # without the root, neither of its descendants may stay
    assert [box.is_checked() for box in (add_goods, add_trade, remove_grain)] == [False, False, True]
    page.keyboard.press("1")
    assert [box.is_checked() for box in (add_goods, add_trade, remove_grain)] == [True, True, True]
    page.keyboard.press("Enter")
    expect(page.locator("#violations-count")).to_have_text("2")
    assert sorted(get_label_names(empty, "grain-0")) == ["Goods", "Trade"]

    page.get_by_role("link", name="Add them all at once").click()
    assert list(iter_violations(page)) == []
    page.get_by_role("button", name="Add all missing parents").dblclick()
    expect(page.get_by_role("status")).to_contain_text("Parents were added to 2 documents.")
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("main")).to_contain_text("2 documents have a subtopic without its parent.")
