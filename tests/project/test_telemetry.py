import os
import subprocess
import sys

from tests.helpers.site import PROJECT

SWITCHES = ["ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY", "DAGSTER_DISABLE_TELEMETRY"]


def test_importing_the_library_turns_telemetry_off_before_its_senders_are_imported():
    code = f"""
import os, sys, suggestry
assert not {{"onnxruntime", "huggingface_hub", "dagster"}} & set(sys.modules)
print(*map(os.environ.get, {SWITCHES}))
"""
    variables = {name: value for name, value in os.environ.items() if name not in SWITCHES}
    printed = subprocess.check_output([sys.executable, "-c", code], env=variables, cwd=PROJECT, text=True)
    assert printed.split() == ["1"] * len(SWITCHES)
