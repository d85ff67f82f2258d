"""Applies an inventory file: all of it, or nothing and a list of every mistake."""

import difflib
import tomllib
from decimal import Decimal
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models, transaction

from spotweb import drivers
from spotweb.accounts.access import Actor
from spotweb.accounts.models import Project
from spotweb.core.database import exclusive
from spotweb.fleet.models import Host, Image, Plan, Pool
from spotweb.inventory import entries
from spotweb.inventory.entries import KEYS, Changes, Entry

MAX_BYTES = 4 * 1024 * 1024
SECTIONS: dict[str, Any] = {"pools": Pool, "hosts": Host, "plans": Plan, "images": Image, "projects": Project}
#: In a file, the keys of these JSON fields stand beside the entry's own.
BAGS: dict[type, str] = {Host: "options", Image: "spec"}


class Mistakes(Exception):
    def __init__(self, *lines: str) -> None:
        super().__init__("\n".join(lines))


@exclusive()
def apply(content: bytes, actor: Actor, *, dry_run: bool = False) -> list[str]:
    """Returns a line for each entry that changed. A key that the file leaves out keeps its present value."""
    document = _parse(content)
    mistakes = [f"[[{name}]] {_unknown(name, list(SECTIONS), 'section')}" for name in document if name not in SECTIONS]
    report = []
    for section, model in SECTIONS.items():
        tables = document.get(section, [])
        if not (isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
            mistakes.append(f"{section}: write each entry under its own [[{section}]] line, with double brackets")
            continue
        seen: set[str] = set()
        for number, table in enumerate(tables, 1):
            label = f"{section} #{number}"
            try:
                table = _folded(table)
                label = f'{section} "{table["name"]}"' if "name" in table else label
                report += _apply_table(model, table, seen, actor)
            except ValidationError as error:
                mistakes += [f"{label}: {key}: {' '.join(texts)}" for key, texts in error.message_dict.items()]
    if mistakes:
        raise Mistakes(*mistakes)
    transaction.set_rollback(dry_run)
    return report


def _parse(content: bytes) -> dict[str, Any]:
    if len(content) > MAX_BYTES:
        raise Mistakes(f"the file is over {MAX_BYTES // 2**20} MiB; split it")
    try:
        document = tomllib.loads(content.decode("utf-8-sig"), parse_float=Decimal)
        return _folded(document)
    except UnicodeDecodeError as error:
        raise Mistakes(f"the file is not UTF-8 text (byte {error.start}); save it as UTF-8") from error
    except RecursionError as error:
        raise Mistakes("the file is nested too deeply") from error
    except ValidationError as error:
        raise Mistakes(f"[[{next(iter(error.message_dict))}]] is spelled in two letter cases; use one") from error
    except ValueError as error:
        raise Mistakes(f"the file is not valid TOML: {error}") from error


def _folded(table: dict[str, Any]) -> dict[str, Any]:
    folded: dict[str, Any] = {}
    for key, value in table.items():
        if key.lower() in folded:
            raise ValidationError({key: "is given twice"})
        folded[key.lower()] = value
    return folded


def _apply_table(model: Any, table: dict[str, Any], seen: set[str], actor: Actor) -> list[str]:
    name = table.get("name")
    if not isinstance(name, str):
        raise ValidationError({"name": "is missing" if name is None else "must be a string in quotes"})
    name = _clean(model, "name", name).lower()
    if name in seen:
        raise ValidationError({"name": "is used by an earlier entry too"})
    seen.add(name)
    entry = model.objects.filter(name=name).first() or model(name=name)
    is_new = entry.pk is None
    _fill(entry, {key: value for key, value in table.items() if key != "name"})
    changes = entries.save(entry, actor)
    what = f"{model._meta.model_name} {name}"
    return [f"create {what}" if is_new else f"update {what}: {_describe(changes)}"] if changes else []


def _fill(entry: Entry, table: dict[str, Any]) -> None:
    model, errors = type(entry), {}
    bag = BAGS.get(model)
    own = [key for key in KEYS[model] if key != bag]
    driver_before = getattr(entry, "driver", None)
    for key in own:
        field: Any = model._meta.get_field(key)
        try:
            if key in table:
                setattr(entry, key, _clean(model, key, table[key]))
            elif entry.pk is None and not (field.has_default() or field.blank):
                errors[key] = ["is missing"]
        except ValidationError as error:
            errors[key] = error.messages
    extra = {key: value for key, value in table.items() if key not in own}
    known = _extra_keys(entry)
    errors |= {key: [_unknown(key, own + known, "key")] for key in extra if key not in known}
    if isinstance(entry, Host) and entry.driver:
        errors |= _unloadable(entry.driver)
    if errors:
        raise ValidationError(errors)
    if bag:
        kept = getattr(entry, bag) if getattr(entry, "driver", None) == driver_before else {}
        setattr(entry, bag, kept | extra)


def _extra_keys(entry: Entry) -> list[str]:
    if isinstance(entry, Host) and not _unloadable(entry.driver):
        return list(entry.driver_class.option_types)
    return list(entries.IMAGE_TYPES) if isinstance(entry, Image) else []


def _unloadable(driver: str) -> dict[str, list[str]]:
    try:
        drivers.find(driver)
    except LookupError as error:
        return {"driver": [str(error)]}
    return {}


def _clean(model: Any, key: str, value: Any) -> Any:
    """The field's own checks, after ours: Django alone would take 1.5 for 1, and `true` for a number."""
    field = model._meta.get_field(key)
    if isinstance(field, models.BooleanField):
        fits, kind = isinstance(value, bool), "true or false"
    elif isinstance(field, models.IntegerField):
        whole = isinstance(value, Decimal) and value.is_finite() and abs(value) < 2**31 and value == int(value)
        fits, kind = type(value) in (int, str) or whole, "a whole number"
    elif isinstance(field, models.DecimalField):
        fits, kind = type(value) in (int, str, Decimal), 'a price, such as "0.040"'
    else:
        fits, kind = isinstance(value, str) and "\0" not in value, "a string in quotes"
    try:
        if not fits:
            raise ValidationError(f"must be {kind}")
        value = value.strip() if isinstance(value, str) else value
        if key == "pool":
            return Pool.objects.filter(name=value.lower()).first() or _no_pool(value)
        if key == "driver" and value.lower() in drivers.BUILT_IN:
            return value.lower()
        return field.clean(value, None)
    except ValidationError as error:
        raise (ValidationError({key: error.messages}) if key == "name" else error) from None


def _no_pool(name: str) -> Pool:
    raise ValidationError(f'"{name}" {_unknown(name, list(Pool.objects.values_list("name", flat=True)), "pool")}')


def _unknown(word: str, known: list[str], kind: str) -> str:
    close = difflib.get_close_matches(word, known, n=1)
    return f"is not a known {kind}; " + (f"did you mean {close[0]}?" if close else f"known are: {', '.join(known)}")


def _describe(changes: Changes) -> str:
    return ", ".join(f"{key} {_show(old)} -> {_show(new)}" for key, (old, new) in changes.items())


def _show(value: Any) -> str:
    return f"{value.normalize():f}" if isinstance(value, Decimal) else "unset" if value in (None, "") else str(value)
