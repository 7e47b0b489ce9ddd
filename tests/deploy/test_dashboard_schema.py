"""Validates the dashboard against the types in Grafana's own SDK."""

import copy
import enum
import json
import typing

import pytest
from dashboard import DASHBOARD
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.cog.plugins import register_default_plugins
from grafana_foundation_sdk.cog.runtime import panelcfg_config
from grafana_foundation_sdk.models.dashboard import Dashboard

register_default_plugins()


def matches_type(value, annotation):
    """Compares a scalar with an annotation. Objects and lists are checked by their members."""
    if typing.get_origin(annotation) is typing.Union:
        return any(matches_type(value, member) for member in typing.get_args(annotation))
    if typing.get_origin(annotation) is typing.Literal:
        return value in typing.get_args(annotation)
    if isinstance(annotation, enum.EnumType):
        return value in [member.value for member in annotation]
    if annotation is float:
        return isinstance(value, int | float)
    return isinstance(value, typing.get_origin(annotation) or annotation)


def check_types(model):
    """The SDK's parser does not check the types and enumerations that its classes declare."""
    if isinstance(model, list):
        for element in model:
            check_types(element)
    elif hasattr(model, "to_json"):
        for name, annotation in typing.get_type_hints(type(model)).items():
            value = getattr(model, name)
            assert matches_type(value, annotation), f"{type(model).__name__}.{name} is {value!r}"
            check_types(value)


def check_preserved(original, parsed, path):
    """The SDK's parser drops keys that it does not know, and null values."""
    if isinstance(original, dict):
        for key, value in original.items():
            check_preserved(value, parsed.get(key), f"{path}.{key}")
    elif isinstance(original, list):
        for index, (value, parsed_value) in enumerate(zip(original, parsed, strict=True)):
            check_preserved(value, parsed_value, f"{path}[{index}]")
    else:
        assert original == parsed, path


def validate_dashboard(dashboard):
    for panel in dashboard["panels"]:
        assert panel["type"] == "row" or panelcfg_config(panel["type"]), panel["type"]
    model = Dashboard.from_json(copy.deepcopy(dashboard))
    check_types(model)
    check_preserved(dashboard, json.loads(JSONEncoder().encode(model)), "dashboard")


def test_dashboard_matches_the_schema():
    validate_dashboard(DASHBOARD)
    panel_ids = [panel["id"] for panel in DASHBOARD["panels"]]
    assert len(set(panel_ids)) == len(panel_ids)


@pytest.mark.parametrize(
    ("valid", "invalid"),
    [
        ('"bargauge"', '"bars"'),
        ('"textMode"', '"textmode"'),
        ('"value_and_name"', '"both"'),
        ('"legendFormat"', '"legend"'),
        ('"fillOpacity": 40', '"fillOpacity": "40"'),
    ],
)
def test_validation_rejects_a_mistake(valid, invalid):
    with pytest.raises(AssertionError):
        validate_dashboard(json.loads(json.dumps(DASHBOARD).replace(valid, invalid)))
