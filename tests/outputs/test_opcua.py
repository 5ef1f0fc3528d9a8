import asyncio
import shutil
import time
from types import SimpleNamespace

import pytest
from asyncua import Client, ua
from asyncua.crypto.security_policies import SecurityPolicyAes256Sha256RsaPss
from cryptography import x509

from roundsman.outputs.opcua.trust import Identity
from roundsman.outputs.settings import OpcUaSettings
from tests.outputs.counterparts import free_port
from tests.served import eventually


def serve(plant, **others):
    site = plant.start(outputs={"scada": {"kind": "OPC UA", "port": (port := free_port())} | others})
    assert f"it shows {len(plant.tables['points'])} point" in site.outputs.send_test("scada", "Ann")
    return f"opc.tcp://127.0.0.1:{port}"


async def client_of(url, folder=None, login=None):
    """With a certificate of its own if it has a folder to keep one in."""
    client = Client(url, timeout=60)
    if folder:
        own = Identity(folder, OpcUaSettings(kind="opcua"), "钢" * 30)
        client.application_uri = own.uri
        await client.set_security(SecurityPolicyAes256Sha256RsaPss, own.certificate_file, own.key_file)
    if login:
        client.set_user(login[0])
        client.set_password(login[1])
    return client


async def once(client, path, status="Good"):
    node, deadline = client.get_node(f"ns=2;s=Points/{path}"), time.monotonic() + 60
    while (data := await node.read_data_value(raise_on_bad_status=False)).StatusCode.name != status:
        assert time.monotonic() < deadline, data
        await asyncio.sleep(0.02)
    return data


async def is_refused(client, status):
    with pytest.raises(ua.UaStatusCodeError, match=status):
        async with client:
            pass


def test_a_trusted_client_reads_values_units_times_and_honest_statuses_and_gets_alarms(plant, tmp_path):
    url, own, events = serve(plant), plant.folder / "data/outputs/scada", []

    async def use():
        endpoints = await Client(url, timeout=60).connect_and_get_server_endpoints()
        assert {each.SecurityMode.name for each in endpoints} == {"SignAndEncrypt"}
        assert "O=Test works" in x509.load_der_x509_certificate(endpoints[0].ServerCertificate).subject.rfc4514_string()
        await is_refused(await client_of(url, tmp_path), "BadCertificateUntrusted")
        [rejected] = (own / "rejected").iterdir()
        shutil.move(rejected, own / "trusted")
        async with await client_of(url, tmp_path) as client:
            data = await once(client, "clamp/Value")
            assert data.Value.Value == 40
            assert 0 < (data.ServerTimestamp - data.SourceTimestamp).total_seconds() < 60
            value = await client.nodes.objects.get_child(["2:Roundsman", "2:Points", "2:clamp", "2:Value"])
            unit = await (await value.get_child("0:EngineeringUnits")).read_value()
            assert (unit.DisplayName.Text, unit.UnitId) == ("°C", 4408652)
            assert (await once(client, "clamp/Zones/a/Value")).Value.Value == 30
            with pytest.raises(ua.UaStatusCodeError):
                await value.write_value(1.0)

            subscription = await client.create_subscription(20, SimpleNamespace(event_notification=events.append))
            await subscription.subscribe_events(evtypes=client.get_node("ns=2;s=AlarmEventType"))
            alarm = await asyncio.to_thread(plant.heat)
            [event] = await asyncio.to_thread(eventually, lambda: events)
            assert (event.SourceName, event.AlarmId, event.Action, event.Severity) == ("clamp", alarm.id, "raised", 750)
            assert (event.Message.Text, event.Location, event.Active) == (alarm.message, "Yard, mast 12", True)

            plant.camera.fault = "drop"
            for path in ("Value", "Verdict", "Zones/b/Value"):
                assert (await once(client, f"clamp/{path}", "BadNoCommunication")).Value.Value is None
            assert (await once(client, "clamp/InAlarm")).Value.Value is True
            plant.camera.fault = None
            await once(client, "clamp/Value")
            await asyncio.to_thread(plant.change, points={"new": plant.point()})
            await once(client, "new/Value")
            await once(client, "clamp/Value", "BadNodeIdUnknown")
            plant.site.recorder.send = lambda round_: None
            plant.site.recorder.board.patience_s = lambda name: (0.2, 0.2)
            await once(client, "new/Value", "BadTimeout")

    asyncio.run(use())


def test_a_login_is_checked_and_a_plain_channel_reads_nothing(plant, tmp_path, monkeypatch):
    url = serve(plant, username="scada", password="right one")

    async def use():
        async with await client_of(url, tmp_path, ("scada", "right one")) as client:
            await once(client, "clamp/Verdict")
        await is_refused(await client_of(url, tmp_path, ("scada", "wrong one")), "BadUserAccessDenied")
        await is_refused(await client_of(url, tmp_path), "BadIdentityTokenRejected")

        plain = await client_of(url)  # as a client that pays no heed to the endpoints
        monkeypatch.setattr(Client, "find_endpoint", staticmethod(lambda endpoints, *_: endpoints[0]))
        await plain.connect_sessionless()
        try:
            await plain.create_session()
            with pytest.raises(ua.UaStatusCodeError, match="BadSecurityModeInsufficient"):
                await plain.activate_session("scada")
            with pytest.raises(ua.UaStatusCodeError):
                await plain.get_node("ns=2;s=Points/clamp/Quality").read_value()
        finally:
            await plain.disconnect()

    asyncio.run(use())


def test_without_security_a_deadband_hides_no_dead_camera_and_the_least_queue_loses_no_alarm(plant):
    plant.tables["points"]["other"] = plant.point()
    url, statuses, events = serve(plant, security="none"), [], []
    listener = SimpleNamespace(
        datachange_notification=lambda _, __, data: statuses.append(data.monitored_item.Value.StatusCode.name),
        event_notification=events.append,
    )

    async def use():
        async with await client_of(url) as client:
            assert (await once(client, "clamp/Verdict")).Value.Value == "pass"
            subscription = await client.create_subscription(500, listener)
            await subscription.deadband_monitor(client.get_node("ns=2;s=Points/clamp/Value"), 5)
            await subscription.subscribe_events(evtypes=client.get_node("ns=2;s=AlarmEventType"), queuesize=1)
            await asyncio.to_thread(plant.heat)
            await asyncio.to_thread(eventually, lambda: {each.SourceName for each in events} == {"clamp", "other"})
            plant.camera.fault = "drop"
            await asyncio.to_thread(eventually, lambda: statuses[-1] == "BadNoCommunication")
            plant.camera.fault = None
            await asyncio.to_thread(eventually, lambda: statuses[-1] == "Good")

    asyncio.run(use())
