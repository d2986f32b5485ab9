import pytest

from retrieval.terms import sentences, terms


def test_forms_of_a_word_match_and_grammar_words_do_not():
    assert terms("Where are the KEYS hiding?") == terms("key hides") == ["key", "hide"]


@pytest.mark.parametrize(
    ("question", "right", "wrong"),
    [
        ("北京好吗", "我住在北京市", "他来自上海"),
        ("泵", "更换泵的隔膜", "更换阀门"),
        ("パスワードは？", "社内パスワードを変更します", "駐車場を予約します"),
        (
            "비밀번호를 언제 변경해요?",
            "비밀번호는 석 달마다 바꿉니다.",
            "주차장은 지하에 있습니다.",
        ),
        ("돈을", "돈은 은행에", "물은 병에"),
        ("รหัสผ่าน", "เปลี่ยนรหัสผ่านทุกสามเดือน", "ที่จอดรถ"),
        ("ពាក្យសម្ងាត់", "ប្តូរពាក្យសម្ងាត់ថ្មី", "ឡាន"),
        ("किताबें", "यह किताब नई है", "कितना तेल"),
        ("паролей", "Пароль меняют", "Парковка"),
        ("كتاب", "الْكِتَاب", "مكتب"),
        ("CAFE", "Un café", "Un thé"),
        ("Ｅ３", "错误E3是", "错误E5是"),
    ],
)
def test_words_match_in_any_script(question, right, wrong):
    asked = set(terms(question))
    assert asked & set(terms(right))
    assert not asked & set(terms(wrong))


def test_sentences_end_where_a_reader_would_end_them():
    text = " Dr. Lee paid 3.50, e.g. in cash. “Really?” Yes!\n\n1. A list\n好。再见"
    assert [text[start:end] for start, end in sentences(text)] == [
        "Dr. Lee paid 3.50, e.g. in cash.",
        "“Really?”",
        "Yes!",
        "1. A list",
        "好。",
        "再见",
    ]


@pytest.mark.parametrize(
    "said",
    [
        ["मुझे पेनिसिलिन से एलर्जी है।", "कोई अच्छी किताब बताओगे?"],
        ["مجھے الرجی ہے۔", "کیا کھاؤں؟", "شکریہ"],
        ["Ես ալերգիա ունեմ։", "Շնորհակալություն"],
    ],
)
def test_each_script_has_its_own_full_stop(said):
    text = " ".join(said)
    assert [text[start:end] for start, end in sentences(text)] == said
