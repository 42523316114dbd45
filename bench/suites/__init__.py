"""Every suite, in the order in which they run."""

from bench.suites import file_size, inputs, latency, layouts, races, scale, under_budget

SUITES = {
    suite.name: suite
    for suite in (
        races.BOOSTED,
        races.C_ROW,
        races.FORESTS,
        races.CATBOOST,
        races.PYTHON_ROW,
        inputs.FRAME,
        inputs.CSV,
        file_size.SUITE,
        latency.SUITE,
        under_budget.START,
        under_budget.SWEEP,
        scale.SUITE,
        layouts.LAYOUTS,
        layouts.AUTO,
    )
}
