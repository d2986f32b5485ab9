import re

from playwright.sync_api import expect

from tests.support.app import PASSWORD, App


def test_the_first_admin_signs_in_and_gets_an_answer_from_the_real_model(tmp_path, visit):
    with App(tmp_path) as app:
        tab = visit(app.url).open()
        expect(tab.text("open the one-time link")).to_be_visible()

        tab.page.goto(app.setup_link)
        tab.fill("Username", "ada")
        tab.fill("Password", PASSWORD)
        tab.click("Create account")
        with tab.page.expect_event("load"):
            tab.choose("Account: ada", "Sign out")
        tab.sign_in("ada")

        tab.click("Reply settings")
        tab.fill("Temperature", "0")
        tab.fill("Longest reply, in tokens", "24")
        tab.submit("Save")
        tab.ask("What is the capital of France?")
        expect(tab.answers).to_contain_text("Paris")

        tab.page.wait_for_url("**/c/*")
        tab.page.reload()
        expect(tab.answers).to_contain_text("Paris")
        tab.click("Details")
        expect(tab.dialog).to_contain_text(re.compile(r"SmolLM2-135M.*Reply tokens[1-9]"))

        tab.page.goto(app.setup_link)
        expect(tab.text("This link does not work")).to_be_visible()
