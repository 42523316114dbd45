"""Every suite, in the order in which they run."""

from bench.suites import (
    early_exit,
    embedded,
    file_size,
    fpga,
    gpu,
    inputs,
    lambda_function,
    latency,
    layouts,
    pipelines,
    queries,
    races,
    remote,
    scale,
    serve,
    soak,
    under_budget,
)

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
        queries.SHAP,
        queries.BOUNDS,
        early_exit.SUITE,
        layouts.LAYOUTS,
        layouts.AUTO,
        serve.SUITE,
        soak.SUITE,
        lambda_function.SUITE,
        remote.SUITE,
        embedded.SUITE,
        fpga.SUITE,
        gpu.SUITE,
        pipelines.SPEED,
        pipelines.RANDOM,
    )
}
