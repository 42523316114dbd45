"""Models in RAM, against the peers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from bench import machine, race, workloads
from bench.config import Config
from bench.race import Mode
from bench.report import VERDICT, Target, duration, paragraphs, table
from bench.suites.suite import Suite

_BOOSTED = ("xgb6", "xgb8", "lgb31", "lgb255")


@dataclass(frozen=True)
class Race:
    recipes: tuple[str, ...]
    mode: Mode
    # Against the fastest peer, by the instruction set to force. None leaves deepwood to choose.
    targets: Mapping[str | None, Target]
    peer_targets: Mapping[str, Target] = field(default_factory=dict)

    def prepare(self, config: Config) -> None:
        race.prepare(workloads.select(config, *self.recipes), self.mode)

    def run(self, config: Config) -> str:
        models = workloads.select(config, *self.recipes)
        peers = race.Field(models, self.mode)
        rows = []
        for isa, target in self.targets.items():
            if isa and not machine.has_isa(isa):
                wanted = target.judge(1)[1]
                rows.append(["all", machine.ISA_TITLES[isa], "", "", "", wanted, "skipped"])
                continue
            for model, ours in zip(models, race.time_deepwood(models, self.mode, isa), strict=True):
                start = [model.title, ours.kernel, duration(ours.seconds)]
                against = list(self._against(peers.seconds(model), ours.seconds, target))
                rows += [start + cells for cells in against or [[]]]
        header = ["Model", "Kernel", "deepwood, for a row", "Against", *VERDICT]
        return paragraphs(table(header, rows), peers.report())

    def _against(
        self, peers: Mapping[str, float], ours: float, target: Target
    ) -> Iterator[list[str]]:
        fastest = [(min(peers, key=peers.__getitem__), target)] if peers else []
        for name, wanted in (*fastest, *self.peer_targets.items()):
            if name in peers:
                yield [f"{name}, {duration(peers[name])}", *wanted.judge(peers[name] / ours)]

    def suite(self, name: str, summary: str) -> Suite:
        return Suite(name, summary, self.prepare, self.run)


BOOSTED = Race(
    _BOOSTED,
    Mode.BATCH,
    {"avx512": Target(15), "avx2": Target(5), "neon": Target(), "baseline": Target()},
).suite("boosted", "XGBoost and LightGBM models, in batches")

C_ROW = Race(_BOOSTED, Mode.C_ROWS, {None: Target(3)}).suite(
    "c-row", "one row at a time, through C entry points"
)

FORESTS = Race(
    ("forest", "forest16"), Mode.BATCH, {None: Target(3)}, {"scikit-learn": Target(10)}
).suite("forests", "fully grown forests in RAM, in batches")

CATBOOST = Race(
    ("catboost",), Mode.BATCH, {"avx512": Target(3), "avx2": Target(), "neon": Target()}
).suite("catboost", "CatBoost models, in batches")

PYTHON_ROW = Race(_BOOSTED, Mode.PYTHON_ROWS, {None: Target(4)}).suite(
    "python-row", "one row at a time, from Python"
)
