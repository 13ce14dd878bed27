"""The style sheets, scripts and icons of the readers' pages and the console."""

import zlib
from importlib.resources import files
from pathlib import PurePath

from litestar import Response, get
from litestar.exceptions import NotFoundException
from litestar.params import FromPath

_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FOLDERS = [
    *(files("serving") / each / "static" for each in ("pages", "console")),
    files("suggestry") / "templates/static",
]
_FILES = {file.name: file.read_bytes() for folder in _FOLDERS for file in folder.iterdir()}


def static_url(name: str) -> str:
    """A file's URL. It changes with the file, so browsers may keep what they have fetched."""
    return f"/static/{name}?v={zlib.crc32(_FILES[name]):x}"


@get("/static/{name:str}")
async def static_file(name: FromPath[str]) -> Response[bytes]:
    if name not in _FILES:
        raise NotFoundException("There is no such file.")
    headers = {"Cache-Control": "public, max-age=86400", "X-Content-Type-Options": "nosniff"}
    return Response(_FILES[name], media_type=_MEDIA_TYPES[PurePath(name).suffix], headers=headers)


HANDLERS = [static_file]
