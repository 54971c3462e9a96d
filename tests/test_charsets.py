import pytest

from tenfold.charsets import detect_encoding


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
        ("euc_jp", "山田さん,東京都,ありがとうございます"),
        ("cp932", "山田さん,東京都,ご注文ありがとうございます。"),
        ("big5", "姓名,城市,備註\n陳大文,台北市,請在下週一之前送到公司"),
        ("cp1251", "Имя,Город\nИван Петров,Москва и Московская область"),
    ],
)
def test_a_few_words_are_enough(encoding, text, rows):
    data = (f"{text}\n" * rows).encode(encoding)
    assert data.decode(detect_encoding(data)) == f"{text}\n" * rows


@pytest.mark.parametrize("data", ["# Title — intro\n".encode() + b"pasted \x92 quote", "café\ncafé".encode()[:-1]])
def test_a_stray_byte_or_a_cut_end_leaves_it_utf8(data):
    assert detect_encoding(data) == "utf-8"
