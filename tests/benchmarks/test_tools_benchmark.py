import pytest

from chatapp.tools.measure import is_right

ACCEPTED = {"city": ["New York", "NYC"], "days": [3], "unit": ["km", ""], "at": [[1.0, 2.0], ""]}


@pytest.mark.parametrize(
    ("arguments", "right"),
    [
        ('{"city": "new york", "days": 3}', True),
        ('{"city": "NYC", "days": 3, "unit": "km", "at": [1, 2]}', True),
        ('{"city": "NYC"}', False),
        ('{"city": "NYC", "days": "3"}', False),
        ('{"city": "NYC", "days": 3, "unit": "mi"}', False),
        ('{"city": "NYC", "days": 3, "at": [2, 1]}', False),
        ('{"city": "NYC", "days": 3, "extra": 1}', False),
        ('{"city": "NYC", "days": 3', False),
    ],
)
def test_a_call_is_right_only_with_accepted_values(arguments, right):
    assert is_right(arguments, ACCEPTED) == right
