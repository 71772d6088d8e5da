from playwright.sync_api import expect


def test_preview_updates_with_read_options_and_then_imports(site, admin_page):
    file = site.directory / "news.csv"
    filler = "Ещё несколько слов. " * 500  # large enough that a job computes the preview
    rows = "".join(f"{number};Порт открыт. {filler};Флот/Зерно\n" for number in range(120))
    file.write_bytes(f"id;story;labels\n{rows}".encode("cp1251"))
    page = admin_page()
    page.get_by_label("Name of a new collection").fill("News")
    page.get_by_role("button", name="Create").click()
    page.get_by_label("Files").set_input_files(file)
    expect(page.locator(".drop")).to_contain_text("news.csv")
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_text("no column of text")).to_be_visible()
    expect(page.get_by_role("button", name="Import")).to_be_disabled()

    page.get_by_label("Text", exact=True).select_option(label="story")
    expect(page.locator(".preview-topics")).to_contain_text("Флот/Зерно 120")
    page.get_by_label("Labels", exact=True).select_option(label="None")
    expect(page.locator(".facts")).to_contain_text("Unlabelled120")
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_text("120 added, 120 of them unlabelled.")).to_be_visible()


def test_new_token_works_in_the_api_reference(admin_page):
    page = admin_page()
    page.get_by_role("link", name="API", exact=True).click()
    page.get_by_label("What the token is for").fill("Trial")
    page.get_by_role("button", name="Make a token").click()
    secret = page.get_by_label("Copy the new token").input_value()

    page.get_by_role("link", name="reference").click()
    page.get_by_role("button", name="Authorize", exact=True).click()
    page.locator("#auth-bearer-value").fill(secret)
    page.keyboard.press("Enter")
    page.locator(".close-modal").click()
    page.get_by_text("List Collections").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"items": []')
    page.errors[:] = [
        error for error in page.errors if not error.startswith("[DOM]")
    ]  # Chromium's hint about Swagger UI's form
