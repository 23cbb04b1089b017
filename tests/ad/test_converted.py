"""An sssd.conf for the domain, and the whosit.toml made of it, give the same snapshot."""

import json

import pytest

from harness.domain import PRESETS


@pytest.mark.parametrize("preset", PRESETS)
def test_both_give_the_same_snapshot(whosit, domain, tmp_path, preset):
    old, new = tmp_path / "sssd.conf", tmp_path / "whosit.toml"
    old.write_text(domain.sssd_conf(preset))
    new.write_text(whosit.ok("config", "convert", old, "--password-file", tmp_path / "password"))
    reports = [
        whosit.ok("sync", "--json", "--config", config, "--state", tmp_path / config.stem)
        for config in [old, new]
    ]
    first, second = (json.loads(report)["manifest"]["digest"] for report in reports)
    assert first == second
