import pytest

from agents.adapters.syntax import parsing
from agents.adapters.syntax.symbols import Symbol, symbols_in


@pytest.mark.parametrize(
    ("path", "source", "expected"),
    [
        (
            "a.py",
            "MOST = 1\nlocal = 2\n@wrap\nclass Cart:\n  async def pay(self):\n    def inner(): ...",
            "MOST Cart Cart.pay",
        ),
        (
            "a.js",
            "const x = require('x');\nconst sum = () => { function inner() {} };\n"
            "export class Cart { pay() {} }\nexports.total = function () {};",
            "sum Cart Cart.pay total",
        ),
        (
            "a.ts",
            "export interface Item {}\ntype Id = string;\nexport const price = 1;\n"
            "namespace Shop { export abstract class Cart { pay(): void {} } }",
            "Item Id price Cart Cart.pay",
        ),
        ("a.tsx", "export const Page = () => <b>hi</b>;", "Page"),
        (
            "a.go",
            "package a\nconst Most = 1\ntype Cart[T any] struct{}\nfunc (c *Cart[T]) Pay() {}\n",
            "Most Cart Cart.Pay",
        ),
        (
            "a.rs",
            "struct Cart<T>(T);\nimpl<T> Pay for Cart<T> { fn pay() {} }\ntrait Pay { fn pay(); }",
            "Cart Cart.pay Pay Pay.pay",
        ),
        (
            "A.java",
            "class Cart { int n; void pay() {} void pay(int a) {} record Item(int a) {} }",
            "Cart Cart.pay Item",
        ),
        ("a.rb", "module Shop\n class Cart\n  def paid?; end\n end\nend", "Shop Cart Cart.paid?"),
        ("a.php", "<?php namespace S; class Cart { function pay() {} }", "Cart Cart.pay"),
        ("a.cs", "namespace S;\nclass Cart { void Pay() {} }", "Cart Cart.Pay"),
        ("a.c", "struct cart { int n; };\nint n;\nchar *pay(void) { return 0; }", "cart pay"),
        ("a.CPP", "namespace s { class Cart {}; void Cart::pay() {} }", "Cart pay"),
        ("a.txt", "def pay(): ...", ""),
    ],
)
def test_a_file_gives_the_names_that_others_can_use(path, source, expected):
    found = symbols_in(path, source.encode())
    assert [f"{s.owner}.{s.name}".lstrip(".") for s in found] == expected.split()


def test_a_mark_crlf_and_stray_bytes_change_no_name_or_line():
    source = b"\xef\xbb\xbf# \xa9\r\n\r\ndef pay():\r\n    pass\r\n"
    assert symbols_in("a.py", source) == [Symbol("pay", 3)]


def test_a_character_that_straddles_two_reads_is_read_whole():
    for padding in range(4088, 4096):
        source = f"{'#' * (padding - 5)}\ndef 公共(): ...".encode()
        assert symbols_in("a.py", source) == [Symbol("公共", 2)]


@pytest.mark.parametrize("path", ["a.py", "a.ts", "a.rb", "a.cpp", "a.rs", "a.php"])
@pytest.mark.parametrize("piece", ["{", "class A {\n", "if a:\n ", "x = <<A\n", '"#{'])
def test_endless_nesting_is_survived(path, piece):
    assert len(symbols_in(path, (piece * 1500).encode())) <= 1


def test_a_parse_that_takes_too_long_gives_nothing(monkeypatch):
    monkeypatch.setattr(parsing, "_TIME_LIMIT_SECONDS", -1)
    assert symbols_in("a.py", b"def pay(): ...") == []
