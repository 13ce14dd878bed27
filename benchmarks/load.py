"""Load on a server on loopback, from wrk."""

import json
import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass

_REPORT = """
function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  local rate = summary.requests / summary.duration * 1e6
  io.write(string.format("RESULT %f %f %d\\n", rate, latency:percentile(99) / 1000, failed))
end
"""


@dataclass(frozen=True)
class Measured:
    rate: float
    p99_ms: float


def wrk(port: int, script: str, seconds: int, connections: int = 32) -> Measured:
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as file:
        file.write(script + _REPORT)
        file.flush()
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", file.name, f"http://127.0.0.1:{port}"]
        printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    rate, p99, failed = re.findall(r"RESULT (\S+) (\S+) (\S+)", printed)[0]
    if int(failed):
        raise SystemExit(f"{failed} requests failed:\n{printed}")
    return Measured(float(rate), float(p99))


def reading(key: str, users: int, query: str, pause_ms: float = 0) -> str:
    """Each request is for another user. With a pause, each connection waits about that long between requests."""
    pause = f"function delay() return math.random() * {2 * pause_ms} + 0.5 end" if pause_ms else ""
    return f"""
local user = math.random({users})
function request()
  user = (user + 7919) % {users}
  local path = string.format("/v1/users/reader-%04d/recommendations?{query}", user)
  return wrk.format("GET", path, {{Authorization = "Bearer {key}"}})
end
{pause}
"""


def asking_for_pages(key: str, origin: str, pages: Sequence[object]) -> str:
    """Each request is for one of these pages' lists, as from a browser."""
    bodies = ",".join(f"[==[{json.dumps(page)}]==]" for page in pages)
    return f"""
local bodies, headers = {{{bodies}}}, {{Authorization = "Bearer {key}", Origin = "{origin}"}}
function request() return wrk.format("POST", "/v1/lists", headers, bodies[math.random(#bodies)]) end
"""


def posting(key: str, users: int, items: int, batch: int, pause_ms: int = 0) -> str:
    """Batches of views, each with an id of its own."""
    pause = f"function delay() return {pause_ms} end" if pause_ms else ""
    row = '{"user_id":"reader-%04d","item_id":"10.5555/synth.%05d","event":"view","event_id":"%d-%d"}'
    return f"""
local number, start = 0, os.time()
function request()
  local rows = {{}}
  for row = 1, {batch} do
    number = number + 1
    rows[row] = string.format('{row}', math.random({users}) - 1, math.random({items}) - 1, start, number)
  end
  local headers = {{Authorization = "Bearer {key}", ["Content-Type"] = "application/json"}}
  return wrk.format("POST", "/v1/events", headers, "[" .. table.concat(rows, ",") .. "]")
end
{pause}
"""
