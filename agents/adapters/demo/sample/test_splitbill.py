import unittest

from splitbill import split


class SplitTest(unittest.TestCase):
    def test_an_even_bill_gives_equal_shares(self):
        self.assertEqual(split(900, 3), [300, 300, 300])

    def test_a_bill_needs_a_person(self):
        with self.assertRaises(ValueError):
            split(900, 0)
