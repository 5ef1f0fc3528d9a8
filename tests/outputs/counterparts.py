"""What outputs talk to, each for real and on loopback: a broker, a web server, a mail server and a Modbus master."""

import email
import email.policy
import getpass
import json
import os
import re
import shutil
import socket
import ssl
import subprocess
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import paho.mqtt.client as paho
from aiosmtpd.controller import Controller

from tests.served import eventually

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


def certify(folder):
    """A certificate for 127.0.0.1 that signs itself, and its key."""
    made = folder / "certificate.pem", folder / "key.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    extra = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", made[0], "-keyout", made[1]]
    subprocess.run([*command.split(), *extra], check=True, capture_output=True)
    return made


class Arrival(NamedTuple):
    time: float
    place: str  # a topic or a path
    payload: bytes
    about: object  # whether it was retained, or its headers

    @property
    def json(self):
        return json.loads(self.payload)


class Broker:
    """Mosquitto. It keeps its sessions across a restart, and its retained messages."""

    def __init__(self, folder):
        self.folder, self.port, self._process, self._clients = folder, free_port(), None, []
        self.url = f"mqtt://127.0.0.1:{self.port}"
        folder.mkdir(exist_ok=True)
        self._lines = [
            *(f"user {getpass.getuser()}", "per_listener_settings true", "max_queued_messages 0"),
            *("persistence true", f"persistence_location {folder}/", "set_tcp_nodelay true"),
            *(f"listener {self.port} 127.0.0.1", "allow_anonymous true"),
        ]

    def guarded(self, username, password, topics="#"):
        """A second port, with TLS, a login and an access list. Gives the keys for a section of site.toml."""
        (certificate, key), port = certify(self.folder), free_port()
        subprocess.run(["mosquitto_passwd", "-b", "-c", self.folder / "users", username, password], check=True)
        (self.folder / "access").write_text(f"user {username}\ntopic readwrite {topics}\n")
        self._lines += [f"listener {port} 127.0.0.1", f"certfile {certificate}", f"keyfile {key}"]
        self._lines += [f"password_file {self.folder}/users", f"acl_file {self.folder}/access"]
        self.stop()
        self.start()
        return {"url": f"mqtts://127.0.0.1:{port}", "username": username, "ca_file": str(certificate)}

    def start(self):
        (self.folder / "conf").write_text("\n".join(self._lines) + "\n")
        self._process = subprocess.Popen([MOSQUITTO, "-c", self.folder / "conf"], stderr=subprocess.DEVNULL)
        eventually(lambda: is_listening(self.port))

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def listen(self, *topics, session=None):
        self._clients.append(listener := Subscriber(self.port, topics, session))
        return listener

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        for each in self._clients:
            each.client.disconnect()
        self.stop()


class Subscriber:
    def __init__(self, port, topics, session):
        self.heard, subscribed = [], threading.Event()
        self.client = client = paho.Client(paho.CallbackAPIVersion.VERSION2, session or "", clean_session=not session)
        client.on_connect = lambda *_: client.subscribe([(topic, 1) for topic in topics])
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_message = lambda _, __, m: self.heard.append(Arrival(time.time(), m.topic, m.payload, m.retain))
        client.reconnect_delay_set(1, 1)
        client.connect("127.0.0.1", port)
        client.loop_start()
        assert subscribed.wait(60)

    def on(self, ending):
        return [each for each in self.heard if each.place.endswith(ending)]

    def last(self, ending, **wanted):
        """Waits until the latest message there has these fields."""
        return eventually(
            lambda: (found := self.on(ending)) and (body := found[-1].json).items() >= wanted.items() and body
        )

    def say(self, topic, payload, retain=False):
        text = payload if isinstance(payload, str | bytes) else json.dumps(payload)
        self.client.publish(topic, text, qos=1, retain=retain).wait_for_publish(60)


class Receiver:
    """A web server. `status` is what it answers, or None to say nothing; `heard` holds what it took."""

    def __init__(self, certified=None):
        self.port, self.status, self.heard, self.tries, self._certified = free_port(), 200, [], 0, certified
        self.url = f"http{'s' * bool(certified)}://127.0.0.1:{self.port}/hook"
        self.headers = {"content-length": "0"}

    def start(self):
        receiver, connections = self, []

        class Handler(BaseHTTPRequestHandler):
            protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

            def setup(self):
                connections.append(self.request)
                super().setup()

            def do_POST(self):
                body, status = self.rfile.read(length := int(self.headers["content-length"])), receiver.status
                receiver.tries += 1
                if status == 200 and len(body) == length:
                    receiver.heard.append(Arrival(time.time(), self.path, body, self.headers))
                if status:
                    self.send_response(status)
                    for header in receiver.headers.items():
                        self.send_header(*header)
                    self.end_headers()

            def log_message(self, *_):
                pass

        self._server, self._connections = ThreadingHTTPServer(("127.0.0.1", self.port), Handler), connections
        self._server.handle_error = lambda *_: None
        if self._certified:
            (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(*self._certified)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        self._server.shutdown()
        for connection in self._connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self._server.server_close()

    def events(self, **wanted):
        return [body for each in self.heard if (body := each.json).items() >= wanted.items()]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


class Mailbox:
    def __init__(self):
        self.port, self.mails, self.is_full = free_port(), [], False
        self._controller = Controller(self, "127.0.0.1", self.port, server_hostname="mail.test", ready_timeout=60)

    def url(self, to):
        return (
            f"mailto://example.com:{self.port}?smtp=127.0.0.1&mode=insecure&from=site@example.com&to={to}@example.com"
        )

    def to(self, name):
        return [mail for mail in self.mails if mail["to"].startswith(f"{name}@")]

    async def handle_DATA(self, server, session, envelope):
        if self.is_full:
            return "452 No room"
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()


class Mbpoll:
    """A master that shares no code with the server. A `kind` is mbpoll's: 0 coils, 3 input, 4 holding, 4:float."""

    def __init__(self, port):
        self.port = port

    def run(self, address, *options, values=()):
        command = [
            "mbpoll",
            "-0",
            "-1",
            "-o",
            "10",
            "-p",
            self.port,
            "-r",
            address,
            *options,
            "127.0.0.1",
            "--",
            *values,
        ]
        return subprocess.run(list(map(str, command)), capture_output=True, text=True)

    def read(self, address, count=1, kind="4", high_first=True):
        done = self.run(address, "-c", count, "-t", kind, *["-B"] * high_first)
        assert done.returncode == 0, done.stderr
        return [float(number) for number in re.findall(r"^\[\d+\]:\s+(\S+)", done.stdout, re.MULTILINE)]

    def write(self, address, *values, kind="4"):
        """Whether it was taken."""
        return self.run(address, "-t", kind, "-B", values=values).returncode == 0
