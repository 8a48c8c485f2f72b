"""The verdict in words."""

from primum.certify.certificate import Certificate
from primum.study.settings import Label, Study
from primum.summary.entries import Entry

KEEP_CURRENT_CARE = "There is no evidence to change current care."
NO_PREFERENCE = "The data do not show whom to prefer."


def arm_words(arm: int, study: Study) -> str:
    """This arm at every stage that has it, by its label where the study gives one."""
    words = []
    for treatment in (stage.treatment for stage in study.stages):
        name = treatment.names[arm if arm < len(treatment.arms) else 0]
        words.append(study.labels.get(treatment.column, Label()).levels.get(name, name))
    return ", then ".join(dict.fromkeys(words))


def control_words(study: Study) -> str:
    name = arm_words(0, study)
    return "treating no one" if name in ("no", "none") else f"giving everyone the control ({name})"


def limit_words(study: Study) -> str:
    return "the cap" if len(study.limits) == len(study.caps) == 1 else "every limit"


def message_of(certificate: Certificate, entry: Entry | None, personalised: bool, study: Study) -> str:
    """`entry` is that of the chosen rule, delivered or not."""
    if certificate.too_thin:
        return f"Too few patients followed the best rule for any bound on it. {KEEP_CURRENT_CARE}"
    if certificate.chosen is None or entry is None:
        if certificate.verdict == "nothing_certifiable":
            return f"The data cannot show that any rule that treats someone keeps {limit_words(study)}. {KEEP_CURRENT_CARE}"
        return f"No rule was found that promises to do better than {control_words(study)}. {KEEP_CURRENT_CARE}"

    arm = certificate.chosen.arm
    subject = f"A rule that treats {100 * entry['treated_share']:.3g}% of patients"
    if arm:
        name = arm_words(arm, study)
        subject = "Treating everyone" if name == "yes" else f"Giving {name} to everyone"
        subject += " who can have it" if entry["treated_share"] < 0.995 else ""
    within, confidence = f"stays within {limit_words(study)}", f"with {100 * study.confidence:g}% confidence"
    if certificate.verdict == "certified":
        better = f"does better than {control_words(study)}"
        claim = (
            f"{subject} {within} and {better}, each {confidence}."
            if study.limits
            else f"{subject} {better}, {confidence}."
        )
        return claim if arm or personalised else f"{claim} {NO_PREFERENCE}"
    doubt = f"could be no better than {control_words(study)}"
    claim = f"{subject} {within}, {confidence}, but {doubt}." if study.limits else f"{subject} {doubt}."
    return f"{claim} {KEEP_CURRENT_CARE if study.require_benefit else 'It is delivered, since `require_benefit` is false.'}"
