"""Draws assets.png from the pipeline's real graph. It needs Graphviz: `python -m docs.draw_assets`."""

import subprocess
import tempfile
import textwrap
from pathlib import Path

from definitions import pipeline
from suggestry.site.home import Home

_GREY, _VIOLET, _GREEN = ("#f3f4f9", "#c5c9e2"), ("#e8e6fd", "#a5a0f2"), ("#e2f5e9", "#72c791")
_COLOURS = {"raw": _GREY, "filtered": _GREY, "gate": _GREEN, "release": _GREEN}
_STYLE = (
    'graph [pad=0.3, ranksep=0.35]; edge [color="#8a8ca8"]; '
    'node [shape=box, style="rounded,filled", fontname="DejaVu Sans", margin="0.18,0.08"]'
)


def as_dot(home: Home) -> str:
    """The graph, with the models in one box."""
    graph = pipeline(home).resolve_asset_graph()
    assets = {key: graph.get(key) for key in graph.toposorted_asset_keys}
    box = {key: "models" if asset.group_name == "models" else key.to_user_string() for key, asset in assets.items()}
    lines = []
    for key, asset in assets.items():
        label = box[key] + (f" [{asset.partitions_def.name}]" if asset.partitions_def else "")  # type: ignore[attr-defined]
        label += ", with checks" * bool(asset.check_keys)
        if box[key] == "models":
            label = "\\n".join([label, *textwrap.wrap(" · ".join(home.settings.models), 60)])
        fill, border = _COLOURS.get(asset.group_name, _VIOLET)
        lines.append(f'{box[key]} [label="{label}", fillcolor="{fill}", color="{border}"]')
        lines += [f"{box[parent]} -> {box[key]}" for parent in sorted(asset.parent_keys)]
    return "\n".join(["digraph {", _STYLE, *dict.fromkeys(lines), "}"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as empty:
        picture = Path(__file__).with_name("assets.png")
        subprocess.run(["dot", "-Tpng", "-o", picture], input=as_dot(Home(empty)).encode(), check=True)
