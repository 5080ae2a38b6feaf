"""The experiments of Fast-DiM (arXiv 2310.09484) as settings, with the values that the paper reports."""

from collections.abc import Sequence
from dataclasses import dataclass

from morphlab.models.registry import ModelSpec
from morphlab.morphing.presets import PRESETS
from morphlab.morphing.settings import Settings, get_choices

SOURCE = "The paper's figures are for DiffAE on SYN-MAD 2022."
MATCHERS = ("AdaFace", "ArcFace", "ElasticFace")


@dataclass(frozen=True)
class PaperRow:
    """One attack, and its published MMPMR in percent for each of `MATCHERS`."""

    label: str
    settings: Settings
    mmpmr: tuple[float, ...]


@dataclass(frozen=True)
class PaperTable:
    """One of the paper's tables of MMPMR."""

    title: str
    rows: tuple[PaperRow, ...]


def adapt_to_model(settings: Sequence[Settings], spec: ModelSpec) -> tuple[Settings, ...]:
    """Return the paper's `settings` with `register` set to the default of the model `spec`."""
    return tuple(item.replace(register=spec.registers_by_default) for item in settings)


SAMPLERS = PaperTable(
    "Table II, the sampler",
    tuple(
        PaperRow(f"{get_choices('solver')[solver]}, N = {steps}", Settings(solver=solver, steps=steps), mmpmr)
        for solver, steps, mmpmr in (
            ("ddim", 100, (92.23, 90.18, 93.05)),
            ("dpm++2m", 50, (92.02, 90.18, 93.05)),
            ("dpm++2m", 20, (91.62, 89.98, 93.25)),
        )
    ),
)
NOISE = PaperTable(
    "Table III, noise instead of encoding",
    tuple(
        PaperRow(f"Level {level}", PRESETS["fast-dim"].replace(method="noise", level=level), mmpmr)
        for level, mmpmr in (
            (1.0, (4.5, 3.48, 2.04)),
            (0.6, (9.41, 6.75, 4.91)),
            (0.5, (15.13, 12.27, 9.41)),
            (0.4, (27.61, 21.68, 21.27)),
            (0.3, (45.81, 40.49, 37.01)),
        )
    ),
)
ENCODERS = PaperTable(
    "Table V, the forward solver",
    tuple(
        PaperRow(
            f"{get_choices('forward_solver')[solver]}, N_F = {steps}",
            PRESETS["fast-dim"].replace(forward_solver=solver, forward_steps=steps),
            mmpmr,
        )
        for solver, steps, mmpmr in (
            ("diffae", 250, (92.02, 90.18, 93.05)),
            ("ddim", 100, (91.82, 88.75, 91.21)),
            ("dpm++2m", 100, (90.59, 87.12, 90.8)),
            ("ddim", 50, (89.78, 86.3, 89.37)),
            ("dpm++2m", 50, (90.18, 86.5, 88.96)),
        )
    ),
)
ATTACKS = PaperTable(
    "Table VI, the attacks",
    (
        PaperRow("landmark (the paper's OpenCV)", PRESETS["landmark"], (94.48, 92.43, 94.27)),
        PaperRow("dim-a", PRESETS["dim-a"], (92.23, 90.18, 93.05)),
        PaperRow("dim-c", PRESETS["dim-c"], (89.57, 83.23, 86.3)),
        PaperRow("fast-dim", PRESETS["fast-dim"], (92.02, 90.18, 93.05)),
        PaperRow("fast-dim-ode", PRESETS["fast-dim-ode"], (91.82, 88.75, 91.21)),
    ),
)
MMPMR_TABLES = (SAMPLERS, NOISE, ENCODERS, ATTACKS)
# Table VII: MAP[1, c] for c = 1, 2, 3.
MAP = {
    "landmark": (97.55, 93.87, 89.78),
    "dim-a": (96.93, 92.43, 86.09),
    "dim-c": (92.84, 87.53, 78.73),
    "fast-dim": (97.14, 92.43, 85.69),
    "fast-dim-ode": (95.91, 91.21, 84.66),
}

# Table IV, by forward solver and N_F. The paper decodes with DPM++ 2M in 20 steps.
FORWARD_STEPS = (20, 50, 100, 250)
ROUND_TRIP = Settings(solver="dpm++2m", steps=20)
LPIPS = {
    "diffae": {20: 0.2370, 50: 0.1404, 100: 0.1211, 250: 0.1113},
    "ddim": {20: 0.2953, 50: 0.1843, 100: 0.1173, 250: 0.0760},
    "dpm++2m": {20: 0.3247, 50: 0.1159, 100: 0.1120, 250: 0.0752},
}
MSE = {
    "diffae": {20: 0.0037, 50: 0.0020, 100: 0.0014, 250: 0.0010},
    "ddim": {20: 0.0055, 50: 0.0015, 100: 0.0005, 250: 0.0004},
    "dpm++2m": {20: 0.0082, 50: 0.0009, 100: 0.0005, 250: 0.0004},
}

FIGURES = {
    2: (PRESETS["dim-c"], PRESETS["dim-c"].replace(solver="dpm++2m", steps=20)),
    5: tuple(ENCODERS.rows[index].settings for index in (0, 1, 2, 4)),
}
DEFAULT_COMPARISON = (SAMPLERS.rows[0].settings, SAMPLERS.rows[2].settings)
