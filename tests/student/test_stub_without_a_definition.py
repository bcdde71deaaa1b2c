from coursekit.loading.departures import departures
from coursekit.notebook.cells import ANSWER, Cell


def test_a_stub_that_defines_no_function_does_not_stop_the_comparison():
    stub = Cell("scale = None", "scale", ANSWER)
    assert departures([Cell("other = 2")], [stub]) == ["`scale` was renamed or removed."]
