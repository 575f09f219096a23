"""The live page as a client of the API, in Chromium against a running service."""

import json
import re
import time

from playwright.sync_api import expect

from rigs.process import HOST, free_port
from tests.support.product import HURRIED, Service, busy_queue, stallwatch
from tests.web.pages import data_of

expect.set_options(timeout=60_000)


def test_from_a_notifications_link_to_a_lesson_and_back(visit, tmp_path, request):
    (tmp_path / "stallwatch.toml").write_text(HURRIED)
    port, state = free_port(), ("--state", tmp_path / "state")
    service = Service(tmp_path, "-", "--listen", str(port), "--record", "recording")
    request.addfinalizer(service.kill)
    service.start().says("Up to date")
    now, token = time.time(), (tmp_path / "state/token").read_text().strip()
    service.feed(busy_queue(now - 200, now, blocked_at=now - 20, name="mail[eu]"))
    service.publishes("workers_stuck", "opened")
    stallwatch("deploy", "v2.4.1", *state)
    opened = json.loads(service.alerts.splitlines()[0])

    def api(path):
        return json.loads(service.get(f"/api/v1/{path}")[1])

    def press(name):
        page.get_by_role("button", name=name, exact=True).last.click()

    page = visit(f"http://{HOST}:{port}/#incident/{opened['id']}")
    line = page.locator("figure path.line0:not(.band)").first
    drawn = line.get_attribute("d")
    expect(page.locator("figure .deploy").first).to_have_text("v2.4.1")
    page.locator("figure svg").first.focus()
    time.sleep(max(0, now + 2 - time.time()))  # or these jobs would be repeats
    later = time.time()
    service.feed(busy_queue(later - 2, later, blocked_at=0, name="mail[eu]"))
    waiting = opened["facts"]["waiting"] + 10
    service.wait_for(lambda: api("incidents")[0]["facts"]["waiting"] >= waiting, "more to wait")
    page.evaluate("refresh()")
    assert int(re.search(r"waiting (\d+)", page.inner_text(".evidence"))[1]) >= waiting
    assert line.get_attribute("d") != drawn
    assert page.evaluate("document.activeElement.tagName") == "svg"

    press("Acknowledge")
    page.get_by_label("Token").fill("wrong")
    page.get_by_label("Your name").fill("<b>on call")
    press("Log in")
    page.get_by_text("that is not the service's token").wait_for()
    page.get_by_label("Token").fill(token)
    press("Log in")
    page.get_by_text("Acknowledged by <b>on call", exact=True).wait_for()

    press("Mute…")
    page.get_by_label("Reason").fill("known")
    press("Mute")
    page.get_by_role("button", name="End").wait_for()
    assert [(m["subject"]["name"], m["note"]) for m in api("mutes")] == [("mail[[]eu]", "known")]
    press("End")
    expect(page.get_by_role("button", name="End")).to_have_count(0)

    press("This is normal here…")
    expect(page.locator("dialog")).to_contain_text("will not page until it has lasted")
    assert api("verdicts") == api("mutes") == []
    press("Teach it")
    press("Undo")
    page.get_by_role("button", name="This is normal here…").wait_for()

    page.locator("h1 a").click()
    expect(page.locator(".why")).to_contain_text(re.compile("finished in"))
    page.get_by_label("The moment to explain").fill(
        time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(now - 60)).removesuffix(":00")
    )
    expect(page.locator(".why")).to_contain_text("No test had anything to hold back.")
    press("You missed this…")
    press("Note it")
    page.get_by_role("button", name="Undo").wait_for()
    assert [verdict["kind"] for verdict in api("verdicts")] == ["missed"]

    told = stallwatch("explain", "mail[eu]", *state).stdout.decode()
    assert f"Incident  {opened['id']}" in told
    assert service.get(f"/?incident={opened['id']}")[0] == 200
    assert service.get("/api/v1/explanation?name=mail[eu]&at=noon")[0] == 400
    service.stop()
    stallwatch("replay", "recording", "--report", "report.html", cwd=tmp_path)
    (marker,) = data_of((tmp_path / "report.html").read_bytes())["markers"]
    assert marker["label"] == "v2.4.1"
