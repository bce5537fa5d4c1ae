import collections
import shutil

import numpy as np
import pytest

from jetfleet.data import build
from jetfleet.data.sources import Decoded
from jetfleet_agent.records.model import Tensor
from jetfleet_agent.samples import Samples
from tests.data.kit import codes, shaded


def test_the_sample_is_seeded_and_spans_the_classes(kit):
    labels = [0] * 200 + [1] * 45 + [2] * 5
    np.savez(kit.path("d.npz"), image=shaded(range(250)), labels=labels)
    keys = {"data": "x.npy", "calib": "d.npz", "calib_samples": 25}
    np.save(kit.path("x.npy"), shaded([255]))
    chosen = kit.shades(kit.prepare(**keys).calibration)
    assert collections.Counter(labels[shade] for shade in set(chosen)) == {0: 10, 1: 10, 2: 5}
    assert max(shade for shade in chosen if shade < 200) > 100
    shutil.rmtree(kit.cache.root)
    assert kit.shades(kit.prepare(**keys).calibration) == chosen


def test_scored_images_are_not_decoded_again_to_calibrate(kit, monkeypatch):
    kit.images({f"d/{int(shade < 3)}/{shade}.png": shade for shade in range(30)})
    decoded, pack_images = [], build.pack_images
    monkeypatch.setattr(build, "pack_images", lambda files, *rest: decoded.extend(files) or pack_images(files, *rest))
    reused = kit.prepare(data="d", calib_samples=6).calibration
    assert len(decoded) == 30
    assert len(set(kit.shades(reused))) == 6 and sum(shade < 3 for shade in kit.shades(reused)) > 0
    shutil.rmtree(kit.cache.root)
    monkeypatch.setattr(build, "Decoded", lambda files, array: Decoded([], array))  # so that nothing can be reused
    assert kit.prepare(data="d", calib_samples=6).calibration == reused
    assert len(decoded) == 30 + 30 + 6


def test_folders_count_as_classes_whatever_their_names(kit):
    kit.images({f"c/{'night' if shade < 3 else '2024'}/{shade}.png": shade for shade in range(30)})
    assert {0, 1, 2} < set(kit.shades(kit.prepare(calib="c", calib_samples=6).calibration))


def test_calibration_and_scoring_share_one_preprocessing(kit):
    kit.images({"d/0/a.png": 51})
    np.save(kit.path("c.npy"), shaded([51]))
    prepared = kit.prepare(data="d", calib="c.npy", mean="0.1", std="0.5")
    np.testing.assert_array_equal(kit.fed(prepared.calibration)["image"], kit.fed(prepared.scoring)["image"])
    np.testing.assert_allclose(kit.fed(prepared.calibration)["image"], 0.2)


def test_pixels_and_normalised_values_cannot_be_mixed(kit):
    kit.images({"d/0/a.png": 51})
    np.save(kit.path("c.npy"), np.full((1, 4, 4), -0.7))
    assert "one preprocessing cannot serve both" in kit.refusal(data="d", calib="c.npy", preprocess="mnist")


def test_one_changed_image_or_mean_gives_other_calibration_data(kit):
    kit.images({"c/a.png": 1, "c/b.png": 2})
    before = kit.prepare(calib="c", mean="0.5").calibration
    assert kit.prepare(calib="c", mean="0.5").calibration == before
    assert kit.prepare(calib="c", mean="0.4").calibration != before
    kit.images({"c/b.png": 3})
    assert kit.prepare(calib="c", mean="0.5").calibration != before


def test_four_images_fill_a_batch_of_eight_with_a_warning(kit):
    kit.images({f"c/{shade}.png": shade for shade in range(1, 5)})
    prepared = kit.prepare(calib="c", scale=1)
    batch = np.zeros((8, 1, 4, 4), np.float32)
    assert Samples(kit.cache, prepared.calibration).fill(0, {"image": batch}) == 4
    assert sorted(batch[:, 0, 0, 0]) == [1, 1, 2, 2, 3, 3, 4, 4]
    assert codes(prepared.calibration_notices) == ["few-calibration-samples", "calibrated-on-scored-data"]


def test_an_empty_folder_is_refused(kit):
    kit.write("c/Thumbs.db", "x")
    assert kit.refusal(calib="c").startswith("c holds no images or arrays")


@pytest.mark.parametrize(
    ("keys", "count", "expected"),
    [
        ({"data": "d.npz"}, 200, (200, 100, 100)),
        ({"data": "d.npz"}, 3000, (3000, 1000, 512)),
        ({"data": "d.npz", "samples": 150}, 200, (150, 100, 100)),
        ({"calib": "d.npz"}, 200, (200, 40, 160)),
        ({"calib": "d.npz"}, 3000, (512, 512, 512)),
    ],
)
def test_the_first_scored_samples_do_not_calibrate(kit, keys, count, expected):
    inputs = [Tensor("x", "float32", [1, 1])]
    np.savez(kit.path("d.npz"), x=np.arange(count)[:, None], labels=np.arange(count) * 10 // count)
    prepared = kit.prepare(inputs, **keys)
    scored, calibrating = (kit.fed(each, inputs)["x"][:, 0] for each in (prepared.scoring, prepared.calibration))
    assert (len(set(scored)), prepared.spared, len(set(calibrating))) == expected
    assert not set(scored[: prepared.spared]) & set(calibrating)
    assert len(set(scored[:30] * 10 // count)) > 7  # though the file is sorted by class
    if "data" in keys:
        np.testing.assert_array_equal(kit.stored(prepared.scoring.labels), scored * 10 // count)
    assert codes(prepared.calibration_notices) == ["calibrated-on-scored-data"] * ("data" in keys)


def test_calibration_images_copied_from_the_scored_ones_are_counted(kit):
    kit.images({f"d/0/{shade}.png": shade for shade in range(10)} | {f"c/{shade}.png": shade for shade in range(7, 20)})
    assert "calibrated on 3 of the scored samples" in kit.prepare(data="d", calib="c").calibration_notices[-1].message


def test_calibration_stays_clear_of_a_scored_sample(kit):
    np.savez(kit.path("d.npz"), image=shaded(range(250)), labels=[0, 1] * 125)
    prepared = kit.prepare(data="d.npz", samples=100)
    assert sorted(kit.shades(prepared.scoring) + kit.shades(prepared.calibration)) == list(range(250))
    assert not prepared.calibration_notices
