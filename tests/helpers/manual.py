"""The examples in the manual."""

import re

from tests.helpers.site import PROJECT


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (PROJECT / "docs" / page).read_text(), re.DOTALL)
