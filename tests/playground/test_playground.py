"""End-to-end tests of `chat --web`, with the server in a subprocess and the page in Chromium."""

import http.client
import re
import shutil
import signal
import sys
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from latent_chat import Reply
from latent_chat.playground.panel import Panel

MESSAGE = "Where shall we go?"
MARKUP = "<img src=x><b>b</b> **c** ${7*7} {{7*7}} `"

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def server(get_trained_model, start_python):
    """Yields the server process and its URL."""
    pytest.importorskip("gradio")
    models = get_trained_model("dcvae").run, "--compare", get_trained_model("vad").run
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRADIO_SERVER_NAME", "127.0.0.2")  # This must not change the bind address.
        process = start_python("-m", "latent_chat.chat", *models, "--web", "-n", 3)
    with process:
        try:
            log = ""
            while not (url_match := re.search(r"http://\S+", log)) and (line := process.stderr.readline()):
                log += line
            assert url_match, log
            yield process, url_match[0]
            process.send_signal(signal.SIGINT)
            stdout, stderr = process.communicate(timeout=60)
            assert (process.returncode, stdout, "Traceback" in stderr) == (130, "", False), stderr
        finally:
            process.kill()


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if chromium is None:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, server):
    """Yields the playground page, and asserts that it requests no external URL."""
    url, external_urls = server[1], []
    with browser.new_page() as page:
        page.route(
            lambda request_url: not request_url.startswith(url),
            lambda route: (external_urls.append(route.request.url), route.abort()),
        )
        page.goto(url)
        expect(page.get_by_text("Type a message")).to_have_count(2)
        yield page
    assert external_urls == []


def submit_field(page, label, text):
    page.get_by_label(label).fill(text)
    page.get_by_label(label).press("Enter")


def expect_replies(panel, model, **options):
    expect(panel.locator(".reply .text")).to_have_text([reply.text for reply in model.reply(MESSAGE, 3, **options)])


@pytest.mark.extended
def test_controls_update_the_replies_of_both_models(page, get_trained_model):
    left, right = page.locator(".model-panel").all()
    submit_field(page, "Message", MESSAGE)
    expect_replies(left, get_trained_model("dcvae"))
    expect_replies(right, get_trained_model("vad"))
    expect(right.locator(".uncertainty")).to_have_count(right.locator(".reply").count())

    keyword_button = left.locator(".cluster .keyword").first
    keyword_button.click()
    expect(keyword_button).to_have_attribute("aria-pressed", "true")
    expect(page.get_by_label("Keyword")).to_have_value(keyword_button.inner_text())
    expect_replies(left, get_trained_model("dcvae"), keyword=keyword_button.inner_text())
    expect(right).to_contain_text("This model takes no keyword.")
    keyword_button.click()
    expect(keyword_button).to_have_attribute("aria-pressed", "false")

    submit_field(page, "Keyword", "cat")
    expect_replies(left, get_trained_model("dcvae"), keyword="cat")
    submit_field(page, "Keyword", "")
    submit_field(page, "Temperature", "warm")
    expect(left.get_by_role("alert")).to_have_text("temperature is 'warm': it must be from 0 to 100")
    submit_field(page, "Temperature", "50")
    submit_field(page, "Seed", "3")
    expect_replies(left, get_trained_model("dcvae"), temperature=50, seed=3)


@pytest.mark.extended
def test_markup_in_inputs_is_escaped(page):
    left, right = page.locator(".model-panel").all()
    submit_field(page, "Keyword", MARKUP)
    submit_field(page, "Message", MARKUP)
    expect(left.get_by_role("alert")).to_contain_text(f"unknown keyword {MARKUP!r}")
    expect(right.locator("q")).to_have_text(MARKUP)
    expect(page.locator(".model-panel img, .model-panel b")).to_have_count(0)


def test_export_panel_escapes_replies_and_shows_no_latent(get_trained_model, monkeypatch):
    panel = Panel(str(get_trained_model("dcvae").export))
    monkeypatch.setattr(panel.replier, "reply", lambda *_, **__: [Reply("<b>bold</b>", '"><i>', 0.5)])
    html = panel.render(MESSAGE)
    assert "&lt;b&gt;bold&lt;/b&gt;" in html
    assert 'data-keyword="&#34;&gt;&lt;i&gt;"' in html
    assert "This is an export" in html
    assert not re.search("<b>|<i>|cluster", html)


@pytest.mark.extended
def test_server_listens_only_on_loopback_with_analytics_disabled(server):
    process, url = server
    sockets = psutil.Process(process.pid).net_connections()
    assert [socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN] == ["127.0.0.1"]

    def get_config(host):
        connection = http.client.HTTPConnection(urlsplit(url).netloc)
        connection.request("GET", "/config", headers={"Host": host, "Connection": "close"})
        return connection.getresponse()

    assert b'"analytics_enabled":false' in get_config("localhost").read()
    assert get_config("other.invalid").status == 400


@pytest.mark.extended
def test_invalid_arguments_are_reported(server, run_command, get_trained_model, monkeypatch):
    export, used_port = get_trained_model("dcvae").export, urlsplit(server[1]).port
    assert "need --web" in run_command("chat", export, "--compare", export).error
    assert "from 1 to 65535" in run_command("chat", export, "--web", "--port", 70000).error
    assert "missing does not exist" in run_command("chat", "missing", "--web").error
    assert f"cannot listen on port {used_port}" in run_command("chat", export, "--web", "--port", used_port).error
    monkeypatch.setitem(sys.modules, "gradio", None)
    assert '".[web]"' in run_command("chat", export, "--web").error
