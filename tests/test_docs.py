import re
from pathlib import Path

import shapebm

ROOT = Path(__file__).parents[1]
LIBRARY = (ROOT / "docs" / "library.md").read_text(encoding="utf-8")


def test_the_library_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", LIBRARY, re.DOTALL)), {})
    assert shapebm.load_model("mine.safetensors").size == (16, 16)


def test_every_public_name_exists_and_is_documented():
    for name in shapebm.__all__:
        assert getattr(shapebm, name).__name__ == name
        assert f"`{name}" in LIBRARY


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("resources/**/*.md")]:
        for link in re.findall(r"\]\(([^):#]+)[#)]", page.read_text(encoding="utf-8")):
            assert (page.parent / link).exists(), f"{page.name} links to {link}"
