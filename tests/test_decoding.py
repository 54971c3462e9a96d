import subprocess
import sys

import pytest

from tenfold.decoding import SAMPLE_BYTES, Encoding, decode, encoding_of


@pytest.mark.parametrize("rows", [1, 300])
@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Artikel;Größe\r\nHemd;42 m²"),
        ("cp1252", "id;DESCRIÇÃO\r\n1;Promoção, 5 €"),
        ("cp1252", "Søren García;l’été;£5;Þór"),
        ("cp1250", "Paweł Wiśniewski;Łódź"),
        ("cp1250", "Jiří Dvořák;Černý"),
        ("cp1254", "Ayşe Yılmaz;İzmir"),
        ("mac_roman", "Zoë Müller;São Paulo"),
        ("gbk", "姓名,备注\r\n王堃,喆"),
        ("gbk", "# 用Python写"),
        ("cp949", "김철수,서울특별시 강남구,배송 완료"),
        ("cp949", "상품,수량\n사과,열 개"),
        ("cp932", "商品,産地\n林檎,青森"),
        ("cp1255", "מוצר,מחיר\nלחם,7"),
        ("euc_jp", "山田さん,東京都,ありがとうございます"),
        ("cp932", "山田さん,東京都,ご注文ありがとうございます。"),
        ("big5", "姓名,城市,備註\n陳大文,台北市,請在下週一之前送到公司"),
        ("cp1251", "Имя,Город\nИван Петров,Москва и Московская область"),
    ],
)
def test_a_few_words_are_enough(encoding, text, rows):
    data = (f"{text}\n" * rows).encode(encoding)
    assert decode(data).splitlines(True) == f"{text}\n".splitlines(True) * rows


@pytest.mark.parametrize(
    "data",
    [
        "# Title — intro\n".encode() + b"pasted \x92 quote",
        "金额以分".encode() + b"\xe4\xb8" + "为单位，不含退款。".encode(),
        "".join(f"# Title — part {number}\n" for number in range(300)).encode() + b"pasted \x92 quote",
        "café\ncafé".encode()[:-1],
        ("茶" * SAMPLE_BYTES).encode()[:SAMPLE_BYTES],
    ],
    ids=["early", "broken", "late", "cut", "sample"],
)
def test_a_stray_byte_or_a_cut_end_leaves_it_utf8(data):
    assert encoding_of(data) == Encoding("utf-8")


@pytest.mark.parametrize("word", ["电话", "算法", "会话"])
def test_chinese_that_is_partly_valid_utf8_by_chance_is_not_taken_for_it(word):
    assert encoding_of(f"id,{word}\n".encode("gbk")).name == "gb18030"


@pytest.mark.parametrize(
    ("data", "declared", "text"),
    [
        ("Ελλάδα".encode("iso8859-7"), ["no-such", "iso-8859-7"], "Ελλάδα"),
        ("お茶".encode("iso2022_jp"), ["ISO-2022-JP"], "お茶"),
        ("Café".encode("utf-16"), ["iso-8859-1"], "Café"),
        ("Съешь ещё булок".encode("cp1251"), ["utf-8"], "Съешь ещё булок"),
    ],
)
def test_a_declared_encoding_is_used_unless_the_bytes_contradict_it(data, declared, text):
    assert decode(data, *declared) == text


def test_utf8_does_not_load_the_detector():
    program = "import sys, tenfold.decoding as d; d.encoding_of('é'.encode()); d.decode(b'a'); print(*sys.modules)"
    assert "chardet" not in subprocess.check_output([sys.executable, "-c", program], text=True).split()
