"""Keeps tests, and the processes that they start, from downloading anything."""

import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest import mock

_PROXY_VARIABLES = "http_proxy", "https_proxy", "all_proxy"
_UNGUARDED_ENVIRONMENT = dict(os.environ)


class _Refusal(BaseHTTPRequestHandler):
    timeout = 5

    def refuse(self):
        self.server.attempts.append(f"{self.command} {self.path}")
        self.send_error(403, "Tests download nothing")

    do_CONNECT = do_GET = do_HEAD = do_POST = refuse  # noqa: N815

    def log_message(self, *_):
        pass


@contextmanager
def refusing_downloads():
    """Send all HTTP to a local proxy that refuses it, and yield the list of refused requests.

    Servers that tests start on this computer can still be reached.
    """
    with HTTPServer(("127.0.0.1", 0), _Refusal) as server:
        server.attempts = []
        address = f"http://127.0.0.1:{server.server_port}"
        variables = dict.fromkeys(_PROXY_VARIABLES, address) | {"no_proxy": "127.0.0.1,localhost"}
        variables |= {name.upper(): value for name, value in variables.items()}
        thread = threading.Thread(target=server.serve_forever, name="download guard", daemon=True)
        thread.start()
        try:
            with mock.patch.dict(os.environ, variables, HF_ENDPOINT=address):
                yield server.attempts
        finally:
            server.shutdown()
            thread.join()


def fetch_on_purpose(model):
    """Put a model that a test asks for by name in Hugging Face's cache, if the hub is in reach."""
    script = f"import transformers; transformers.AutoModel.from_pretrained({model!r})"
    command = [sys.executable, "-c", script]
    subprocess.run(command, env=_UNGUARDED_ENVIRONMENT, capture_output=True, check=False)
