"""A local stand-in for Hugging Face, whose weights arrive whole, in part or never."""

import hashlib
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from shapebm.segmentation.sam import SAM_NAME

WEIGHTS = np.random.default_rng(0).bytes(2 << 20)
FILES = {"config.json": b'{"model_type": "sam2"}', "model.safetensors": WEIGHTS}
PART = len(WEIGHTS) // 4


class MockHub(ThreadingHTTPServer):
    """Its `fault` strikes after `PART` bytes of the weights.

    "stall": it sends no more; "drop": it hangs up, but can resume; "drop and restart": it cannot
    resume; "gone": it hangs up on every later request too.
    """

    def __init__(self, cache):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.cache, self.fault, self.starts = cache, None, []
        self.is_stalled, self.client_left = threading.Event(), threading.Event()

    def partial_files(self):
        return list(self.cache.rglob("*.incomplete"))


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self._send_headers(0)

    def do_GET(self):
        hub, is_weights = self.server, self.path.endswith(".safetensors")
        fault = hub.fault if is_weights else None
        asked = re.match(r"bytes=(\d+)-", self.headers.get("Range", ""))
        start = int(asked[1]) if asked and fault != "drop and restart" else 0
        if fault == "gone" and hub.starts:
            return
        if is_weights:
            hub.starts.append(start)
        content = self._send_headers(start)
        with suppress(ConnectionError):
            self.wfile.write(content[:PART] if fault else content)
        if fault == "stall":
            hub.is_stalled.set()
            with suppress(ConnectionError):
                self.rfile.read()
            hub.client_left.set()

    def _send_headers(self, start):
        content = FILES.get(self.path.removeprefix(f"/{SAM_NAME}/resolve/main/"))
        if content is None:
            self.send_response(404)
            self.send_header("X-Error-Code", "RepoNotFound")
            self.end_headers()
            return b""
        digest = hashlib.sha256(content).hexdigest()
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(content) - start))
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        self.send_header("ETag", f'"{digest}"')
        self.send_header("X-Repo-Commit", "a" * 40)
        # As the real hub does, it offers Xet, which this server does not speak.
        self.send_header("X-Xet-Hash", digest)
        self.send_header("X-Xet-Refresh-Route", f"http://127.0.0.1:{self.server.server_port}/xet")
        self.end_headers()
        return content[start:]

    def log_message(self, *_):
        pass


@contextmanager
def mock_hub(cache, monkeypatch):
    """Point this process and its children at a `MockHub`, with a user's default settings."""
    from huggingface_hub import constants

    with MockHub(cache) as hub:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(cache))
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
        monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "3600")  # so that a stall lasts
        for name in "DISABLE_XET", "ETAG_TIMEOUT", "OFFLINE":
            monkeypatch.delenv(f"HF_HUB_{name}", raising=False)
        monkeypatch.delenv("TRANSFORMERS_OFFLINE", raising=False)
        thread = threading.Thread(target=hub.serve_forever)
        thread.start()
        try:
            yield hub
        finally:
            hub.shutdown()
            thread.join()
