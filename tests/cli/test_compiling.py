"""Compiling ahead, on a spare core."""

import numba
import polars as pl
import psutil
import pytest

from cli.compiling import compiling_ahead
from suggestry.delivery.rehearsal import rehearse
from tests.helpers.site import eventually


def compilers():
    running = psutil.process_iter(["ppid", "cmdline"])
    ours = [each for each in running if each.info["ppid"] == psutil.Process().pid]
    return [each for each in ours if "cli.compiling" in (each.info["cmdline"] or ())]


def compile_a_kernel(module):
    def kernel():
        return 1

    kernel.__module__ = module
    numba.njit(kernel)()


def test_the_rehearsal_runs_with_no_part_failing(caplog):
    rehearse()
    assert not caplog.records


@pytest.mark.slow
@pytest.mark.skipif(pl.thread_pool_size() < 2, reason="It needs a spare core.")
def test_one_child_starts_when_a_kernel_of_ours_is_missing_and_stops_with_the_block():
    with compiling_ahead():
        compile_a_kernel("a_users_model")
        assert not compilers()
        for _ in range(2):
            compile_a_kernel("suggestry.delivery.rehearsal")
        eventually(compilers, seconds=10)
        (child,) = compilers()
    assert not child.is_running()
