"""Checks the documentation's generated page, links, file names and code examples."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "saved_models/README.md"]


def test_settings_page_is_up_to_date(run_python):
    assert run_python(ROOT / "scripts/settings_page.py").stdout == (ROOT / "docs/settings.md").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_scripts_exist(page):
    text = page.read_text()
    links = [page.parent / link for link in re.findall(r"\]\(([\w./-]+)[)#]", text)]
    scripts = [ROOT / name for name in re.findall(r"scripts/\w+\.\w+", text)]
    assert [path for path in links + scripts if not path.exists()] == []


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_linked_headings_exist(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)#([\w-]+)\)", page.read_text()):
        assert anchor in list_anchors(page.parent / path if path else page), path


def test_source_files_named_in_models_page_exist():
    for name in re.findall(r"`((?:layers|models)/\w+\.py)`", (ROOT / "docs/models.md").read_text()):
        assert (ROOT / ("tests" if "/test_" in name else "latent_chat") / name).exists(), name


@pytest.mark.slow
def test_code_examples_in_models_page_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/models.md").read_text(), re.S)), namespace)
    assert (namespace["latents"].shape, namespace["kl"].shape, namespace["log_probs"].shape) == (
        (2, 10, 8),
        (2, 10),
        (2, 5),
    )
    assert (tmp_path / "vad.keras").exists()
