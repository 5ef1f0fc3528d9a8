import sys

import pytest

from roundsman.errors import RoundsmanError
from roundsman.site.plans import plan_site

SITE = """
[cameras.mast]
url = "posted"
[points.clamp]
camera = "mast"
kind = "thermal"
location = "Yard, mast 12"
[outputs.plc]
kind = "Modbus"
"""
OUT = "[outputs.out]\n"
HOOK, MQTT = (
    f'{OUT}kind = "webhook"\nurl = "http://127.0.0.1/s3cret"\n',
    f'{OUT}kind = "mqtt"\nurl = "mqtts://127.0.0.1"\n',
)
SIGNAL = "[signals.load]\n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f'{OUT}kind = "email"', "outputs.out: its `kind` must be one of webhook, notify"),
        (f'{OUT}url = "x"', "its `kind` must be"),
        (f'{OUT}kind = "webhook"', "it needs `url` or `url_env`"),
        (f'{OUT}kind = "webhook"\nurl = "127.0.0.1/s3cret"', "like http://HOST:PORT"),
        (f'{OUT}kind = "webhook"\nurl = "http://me:s3cret@127.0.0.1:99999"', "like http://HOST:PORT"),
        (f'{OUT}kind = "webhook"\nurl_env = "NOT_SET_ANYWHERE"', "NOT_SET_ANYWHERE is not set"),
        (f'{HOOK}secrett = "s3cret"', 'line 13: outputs.out.secrett: there is no such key; did you mean "secret"?'),
        (f'{HOOK}secret = "whsec_s3cret!é"', "must be base64"),
        (f'{HOOK}secret = "whsec_s3cret-_AA"', "must be base64"),
        (f'{HOOK}secret = "whsk_s3cretAA"', "a key pair is not taken"),
        (f'{HOOK}secret = ""', "the secret is empty"),
        (f'{HOOK}points = ["clamps"]', 'there is no point "clamps"; did you mean "clamp"?'),
        (f'{HOOK}areas = "Yart"', 'no point is in the area "Yart"'),
        (f'{HOOK}ca_file = "ca.pem"', "is not encrypted"),
        (f'{MQTT}ca_file = "ca.pem"', "ca.pem: cannot be read"),
        (f'{MQTT}topic = "plant/#"', "without + or #"),
        (f"{MQTT}trigger = true", 'did you mean "triggers"?'),
        (f'{OUT}kind = "mqtt"\nurl = "tcp://me:s3cret@127.0.0.1"', "like mqtt://HOST:PORT"),
        (f'{OUT}kind = "notify"\nurl = "nothing://s3cret"', "not one that Apprise knows"),
        (f'{OUT}kind = "notify"\nurl = "json://127.0.0.1/s3cret, json://127.0.0.1"', "give one address"),
        (f'{OUT}kind = "opcua"\nport = 5020', 'the output "plc" has the same port'),
        (f'{OUT}kind = "opcua"\nusername = "a"\npassword = "s3cret"\nsecurity = "none"', "a login needs"),
        ("part_types = { door = 1 }", 'no point has the part type "door"'),
        ("part_types = { door = 1, lid = 1 }", "the same number"),
        (f'{SIGNAL}topic = "a"', "`topic` does not apply"),
        (f'{SIGNAL}url = "mqtt://127.0.0.1"', "it needs `topic`"),
        (f'{SIGNAL}url = "modbus://127.0.0.1"\naddress = 1\nfield = "a"', "`field` does not apply"),
        (f'{SIGNAL}url = "modbus://127.0.0.1"\naddress = 1\nevery = "2m"', "shorter than `max_age`"),
        (f'{SIGNAL}output = "plc"\ntopic = "a"', 'there is no mqtt output "plc"'),
        (f'{SIGNAL}output = "plc"\naddress = 1000', "from 100 to 999"),
        (
            f'{SIGNAL}output = "plc"\naddress = 101\n[signals.b]\noutput = "plc"\naddress = 100\ntype = "int32"',
            "already",
        ),
    ],
)
def test_a_wrong_section_is_refused_with_its_place_and_without_its_secret(tmp_path, text, words):
    with pytest.raises(RoundsmanError) as refusal:
        plan_site(tmp_path, SITE + text)
    assert words in str(refusal.value)
    assert "s3cret" not in str(refusal.value)


def test_a_missing_library_is_named_when_the_site_is_checked(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pymodbus", None)
    with pytest.raises(RoundsmanError, match=r"outputs\.plc: modbus needs the plant extra"):
        plan_site(tmp_path, SITE)


def test_servers_listen_on_loopback_and_a_login_leaves_its_address(tmp_path):
    text = f'{SITE}[outputs.scada]\nkind = "opc-ua"\n{OUT}kind = "mqtt"\nurl = "mqtt://me:p@ss%2F@[::1]"'
    outputs = plan_site(tmp_path, text).settings.outputs
    targets = ["modbus://127.0.0.1:5020", "opc.tcp://127.0.0.1:4840", "mqtt://[::1]:1883"]
    assert [each.target for each in outputs.values()] == targets
    assert (outputs["out"].username, outputs["out"].secret()) == ("me", "p@ss/")
