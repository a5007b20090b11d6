import io

import matplotlib as mpl
import pytest

from assocmem.plot.style import literal, new_axes, save, series_style


def test_series_differ_without_colour():
    styles = [series_style(index) for index in range(30)]
    assert len({(style["marker"], style["linestyle"]) for style in styles}) == 30


@pytest.mark.parametrize("text", [r"$\undefined{$", "from $5 to $6", "_private"])
def test_a_label_is_drawn_as_written(text):
    axes, drawing = new_axes(), io.StringIO()
    axes.plot([0, 1], label=literal(text))
    axes.legend()
    with mpl.rc_context({"svg.fonttype": "none"}):
        axes.figure.savefig(drawing, format="svg")
    assert f"{text}</text>" in drawing.getvalue()


def test_a_failed_drawing_leaves_the_old_image(tmp_path):
    path, axes = tmp_path / "plot.PNG", new_axes()
    save(axes, path)
    before = path.read_bytes()
    axes.set_title(r"$\undefined{$")
    with pytest.raises(ValueError, match="undefined"):
        save(axes, path)
    assert before.startswith(b"\x89PNG")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


def test_a_name_that_is_no_image_is_refused(tmp_path):
    with pytest.raises(ValueError, match="expected the name of an image"):
        save(new_axes(), tmp_path / "plot.csv")
