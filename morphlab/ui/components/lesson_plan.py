"""The steps of the 50-minute lesson. Brackets in a text mark glossary terms."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from morphlab.datasets.examples import SIMILAR_PAIRS

# dlib matches the default morph of this pair to at most one subject.
DISSIMILAR_PAIR = ("Woman 1", "Man 2")


@dataclass(frozen=True)
class LessonStep:
    """One step.

    Attributes:
        minutes: Its duration.
        instruction: What the lecturer does.
        tab: The name of the tab that it opens.
        options: The values that it sets, by path. A path that only other steps set gets its default.
        pair: The names of subjects A and B.
    """

    title: str
    minutes: int
    instruction: str
    question: str
    answer: str
    tab: str
    options: Mapping[str, object] = field(default_factory=dict)
    pair: tuple[str, str] = SIMILAR_PAIRS[0]


STEPS = (
    LessonStep(
        "The attack",
        4,
        "Read the two bars, then drag the blend. These faces are [composites|composite], and easier to morph than "
        "real people.",
        "If this photo is in a passport, who can travel on it?",
        "Both [subjects|subject]: the [matcher] scores the [morph] above its [threshold] against a [probe] of each.",
        "morph",
        {"morph.blend": 0.5},
    ),
    LessonStep(
        "How it is made",
        6,
        "Play the stages.",
        "Which pixels did diffusion make?",
        "With [registration], only the face: the rest is pasted in from one photo, and diffusion mostly restores "
        "detail. Without it, as in the paper, all of them.",
        "how",
    ),
    LessonStep(
        "Simpler morphs",
        4,
        "Choose the presets average, landmark and turbo in turn.",
        "What gives each morph away?",
        "The average has double edges. The [landmark morph] has ghosts in the hair, and smooth skin. In turbo, look "
        "closely at the eyes and the skin.",
        "morph",
        {"morph.settings": "average"},
    ),
    LessonStep(
        "Unlike faces",
        3,
        "Try to find a blend that matches both.",
        "Why does an attacker need a look-alike?",
        "A morph lies between the two faces. If they are far apart, it is too far from at least one of them.",
        "morph",
        pair=DISSIMILAR_PAIR,
    ),
    LessonStep(
        "Fewer steps",
        6,
        "Play the ten rounds of the blind test between two [solvers|solver].",
        "Is 7 of 10 better than guessing?",
        "Not convincingly. Guessing gets 7 or more of 10 right 17% of the time, and 9 or more only 1% of the time.",
        "compare",
        {"compare.view": "blind"},
    ),
    LessonStep(
        "Noise is not random",
        4,
        "Drag the noise level from 0 to 1.",
        "What does encoded noise hold that random noise does not?",
        "[x_T] holds the photo's own detail. Random noise erases that, so the model invents detail that fits [z].",
        "noise",
        {"noise.view": "injection"},
    ),
    LessonStep(
        "A stricter threshold",
        6,
        "Raise the threshold until few morphs pass.",
        "Who pays for a stricter threshold?",
        "Honest travellers. The [MMPMR] falls, but the [FNMR] rises: more people fail to match their own passport.",
        "study",
        {"study.view": "threshold"},
    ),
    LessonStep(
        "Can you tell?",
        6,
        "Let the room vote on three questions.",
        "Did the room do better than a coin?",
        "A coin is right half of the time, and wins all of three rounds one time in eight. Three questions cannot "
        "show that a person, or a detector, is reliable.",
        "detect",
        {"detect.view": "quiz"},
    ),
    LessonStep(
        "Can a detector tell?",
        4,
        "Add blur, then change the [prevalence].",
        "At one morph in 100,000 passports, how many alarms are true?",
        "Almost none. At a [BPCER] of 2%, 100,000 [bona fide] photos raise 2,000 alarms, and the one morph raises "
        "at most one.",
        "detect",
    ),
    LessonStep(
        "Taking it apart",
        4,
        "Compare [de-morphing] from the morph alone with de-morphing from a reference photo.",
        "Why must one method know the subjects, and the other not?",
        "Many pairs of faces give the same morph, so from the morph alone a method can only recall faces that it "
        "knows. A reference photo fixes one of the two.",
        "demorph",
    ),
    LessonStep(
        "The simple defence",
        3,
        "Suppose that the passport office takes every photo itself.",
        "Which defences would a photo taken at the counter make needless?",
        "All of them, for new passports: the applicant supplies no image. Passports already issued, and those of "
        "other countries, still need them.",
        "morph",
    ),
)
