"""`policy.json`: a policy as plain, versioned data."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import msgspec

from primum import __version__
from primum.policies.format1 import migrated
from primum.policies.policy import Policy
from primum.study.errors import StudyError
from primum.study.files import read_bytes, writing
from primum.study.sizes import MAX_POLICY_BYTES
from primum.study.wording import naming

FORMAT = 2


def save_policy(policy: Policy, path: str | os.PathLike[str]) -> None:
    """Write a policy. The same policy always gives the same bytes."""
    body = msgspec.to_builtins(policy, enc_hook=lambda value: value.tolist())
    envelope = {
        "primum_policy_format": FORMAT,
        "written_by": f"primum {__version__}",
        "design": design_name(len(policy.stages)),
        "checksum": _checksum(body),
        "policy": body,
    }
    with writing(Path(path)) as scratch:
        scratch.write_bytes(json.dumps(envelope, indent=1, allow_nan=False).encode() + b"\n")


def load_policy(path: str | os.PathLike[str]) -> Policy:
    """Read a policy that this or an earlier release saved."""
    with naming(path):
        raw = read_bytes(Path(path), MAX_POLICY_BYTES, "a policy")
        try:
            envelope = json.loads(raw)
        except (ValueError, RecursionError):
            raise _damaged("it is not whole JSON") from None
        version = envelope.get("primum_policy_format") if isinstance(envelope, dict) else None
        if not isinstance(version, int) or version < 1:
            raise StudyError("This is not a Primum policy. Use the policy.json in a study's output folder.")
        if version > FORMAT:
            raise StudyError(f"The policy has format {version}; this release reads up to {FORMAT}. Upgrade Primum.")
        if envelope.get("checksum") != _checksum(envelope.get("policy")):
            raise _damaged("its contents do not match its checksum")
        try:
            body = envelope["policy"] if version == FORMAT else migrated(envelope["design"], envelope["policy"])
            return msgspec.convert(body, Policy)
        except (msgspec.ValidationError, LookupError, TypeError) as error:
            raise _damaged(f"it does not have the layout of format {version} ({error})") from None


def design_name(stages: int) -> str:
    return {1: "one_decision", 2: "two_decisions"}.get(stages, "several_decisions")


def _damaged(cause: str) -> StudyError:
    return StudyError(f"The policy is damaged: {cause}. Copy it again from the study's output folder.")


def _checksum(body: Any) -> str:
    """Of the values, so that line ends and indentation may change on the way."""
    return hashlib.sha256(json.dumps(body, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
