"""Builds the playground's Gradio page and serves it on the loopback address."""

import functools
import logging
import threading
from importlib.resources import files

import gradio as gr
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

from latent_chat.errors import InputError
from latent_chat.playground.panel import Panel

logger = logging.getLogger(__name__)

LOOPBACK_ADDRESS = "127.0.0.1"

_KEYWORD_CLICK_SCRIPT = """
element.addEventListener("click", (event) => {
    const keyword = event.target.dataset.keyword;
    if (keyword) trigger("click", {keyword});
});
"""


def serve(
    panels: list[Panel], port: int | None, n: int, keyword: str | None, temperature: float | None, seed: int
) -> None:
    """Serves `panels` on `port` until interrupted. The other arguments are the controls' initial values."""
    page = _build_page(panels, n, keyword or "", temperature, seed)
    # Checking the Host header stops DNS rebinding, by which a web site could query a model of private conversations.
    host_check = Middleware(TrustedHostMiddleware, allowed_hosts=[LOOPBACK_ADDRESS, "localhost"])
    try:
        _, url, _ = page.launch(
            server_name=LOOPBACK_ADDRESS,
            server_port=port,
            share=False,
            ssr_mode=False,
            mcp_server=False,
            run_history=False,
            enable_monitoring=False,
            app_kwargs={"middleware": [host_check]},
            theme=gr.themes.Base(),
            footer_links=[],
            quiet=True,
            prevent_thread_lock=True,
        )
    except OSError:
        raise InputError(
            f"cannot listen on port {port or '7860 or those after it'}; choose another with --port"
        ) from None
    logger.info(f"The playground is at {url} until you press Ctrl-C.")
    threading.Event().wait()


def _build_page(panels: list[Panel], n: int, keyword: str, temperature: float | None, seed: int) -> gr.Blocks:
    def render_panels(message: str, keyword: str, temperature: str, seed: int | None) -> dict[gr.HTML, str]:
        options = {"n": n, "temperature": _parse_number(temperature), "seed": seed or 0}
        return {view: panel.render(message, keyword, **options) for view, panel in zip(views, panels, strict=True)}

    def toggle_keyword(current_keyword: str, event: gr.EventData) -> str:
        return "" if event.keyword == current_keyword else event.keyword

    with gr.Blocks(title="latent-chat", analytics_enabled=False) as page:
        with gr.Row():
            create_textbox = functools.partial(gr.Textbox, max_lines=1, placeholder="automatic")
            message_box = create_textbox("", label="Message", placeholder="", autofocus=True, scale=4, min_width=280)
            keyword_box = create_textbox(keyword, label="Keyword")
            # A `gr.Number` would convert an empty field to 0.
            temperature_box = create_textbox("" if temperature is None else str(temperature), label="Temperature")
            seed_box = gr.Number(seed, label="Seed", precision=0)
        with gr.Row():
            views = [_build_panel_view(panel) for panel in panels]
        controls = [message_box, keyword_box, temperature_box, seed_box]
        triggers = [message_box.submit, keyword_box.submit, temperature_box.submit, seed_box.change]
        gr.on(triggers, render_panels, controls, views, trigger_mode="always_last", show_progress="minimal")
        click_event = gr.on(
            [view.click for view in views], toggle_keyword, keyword_box, keyword_box, show_progress="hidden"
        )
        click_event.then(render_panels, controls, views, show_progress="minimal")
    return page


def _build_panel_view(panel: Panel) -> gr.HTML:
    css = files(__package__).joinpath("panel.css").read_text()
    with gr.Column():
        return gr.HTML(
            panel.render(), css_template=css, apply_default_css=False, js_on_load=_KEYWORD_CLICK_SCRIPT, container=True
        )


def _parse_number(text: str) -> float | str | None:
    """Returns None for an empty `text`. Non-numeric text is returned as it is, so that `Replier.reply` rejects it."""
    try:
        return float(text)
    except ValueError:
        return text.strip() or None
