from retrieval.terms import sentences, terms


def test_forms_of_a_word_match_and_grammar_words_do_not():
    assert terms("Where are the KEYS hiding?") == terms("key hides") == ["key", "hide"]


def test_text_without_spaces_matches_by_pairs_of_characters():
    assert "北京" in set(terms("我住在北京市")) & set(terms("北京好吗"))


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
