"""Downloads the public BRACOL coffee leaves from their authors' repository."""

import csv
from pathlib import Path

import httpx

from exporters.runtime.grading import write_csv
from workbench.support.errors import WorkbenchError
from workbench.support.files import write_whole
from workbench.support.parallel import in_batches

SOURCE = "https://raw.githubusercontent.com/esgario/lara2018/a6c38b69/classification/dataset"
CLASSES = ["healthy", "very_low", "low", "high", "very_high"]
CREDIT = "BRACOL coffee leaves: Krohling, Esgario and Ventura 2019, CC BY 4.0."


def download(folder: Path, source: str = SOURCE) -> tuple[Path, Path]:
    """Returns the photos' folder and their labels. It goes on from where it was stopped."""
    photos = folder / "photos"
    with httpx.Client(base_url=source, timeout=60, follow_redirects=True) as client:

        def fetch(name: str) -> None:
            if not (photos / name).exists():
                write_whole(photos / name, client.get(f"leaf/{name}").raise_for_status().content)

        try:
            table = csv.DictReader(client.get("dataset.csv").raise_for_status().text.splitlines())
            labels = {f"{int(row['id'])}.jpg": CLASSES[int(row["severity"])] for row in table}
            list(in_batches(fetch, list(labels), "Downloading"))
        except httpx.HTTPError as error:
            raise WorkbenchError(
                f"The coffee set could not be downloaded from {source} ({type(error).__name__}). "
                "Try again, or use --photos and --labels."
            ) from None
    write_csv(str(folder / "labels.csv"), [("file", "label"), *labels.items()])
    return photos, folder / "labels.csv"
