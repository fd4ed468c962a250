"""Lets Schemathesis reach what it cannot alone: signed documents, JSON Lines, streams."""

import hashlib
import json
import os
from pathlib import Path

import requests
import schemathesis
from cryptography.hazmat.primitives.serialization import load_pem_private_key

KEY = load_pem_private_key(Path("agent.key").read_bytes(), None)
AGENT_ID = "ed25519:" + KEY.public_key().public_bytes_raw().hex()
JSON_LINES = "application/x-ndjson"


def leave_a_note():
    """Gives the inbox an entry, and returns its id."""
    url = Path("address").read_text().strip()
    note = {"type": "park.note", "author": {"kind": "agent"}, "body": "Hello."}
    requests.post(f"{url}/v0/notes", json=note, timeout=60).raise_for_status()
    token = {"Authorization": f"Bearer {os.environ['TOKEN']}"}
    inbox = requests.get(f"{url}/v1/inbox", headers=token, timeout=60)
    return inbox.json()["items"][0]["id"]


ENTRY_ID = leave_a_note()


def sign(text):
    return KEY.sign(text.encode(errors="replace")).hex()


def sign_beacon(beacon):
    payload = beacon["payload"]
    reason = payload["reason"].encode(errors="replace")
    payload["reason_hash"] = hashlib.sha256(reason).hexdigest()
    hashes = payload["request_hash"] + payload["reason_hash"]
    beacon["agent_id"] = AGENT_ID
    beacon["signature"] = sign(beacon["timestamp"] + AGENT_ID + hashes)


def sign_echo(body, beacon_id):
    body["beacon_id"] = beacon_id
    echo = body["echo"]
    echo["agent_id"] = AGENT_ID
    echo["signature"] = sign(f"{beacon_id}{echo['timestamp']}{AGENT_ID}")


def keep_first_chunk(response, **_):
    if response.ok:
        response._content = next(response.iter_content(None))
        response.close()


@schemathesis.hook
def before_call(ctx, case, kwargs):
    if case.path == "/v1/events":
        kwargs["hooks"] = {"response": keep_first_chunk}
    is_known = (case.path_parameters or {}).get("id") == os.environ["BEACON_ID"]
    if is_known and case.path.startswith("/v1/inbox/"):
        case.path_parameters["id"] = ENTRY_ID
    wait = (case.query or {}).get("wait")
    if type(wait) in (int, float) and wait > 0.01:
        case.query["wait"] = 0.01
    is_valid = case.meta and case.meta.generation.mode.is_positive
    if is_valid and case.method == "POST" and isinstance(case.body, dict):
        if case.path == "/v1/beacons":
            sign_beacon(case.body["beacon"])
        if case.path == "/v1/beacons/{id}/echoes":
            sign_echo(case.body, case.path_parameters["id"])


@schemathesis.serializer(JSON_LINES)
def write_lines(ctx, value):
    text = value if isinstance(value, str) else json.dumps(value, default=repr)
    return text.encode(errors="replace")


@schemathesis.deserializer(JSON_LINES)
def read_lines(ctx, response):
    return [json.loads(line) for line in response.content.splitlines()]
