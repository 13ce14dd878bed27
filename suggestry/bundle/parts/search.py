"""The files of the full-text index, which `SearchIndex` opens."""

from suggestry.bundle.part import Part

PART = Part(("search",), lambda contents: [contents.search], erase=None, upgrade=None)
