import gc

from PIL import Image

from morphlab.ui.rendering import FileStore, Renderer
from morphlab.ui.visitor import Message


def test_image_url_is_stable_but_cannot_be_derived_from_pixels():
    image, files = Image.new("RGB", (8, 8)), FileStore()
    assert files.add_image(image) == files.add_image(image.copy()) != FileStore().add_image(image)


def test_file_exists_while_it_is_referenced():
    files = FileStore()
    kept_token, released_token = (files.add_content("a.txt", b"a").split("/")[2] for _ in range(2))
    kept_file = files.get_file(kept_token)
    files._recent_files.clear()
    gc.collect()
    assert (files.get_file(kept_token), files.get_file(released_token)) == (kept_file, None)
    assert kept_file.content == b"a"


def test_text_is_escaped():
    message = Message("page", "<img src=x>", is_error=True)
    assert "&lt;img src=x&gt;" in Renderer().render_block("page.html", "message", message=message, location="page").html
