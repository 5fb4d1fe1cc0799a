from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from latent_chat.files import cache


def test_cache_is_bounded_and_supports_concurrent_builds(tmp_path):
    build_counts = Counter()

    def fetch_value(key):
        def build_entry(directory):
            build_counts[key] += 1
            (directory / "value").write_text(key)

        return cache.load_or_build(tmp_path, key, build_entry, lambda directory: (directory / "value").read_text())

    (tmp_path / "unrelated").mkdir()
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(fetch_value, ["same"] * 8)) == {"same"}
    for key in map(str, range(cache.MAX_ENTRIES + 3)):
        assert fetch_value(key) == fetch_value(key) == key
        assert build_counts[key] == 1
    assert len(list(tmp_path.iterdir())) == cache.MAX_ENTRIES + 1


def test_key_depends_on_inputs_and_on_every_source_file(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "__file__", str(tmp_path / "files/cache.py"))
    monkeypatch.setattr(cache, "_hash_package_source", cache._hash_package_source.__wrapped__)
    (source_file := tmp_path / "corpus/formats/reader.py").parent.mkdir(parents=True)
    source_file.write_text("old")
    key = cache.compute_cache_key("a")
    assert key == cache.compute_cache_key("a") != cache.compute_cache_key("b")
    source_file.write_text("new")
    assert cache.compute_cache_key("a") != key
