"""The verdict in words."""

from primum.certify.certificate import Certificate
from primum.study.settings import Label, Study
from primum.summary.entries import Entry, in_turn, names_by_stage

KEEP_CURRENT_CARE = "There is no evidence to change current care."
DELIVERED_ANYWAY = "It is delivered, since `require_benefit` is false."
NO_PREFERENCE = "The data do not show whom to prefer."


def arm_words(arm: int, study: Study) -> str:
    """This arm at every stage that has it, by its label where the study gives one."""
    labels = [study.labels.get(stage.treatment.column, Label()).levels for stage in study.stages]
    return in_turn([label.get(name, name) for label, name in zip(labels, names_by_stage(arm, study), strict=True)])


def control_words(study: Study) -> str:
    name = arm_words(0, study)
    return "treating no one" if name in ("no", "none") else f"giving everyone the control ({name})"


def limit_words(study: Study) -> str:
    return "the cap" if len(study.limits) == len(study.caps) == 1 else "every limit"


def subject_words(arm: int, share: float, study: Study) -> str:
    if not arm:
        return f"A rule that treats {100 * share:.3g}% of patients"
    name = arm_words(arm, study)
    everyone = "everyone" if share >= 0.995 else "everyone who can have it"
    return f"Treating {everyone}" if name == "yes" else f"Giving {name} to {everyone}"


def message_of(certificate: Certificate, entry: Entry | None, personalised: bool, study: Study) -> str:
    """`entry` is that of the chosen rule, delivered or not."""
    control, limits = control_words(study), limit_words(study)
    if certificate.too_thin:
        return f"Too few patients followed the best rule for any bound on it. {KEEP_CURRENT_CARE}"
    if certificate.verdict == "nothing_certifiable":
        return f"The data cannot show that any rule that treats someone stays within {limits}. {KEEP_CURRENT_CARE}"
    if certificate.chosen is None or entry is None:
        return f"No rule was found that promises to do better than {control}. {KEEP_CURRENT_CARE}"

    subject = subject_words(certificate.chosen.arm, entry["treated_share"], study)
    sure = f"with {100 * study.confidence:g}% confidence"
    if certificate.verdict == "certified":
        if study.limits:
            claim = f"{subject} stays within {limits} and does better than {control}, each {sure}."
        else:
            claim = f"{subject} does better than {control}, {sure}."
        return claim if certificate.chosen.arm or personalised else f"{claim} {NO_PREFERENCE}"

    if study.limits:
        claim = f"{subject} stays within {limits}, {sure}, but could be no better than {control}."
    else:
        claim = f"{subject} could be no better than {control}."
    return f"{claim} {KEEP_CURRENT_CARE if study.require_benefit else DELIVERED_ANYWAY}"
