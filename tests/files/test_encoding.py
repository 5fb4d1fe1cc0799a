import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from latent_chat.files.encoding import decode_blocks


class ChunkedStream(io.BytesIO):
    """Returns at most `chunk_size` bytes a read, as a pipe may."""

    def __init__(self, content, chunk_size):
        super().__init__(content)
        self.chunk_size = chunk_size

    def read1(self, size):
        return super().read1(min(size, self.chunk_size))


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    lines=st.lists(st.text("aé你😀", max_size=4), min_size=1),
    encoding=st.sampled_from(["utf-8", "utf-16", "gb18030"]),
    chunk_size=st.integers(1, 9),
)
def test_decoded_text_does_not_depend_on_block_boundaries(line_end, lines, encoding, chunk_size):
    stream = ChunkedStream(line_end.join([*lines, "end"]).encode(encoding), chunk_size)
    assert "".join(decode_blocks(stream, encoding)) == "\n".join([*lines, "end"])
