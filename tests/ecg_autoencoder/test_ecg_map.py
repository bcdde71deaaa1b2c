import re

import numpy as np
import pytest
import torch
from browsing import chromium, needs_a_browser
from selenium.webdriver import ActionChains

from coursekit.errors import CourseError
from data_scripts import ecg5000


@pytest.fixture
def beat_map(ecg, practice_data):
    torch.manual_seed(0)
    model = ecg.Autoencoder(10, 8, 2, 0.0)
    for weights in model.parameters():
        torch.nn.init.normal_(weights, std=0.5)  # Large enough for the output to depend on the input.
    return ecg.module("ecg_map").BeatMap(model, ecg5000.load(ecg5000.TEST))


@pytest.mark.parametrize("point", [1.0, (1, 2, 3), ("a", "b"), (0, float("nan"))])
def test_a_point_must_be_two_numbers(beat_map, point):
    with pytest.raises(CourseError, match="two numbers"):
        beat_map.show(point)


@needs_a_browser
def test_pointing_shows_the_beat_that_is_decoded_there(ecg, beat_map, monkeypatch, tmp_path):
    module, page = ecg.module("ecg_map"), tmp_path / "map.html"
    monkeypatch.setattr(module, "display", lambda data, raw: page.write_text(data["text/html"], encoding="utf-8"))
    beat_map.explore()
    with chromium() as browser:
        browser.get(page.as_uri())
        tiles = browser.find_elements("css selector", ".tile")
        pointed, other = (tile.find_element("tag name", "path") for tile in (tiles[47], tiles[48]))
        assert not pointed.is_displayed()
        ActionChains(browser).move_to_element(tiles[47].find_element("tag name", "rect")).perform()
        assert pointed.is_displayed() and not other.is_displayed()
        point = [float(number) for number in re.findall(r"-?[\d.]+", tiles[47].text)]
        depths = np.cumsum([int(number) for number in re.findall(r"-?\d+", pointed.get_attribute("d"))[1::2]])
    assert np.corrcoef(-depths, beat_map.decode([point])[0])[0, 1] > 0.99
