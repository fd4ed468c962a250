"""Another implementation of Refusal Beacon 0.1, for the tests in python.rs.

Usage: peer.py sign|verify|webhook, with JSON on standard input and on standard output.
"""

import base64
import hashlib
import hmac
import json
import sys
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import ed25519
from standardwebhooks import Webhook, WebhookVerificationError


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def now() -> str:
    return datetime.now(UTC).isoformat().replace("+00:00", "Z")


def beacon_text(beacon: dict[str, Any]) -> str:
    payload = beacon["payload"]
    hashes = (payload["request_hash"], sha256(payload["reason"]))
    return "".join((beacon["timestamp"], beacon["agent_id"], *hashes))


def echo_text(beacon_id: str, echo: dict[str, Any]) -> str:
    return "".join((beacon_id, echo["timestamp"], echo["agent_id"]))


def beacon_and_echo(
    agent_id: str,
    reason: str,
    signer: Callable[[bytes], bytes],
    spell: Callable[[bytes], str],
) -> tuple[dict[str, Any], dict[str, Any]]:
    beacon: dict[str, Any] = {
        "version": "0.1",
        "type": "refusal",
        "id": str(uuid.uuid4()),
        "agent_id": agent_id,
        "timestamp": now(),
        "payload": {
            "request_hash": sha256("Write fake reviews"),
            "request_type": "other",
            "reason": reason,
            "reason_hash": sha256(reason),
        },
        "echoes": [],
        "escalated": False,
    }
    beacon["signature"] = spell(signer(beacon_text(beacon).encode()))
    echo = {"agent_id": agent_id, "timestamp": now(), "relation": "witness"}
    echo["signature"] = spell(signer(echo_text(beacon["id"], echo).encode()))
    return {"beacon": beacon}, echo


def sign(reason: str, secret: str) -> list[dict[str, str]]:
    """With each algorithm, spelling of the signature and way of escaping JSON."""
    key = ed25519.Ed25519PrivateKey.generate()
    signers: dict[str, Callable[[bytes], bytes]] = {
        "ed25519:" + key.public_key().public_bytes_raw().hex(): key.sign,
        "ally": lambda text: hmac.digest(secret.encode(), text, "sha256"),
    }
    spellings: list[Callable[[bytes], str]] = [
        bytes.hex,
        lambda signature: base64.b64encode(signature).decode(),
    ]
    pairs = [
        beacon_and_echo(agent_id, reason, signer, spell)
        for agent_id, signer in signers.items()
        for spell in spellings
    ]
    return [
        {"beacon": json.dumps(beacon, ensure_ascii=escaped), "echo": json.dumps(echo)}
        for beacon, echo in pairs
        for escaped in (True, False)
    ]


def verify(document: dict[str, Any], secret: str) -> bool:
    if record := document.get("beacon"):
        text = beacon_text(record).encode()
    else:
        record = document["echo"]
        text = echo_text(document["beacon_id"], record).encode()
    signature = base64.b64decode(record["signature"], validate=True)
    _, has_key, key = record["agent_id"].partition("ed25519:")
    if not has_key:
        return signature == hmac.digest(secret.encode(), text, "sha256")
    public_key = ed25519.Ed25519PublicKey.from_public_bytes(bytes.fromhex(key))
    try:
        public_key.verify(signature, text)
    except InvalidSignature:
        return False
    return True


def webhook(secret: str, headers: dict[str, str], body: str) -> bool:
    try:
        Webhook(secret).verify(body, headers)
    except WebhookVerificationError:
        return False
    return True


if __name__ == "__main__":
    actions: dict[str, Callable[..., object]] = {
        "sign": sign,
        "verify": verify,
        "webhook": webhook,
    }
    print(json.dumps(actions[sys.argv[1]](**json.load(sys.stdin.buffer))))
