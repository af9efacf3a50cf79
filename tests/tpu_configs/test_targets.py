import dataclasses
from pathlib import Path

import pytest

from graphlift import tpu_configs
from graphlift.tpu_configs.generations import generations, read_generation
from graphlift.tpu_configs.targets import find_target, slices

V5E = (Path(tpu_configs.__file__).parent / "v5e.toml").read_text()


def test_every_figure_of_the_seven_generations_has_a_source():
    known = generations()
    assert [g.name for g in known] == ["v2", "v3", "v4", "v5e", "v5p", "v6e", "tpu7x"]
    for generation in known:
        figures = {key for key, value in dataclasses.asdict(generation).items() if value}
        assert generation.sources.keys() == figures - {"name", "aliases", "sources"}
        assert all(find_target(target.name, known) == target for target in slices(generation))


@pytest.mark.parametrize(
    ("typed", "name", "topology", "devices"),
    [
        ("v3-8", "v3-8", "2x2", 8),
        ("v5litepod-16", "v5e-16", "4x4", 16),
        ("v5e:2x4", "v5e-8", "2x4", 8),
        (" TPU v5e-4x2 ", "v5e-8", "2x4", 8),
        ("tpu_v2_8", "v2-8", "2x2", 8),
        ("v5p-8", "v5p-8", "2x2x1", 4),
        ("v5p:4x4x12", "v5p-384", "4x4x12", 192),
        ("tpu7x-8", "tpu7x-8", "2x2x1", 8),
        ("trillium-1", "v6e-1", "1x1", 1),
    ],
)
def test_names_as_people_type_them(typed, name, topology, devices):
    target = find_target(typed)
    assert (target.name, target.topology, target.devices) == (name, topology, devices)


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("v5-8", "Did you mean v5p-8 or v5e-8"),
        ("v3-16", r"v3 comes as v3-8 \(2x2\), v3-32"),
        ("v5e", "needs a size"),
        ("v5e:4x4x4", "Unknown target"),
        ("v4:16x16x32", "Unknown target"),
        ("v4:0x4x4", "Unknown target"),
        ("", "The generations are v2, "),
    ],
)
def test_an_unknown_target_lists_what_is_near(typed, message):
    with pytest.raises(ValueError, match=message):
        find_target(typed)


def test_a_file_of_ones_own_adds_or_replaces_a_generation(tmp_path):
    own = tmp_path / "own.toml"
    own.write_bytes(V5E.replace("15.75", "10").replace("\n", "\r\n").encode("utf-8-sig"))
    assert find_target("v5e-8", generations(own)).generation.usable_bytes == 10 << 30
    own.write_text(V5E.replace('"v5e"', '"v9"'))
    assert len(generations(own)) == 8
    assert find_target("v9-16", generations(own)).devices == 16


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("hbm_gib = 16", "hbm_gb = 16", r"Did you mean hbm_gib[\s\S]*'hbm_gib' is missing"),
        ("= 197", '= "197"', "'bf16_teraflops' must be a number above 0, but is '197'"),
        ("= 197", "= nan", "must be a number above 0"),
        ("cores_per_chip = 1", "cores_per_chip = true", "must be a whole number"),
        ("devices_per_chip = 1", "devices_per_chip = 2", "must divide"),
        ("15.75", "17", "cannot exceed"),
        ('"2x2"', '"2x2x1"', "same number of axes"),
        ('"2x2"', '"2 by 2"', "must be a list of shapes"),
        ("15.75", "15,75", "is not TOML.*line 7"),
    ],
)
def test_a_wrong_file_is_refused_with_its_faults(tmp_path, old, new, message):
    (tmp_path / "own.toml").write_text(V5E.replace(old, new))
    with pytest.raises(ValueError, match=message):
        read_generation(tmp_path / "own.toml")
