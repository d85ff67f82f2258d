"""Public ids, such as `srv_1mz4v0k2c8f3km`. They sort by time, so they also serve as cursors."""

import secrets
from datetime import datetime

ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"
LENGTH = 14
RANDOM_BITS = 25


def new_ids(prefix: str, at: datetime, count: int) -> list[str]:
    first = (round(at.timestamp() * 1000) << RANDOM_BITS) + secrets.randbits(RANDOM_BITS - 1)
    return [f"{prefix}_{_encode(number)}" for number in range(first, first + count)]


def new_id(prefix: str, at: datetime) -> str:
    return new_ids(prefix, at, 1)[0]


def _encode(number: int) -> str:
    return "".join(ALPHABET[number >> 5 * place & 31] for place in reversed(range(LENGTH)))
