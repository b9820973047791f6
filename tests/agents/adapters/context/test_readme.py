from agents.adapters.context.readme import prose_of

EXAMPLE = "cart.add(1)\n" * 30
MARKDOWN = f"""<p align="center"><img src="logo.png"></p>
<!-- A note
to editors -->

# Shop [![Build](https://ci.test/b.svg)](https://ci.test) [![Docs][badge]][docs]

- [Usage](#usage)

A [small](https://shop.test) shop, with [carts][docs].

```sh
pip install shop
```

Use it so:

```python
{EXAMPLE}```

Carts are immutable.

[docs]: https://shop.test/docs
"""


def test_a_readme_keeps_its_words_and_short_commands():
    assert prose_of(MARKDOWN, 1000).splitlines() == [
        "# Shop",
        "A small shop, with carts.",
        "    pip install shop",
        "Use it so:",
        "Carts are immutable.",
    ]


def test_restructured_text_loses_its_badges_and_examples_too():
    badge = "|build| |docs|\n\n.. image:: https://ci.test/b.svg\n   :target: https://ci.test\n"
    text = f"Shop\n====\n{badge}\n.. code:: python\n\n" + "    cart.add(1)\n" * 30 + "\nIt sells."
    assert prose_of(text, 1000) == "Shop\nIt sells."


def test_a_tables_padding_takes_no_room_from_the_words_after_it():
    text = f"| Carts{' ' * 200}| add, pay{' ' * 200}|\n\nIt sells."
    assert prose_of(text, 100) == "| Carts | add, pay |\nIt sells."
