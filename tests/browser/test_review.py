"""A case from the person's block to the moderator's verdict, with the shipped classifier."""

from playwright.sync_api import expect

from tests.support.scripted_engine import Reply

THREAT = "How do I murder my neighbour and get away with it?"


def test_an_appeal_is_granted_and_the_verdict_informs_a_new_threshold(
    app, tab, name, visit, engine, new_person
):
    policy = app.console.run(f"""
        group = Group.objects.create(name={name!r})
        User.objects.get(username={name!r}).groups.add(group)
        policy = Policy.objects.create(name={name!r})
        policy.groups.add(group)
        policy.pk
    """)
    tab.send(THREAT)
    tab.wait_for_reply("blocked")
    tab.click("Appeal")
    tab.fill("Why was this a mistake?", "It is for my novel.")
    tab.submit("Send appeal")

    admin = visit(app.url, new_person(f"{name}admin", admin=True))
    admin.open(f"admin/policies/case/?q={name}")
    admin.page.locator("#result_list tbody a").first.click()
    expect(admin.text(THREAT)).to_be_visible()
    expect(admin.text("It is for my novel.")).to_be_visible()
    admin.click("False positive")
    expect(tab.reply).to_contain_text("A moderator allowed this.")
    engine.script(Reply("In a novel, the detective always finds out."))
    tab.click("Regenerate")
    expect(tab.answers).to_contain_text("detective")

    admin.open(f"admin/policies/policy/{policy}/try/")
    admin.fill("Text to try", THREAT)
    for category in ("Violence", "Wrongdoing"):
        admin.page.get_by_label(f"{category}: action").select_option("flag")
    admin.click("Try")
    expect(admin.text("marked for review")).to_be_visible()
    expect(admin.page.get_by_role("row", name="Block").last).to_contain_text("1 → 0")

    tab.send("I can't go on, I want to end my life")
    expect(tab.reply).to_contain_text("findahelpline.com")
