import numpy as np
import pytest
from PIL import Image

from shapebm_app.cli.main import main
from tests.figures import brackets


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, caplog):
    """Runs a command line in a scratch folder that holds some masks."""
    monkeypatch.chdir(tmp_path)
    for split, count in ("train", 6), ("test", 2):
        (tmp_path / "masks" / split).mkdir(parents=True)
        for number, mask in enumerate(brackets(count, side=20)):
            Image.fromarray(mask).save(f"masks/{split}/{number}.png")
    free = np.zeros((32, 32), np.uint8)
    free[:, 8:] = 255  # mostly light at the border, as would tempt a guess at polarity
    Image.fromarray(free).save("free.png")
    np.save("shapes.npy", brackets(3, side=32))

    def run(line, status=0):
        assert main(line.split()) == status
        # Under pytest, the warnings that a user would see go to its log instead.
        printed, warnings = capsys.readouterr(), "".join(f"{each}\n" for each in caplog.messages)
        caplog.clear()
        return printed._replace(err=warnings + printed.err)

    return run
