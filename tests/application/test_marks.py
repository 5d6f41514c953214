"""From a rater's marks to a bundle that counts, on photos with a few small specks."""

from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image, ImageDraw

import workbench
from exporters.runtime.view import View
from tests.helpers import SMALL_BACKBONE, by_name, configure, on_device, rows
from workbench.commands.demo.leaves import draw_leaf
from workbench.features.spec import working_encoder
from workbench.models.heat import heat_maps
from workbench.models.storing import load_model
from workbench.store.answers import Answer, Origin, record
from workbench.support.files import now


def speckled(folder, count, seed):
    """Every other photo is a portrait. Returns each one's specks, as shares of it."""
    rng, specks = np.random.default_rng(seed), {}
    folder.mkdir()
    for number in range(count):
        image = draw_leaf(0, rng).rotate(90 * (number % 2), expand=True)
        spots = rng.uniform(0.1, 0.9, (int(np.exp(rng.uniform(0, 3.3))), 2))
        for spot in spots * image.size:
            ImageDraw.Draw(image).circle(spot.tolist(), 2.5, fill=(40, 25, 20))
        image.save(folder / f"{seed}-{number}.png", compress_level=1)
        specks[f"{seed}-{number}.png"] = spots
    return specks


@pytest.fixture(scope="module")
def counted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("counted")
    project = workbench.init(folder / "project", scale="count", size=128)
    project = configure(project, features={"backbones": [{"name": SMALL_BACKBONE}]})
    specks = speckled(folder / "photos", 60, seed=0)
    workbench.add(project, [folder / "photos"])
    batch = workbench.pick(project, 40).photos
    answers = []
    for photo in batch:
        own = specks[Path(photo.path).name]
        marks = tuple(map(tuple, own[:2].tolist())) if photo.mark else ()
        given = (photo.id, "grade", str(len(own)), "ana", Origin.GRADING, "", "k", now())
        answers.append(Answer(*given, marks=marks))
    record(project, answers)
    return project, batch, specks, workbench.train(project)


def test_marks_are_asked_for_outside_the_audit_and_small_ones_bring_more_pixels(counted):
    project, batch, _, model = counted
    audit = {photo.id for photo in by_name(project).values() if photo.audit}
    asked = {photo.id for photo in batch if photo.mark}
    assert (len(asked), asked & audit) == (15, set())
    assert "now seen at size 256" in model.verdict
    assert load_model(project).encoder == working_encoder(project)
    assert workbench.evaluate(project).concordance.value > 0.6


def test_the_bundle_counts_on_new_photos_and_shows_the_dashboards_map(counted, tmp_path):
    project, _, specks, _ = counted
    bundle = Path(workbench.export(project, heat_maps=True).folder)
    unseen = speckled(tmp_path / "new", 16, seed=1)
    on_device(bundle / "predict.py", tmp_path / "new", "--out", tmp_path / "out.csv")
    found = [row for row in rows(tmp_path / "out.csv") if row["value"]]
    truth = [len(unseen[Path(row["file"]).name]) for row in found]
    assert len(found) > 12
    assert np.corrcoef(np.log1p(truth), np.log1p([float(r["value"]) for r in found]))[0, 1] > 0.8

    model, photo = load_model(project), by_name(project)["0-1.png"]
    shown = heat_maps(project, model, [photo], [1])[photo.id]
    pixels = View(model.encoder.size).load(photo.paths[0])[None].astype(np.float32)
    session = onnxruntime.InferenceSession(bundle / "model.onnx")
    assert np.allclose(session.run(["heat_maps"], {"pixels": pixels})[0][0, 1], shown, atol=0.03)
    upright = np.asarray(Image.fromarray(shown).rotate(-90, expand=True))
    hottest = (np.array(np.unravel_index(upright.argmax(), upright.shape)) + 0.5) / upright.shape
    assert np.linalg.norm(specks["0-1.png"] - hottest[::-1], axis=1).min() < 0.06
