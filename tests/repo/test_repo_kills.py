import deepwood
from bench.repository_kills import KillTrial


def test_kills_lose_no_version_and_show_no_partial_one(cli, tmp_path, lineage):
    trial = KillTrial(deepwood, cli.program, tmp_path, *lineage)
    trial.run(60)
    assert trial.kills.total() == 60
    assert trial.reads > 0
