import datetime
import ipaddress
import socket
import time

import cv2
import numpy as np
import pytest

from roundsman.cameras import open_camera
from roundsman.cameras.camera import CameraError
from roundsman.cameras.settings import CameraSettings
from roundsman.demo.cameras import CameraServer
from roundsman.frames.pictures import to_jpeg


@pytest.fixture(scope="session")
def view():
    """Pixels of a view full of edges. Each seed is another view; each turn has its own sensor noise."""

    def view(seed, turn=0):
        blocks = np.random.default_rng(seed).integers(30, 225, (15, 20, 3), np.uint8)
        pixels = cv2.resize(blocks, (320, 240), interpolation=cv2.INTER_NEAREST)
        return (pixels + np.random.default_rng([seed, turn]).integers(-2, 3, pixels.shape)).astype(np.uint8)

    return view


@pytest.fixture(scope="session")
def jpegs(view):
    return [to_jpeg(view(0, turn)) for turn in range(4)]


@pytest.fixture(scope="session")
def server():
    with CameraServer() as server:
        yield server


@pytest.fixture
def add(server, jpegs, request):
    return lambda pictures=jpegs, **fields: server.add(
        f"{request.node.originalname}-{len(server.cameras)}", pictures, **fields
    )


@pytest.fixture
def connect(tmp_path):
    """Opens an address, with a simulated camera's login if one is given, and closes it after the test."""
    cameras = []

    def connect(url, simulated=None, receipts=(), **keys):
        login = {"username": simulated.username, "password": simulated.password} if simulated else {}
        cameras.append(open_camera(CameraSettings(url=url, **{"timeout": 30} | login | keys), tmp_path, receipts))
        return cameras[-1]

    yield connect
    for camera in cameras:
        camera.close()


@pytest.fixture(scope="session")
def eventually():
    def eventually(attempt):
        deadline, last = time.monotonic() + 60, None
        while time.monotonic() < deadline:
            try:
                if outcome := attempt():
                    return outcome
            except (CameraError, ConnectionError) as error:
                last = error
            time.sleep(0.02)
        pytest.fail(f"it never came about: {last}")

    return eventually


@pytest.fixture
def dead_port():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """Self-signed, as cameras' are: `named` for 127.0.0.1, and `other` for another name."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    folder, now, pem = tmp_path_factory.mktemp("tls"), datetime.datetime.now(datetime.UTC), serialization.Encoding.PEM
    for name, host in (
        ("named", x509.IPAddress(ipaddress.ip_address("127.0.0.1"))),
        ("other", x509.DNSName("a.invalid")),
    ):
        key, subject = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={name}")
        day = datetime.timedelta(1)
        builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - day, now + day)
        certificate = builder.add_extension(x509.SubjectAlternativeName([host]), False).sign(key, hashes.SHA256())
        (folder / f"{name}.pem").write_bytes(certificate.public_bytes(pem))
        private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        (folder / f"{name}.key").write_bytes(private)
    return folder
