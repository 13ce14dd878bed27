"""The files in `deploy/` agree with the product, and with their own tools where those are installed."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tomllib

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families
from typer.main import get_command

from cli.main import app
from tests.helpers.service import in_process
from tests.helpers.site import PROJECT

DEPLOY = PROJECT / "deploy"
UNITS = sorted(DEPLOY.glob("*.service"))


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"There is no {program} on the PATH.")


def complaints_of(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stderr


@needs("systemd-analyze")
@pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.name)
def test_systemd_accepts_the_unit(unit, tmp_path):
    """It wants the program to exist, and only warns of a key that it does not know."""
    (copy := tmp_path / unit.name).write_text(unit.read_text().replace("/opt/suggestry/bin/suggestry", sys.executable))
    assert unit.name not in complaints_of("systemd-analyze", "verify", copy)


def test_each_command_line_is_one_that_suggestry_takes():
    lines = [shlex.split(re.search("ExecStart=(.*)", unit.read_text())[1])[1:] for unit in UNITS]
    lines.append(json.loads(re.search("^CMD (.*)", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)[1]))
    lines.append(yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["suggestry"]["command"])
    for name, *options in lines:
        assert get_command(app).commands[name].make_context(name, options).params["port"] in (8000, 3000)


def test_an_image_is_built_from_the_wheels_files_alone():
    wheel = tomllib.loads((PROJECT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    let_in = re.findall("^!(.*)", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.MULTILINE)
    assert set(let_in) == {*wheel["only-include"], "pyproject.toml", "uv.lock", "README.md"}


def test_the_alerts_read_only_metrics_that_the_service_has(released):
    with in_process(released) as service:
        service.mine("reader-0001")
        families = text_string_to_metric_families(service.client.get("/metrics").text)
    exported = {sample.name for family in families for sample in family.samples}
    assert set() < set(re.findall(r"suggestry_\w+", (DEPLOY / "alerts.yml").read_text())) <= exported


@needs("promtool")
def test_each_alert_fires_for_its_fault_and_not_otherwise():
    assert complaints_of("promtool", "test", "rules", PROJECT / "tests" / "deploy" / "alerts_cases.yml") == ""
