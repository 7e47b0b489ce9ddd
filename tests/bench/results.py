"""Stores measurements in a JSON file, so that the benchmark can be run incrementally."""

import fcntl
import json
from pathlib import Path
from typing import Any, NamedTuple

Record = dict[str, Any]


class Key(NamedTuple):
    machine: str
    operation: str
    matrix: str
    dtype: str
    value_kind: str
    implementation: str


def parse_records(text: str) -> dict[Key, Record]:
    return {Key(*(r[field] for field in Key._fields)): r for r in json.loads(text or "[]")}


def load_records(path: Path) -> dict[Key, Record]:
    if not path.exists():
        return {}
    with path.open() as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        return parse_records(file.read())


def save_record(path: Path, key: Key, record: Record | None) -> None:
    """Adds or replaces a record, or removes it if `record` is None. Safe across processes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        records = parse_records(file.read())
        records.pop(key, None)
        if record:
            records[key] = key._asdict() | record
        text = ",\n".join(json.dumps(records[key]) for key in sorted(records))
        file.truncate(0)
        file.write(f"[\n{text}\n]\n")
