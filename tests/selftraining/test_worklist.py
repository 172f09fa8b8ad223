import numpy as np

from radscribe.selftraining.worklist import choose


def test_studies_likely_to_show_a_rare_disease_come_first():
    chances = np.array([[0.1, 0.2], [0.6, 0.0], [0.0, 0.5]])
    chosen = choose(chances, np.array([99, 3]), 5)
    assert list(chosen.items()) == [(2, 1), (0, 1), (1, 0)]


def test_one_disease_does_not_take_the_whole_list():
    chances = np.array([[0.9, 0.0]] * 10 + [[0.0, 0.7]] * 10)
    assert sum(choose(chances, np.array([0, 0]), 10).values()) in (3, 4)
