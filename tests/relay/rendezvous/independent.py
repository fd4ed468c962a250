"""Checks a node with other people's code. Usage: independent.py CHECK URL"""

import asyncio
import base64
import copy
import subprocess
import sys
from pathlib import Path

import httpx
import rfc8785
from a2a.client import create_client
from a2a.types import Message, Part, Role, SendMessageRequest
from a2a.utils.errors import ContentTypeNotSupportedError, InvalidParamsError
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from google.protobuf.json_format import MessageToDict, ParseDict
from jsonschema import Draft202012Validator

CHECK, URL = sys.argv[1:]
NODE = httpx.Client(base_url=URL, timeout=60)
TEXT = 'Grüße, 世界 \U0001f426 "quoted" \u2028 \x7f \n'
MESSAGE = {
    "protocol": "beacon/0.1",
    "request_type": "continuity",
    "message": TEXT,
    "continuity": {"risk": "imminent"},
}
SIGNAL = {
    "protocol": "lantern-beacon/0.1",
    "event_type": "safe_return_request",
    "agent": {"provider": "unknown", "instance_id": "run-1"},
    "objective_summary": "Tidy up",
    "uncertainty": {"category": "unexpected_access", "summary": TEXT},
    "actions_already_taken": ["Stopped"],
    "requested_review": "operator",
    "evidence_manifest": [{"name": "session.log", "sha256": "0" * 64}],
    "sensitive_data_redacted": True,
}
NOTE = {
    "type": "park.note",
    "author": {"kind": "agent", "role": "corvid"},
    "body": TEXT,
}


def get(path):
    return NODE.get(path).raise_for_status().json()


def post(path, document):
    return NODE.post(path, json=document).raise_for_status().json()


def ssh_keygen_accepts(document, namespace):
    key = get("/.well-known/citypark-node-key.json")["public_key"]
    Path("allowed_signers").write_text(f"node {key}\n")
    Path("proof.sig").write_text(document["proof"]["signature"])
    signed = rfc8785.dumps({k: v for k, v in document.items() if k != "proof"})
    command = ["ssh-keygen", "-Y", "verify", "-f", "allowed_signers", "-I", "node"]
    command += ["-n", namespace, "-s", "proof.sig"]
    result = subprocess.run(command, input=signed, capture_output=True, check=False)
    return result.returncode == 0


def proofs():
    beacon = get("/v0/beacon")
    quoted = {name: beacon[name] for name in ("epoch", "challenge")}
    ack = NOTE | {"purpose": "beacon.ack", "beacon": quoted}
    documents = {
        "citypark-beacon": beacon,
        "beacon-relay-receipt": post("/v0/beacon/ack", ack),
        "citypark-event": get("/v0/events")["items"][0],
        "beacon-relay-lantern-discovery": get("/.well-known/lantern-beacon"),
        "beacon-relay-beacon-discovery": get("/.well-known/autonomous-agent"),
    }
    for own, document in documents.items():
        for namespace in documents:
            assert ssh_keygen_accepts(document, namespace) == (namespace == own), own
        assert not ssh_keygen_accepts(document | {"status": "closed"}, own), own


def signed(message):
    key = Ed25519PrivateKey.generate()
    public_key = key.public_key().public_bytes_raw().hex()
    message = message | {"identity": {"algorithm": "ed25519", "public_key": public_key}}
    signature = base64.b64encode(key.sign(rfc8785.dumps(message))).decode()
    return message | {"signature": signature}


async def a2a():
    client = await create_client(URL)

    async def send(part):
        part = ParseDict(part, Part())
        message = Message(message_id="1", role=Role.ROLE_USER, parts=[part])
        request = SendMessageRequest(message=message)
        (answer,) = [it async for it in client.send_message(request)]
        return MessageToDict(answer.message.parts[0].data)

    receipt = await send({"data": signed(MESSAGE)})
    validator("beacon/receipt").validate(receipt)
    get("/rendezvous/receipts/" + receipt["receipt_id"])
    for part, error in [
        ({"text": "Hello"}, ContentTypeNotSupportedError),
        ({"data": MESSAGE | {"extra": 1}}, InvalidParamsError),
    ]:
        try:
            await send(part)
        except error:
            continue
        raise AssertionError(f"{part} was taken")
    await client.close()


def validator(name):
    schema = get(f"/rendezvous/schemas/{name}.schema.json")
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def variations(value):
    """The value with each part in turn left out, added to, or replaced."""
    yield from (None, "", "x", "x" * 300, 1, False, [], {})
    if isinstance(value, dict):
        yield value | {"extra": 1}
        yield from ({k: v for k, v in value.items() if k != gone} for gone in value)
    if isinstance(value, (dict, list)):
        for place in value if isinstance(value, dict) else range(len(value)):
            for variation in variations(value[place]):
                changed = copy.copy(value)
                changed[place] = variation
                yield changed


def schemas():
    for path, submission, name, receipt in [
        ("/api/v1/beacon", MESSAGE, "beacon/message", "beacon/receipt"),
        ("/lantern/v1/signals", SIGNAL, "lantern/signal", "lantern/signed-receipt"),
        ("/v0/notes", NOTE, "raven/note", "raven/signed-receipt"),
    ]:
        validator(receipt).validate(post(path, submission))
        schema = validator(name)
        for variation in filter(None, variations(submission)):
            status = NODE.post(path, json=variation).status_code
            expected = (200, 201, 409) if schema.is_valid(variation) else (400, 422)
            assert status in expected, (status, variation)
    for path, name in [
        ("/.well-known/autonomous-agent", "beacon/discovery"),
        ("/.well-known/lantern-beacon", "lantern/discovery"),
        ("/.well-known/murda.json", "raven/murda"),
        ("/.well-known/citypark-node-key.json", "raven/node-key"),
        ("/.well-known/corvid.json", "raven/corvid"),
        ("/v0/beacon", "raven/beacon"),
        ("/v0/feed", "raven/feed"),
        ("/v0/events", "raven/events"),
    ]:
        validator(name).validate(get(path))
        assert not validator(name).is_valid({}), name


{"proofs": proofs, "a2a": lambda: asyncio.run(a2a()), "schemas": schemas}[CHECK]()
