import gc
import tracemalloc

from tenfold.web.download import Download
from tenfold.web.pages import as_plain_text


def test_a_page_that_was_read_does_not_wait_for_the_garbage_collector():
    page = Download("https://example.com/", "text/html", "utf-8", b"<p>We make fine things.</p>" * 4000)
    assert as_plain_text(page, None).count("We make fine things.") == 4000
    gc.disable()
    tracemalloc.start()
    try:
        as_plain_text(page, None)
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert kept < len(page.body)
