"""Finds the photos behind the names that annotation tools give them."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from workbench.importers.matching import FileNames
from workbench.importers.tables import Row
from workbench.store.project import Project

TOOLS_FOLDERS = re.compile(
    r"(?:^|(?<=/))(?:images/\d+|images|labels|masks|annotations|data|obj_\w+_data"
    r"|(?:train|val|valid|test)\d*)/",
    re.IGNORECASE,
)
# Label Studio puts 8 random digits before an upload's name. A date there belongs to the name.
UPLOAD_PREFIX = re.compile(r"(?!20\d\d[01]\d[0-3]\d)[0-9a-f]{8}(?:-|__)(?=.)")
# Its COCO files lead from the export to its own store of uploads, or name a local file in a query.
UPLOADS = re.compile(r"^(?:\.\./.*|.*/upload)/\d+/(?=[0-9a-f]{8}-)|^.*\?d=")
# Roboflow turns leaf.jpg into leaf_jpg.rf.<hash>.jpg.
ROBOFLOW_SUFFIX = re.compile(r"(?:_(?:jpe?g|png|heic|tiff?|webp|bmp))?\.rf\.\w+(?:\.\w+)?$", re.I)
MASK_SUFFIX = re.compile(r"[-_. ](?:mask|seg|segmentation|label|gt)$", re.IGNORECASE)


def match_names(
    project: Project, names: Sequence[str], beside: Path
) -> tuple[dict[int, str], list[str]]:
    """The photo id for each name's position, and what is wrong with each of the others."""
    files = FileNames(project)
    rows = [
        Row(number, {"file": next((n for n in _spellings(name) if files.knows(n, beside)), name)})
        for number, name in enumerate(names, 1)
    ]
    matched, unmatched = files.match(rows, beside)
    problems = [line.split(": ", 1)[1] for line in unmatched]
    return {row.number - 1: photo_id for row, _, photo_id in matched}, problems


def _spellings(name: str) -> Iterator[str]:
    """The name itself first, since photos may have been added under a tool's names."""
    yield name
    path = UPLOADS.sub("", unquote(name).replace("\\", "/"))
    folders, slash, file = path.rpartition("/")
    unprefixed = file[prefix.end() :] if (prefix := UPLOAD_PREFIX.match(file)) else file
    for start in dict.fromkeys([folders + slash, TOOLS_FOLDERS.sub("", folders + slash)]):
        for one in dict.fromkeys([file, unprefixed]):
            yield from (start + one, start + ROBOFLOW_SUFFIX.sub("", one))
            yield start + MASK_SUFFIX.sub("", one)
