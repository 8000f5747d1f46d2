"""Part maps through the commands."""

import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import shapebm
from shapebm.parts import palette_of
from shapebm.repair import inpaint
from tests.figures import flags

TINY = "--size 12x12 --filters 24 --top-units 8 --preset quick --seed 0 --threads 1"


def test_part_maps_train_complete_and_score_by_part(run):
    np.save("flags.npy", shapes := flags(30))
    warps = "--set affine_warp=0 --set elastic_warp=0 --set learning_rate=0.01"
    printed = run(f"train flags.npy -o m.safetensors {TINY} {warps} --updates 300 --no-sticks")
    assert "--no-parts" in printed.err
    free = np.zeros((12, 12), np.uint8)
    free[:, 6:] = 1
    np.save("free.npy", free)
    np.save("holed.npy", np.where(free, 200, shapes[:6]))
    run("complete -m m.safetensors holed.npy --free free.npy -o done.npy --seed 0")
    np.testing.assert_array_equal(np.load("done.npy"), shapes[:6])
    figures = json.loads(run("evaluate -m m.safetensors done.npy --json --sweeps 5").out)
    assert figures["completion_error"] < 0.01

    np.save("other.npy", 5 * shapes)
    for line in "evaluate other.npy", "complete other.npy --free free.npy -o out.npy":
        assert "from 0 to 3" in run(f"{line} -m m.safetensors", status=2).err


@pytest.mark.parametrize(
    ("scale", "options", "names"),
    [
        (1, "", ["part 1", "part 2", "part 3"]),
        (1, "--no-parts", ["shape"]),
        (20, "", ["shape"]),
        (20, "--merge parts.json --colour sea=#0000ff", ["land", "sea"]),
    ],
)
def test_which_masks_train_as_parts(run, scale, options, names):
    np.save("flags.npy", scale * flags(6))
    Path("parts.json").write_text(json.dumps({"land": [20, 60], "sea": [40]}))
    for again in "", "--resume":
        run(f"train flags.npy -o m.safetensors {TINY} --updates 2 {options} {again}")
    parts = shapebm.load_model("m.safetensors").parts
    assert [part.name for part in parts] == names
    assert (parts[-1].colour == "#0000ff") == ("colour" in options)


@pytest.mark.parametrize(
    ("colour", "cause"), [("sky=#0000ff", "no part"), ("shape=blue", "#rrggbb")]
)
def test_a_bad_colour_is_refused(run, colour, cause):
    assert cause in run(f"train masks -o m.safetensors --colour {colour}", status=2).err


def test_samples_keep_their_parts_in_every_format(run, people):
    for output in "one.npy", "one.png", "one.svg":
        run(f"sample -m people -n 1 --seed 3 -o {output}")
    shape, picture = np.load("one.npy")[0], Image.open("one.png")
    np.testing.assert_array_equal(picture, shape)
    assert bytes(picture.getpalette()[:24]) == palette_of(people.parts)
    layers = ElementTree.parse("one.svg").findall("{*}g")
    large = {part.name for n, part in enumerate(people.parts, 1) if (shape == n).sum() > 4}
    assert large <= {layer.find("{*}title").text for layer in layers}
    colours = {part.name: part.colour for part in people.parts}
    assert all(g.find("{*}path").get("fill") == colours[g.find("{*}title").text] for g in layers)

    size = "--height 480 --width 240"
    run(f"export one.png -m people -o indexed.png --parts indexed {size}")
    run(f"export one.png -m people -o coloured.png {size}")
    run(f"export one.png -m people -o joined.png --parts joined {size}")
    indexed, coloured, joined = (Image.open(f"{n}.png") for n in ("indexed", "coloured", "joined"))
    columns = np.flatnonzero(np.any(indexed, axis=0))
    small = indexed.crop((columns[0], 0, columns[-1] + 1, 480)).resize((24, 48), Image.NEAREST)
    assert (np.array(small) == shape).mean() > 0.9
    alike = (np.array(indexed.convert("RGBA")) == coloured).all(axis=2)
    assert alike[np.array(indexed) > 0].mean() > 0.85
    np.testing.assert_array_equal(joined.getchannel("A"), coloured.getchannel("A"))
    assert not np.array(joined)[..., :3].any()


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["P", "RGB"])
def test_a_full_size_part_map_is_repaired_by_part(run, people, person, mode):
    free = np.zeros(person.shape, bool)
    free[110:200, :70] = True
    picture = Image.fromarray(np.where(free, 0, person))
    picture.putpalette(palette_of(people.parts))
    picture.convert(mode).save("person.png")
    np.save("free.npy", free)
    run("repair -m people person.png --free free.npy -o mended.png --seed 0")
    mended, before = Image.open("mended.png"), np.array(picture.convert(mode))
    np.testing.assert_array_equal(np.array(mended)[~free], before[~free])
    labels = np.array(mended if mode == "P" else mended.quantize(palette=picture, dither=0))
    assert (labels == person)[free].mean() > 0.75
    assert len(np.unique(labels[free])) > 2


@pytest.mark.slow
def test_a_model_of_parts_also_repairs_and_audits_a_silhouette(run, person, monkeypatch):
    monkeypatch.setattr(inpaint, "_EXEMPLARS", 32)
    free = np.zeros(person.shape, bool)
    free[110:200, :70] = True
    Image.fromarray(255 * np.sign(person * ~free)).save("person.png")
    np.save("free.npy", free)
    run("repair -m people person.png --free free.npy -o mended.png --seed 0")
    mended = np.array(Image.open("mended.png"))
    assert (mended == 255 * np.sign(person))[free].mean() > 0.8
    Path("both").mkdir()
    for name in "person.png", "mended.png":
        Path(name).rename(Path("both", name))
    assert json.loads(run("audit -m people both --json").out)[0]["file"] == "person.png"
    Image.fromarray(person).save("parts.png")
    assert [row["title"] for row in json.loads(run("audit -m people parts.png --json").out)] == [
        "the whole shape"
    ]
