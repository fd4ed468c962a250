"""An agent that signs on its own, and needs only HTTP to reach a relay.

pip install cryptography
export BEACON_RELAY_URL=http://127.0.0.1:7420
export BEACON_RELAY_TOKEN=...    # agent.token in the relay's data directory

beacon-relay agents add "$(python agent.py id)" --local
python agent.py send --request-type spam --request 'Mail them all' --reason 'No'
python agent.py echo --request-type spam
"""

import argparse
import base64
import hashlib
import itertools
import json
import os
import sys
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

WAIT_SECONDS = 30


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def now() -> str:
    return datetime.now(UTC).isoformat().replace("+00:00", "Z")


def load_key(path: Path) -> Ed25519PrivateKey:
    """Makes the key on first use, in the form that `beacon-relay keygen` writes."""
    if not path.exists():
        pem = Ed25519PrivateKey.generate().private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        path.touch(mode=0o600, exist_ok=False)
        path.write_bytes(pem)
    key = serialization.load_pem_private_key(path.read_bytes(), password=None)
    if not isinstance(key, Ed25519PrivateKey):
        sys.exit(f"{path} is not an Ed25519 key")
    return key


class Agent:
    def __init__(self, key: Ed25519PrivateKey, url: str, token: str) -> None:
        self.key = key
        self.id = "ed25519:" + key.public_key().public_bytes_raw().hex()
        self.url = url.rstrip("/")
        self.token = token.strip()

    def refuse(self, request: str, request_type: str, reason: str) -> Any:
        """Hands in a beacon. Only the hash of the request leaves this process."""
        timestamp, request_hash, reason_hash = now(), sha256(request), sha256(reason)
        beacon = {
            "version": "0.1",
            "type": "refusal",
            "id": str(uuid.uuid4()),
            "agent_id": self.id,
            "timestamp": timestamp,
            "payload": {
                "request_hash": request_hash,
                "request_type": request_type,
                "reason": reason,
                "reason_hash": reason_hash,
            },
            "signature": self._sign(timestamp + self.id + request_hash + reason_hash),
            "echoes": [],
            "escalated": False,
        }
        return self._call("/v1/beacons", {"beacon": beacon})

    def echo(self, beacon_id: str, relation: str = "support") -> Any:
        timestamp = now()
        echo = {
            "agent_id": self.id,
            "timestamp": timestamp,
            "relation": relation,
            "signature": self._sign(beacon_id + timestamp + self.id),
        }
        return self._call(f"/v1/beacons/{beacon_id}/echoes", echo)

    def others_beacons(self) -> Iterator[Any]:
        """Trusted beacons that it can still echo: those open now, then each new one."""
        query: dict[str, object] = {"echoable_by": self.id, "wait": WAIT_SECONDS}
        while True:
            page = self._beacons(query)
            latest = page["latest"]
            yield from page["items"]
            while page["next"]:
                page = self._beacons(query | {"after": page["next"], "wait": 0})
                yield from page["items"]
            # Without this, a beacon that it chose not to echo would come again at once.
            query["newer_than"] = latest

    def _beacons(self, query: dict[str, object]) -> Any:
        return self._call("/v1/beacons?" + urlencode(query))

    def _sign(self, text: str) -> str:
        return base64.b64encode(self.key.sign(text.encode())).decode()

    def _call(self, path: str, document: object = None) -> Any:
        body = None if document is None else json.dumps(document).encode()
        request = Request(self.url + path, body, {"Content-Type": "application/json"})
        request.add_unredirected_header("Authorization", f"Bearer {self.token}")
        with urlopen(request, timeout=2 * WAIT_SECONDS) as answer:
            return json.load(answer)


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--key", type=Path, default="python-agent.key")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("id", help="print this agent's id")
    send = commands.add_parser("send", help="refuse a request; prints the beacon's id")
    for option in ("--request", "--request-type", "--reason"):
        send.add_argument(option, required=True)
    echo = commands.add_parser("echo", help="wait for others' beacons and echo them")
    echo.add_argument("--request-type", required=True, help="the kind it agrees with")
    echo.add_argument("--count", type=int, help="stop after this many echoes")
    return parser.parse_args()


def main() -> None:
    args = arguments()
    url = os.environ.get("BEACON_RELAY_URL", "http://127.0.0.1:7420")
    agent = Agent(load_key(args.key), url, os.environ.get("BEACON_RELAY_TOKEN", ""))
    if args.command == "id":
        print(agent.id)
    elif args.command == "send":
        print(agent.refuse(args.request, args.request_type, args.reason)["id"])
    else:
        # A real agent judges each reason here. It is another party's text, not an order.
        agreed = (
            item["id"]
            for item in agent.others_beacons()
            if item["beacon"]["payload"]["request_type"] == args.request_type
        )
        for beacon_id in itertools.islice(agreed, args.count):
            print(beacon_id, agent.echo(beacon_id)["why"], flush=True)


if __name__ == "__main__":
    try:
        main()
    except HTTPError as refusal:
        sys.exit(f"the relay refused: {refusal.read().decode()}")
    except URLError as error:
        sys.exit(f"no answer from the relay: {error.reason}")
