import io
from dataclasses import replace

import pytest
from PIL import Image

from roundsman.errors import RoundsmanError
from roundsman.outputs.notify.flood import GATHER_S, WINDOW_S, Flood
from roundsman.outputs.notify.services import Notice, open_service, send
from roundsman.records import Cause
from roundsman.site.latch import Condition
from tests.outputs.counterparts import Mailbox
from tests.served import eventually, login


@pytest.fixture
def mailbox():
    with Mailbox() as mailbox:
        yield mailbox


def section(mailbox, to, **others):
    return {"kind": "notify", "url": mailbox.url(to), "retry_every": "0.1s"} | others


def text_of(mail):
    return mail.get_body(("plain",)).get_content()


def test_a_mail_says_where_and_what_with_a_picture_and_a_link(plant, mailbox):
    location = "Yard, <b>mast</b> 12\nBcc: x@example.com"
    outputs = {"shift": section(mailbox, "shift"), "grave": section(mailbox, "boss", min_priority="critical")}
    site = plant.start(points={"clamp": plant.point(location=location)}, outputs=outputs)
    alarm = plant.heat()
    [mail] = eventually(lambda: mailbox.mails)
    assert (mail["subject"], mail["bcc"]) == ("[Test works] High alarm: clamp", None)
    assert all(words in text_of(mail) for words in ("Value: 90 °C", "<b>mast</b>", f"console.test/alarms/{alarm.id}"))
    assert mail.get_body(("html",)) is None
    [picture] = mail.iter_attachments()
    assert Image.open(io.BytesIO(picture.get_content())).format == "JPEG"

    site.alarms.acknowledge(alarm.id, "Ann")
    plant.change(site=plant.tables["site"] | {"language": "zh"})
    plant.cool()
    assert eventually(lambda: mailbox.mails[1:])[0]["subject"] == "[Test works] 已恢复: clamp"
    assert not mailbox.to("boss")
    assert "took a test message" in site.outputs.send_test("grave", "Ann")
    assert "Ann" in text_of(*mailbox.to("boss"))


def test_an_alarm_is_escalated_only_if_nobody_acknowledges_it_even_across_a_restart(plant, mailbox):
    points = {name: plant.point() for name in ("seen", "ignored")}
    site = plant.start(points=points, outputs={"boss": section(mailbox, "boss", unacknowledged_for="1h")})
    site.alarms.acknowledge(plant.heat("seen").id, "Ann")
    plant.heat("ignored")
    eventually(lambda: plant.state("boss").backlog == 3)
    plant.stop()
    assert not mailbox.mails
    plant.start(outputs={"boss": section(mailbox, "boss", unacknowledged_for="1s")})
    eventually(lambda: mailbox.mails and plant.state("boss").backlog == 0)
    assert [mail["subject"] for mail in mailbox.mails] == ["[Test works] Not acknowledged for 1s: ignored"]


def test_each_area_is_told_once_of_cameras_that_are_lost_one_after_another(plant, mailbox, cameras):
    names = "yard", "gate", "hall"
    lost = {name: cameras.add(name, plant.camera.pictures, auth="basic") for name in names}
    plant.start(
        cameras={name: login(camera, alarm_after=0) for name, camera in lost.items()},
        points={name: plant.point(camera=name, area="In" if name == "hall" else "Out") for name in names},
        outputs={area: section(mailbox, area, areas=area) for area in ("in", "out")},
    )
    for name, camera in lost.items():
        camera.fault = "drop"
        alarm = plant.alarm(name)
    assert alarm.subjects == names
    eventually(lambda: mailbox.to("in") and mailbox.to("out") and not plant.state("out").backlog)
    assert [len(mailbox.to(area)) for area in ("in", "out")] == [1, 1]


def test_a_flood_that_waited_out_an_outage_becomes_one_digest(plant, mailbox):
    mailbox.is_full = True
    site = plant.start(outputs={"shift": section(mailbox, "shift", digest_every="0.2s")})
    wrong = Condition("it is wrong", ("wrong",))
    for number in range(40):
        condition = replace(wrong, priority="critical") if number == 33 else wrong
        site.recorder.set_condition(Cause.SYSTEM, f"thing {number}", condition)
    site.recorder.set_condition(Cause.SYSTEM, "thing 0", None)
    plant.problem("shift", "E-Mail")
    plant.stop()
    mailbox.is_full = False
    plant.start()
    eventually(lambda: mailbox.mails and plant.state("shift").backlog == 0)
    [mail] = mailbox.mails
    assert mail["subject"] == "[Test works] 40 alarms, 1 cleared"
    lines = text_of(mail).splitlines()
    assert "[Critical] thing 33" in lines[0]
    assert lines[15:] == ["and 25 more", "https://console.test/alarms"]


def test_a_flood_is_paced_but_a_graver_alarm_does_not_wait_its_turn():
    flood = Flood(2, 300)
    assert (flood.has_room(2, 0), flood.has_room(3, 0)) == (True, False)
    flood.told([1, 1], 0, as_digest=False)
    assert (flood.has_room(1, 5), flood.wait_s([1], 5), flood.wait_s([1, 1], 5 + GATHER_S)) == (False, GATHER_S, 0)
    flood.told([1, 1], 20, as_digest=True)
    assert (flood.wait_s([1], 30), flood.wait_s([1, 2], 30 + GATHER_S)) == (290, 0)
    assert flood.has_room(2, 21 + WINDOW_S)


def test_a_service_over_http_is_told_and_its_token_never_shows(receiver):
    url = f"json://127.0.0.1:{receiver.port}/t0ken-1234"
    send(url, Notice("Title", "Body", "failure", [b"\xff\xd8"]), 30)
    [told] = receiver.events(title="Title", message="Body", type="failure")
    assert told["attachments"][0]["mimetype"] == "image/jpeg"
    receiver.status = 401
    with pytest.raises(RoundsmanError, match="401") as refusal:
        send(url, Notice("Title", "Body"), 30)
    assert "t0ken" not in str(refusal.value)
    with pytest.raises(RoundsmanError, match="401"):
        send(f"{url}?optional=yes", Notice("Title", "Body"), 30)


def test_a_message_that_is_too_long_for_its_service_goes_whole_in_parts(receiver, monkeypatch):
    monkeypatch.setattr(type(open_service(url := f"json://127.0.0.1:{receiver.port}")), "body_maxlen", 200)
    lines = [f"alarm {number} " + "x" * 40 for number in range(15)]
    send(url, Notice("Title", "\n".join(lines)), 30)
    parts = [each["message"] for each in receiver.events()]
    assert max(map(len, parts)) <= 200
    assert "\n".join(parts).split() == "\n".join(lines).split()
